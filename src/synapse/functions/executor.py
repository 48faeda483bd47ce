"""Executes a version: its tool calls go through the gate, and the execution is recorded."""

from __future__ import annotations

import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from synapse.core import Context, ToolResult
from synapse.errors import BadArguments, FunctionError
from synapse.functions import repository
from synapse.functions.coercion import check_arguments
from synapse.functions.file_access import FILE_TOOLS
from synapse.functions.linker import with_observed_effect
from synapse.functions.sandbox import MAX_CALLS, Sandbox
from synapse.functions.types import Version
from synapse.store.batch_writer import BatchWriter
from synapse.store.tables.functions import executions, versions

#: Only `failed` counts against the function. `blocked` is a call that was refused, or that itself failed.
ExecutionStatus = Literal["ok", "failed", "blocked"]

_EXCEPTIONS = {"invalid": "ValueError", "unavailable": "OSError", "timeout": "OSError"}
_MAX_DEPTH = 8
MAX_FILE_CALLS = 2000
MAX_READ_MB = 128
_ENTRY_BYTES = 400

_COUNT = (
    versions.update()
    .where(versions.c.id == sa.bindparam("version"))
    .values(
        successes=versions.c.successes + sa.bindparam("succeeded"),
        failures=versions.c.failures + sa.bindparam("failed"),
        total_ms=versions.c.total_ms + sa.bindparam("took"),
        last_run_at=sa.bindparam("at"),
        last_error=sa.func.coalesce(
            sa.bindparam("fault", type_=versions.c.last_error.type), versions.c.last_error
        ),
    )
)


@dataclass
class Execution:
    """One run of a function."""

    version: Version
    arguments: dict[str, Any]
    key: str
    status: ExecutionStatus = "ok"
    value: Any = None
    error: str = ""
    #: Every tool call, those of the functions that it called too.
    calls: list[ToolResult] = field(default_factory=list)
    #: The call that blocked it.
    obstacle: ToolResult | None = None
    elapsed_ms: float = 0.0
    #: How often stored functions were called.
    nested: int = 0


