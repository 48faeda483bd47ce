"""Run templates and jq programs in child processes, under limits of time and memory.

Neither Jinja nor jq can be interrupted or limited from inside a process, so a program that never ends would freeze
every run. A child is started on first use, serves one call at a time, and is killed when its call is cancelled.
"""

from __future__ import annotations

import atexit
import contextlib
import io
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from synapse.core.threads import in_thread
from synapse.policy.secrets import child_environment
from synapse.synth.errors import LimitExceeded, OutputError

T = TypeVar("T")

#: Counted in CPU time, so that a busy machine fails no program.
MAX_SECONDS = 5.0
MAX_MEMORY_BYTES = 2**30
MAX_PROCESSES = 8

_PORTABLE_MODULES = frozenset(("builtins", "collections", "datetime", "decimal", "uuid", "zoneinfo"))

_idle: list[subprocess.Popen[bytes]] = []
_slots = threading.BoundedSemaphore(MAX_PROCESSES)


class NotPortable(Exception):
    """An argument is an object of the calling program's own, which a child process cannot rebuild."""


async def evaluate(what: str, function: Callable[..., T], *arguments: Any, seconds: float | None = None) -> T:
    """Call a module-level function in a child process. `what` names the program in a `LimitExceeded`."""
    call = _Call(what, seconds or MAX_SECONDS)
    try:
        result: T = await in_thread(call.run, function, arguments)
    finally:
        call.cancel()
    return result


class _Call:
    def __init__(self, what: str, seconds: float) -> None:
        self._what, self._seconds = what, seconds
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._cancelled = False

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            if self._child:
                self._child.kill()

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        request = io.BytesIO()
        pickle.dump((function, self._seconds), request)
        _Pickler(request).dump(arguments)
        with _slots:
            child = _take_child()
            with self._lock:
                if self._cancelled:
                    _idle.append(child)
                    return None
                self._child = child
            assert child.stdin and child.stdout
            try:
                child.stdin.write(request.getvalue())
                child.stdin.flush()
                failure, value = pickle.load(child.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                raise self._death(_stop(child)) from None
            with self._lock:
                self._child = None
                _stop(child) if self._cancelled else _idle.append(child)
        if failure:
            raise OutputError(failure)
        return value

    def _death(self, code: int) -> OutputError:
        if code == -signal.SIGPROF:
            return LimitExceeded(f"{self._what} was stopped at the limit of {self._seconds:g} s.")
        return LimitExceeded(
            f"{self._what} was stopped at the limit of {MAX_MEMORY_BYTES // 2**20:,} MB of memory, or crashed."
        )


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = value if isinstance(value, type) else type(value)
        if kind.__module__ not in _PORTABLE_MODULES or (callable(value) and kind is not value):
            raise NotPortable(kind.__name__)
        return NotImplemented

    def dump(self, value: Any) -> None:
        try:
            super().dump(value)
        except (TypeError, pickle.PicklingError) as error:
            raise NotPortable(str(error)) from None


def _take_child() -> subprocess.Popen[bytes]:
    with contextlib.suppress(IndexError):
        while (child := _idle.pop()).poll() is not None:
            _stop(child)
        return child
    # `-P` keeps the working directory, which may be a stranger's repository, off the import path.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**child_environment(), "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        start_new_session=True,
    )


def _stop(child: subprocess.Popen[bytes]) -> int:
    """End a child, and return its exit code."""
    with contextlib.suppress(OSError), child:
        child.kill()
    return child.wait()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def serve() -> None:
    """Answer calls on standard input, in a child, until the parent closes it."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, seconds = pickle.load(sys.stdin.buffer)
        arguments = pickle.load(sys.stdin.buffer)
        # With no handler the signal ends the process, even inside C code or after the parent has died.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            reply = pickle.dumps(("", function(*arguments)))
        except OutputError as error:
            reply = pickle.dumps((str(error), None))
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(reply)
        sys.stdout.buffer.flush()
