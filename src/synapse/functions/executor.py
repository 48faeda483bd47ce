"""Executes a function's version: its tool calls go through the gate, and its answer is checked and recorded."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sqlalchemy as sa

from synapse.core import Context, ToolResult
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, FunctionError, NotSure
from synapse.functions import documents, input_formats, repository
from synapse.functions.coercion import check_arguments, render
from synapse.functions.file_access import FILE_TOOLS
from synapse.functions.linker import with_observed_effect
from synapse.functions.partial_answers import find_partial_answer
from synapse.functions.sandbox import MAX_CALLS, FunctionSandbox
from synapse.functions.types import Version
from synapse.store.batch_writer import BatchWriter
from synapse.store.tables.functions import executions, versions

#: Only `failed` counts against the function. `blocked` is a call that was refused, or that itself failed.
#: `unsure` is a request that the function declined, or an answer that could not be relied on.
ExecutionStatus = Literal["ok", "failed", "blocked", "unsure"]
_CallTool = Callable[[str, dict[str, Any]], Awaitable[ToolResult]]

MAX_FILE_CALLS = 2000
MAX_READ_MB = 128
_ENTRY_BYTES = 400
_MAX_DEPTH = 8
_MAX_FORMATS = 50
#: A larger limit that is not in the request's digits is the model's own, and not "the last twenty".
_LARGEST_IN_WORDS = 100
_EXCEPTIONS = {"invalid": "ValueError", "unavailable": "OSError", "timeout": "OSError"}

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
    #: Every tool call, including those of the functions that it called.
    calls: list[ToolResult] = field(default_factory=list)
    #: The call that blocked it.
    obstacle: ToolResult | None = None
    elapsed_ms: float = 0.0
    #: How often stored functions were called.
    nested: int = 0
    #: The formats of the files that it has now been seen to understand.
    formats: list[str] = field(default_factory=list)

    @property
    def failure(self) -> str:
        """Say why there is no answer, in a sentence that names the function."""
        verb = "is not sure" if self.status == "unsure" else "failed"
        return f"{self.version.name} {verb}: {self.error.rstrip('.')}."


@dataclass(frozen=True)
class _Runtime:
    """What the functions of one execution share."""

    context: Context
    execution: Execution
    now: float
    call_tool: _CallTool
    #: It runs on recorded results, to test the answer.
    is_rerun: bool = False


class FunctionExecutor:
    """Runs versions in the sandbox."""

    def __init__(self, writer: BatchWriter) -> None:
        self.sandbox = FunctionSandbox()
        self.draws = random.Random()
        self._writer = writer
        self._insert = writer.db.insert(executions).on_conflict_do_nothing()

    async def execute(self, context: Context, version: Version, arguments: Mapping[str, Any]) -> Execution:
        """Run a version with checked arguments. Only errors that end the run, such as `RunStopped`, are raised."""
        context = context.child(version.name)
        execution = Execution(version, dict(arguments), context.key)
        started = time.perf_counter()
        try:
            runtime = _Runtime(context, execution, await context.step("clock", _now), context.call)
            execution.value = context.gate.redacted_json(await self._run(runtime, version, arguments, 0))
            if not version.ready_made:
                await self._check_answer(runtime)
        except NotSure as reason:
            execution.status, execution.error = "unsure", context.gate.redacted_json(str(reason))
        except FunctionError as error:
            execution.error = context.gate.redacted_json(str(error))
            last = execution.calls[-1] if execution.calls else None
            blocked = last is not None and not last.ok and last.error[:200] in execution.error
            execution.status, execution.obstacle = ("blocked", last) if blocked else ("failed", None)
        execution.elapsed_ms = (time.perf_counter() - started) * 1000
        return execution

    async def _run(
        self, runtime: _Runtime, version: Version, arguments: Mapping[str, Any], depth: int
    ) -> Any:
        async def host(name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if name in version.tools and name not in version.pins:
                return await _call_tool(runtime, name, positional, keywords)
            if name not in version.pins:
                return {"exc_type": "NameError", "message": f"name '{name}' is not defined"}
            runtime.execution.nested += 1
            if runtime.execution.nested > MAX_CALLS:
                raise FunctionError(f"The function was stopped at its limit of {MAX_CALLS} function calls.")
            callee = await self._pinned(version, name, depth)
            given = _named([parameter.name for parameter in callee.parameters], name, positional, keywords)
            try:
                checked = check_arguments(name, callee.parameters, given)
            except BadArguments as error:
                raise FunctionError(str(error)) from None
            return {"return_value": await self._run(runtime, callee, checked, depth + 1)}

        if version.documents and not runtime.is_rerun:
            await self._check_documents(runtime.context, version)
        cwd = str(runtime.context.scope.workspace.cwd) if "os_stat" in version.tools else "/"
        return await self.sandbox.run(version.code, version.name, arguments, host, runtime.now, cwd)

    async def _pinned(self, caller: Version, name: str, depth: int) -> Version:
        if depth >= _MAX_DEPTH:
            raise FunctionError(f"Functions may call one another only {_MAX_DEPTH} deep.")
        callee = await self._writer.db.read(lambda c: repository.version_by_id(c, caller.pins[name]))
        if callee is None:
            raise FunctionError(f"The version of {name} that {caller.name} calls is no longer stored.")
        return callee

    async def _check_documents(self, context: Context, version: Version) -> None:
        changed = await context.step(
            "documents", lambda: self._writer.db.read(lambda c: documents.changed(c, version.documents))
        )
        if changed:
            raise NotSure(
                f"{version.name} was learned from {', '.join(changed)}, which has changed since. "
                "Read the new text, and define the function again"
            )

    async def _check_answer(self, runtime: _Runtime) -> None:
        """Decline an answer that rests on a cut result, or that found nothing in a file of a new format."""
        context, execution = runtime.context, runtime.execution
        version, paths = execution.version, input_formats.files_read(execution.calls)
        if not paths and not any(call.cut for call in execution.calls):
            return
        answer = render(execution.value)
        is_empty = input_formats.found_nothing(execution.value, answer, version.code, execution.arguments)
        wrote = any(call.wrote for call in execution.calls)
        note = await find_partial_answer(
            answer,
            is_empty,
            execution.calls,
            _numbers_asked(runtime),
            lambda calls: self._rerun(runtime, calls),
        )
        if note and not wrote:
            raise NotSure(
                f"{note} The answer depends on what was left out. Read all of the data, with open() for a "
                'file; or use the result\'s own total; or say in the answer what it covers, as in "the last 50"'
            )
        if note:  # Its writes cannot be repeated, so the answer is kept, with the note.
            execution.value = f"{answer}\n\n{note}"
        if not paths or wrote:
            return
        formats = await context.step(
            "formats", lambda: in_thread(input_formats.formats_of, context.scope, paths)
        )
        new = [each for each in formats if each not in version.formats]
        if is_empty and new and version.formats:
            raise NotSure(
                "It found nothing, in a file of a format that it was not written for "
                f"({input_formats.describe(new[0])}). Look at the file, and define the function again so that "
                "it parses this format too"
            )
        if not is_empty or not version.id:
            execution.formats = new

    async def _rerun(self, runtime: _Runtime, results: Sequence[ToolResult]) -> str:
        async def recorded(name: str, arguments: dict[str, Any]) -> ToolResult:
            for result in results:
                if result.tool == name and result.arguments == arguments:
                    return result
            raise FunctionError(f"{name} was not called with these arguments.")

        scratch = replace(runtime.execution, calls=[], nested=0)
        again = replace(runtime, execution=scratch, call_tool=recorded, is_rerun=True)
        value = await self._run(again, scratch.version, scratch.arguments, 0)
        return render(runtime.context.gate.redacted_json(value))

    def record(self, context: Context, execution: Execution, how: str, example_id: int | None = None) -> None:
        """Add a stored version's execution to its record, once however often the run resumes."""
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
        learned: dict[str, Any] = {}
        # An imported or edited function is not known to only read, through `git` or the like, until it has run.
        if ok and version.effect != "read":
            seen = with_observed_effect(version, context.gate.registry, execution.calls)
            learned |= {"effect": "read"} if seen.effect == "read" else {}
        elif any(call.wrote and _reports_changes(context, call) for call in execution.calls):
            learned["effect"] = "write" if version.effect == "read" else version.effect
        if new := [each for each in execution.formats if each not in version.formats]:
            learned["formats"] = [*version.formats, *new][-_MAX_FORMATS:]

        def write(connection: sa.Connection) -> None:
            if connection.execute(self._insert, row, execution_options={"preserve_rowcount": True}).rowcount:
                connection.execute(_COUNT, counts)
            if learned:
                repository.update_version(connection, version, **learned)

        self._writer.defer(write)


