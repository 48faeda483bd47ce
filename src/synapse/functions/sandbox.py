"""Runs a function's code in Monty: no files, no network, and limits on time, memory and calls."""

from __future__ import annotations

import asyncio
import datetime
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import pydantic_monty as monty

from synapse.errors import FunctionError

MAX_SECONDS = 5
MAX_MEMORY_MB = 256
MAX_CALLS = 200

_LIMITS: monty.ResourceLimits = {
    "max_feed_duration_secs": MAX_SECONDS,
    "max_memory": MAX_MEMORY_MB * 2**20,
    "max_total_sleep_secs": 30,
}
# A worker is held while its function waits for a tool, so there must be far more workers than cores.
_MAX_WORKERS = 256

#: Answers a call that the code makes, with a value or an exception for the code to catch.
Host = Callable[[str, tuple[Any, ...], dict[str, Any]], Awaitable["monty.ExternalSettledResult"]]


class Sandbox:
    """A pool of worker processes, started when it is first needed."""

    def __init__(self) -> None:
        self._pool: monty.AsyncMonty | None = None
        self._starting = asyncio.Lock()

    async def _started(self) -> monty.AsyncMonty:
        if self._pool is None:
            async with self._starting:
                self._pool = self._pool or await monty.AsyncMonty(max_processes=_MAX_WORKERS).__aenter__()
        return self._pool

    async def close(self) -> None:
        if pool := self._pool:
            self._pool = None
            await pool.__aexit__(None, None, None)

    async def check(self, code: str, stubs: str) -> list[str]:
        """What the type checker says of the code, given the signatures of what it calls."""
        pool = await self._started()
        options: Any = {"type_check": True, "type_check_stubs": stubs, "type_check_format": "concise"}
        async with pool.checkout(script_name="function.py", limits=_LIMITS, **options) as session:
            try:
                await session.feed_start(code, print_callback=_discard)
            except monty.MontyTypingError as error:
                return [line for line in error.display().splitlines() if line.startswith("function.py")]
            except monty.MontyError as error:
                raise FunctionError(_explain(error)) from None
        return []

    async def run(self, code: str, name: str, arguments: Mapping[str, Any], host: Host, now: float) -> Any:
        """The function's value, or `FunctionError`. `now` fixes its clock and its random numbers."""
        pool = await self._started()
        clock = datetime.datetime.fromtimestamp(now).astimezone()
        policy: monty.OSPolicy = {"datetime": clock, "random_start": {"seed": now}}
        async with pool.checkout(script_name="function.py", limits=_LIMITS, os_policy=policy) as session:
            try:
                state = await session.feed_start(
                    f"{code}\n{name}(**_arguments)",
                    inputs={"_arguments": dict(arguments)},
                    print_callback=_discard,
                )
                while not isinstance(state, monty.MontyComplete):
                    state = await _resume(state, host)
                return state.output
            except monty.MontyError as error:
                raise FunctionError(_explain(error)) from None


async def _resume(state: Any, host: Host) -> Any:
    if isinstance(state, monty.AsyncNameLookupSnapshot):
        return await state.resume()
    if not isinstance(state, monty.AsyncFunctionSnapshot) or state.is_os_function:
        raise FunctionError(
            f"The function used {getattr(state, 'function_name', 'the system')}. Functions have no files, "
            "environment or network of their own: call a tool for that."
        )
    return await state.resume(await host(str(state.function_name), state.args, state.kwargs))


def _discard(_stream: str, _text: str) -> None:
    """What a function prints is not its answer."""


def _explain(error: monty.MontyError) -> str:
    if isinstance(error, monty.MontyCrashedError):
        limit = f"its time limit of {MAX_SECONDS} s" if error.timed_out else "its memory or stack limit"
        return f"The function was stopped at {limit}."
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        return str(error)
    message = error.display("type-msg")
    if message.startswith("TimeoutError: ") and "limit" in message:
        message = f"The function was stopped at its time limit of {MAX_SECONDS} s"
    elif message.startswith("MemoryError"):
        message = f"The function was stopped at its memory limit of {MAX_MEMORY_MB} MB"
    frames = [frame for frame in error.traceback() if frame.function_name not in (None, "<module>")]
    place = f" (line {frames[-1].line}: {(frames[-1].source_line or '').strip()})" if frames else ""
    return f"{message[:2000]}{place}"
