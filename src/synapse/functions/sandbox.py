"""Runs a function's code in Monty, with limits on time, memory and calls. All I/O is a call to the host."""

from __future__ import annotations

import asyncio
import datetime
import re
import time
from collections.abc import Mapping
from typing import Any, get_args

import pydantic_monty as monty

from synapse.errors import FunctionError, NotSure
from synapse.functions import host_library, unsupported
from synapse.functions.file_access import FileAccess, Host
from synapse.functions.monty_compat import adapt
from synapse.functions.timezone import local_zone

MAX_SECONDS = 5
MAX_MEMORY_MB = 256
MAX_CALLS = 200
MAX_SLEEP_SECONDS = 30
MAX_VALUE_CHARS = 1_000_000
MAX_VALUE_DEPTH = 32

_LIMITS: monty.ResourceLimits = {
    "max_feed_duration_secs": MAX_SECONDS,
    "max_memory": MAX_MEMORY_MB * 2**20,
    "max_suspensions": 250_000,
}
# A worker is held while its function waits for a tool, so there must be far more workers than cores.
_MAX_WORKERS = 256
_LACKING = re.compile(
    r"ImportError|NotImplementedError|.*not yet supported|AttributeError: (module|type object|'PosixPath')"
)
_FINDING = re.compile(r"function\.py:(\d+)(.*)")
_SHIM_PREFIX = re.compile(r"\b_(monty_|[a-z]+__(\w+__)?_?)")
# Monty hands over a view, a range or an iterator as its repr, so they become lists before they leave it.
# The walk stops just past the limits of size and depth, and leaves the refusal to `_bounded`.
_LISTED = f"""
_monty_room = [{MAX_VALUE_CHARS}]
def _monty_listed(value, depth):
    if depth > {MAX_VALUE_DEPTH} or _monty_room[0] < 0 or isinstance(value, (str, bytes, set, frozenset)):
        return value
    if isinstance(value, dict):
        _monty_room[0] -= len(value)
        return {{key: _monty_listed(item, depth + 1) for key, item in value.items()}}
    if isinstance(value, tuple) and type(value) is not tuple:
        return value
    try:
        rest = iter(value)
    except TypeError:
        return value
    items = [item for _, item in zip(range(_monty_room[0] + 1), rest)]
    _monty_room[0] -= len(items)
    if _monty_room[0] >= 0:
        items = [x if isinstance(x, (str, int, float)) else _monty_listed(x, depth + 1) for x in items]
    return tuple(items) if isinstance(value, tuple) else items
"""


class FunctionSandbox:
    """Checks and runs code in a pool of Monty processes, which starts on first use."""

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
        """Type-check the code against the signatures of what it calls, and return the findings."""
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
                raise FunctionError(_explain(error, code, 0)) from None
        await self._require_native(adapted.native)
        return [
            f"function.py:{adapted.line(int(found[1]))}{found[2]}"
            for found in findings
            if not any(f"`{name}`" in found[2] for name in adapted.supplied)
        ]

    async def _require_native(self, names: tuple[str, ...]) -> None:
        """Refuse a name that Monty's module lacks, which the type checker passes, even in a branch not taken."""
        for name in names:
            # A class's methods can be called in Monty, but not looked up.
            probed = ".".join(name.split(".")[: 3 if name.startswith("os.path.") else 2])
            async with (await self._started()).checkout(limits=_LIMITS) as session:
                try:
                    await session.feed_start(f"import {name.partition('.')[0]}\n{probed}\nNone")
                except monty.MontyRuntimeError:
                    raise FunctionError(unsupported.refusal(probed)) from None

    async def run(
        self, code: str, name: str, arguments: Mapping[str, Any], host: Host, now: float, cwd: str = "/"
    ) -> Any:
        """Return the function's value, or raise `FunctionError`. `now` fixes its clock and random numbers."""
        pool = await self._started()
        adapted = adapt(code)
        clock = datetime.datetime.fromtimestamp(now).astimezone()
        policy: monty.OSPolicy = {"datetime": clock, "random_start": {"seed": now}, "sleep": "call_host"}
        if "time" in adapted.code and (zone := local_zone()):
            policy["timezone"] = zone
        calls = _HostCalls(host)
        async with pool.checkout(script_name="function.py", limits=_LIMITS, os_policy=policy) as session:
            try:
                state = await session.feed_start(
                    f"{adapted.prelude}{adapted.code}{_LISTED}\n_monty_listed({name}(**_arguments), 0)",
                    inputs={"_arguments": dict(arguments)},
                    print_callback=_discard,
                    cwd=cwd,
                )
                while not isinstance(state, monty.MontyComplete):
                    state = await calls.resume(state)
                return _bounded(state.output)
            except monty.MontyError as error:
                raise FunctionError(_explain(error, code, adapted.prelude.count("\n"))) from None


