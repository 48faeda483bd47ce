"""Runs child processes without a shell or secrets in their environment, and kills them when done."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from synapse.errors import BadArguments, Unavailable
from synapse.policy.secrets import child_environment

MAX_OUTPUT_BYTES = 8_000_000


@dataclass(frozen=True)
class ProcessResult:
    """A program's exit code and output. Past the size limit, the middle of its output is left out with a note."""

    code: int
    stdout: str
    stderr: str
    timed_out: bool = False


async def run_program(
    command: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    timeout: float | None = None,
    limit: int = MAX_OUTPUT_BYTES,
    errors: str = "replace",
    consume: Callable[[bytes], bool] | None = None,
    on_start: Callable[[int], None] | None = None,
    on_output: Callable[[bytes], None] | None = None,
    pass_fds: Sequence[int] = (),
) -> ProcessResult:
    """Run a program. `env` adds to the cleaned environment. A time-out or a cancel kills its whole tree.

    `errors` says how output that is not UTF-8 is decoded. `consume` takes standard output as it comes, in
    place of the result, and returns true once it has had enough. `on_start` is given the process id, and
    `on_output` a copy of both outputs as they come.
    """
    try:
        transport, child = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Child(limit, consume, on_output),
            *command,
            cwd=cwd,
            env={**child_environment(), **(env or {})},
            stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
            start_new_session=True,
            pass_fds=pass_fds,
        )
    except FileNotFoundError:
        raise Unavailable(f"{command[0]} is not installed, or not on PATH.") from None
    except (OSError, ValueError) as error:
        raise BadArguments(f"Cannot run {command[0]}: {error}.") from None
    timed_out = False
    try:
        if on_start:
            on_start(transport.get_pid())
        if stdin is not None and isinstance(pipe := transport.get_pipe_transport(0), asyncio.WriteTransport):
            pipe.write(stdin)
            pipe.write_eof()
        async with asyncio.timeout(timeout):
            await child.over.wait()
    except TimeoutError:
        timed_out = True
    finally:
        _kill(transport.get_pid(), descendants=not child.over.is_set())
        try:
            # A process that left the group may hold the pipes open for ever.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(2):
                    await child.closed.wait()
        finally:
            transport.close()
    code = transport.get_returncode()
    return ProcessResult(
        -signal.SIGKILL if code is None else code, child.text(1, errors), child.text(2, errors), timed_out
    )


def _kill(pid: int, *, descendants: bool) -> None:
    if descendants:  # Also kill the descendants that started a process group of their own.
        import psutil

        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


class _Child(asyncio.SubprocessProtocol):
    """Collects output, and signals the exit apart from the closing of the pipes, unlike `Process.wait`."""

    def __init__(
        self, limit: int, consume: Callable[[bytes], bool] | None, on_output: Callable[[bytes], None] | None
    ) -> None:
        self._on_output = on_output
        self.over = asyncio.Event()
        self.closed = asyncio.Event()
        self._limit = limit
        self._consume = consume
        self._kept = {1: bytearray(), 2: bytearray()}
        self._dropped = {1: 0, 2: 0}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self._on_output:
            self._on_output(data)
        if fd == 1 and self._consume:
            if self._consume(data):
                self._consume = lambda _: True
                self.over.set()
            return
        kept, middle = self._kept[fd], self._limit // 2
        kept += data
        if (extra := len(kept) - self._limit) > 0:
            del kept[middle : middle + extra]
            self._dropped[fd] += extra

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def text(self, fd: int, errors: str) -> str:
        kept, middle = self._kept[fd], self._limit // 2
        if dropped := self._dropped[fd]:
            kept[middle:middle] = f"\n[{dropped:,} bytes left out]\n".encode()
        return kept.decode(errors=errors)