class FunctionExecutor:
    """Runs versions in the sandbox."""

    def __init__(self, writer: BatchWriter) -> None:
        self.sandbox = Sandbox()
        self.draws = random.Random()
        self._writer = writer
        self._insert = writer.db.insert(executions).on_conflict_do_nothing()

    async def execute(self, context: Context, version: Version, arguments: Mapping[str, Any]) -> Execution:
        """Runs a version with checked arguments. Only `RunStopped` and the like are raised."""
        context = context.child(version.name)
        execution = Execution(version, dict(arguments), context.key)
        started = time.perf_counter()
        try:
            now = await context.step("clock", _now)
            execution.value = context.gate.redacted_json(
                await self._run(context, version, arguments, execution, now, 0)
            )
        except FunctionError as error:
            execution.error = context.gate.redacted_json(str(error))
            last = execution.calls[-1] if execution.calls else None
            blocked = last is not None and not last.ok and last.error[:200] in execution.error
            execution.status, execution.obstacle = ("blocked", last) if blocked else ("failed", None)
        execution.elapsed_ms = (time.perf_counter() - started) * 1000
        return execution

    async def _run(
        self,
        context: Context,
        version: Version,
        arguments: Mapping[str, Any],
        execution: Execution,
        now: float,
        depth: int,
    ) -> Any:
        async def host(name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if name in version.pins:
                execution.nested += 1
                if execution.nested > MAX_CALLS:
                    raise FunctionError(
                        f"The function was stopped at its limit of {MAX_CALLS} function calls."
                    )
                callee = await self._pinned(version, name, depth)
                given = _named(
                    [parameter.name for parameter in callee.parameters], name, positional, keywords
                )
                try:
                    checked = check_arguments(name, callee.parameters, given)
                except BadArguments as error:
                    raise FunctionError(str(error)) from None
                return {"return_value": await self._run(context, callee, checked, execution, now, depth + 1)}
            if name not in version.tools:
                return {"exc_type": "NameError", "message": f"name '{name}' is not defined"}
            return await _call_tool(context, name, positional, keywords, execution)

        cwd = str(context.scope.workspace.cwd) if "os_stat" in version.tools else "/"
        return await self.sandbox.run(version.code, version.name, arguments, host, now, cwd)

    async def _pinned(self, caller: Version, name: str, depth: int) -> Version:
        if depth >= _MAX_DEPTH:
            raise FunctionError(f"Functions may call one another only {_MAX_DEPTH} deep.")
        callee = await self._writer.db.read(lambda c: repository.version_by_id(c, caller.pins[name]))
        if callee is None:
            raise FunctionError(f"The version of {name} that {caller.name} calls is no longer stored.")
        return callee

    def record(self, context: Context, execution: Execution, how: str, example_id: int | None = None) -> None:
        """Adds a stored version's execution to its record, once however often the run resumes."""
        version = execution.version
        row = {
            "run_id": context.run.id,
            "key": execution.key,
            "version_id": version.id,
            "example_id": example_id,
            "how": how,
            "arguments": context.gate.redacted_json(execution.arguments),
            "status": execution.status,
            "error": execution.error or None,
            "elapsed_ms": execution.elapsed_ms,
            "at": time.time(),
        }
        ok, failed = execution.status == "ok", execution.status == "failed"
        counts = {
            "version": version.id,
            "succeeded": int(ok),
            "failed": int(failed),
            "took": execution.elapsed_ms if ok else 0.0,
            "at": row["at"],
            "fault": execution.error if failed else None,
        }

        # An imported or edited function is not seen to only read, through `git` or the like, until it has run.
        only_read = (
            ok
            and version.effect != "read"
            and with_observed_effect(version, context.gate.registry, execution.calls).effect == "read"
        )

        def write(connection: sa.Connection) -> None:
            if connection.execute(self._insert, row, execution_options={"preserve_rowcount": True}).rowcount:
                connection.execute(_COUNT, counts)
            if only_read:
                narrow = versions.update().where(versions.c.id == version.id).values(effect="read")
                connection.execute(narrow)
                repository.touch(connection, [version.function_id])

        self._writer.defer(write)


async def _now() -> float:
    return time.time()


def _named(
    names: Sequence[str], name: str, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    if len(positional) > len(names):
        raise FunctionError(f"{name}({', '.join(names)}) was given {len(positional)} arguments.")
    return {**dict(zip(names, positional, strict=False)), **keywords}


def _check_limits(name: str, calls: Sequence[ToolResult]) -> None:
    files = [call for call in calls if call.tool in FILE_TOOLS]
    if name not in FILE_TOOLS:
        reached = len(calls) - len(files) >= MAX_CALLS and f"{MAX_CALLS} tool calls"
    elif len(files) >= MAX_FILE_CALLS:
        reached = f"{MAX_FILE_CALLS:,} file operations"
    else:
        read = sum(len(call.value["text"]) for call in files if call.tool == "os_read" and call.ok)
        listed = sum(len(call.value) for call in files if call.tool == "os_scan" and call.ok)
        reached = (
            read + listed * _ENTRY_BYTES > MAX_READ_MB * 2**20 and f"{MAX_READ_MB} MB of files and listings"
        )
    if reached:
        raise FunctionError(f"The function was stopped at its limit of {reached}.")


async def _call_tool(
    context: Context, name: str, positional: Sequence[Any], keywords: Mapping[str, Any], execution: Execution
) -> dict[str, Any]:
    _check_limits(name, execution.calls)
    tool = await context.gate.registry.find(name) if positional else None
    outcome = await context.call(
        name, _named(tool.signature.names if tool else (), name, positional, keywords)
    )
    execution.calls.append(outcome)
    if outcome.ok:
        return {"return_value": outcome.value}
    if outcome.status in ("denied", "declined"):
        raise FunctionError(outcome.error)  # Raised on the host, where the code cannot catch it.
    return {"exc_type": _EXCEPTIONS.get(outcome.status, "RuntimeError"), "message": outcome.error}