class _HostCalls:
    """Answers what one execution asks of the host. What is raised here, the code cannot catch."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._files = FileAccess(host)
        self._slept = 0.0
        self._computed = 0.0

    async def resume(self, state: Any) -> Any:
        if isinstance(state, monty.AsyncNameLookupSnapshot):
            return await state.resume()
        if not isinstance(state, monty.AsyncFunctionSnapshot):
            raise FunctionError("Tools are called without await.")
        name, positional, keywords = str(state.function_name), state.args, state.kwargs
        if name == "_not_sure":
            reason = " ".join(map(str, [*positional, *keywords.values()]))[:500].strip()
            raise NotSure(reason or "it gave no reason")
        if name == "_unsupported":
            raise FunctionError(str(positional[0]))
        if name == "_cpython":
            return await state.resume(self._compute(positional[0], positional[1:], keywords))
        if name == "time.sleep":
            return await state.resume(await self._sleep(float(positional[0])))
        if state.is_os_function or name in ("os_read", "_read_bytes"):
            return await state.resume(await self._files.answer(name, positional, keywords))
        self._files.forget()
        return await state.resume(await self._host(name, positional, keywords))

    async def _sleep(self, seconds: float) -> Any:
        self._slept += seconds
        if self._slept > MAX_SLEEP_SECONDS:
            raise FunctionError(f"The function may sleep for only {MAX_SLEEP_SECONDS} s in all.")
        self._files.forget()
        await asyncio.sleep(seconds)
        return {"return_value": None}

    def _compute(self, name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if self._computed > MAX_SECONDS:
            raise FunctionError(f"The function was stopped at its time limit of {MAX_SECONDS} s.")
        started = time.thread_time()
        try:
            return {"return_value": host_library.call(name, positional, keywords)}
        except Exception as error:
            known = next(k for k in type(error).__mro__ if k.__name__ in get_args(monty.ExcType))
            return {"exc_type": known.__name__, "message": str(error)}
        finally:
            self._computed += time.thread_time() - started


def _bounded(value: Any) -> Any:
    """Return the value, or raise `FunctionError` if it is too large to store and show."""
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


def _discard(_stream: str, _text: str) -> None:
    """Ignore printed text: only the return value is the answer."""


def _explain(error: monty.MontyError, code: str, prelude_lines: int) -> str:
    """Describe an error in terms of the author's code."""
    if isinstance(error, monty.MontyCrashedError):
        limit = f"its time limit of {MAX_SECONDS} s" if error.timed_out else "its memory or stack limit"
        return f"The function was stopped at {limit}."
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        return str(error)
    message = _SHIM_PREFIX.sub("", error.display("type-msg"))
    if message.startswith("TimeoutError: ") and "limit" in message:
        message = f"The function was stopped at its time limit of {MAX_SECONDS} s"
    elif message.startswith("MemoryError"):
        message = f"The function was stopped at its memory limit of {MAX_MEMORY_MB} MB"
    frames = [
        f for f in error.traceback() if f.function_name not in (None, "<module>") and f.line > prelude_lines
    ]
    lines = dict(enumerate(code.split("\n"), 1))
    number = adapt(code).line(frames[-1].line - prelude_lines) if frames else 0
    place = f" (line {number}: {lines[number].strip()})" if number in lines else ""
    if "cannot suspend in this synchronous context" in message:
        return f"A tool or file cannot be used from inside this callback{place}. Use a loop"
    return f"{message[:2000]}{place}" + (f". {unsupported.SUBSET}" if _LACKING.match(message) else "")