async def _now() -> float:
    return time.time()


def _reports_changes(context: Context, call: ToolResult) -> bool:
    tool = context.gate.registry.tools.get(call.tool)
    return tool is not None and tool.signature.reports_changes


def _numbers_asked(runtime: _Runtime) -> set[float]:
    """Return the numbers that the caller chose: those in the request, and arguments that are not defaults."""
    execution = runtime.execution
    defaults = {parameter.name: parameter.default for parameter in execution.version.parameters}
    given = {v for name, v in execution.arguments.items() if type(v) is int and v != defaults[name]}
    worded = re.findall(r"(?<![\w./-])\d[\d,]{0,12}(?![\w/-]|\.\w)", runtime.context.run.request)
    chosen = {number for number in given if number <= _LARGEST_IN_WORDS}
    return {*chosen, *(int(number.replace(",", "")) for number in worded)}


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
        size = sum(len(call.value["text"]) for call in files if call.tool == "os_read" and call.ok)
        size += _ENTRY_BYTES * sum(len(call.value) for call in files if call.tool == "os_scan" and call.ok)
        reached = size > MAX_READ_MB * 2**20 and f"{MAX_READ_MB} MB of files and listings"
    if reached:
        raise FunctionError(f"The function was stopped at its limit of {reached}.")


async def _call_tool(
    runtime: _Runtime, name: str, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    _check_limits(name, runtime.execution.calls)
    tool = await runtime.context.gate.registry.find(name) if positional else None
    result = await runtime.call_tool(
        name, _named(tool.signature.names if tool else (), name, positional, keywords)
    )
    runtime.execution.calls.append(result)
    if result.ok:
        return {"return_value": result.value}
    if result.status in ("denied", "declined"):
        raise FunctionError(result.error)  # Raised on the host, where the code cannot catch it.
    return {"exc_type": _EXCEPTIONS.get(result.status, "RuntimeError"), "message": result.error}
