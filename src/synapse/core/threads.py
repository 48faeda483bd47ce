"""Run blocking work off the event loop."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import contextvars
import os
import queue
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_MAX_EXIT_SECONDS = 60
#: At exit, threads that use no CPU for this long are taken to be waiting on something that may never come.
_IDLE_SECONDS = 0.3

#: A thread that has had no work for this long ends.
_SPARE_SECONDS = 10

_running: set[threading.Thread] = set()
#: The inboxes of threads that wait for work. Starting a thread costs more than most tools do.
_spare: list[queue.SimpleQueue[Callable[[], object]]] = []
_exiting = threading.Event()
os.register_at_fork(after_in_child=_spare.clear)


async def in_thread(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` on a free daemon thread, so that work that hangs starves no other and blocks no exit."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def settle(setter: Callable[[Any], None], value: Any) -> None:
        if not future.done():
            setter(value)

    def run() -> None:
        ending: tuple[Callable[[Any], None], Any]
        try:
            ending = (future.set_result, work(*args, **kwargs))
        except (StopIteration, SystemExit) as error:  # A future cannot carry these to its caller.
            ending = (future.set_exception, RuntimeError(repr(error)))
        except BaseException as error:
            ending = (future.set_exception, error)
        with contextlib.suppress(RuntimeError):  # The loop closed while the work ran.
            loop.call_soon_threadsafe(settle, *ending)

    job = partial(contextvars.copy_context().run, run)
    try:
        inbox = _spare.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_work_through, args=(inbox,), daemon=True).start()
    inbox.put(job)
    return await future


def _work_through(inbox: queue.SimpleQueue[Callable[[], object]]) -> None:
    thread = threading.current_thread()
    while not _exiting.is_set():
        try:
            job = inbox.get(timeout=_SPARE_SECONDS)
        except queue.Empty:
            with contextlib.suppress(ValueError):  # The inbox was just taken, so work is on its way.
                _spare.remove(inbox)
                return
            continue
        _running.add(thread)
        try:
            job()
        finally:
            _running.discard(thread)
        del job
        _spare.append(inbox)


def start_thread(work: Callable[[], object]) -> threading.Thread:
    """Start a daemon thread that is stopped before the interpreter shuts down."""

    def run() -> None:
        try:
            work()
        finally:
            _running.discard(thread)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    _running.add(thread)
    thread.start()
    return thread


@atexit.register
def _stop_threads() -> None:
    """Stop abandoned work, and wait while any of it is still computing.

    A thread that returns from native code, such as ONNX Runtime's, into a finalising interpreter aborts the
    process. `SystemExit` ends a thread at its next Python instruction, which is after that native call.
    """
    _exiting.set()
    if not (threads := [thread for thread in tuple(_running) if thread.is_alive()]):
        return
    import ctypes

    for thread in threads:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
        )
    deadline = time.monotonic() + _MAX_EXIT_SECONDS
    while (threads := [thread for thread in threads if thread.is_alive()]) and time.monotonic() < deadline:
        used = time.process_time()
        threads[0].join(_IDLE_SECONDS)
        if threads[0].is_alive() and time.process_time() - used < _IDLE_SECONDS / 100:
            return
