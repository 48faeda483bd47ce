"""Child processes: no shell, no secrets in their environment, and none left behind."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from synapse.errors import BadArguments, Unavailable
from synapse.kernel.secrets import child_environment

MAX_OUTPUT_BYTES = 8_000_000


@dataclass(frozen=True)
class Finished:
    """What a program did. Past the size limit, the middle of its output is left out with a note."""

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
) -> Finished:
    """Runs a program. `env` adds to the cleaned environment. A time-out or a cancel kills its whole group."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=cwd,
            env={**child_environment(), **(env or {})},
            stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise Unavailable(f"{command[0]} is not installed, or not on PATH.") from None
    except (OSError, ValueError) as error:
        raise BadArguments(f"Cannot run {command[0]}: {error}.") from None
    assert process.stdout and process.stderr
    output = asyncio.gather(_drain(process.stdout, limit), _drain(process.stderr, limit))
    timed_out = False
    try:
        async with asyncio.timeout(timeout):
            if process.stdin and stdin is not None:
                process.stdin.write(stdin)
                process.stdin.close()
            await process.wait()
    except TimeoutError:
        timed_out = True
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        # A process that left the group may hold the pipes open for ever.
        await asyncio.wait([output], timeout=2)
        process._transport.close()  # type: ignore[attr-defined]
    stdout, stderr = await output
    return Finished(await process.wait(), stdout, stderr, timed_out)


async def _drain(stream: asyncio.StreamReader, limit: int) -> str:
    kept, dropped = bytearray(), 0
    while chunk := await stream.read(1 << 16):
        kept += chunk
        if (extra := len(kept) - limit) > 0:
            del kept[limit // 2 : limit // 2 + extra]
            dropped += extra
    if dropped:
        kept[limit // 2 : limit // 2] = f"\n[{dropped:,} bytes left out]\n".encode()
    return kept.decode(errors="replace")
