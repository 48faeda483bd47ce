"""The tools `define_function` and `run_function`, by which a model stores and calls functions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import sqlalchemy as sa

from synapse.core import Context
from synapse.core.events import FunctionLearned, Note
from synapse.errors import BadArguments, Denied, FunctionError, ToolError
from synapse.functions import repository
from synapse.functions.coercion import check_arguments, render
from synapse.functions.executor import Execution, FunctionExecutor
from synapse.functions.hints import clean_hints, rename_placeholders
from synapse.functions.linker import link, refuse_faults, stubs, with_observed_effect
from synapse.functions.parser import ParsedFunction, parse
from synapse.functions.types import Version
from synapse.reuse import duplicates
from synapse.reuse.definition_checks import (
    refuse_hardcoded_name,
    refuse_hardcoded_value,
    refuse_invented_figure,
)
from synapse.reuse.learning_context import LearningContext, learning_of, visibility_of
from synapse.reuse.replay import stop_after_writes
from synapse.reuse.retention import store_example, store_version
from synapse.store import Database

DEFINE, RUN = "define_function", "run_function"


@dataclass(frozen=True, eq=False)
class _Unchecked:
    """Shows the model a schema without enforcing it, so that a malformed hint cannot fail the whole call."""

    schema: dict[str, Any]

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return dict(self.schema)


_TEXTS = {"type": "array", "items": {"type": "string"}}
_Texts = Annotated[Any, _Unchecked(_TEXTS)]
_Groups = Annotated[Any, _Unchecked({"type": "array", "items": _TEXTS})]


def _learning_of_caller(context: Context) -> LearningContext:
    """Return the learning context of the context that made this tool call."""
    return learning_of(context, context.key.rpartition("/")[0])


class FunctionTools:
    """Checks, runs and stores the functions that a model defines or calls."""

    def __init__(self, db: Database, runner: FunctionExecutor) -> None:
        self._db = db
        self._runner = runner

    async def define_function(
        self,
        context: Context,
        code: str,
        arguments: dict[str, Any] | None = None,
        final: bool = False,
        phrasings: _Texts = None,
        terms: _Groups = None,
        harmless: _Texts = None,
        unlike: _Texts = None,
    ) -> dict[str, Any]:
        """Check, run and store a Python function that answers this kind of request.

        code: one top-level def with annotated parameters and a docstring. It calls tools by name.
        arguments: the values for this request.
        final: true if its return value is the whole answer; the run then ends.
        phrasings: 8 other ways to ask, with {parameter} for values.
        terms: groups of synonyms; a request needs one word of each.
        harmless: other words it may have.
        unlike: 4 look-alike requests that it must not answer.
        """
        learning = _learning_of_caller(context)
        store = partial(store_version, self._db, self._runner.draws, context, learning)
        definition = parse(code)
        version = await self._validated(context, definition)
        checked = check_arguments(version.name, version.parameters, arguments or {})
        given = {"phrasings": phrasings, "terms": terms, "harmless": harmless, "unlike": unlike}
        hints = clean_hints(context.gate.redacted_json(given), version.parameters)
        written = version.signature
        if original := await self._renamed_from(context, definition, version):
            names = duplicates.renaming(version, original)
            checked = {names[name]: value for name, value in checked.items()}
            hints, definition = rename_placeholders(hints, names), parse(original.code)
            version = await self._validated(context, definition)
        version = replace(version, hints=hints)
        if not _just_ran(context, learning, version, checked, final):
            refuse_hardcoded_value(context, learning, definition)
            execution = await self._execute(context, version, checked)
            if obstacle := _caught_obstacle(execution):
                return _unlearned(execution, final, obstacle)
            if _is_planned_edit(context, execution):
                return _reply(execution, final)
            refuse_invented_figure(learning.request, execution)
            refuse_hardcoded_name(context, learning, definition, execution)
            version = with_observed_effect(version, context.gate.registry, execution.calls)
            stored = await context.step("store", partial(store, version))
            execution.version = Version.from_json(stored)
            self._runner.record(context, execution, "model")
            learning.last = execution
        elif hints:
            await context.step("store", partial(store, version))
        reply = await self._conclude(context, learning, final, defined=True)
        notes = list(hints.notes)
        if notes:
            await context.announce(Note(text=" ".join(notes)))
        if learning.last and (kept := learning.last.version).signature != written:
            notes.append(f"This code is already stored as {kept.signature}. Use that name.")
        return {**reply, "note": " ".join(notes)} if notes else reply

    async def _renamed_from(
        self, context: Context, definition: ParsedFunction, version: Version
    ) -> Version | None:
        def find(connection: sa.Connection) -> dict[str, Any] | None:
            original = duplicates.find_renamed(connection, definition, version, visibility_of(context))
            return original.to_json() if original else None

        found = await context.step("original", lambda: self._db.read(find))
        return Version.from_json(found) if found else None

    async def run_function(
        self, context: Context, name: str, arguments: dict[str, Any] | None = None, final: bool = False
    ) -> dict[str, Any]:
        """Run a stored function. Set final to true if its return value is the whole answer; the run then ends."""
        learning = _learning_of_caller(context)
        version = (await self._usable(context, [name])).get(name)
        if version is None:
            hint = "It is a tool: call it directly." if name in context.gate.registry.tools else "Define one."
            raise BadArguments(f"There is no stored function named {name}. {hint}")
        checked = check_arguments(name, version.parameters, arguments or {})
        if not _just_ran(context, learning, version, checked, final):
            execution = await self._execute(context, version, checked)
            if obstacle := _caught_obstacle(execution):
                return _unlearned(execution, final, obstacle)
            self._runner.record(context, execution, "model")
            learning.last = execution
        return await self._conclude(context, learning, final, defined=False)

    async def trial(self, context: Context, code: str, arguments: dict[str, Any]) -> Any:
        """Run code that must only read, and must read something, without storing it. Raise `FunctionError`."""
        version = await self._validated(context, parse(code))
        if version.effect != "read":
            raise FunctionError("It calls a tool that can change things.")
        execution = await self._runner.execute(context, version, arguments)
        if error := execution.error or _caught_obstacle(execution):
            raise FunctionError(error)
        if not execution.calls:
            raise FunctionError("It reads no data.")
        return execution.value

    async def _usable(self, context: Context, names: list[str]) -> dict[str, Version]:
        audience = visibility_of(context)

        def find(connection: sa.Connection) -> list[dict[str, Any]]:
            named = (
                filter(audience.may_use, repository.current_versions(connection, name=name)) for name in names
            )
            return [version.to_json() for versions in named if (version := next(versions, None))]

        found = await context.step("find", lambda: self._db.read(find)) if names else []
        return {data["name"]: Version.from_json(data) for data in found}

    async def _validated(self, context: Context, definition: ParsedFunction) -> Version:
        registry = context.gate.registry
        callees = await self._usable(
            context, [name for name in definition.calls if not await registry.find(name)]
        )
        version = link(definition, registry, callees, context.caller, context.scope.workspace.id)
        refuse_faults(
            await self._runner.sandbox.check(version.code, stubs(definition, registry.tools, callees))
        )
        return version

    async def _execute(self, context: Context, version: Version, arguments: dict[str, Any]) -> Execution:
        execution = await self._runner.execute(context, version, arguments)
        if execution.status == "ok":
            return execution
        if version.id:
            self._runner.record(context, execution, "model")
        stop_after_writes(execution)
        ending = "" if version.id else " The function was not stored."
        if execution.obstacle and execution.obstacle.status == "denied":
            raise Denied(execution.obstacle.error.removeprefix("SCOPE_DENIED: ") + ending)
        raise ToolError(execution.failure + ending)

    async def _conclude(
        self, context: Context, learning: LearningContext, final: bool, *, defined: bool
    ) -> dict[str, Any]:
        execution = learning.last
        assert execution is not None
        version = execution.version

        async def remember() -> None:
            reason = await store_example(self._db, context, learning, execution) if final else ""
            if defined or (final and not reason):
                learned = FunctionLearned(
                    function=version.name, version=version.number, example=final and not reason
                )
                context.emit(learned)
            if reason and learning.stands_alone:
                context.emit(Note(text=f"This request will go to the model again: {reason}."))

        await context.step("remember", remember)
        return _reply(execution, final)


def _just_ran(
    context: Context, learning: LearningContext, version: Version, arguments: dict[str, Any], final: bool
) -> bool:
    """Return whether the model is confirming the call that it has just made."""
    last = learning.last
    if not final or last is None or last.version.digest != version.digest:
        return False
    same = all(
        last.arguments.get(p.name, p.default) == arguments.get(p.name, p.default) for p in version.parameters
    )
    # One that wrote is never run twice, whatever was looked at in between.
    return same and (
        any(call.wrote for call in last.calls) or last.key.startswith(f"{context.calls[-1][0]}/")
    )


def _is_planned_edit(context: Context, execution: Execution) -> bool:
    """Return whether a plan changed the workspace's files. Such a change is made once, so it is not stored."""
    tools = context.gate.registry.tools
    return context.run.strategy == "plan" and any(
        call.wrote and call.tool in tools and tools[call.tool].place == "workspace"
        for call in execution.calls
    )


def _caught_obstacle(execution: Execution) -> str:
    """Return the error of a failed call that the function caught, if its value may only describe that error."""
    all_failed = not any(call.ok for call in execution.calls)
    return next((c.error for c in execution.calls if not c.ok and (all_failed or c.status != "invalid")), "")


def _reply(execution: Execution, final: bool) -> dict[str, Any]:
    version = execution.version
    given = {p.name: execution.arguments.get(p.name, p.default) for p in version.parameters}
    arguments = {name: value for name, value in given.items() if value is not None}
    reply = {"function": version.name, "arguments": arguments, "final": final}
    return {**reply, "answer": render(execution.value)} if final else {**reply, "value": execution.value}


def _unlearned(execution: Execution, final: bool, obstacle: str) -> dict[str, Any]:
    return {**_reply(execution, final), "note": f"Nothing was learned, because a call failed: {obstacle}"}
