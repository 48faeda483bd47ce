"""Runs a function's code in Monty: no files, no network, and limits on time, memory and calls."""

from __future__ import annotations

import asyncio
import contextlib
import datetime
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import pydantic_monty as monty

from synapse.errors import FunctionError
from synapse.functions.monty_compat import adapt

MAX_SECONDS = 5
MAX_MEMORY_MB = 256
MAX_CALLS = 200
MAX_SLEEP_SECONDS = 30
MAX_VALUE_CHARS = 1_000_000
MAX_VALUE_DEPTH = 32

_LIMITS: monty.ResourceLimits = {
    "max_feed_duration_secs": MAX_SECONDS,
    "max_memory": MAX_MEMORY_MB * 2**20,
}
# A worker is held while its function waits for a tool, so there must be far more workers than cores.
_MAX_WORKERS = 256
_SUBSET = (
    "The sandbox runs a subset of Python, with re, json, math, datetime, time, collections, itertools, "
    "functools, statistics, csv, tomllib, fnmatch, os.path, hashlib, base64, decimal and typing. "
    "Write this another way; tools need no import"
)
_LACKING = re.compile(r"ImportError|NotImplementedError|AttributeError: (module|type object)")
_FINDING = re.compile(r"function\.py:(\d+)(.*)")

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
        adapted = adapt(code)
        options: Any = {"type_check": True, "type_check_stubs": stubs, "type_check_format": "concise"}
        async with pool.checkout(script_name="function.py", limits=_LIMITS, **options) as session:
            try:
                await session.feed_start(adapted.code, print_callback=_discard)
                findings = []
            except monty.MontyTypingError as error:
                findings = list(filter(None, map(_FINDING.match, error.display().splitlines())))
            except monty.MontyError as error:
                raise FunctionError(_explain(error, code)) from None
        if adapted.imports:
            await self._try_imports(adapted.imports)
        return [f"function.py:{adapted.line(int(found[1]))}{found[2]}" for found in findings]

    async def _try_imports(self, statements: tuple[str, ...]) -> None:
        """The type checker passes an import that the sandbox does not have."""
        async with (await self._started()).checkout(limits=_LIMITS) as session:
            for statement in statements:
                with contextlib.suppress(monty.MontyRuntimeError):
                    if isinstance(await session.feed_start(statement), monty.MontyComplete):
                        continue
                raise FunctionError(f"`{statement}` is not available. {_SUBSET}.")

    async def run(self, code: str, name: str, arguments: Mapping[str, Any], host: Host, now: float) -> Any:
        """The function's value, or `FunctionError`. `now` fixes its clock and its random numbers."""
        pool = await self._started()
        clock = datetime.datetime.fromtimestamp(now).astimezone()
        policy: monty.OSPolicy = {"datetime": clock, "random_start": {"seed": now}, "sleep": "call_host"}
        slept = 0.0
        async with pool.checkout(script_name="function.py", limits=_LIMITS, os_policy=policy) as session:
            try:
                state = await session.feed_start(
                    f"{adapt(code).code}\n{name}(**_arguments)",
                    inputs={"_arguments": dict(arguments)},
                    print_callback=_discard,
                )
                while not isinstance(state, monty.MontyComplete):
                    if (pause := _pause(state)) is None:
                        state = await _resume(state, host)
                    elif (slept := slept + pause) > MAX_SLEEP_SECONDS:
                        raise FunctionError(f"The function may sleep for only {MAX_SLEEP_SECONDS} s in all.")
                    else:
                        state = await _wake(state, pause)
                return _bounded(state.output)
            except monty.MontyError as error:
                raise FunctionError(_explain(error, code)) from None


def _pause(state: Any) -> float | None:
    sleeps = getattr(state, "is_os_function", False) and state.function_name == "time.sleep"
    return float(state.args[0]) if sleeps else None


async def _wake(state: Any, pause: float) -> Any:
    await asyncio.sleep(pause)
    return await state.resume({"return_value": None})


def _bounded(value: Any) -> Any:
    """The value, if it is small enough to be stored and shown."""
    size, level = 0, [value]
    for _ in range(MAX_VALUE_DEPTH + 1):
        inner: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                inner += [*item, *item.values()]
            elif isinstance(item, list | tuple | set | frozenset):
                inner += item
            elif isinstance(item, int) and item.bit_length() > 10_000:
                raise FunctionError("The function returned a number that is too large to write out.")
            size += len(item) if isinstance(item, str | bytes) else 1
            if size + len(inner) > MAX_VALUE_CHARS:
                raise FunctionError(
                    f"The function returned more than {MAX_VALUE_CHARS:,} characters or items."
                )
        if not (level := inner):
            return value
    raise FunctionError(f"The function returned a value nested more than {MAX_VALUE_DEPTH} deep.")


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


def _explain(error: monty.MontyError, code: str) -> str:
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
    lines = dict(enumerate(code.split("\n"), 1))
    number = adapt(code).line(frames[-1].line) if frames else 0
    place = f" (line {number}: {lines[number].strip()})" if number in lines else ""
    if "cannot suspend in this synchronous context" in message:
        return f"A tool cannot be called from a sort key, map or filter{place}. Call it in a loop first"
    return f"{message[:2000]}{place}" + (f". {_SUBSET}" if _LACKING.match(message) else "")
