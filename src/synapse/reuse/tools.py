"""`define_function` and `run_function`: how a model teaches, and what is kept of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Any

import sqlalchemy as sa

from synapse.core import Context, ToolResult
from synapse.core.events import FunctionLearned, Note
from synapse.errors import BadArguments, Denied, FunctionError, ToolError
from synapse.functions import documents, repository
from synapse.functions.coercion import check_arguments, render
from synapse.functions.executor import Execution, FunctionExecutor
from synapse.functions.grounding import invented_figures
from synapse.functions.hardcoded_names import hardcoded_name
from synapse.functions.hardcoded_values import baked_in
from synapse.functions.hints import clean_hints, merge_hints, rename_placeholders
from synapse.functions.linker import Visibility, link, refuse_faults, stubs, with_observed_effect
from synapse.functions.parser import ParsedFunction, parse
from synapse.functions.template_ambiguity import examine
from synapse.functions.templates import NotReplayable, make_template
from synapse.functions.tokenizer import phrase_key
from synapse.functions.types import Example, Version, may_change
from synapse.reuse import duplicates
from synapse.reuse.matching.examples import Match, bind, is_rejected
from synapse.reuse.replay import stop_after_writes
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


@dataclass
class LearningContext:
    """What teaching must know of the request that a model is working on."""

    request: str
    #: The key of the context that answers it. Calls under other keys are other requests'.
    key: str
    #: It needs no earlier turn or piped text to be understood.
    stands_alone: bool
    #: The function that fits the request but was not used.
    match: Match | None = None
    #: What earlier turns showed the model.
    history: str = ""
    last: Execution | None = None


class _LearningContexts(dict[str, LearningContext]):
    """A run's learning contexts, by key."""


def begin_lesson(context: Context, lesson: LearningContext) -> None:
    """Lets the model that works in this context teach."""
    context.state[_LearningContexts][lesson.key] = lesson


def lesson_of(context: Context, key: str | None = None) -> LearningContext:
    """The lesson begun in this context, or under `key`. Where none was, no example is learned."""
    key = context.key if key is None else key
    fallback = LearningContext(context.run.request, key, stands_alone=False)
    return context.state[_LearningContexts].setdefault(key, fallback)


def _lesson(context: Context) -> LearningContext:
    """The lesson of the context that made this call."""
    return lesson_of(context, context.key.rpartition("/")[0])


def audience_of(context: Context) -> Visibility:
    """Whom and where this context serves."""
    return Visibility(context.run, context.gate.registry, context.scope.workspace.id)


class FunctionTools:
    """The two tools."""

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
        lesson = _lesson(context)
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
        if not _just_ran(context, lesson, version, checked, final):
            _refuse_baked(context, lesson, definition)
            execution = await self._execute(context, version, checked)
            if obstacle := _caught_obstacle(execution):
                return _unlearned(execution, final, obstacle)
            if _is_planned_edit(context, execution):
                return _reply(execution, final)
            _refuse_invented(lesson.request, execution)
            _refuse_hardcoded_name(context, lesson, definition, execution)
            version = with_observed_effect(version, context.gate.registry, execution.calls)
            stored = await context.step("store", lambda: self._store(context, lesson, version))
            execution.version = Version.from_json(stored)
            self._runner.record(context, execution, "model")
            lesson.last = execution
        elif hints:
            await context.step("store", lambda: self._store(context, lesson, version))
        reply = await self._conclude(context, lesson, final, defined=True)
        notes = list(hints.notes)
        if notes:
            await context.announce(Note(text=" ".join(notes)))
        if lesson.last and (kept := lesson.last.version).signature != written:
            notes.append(f"This code is already stored as {kept.signature}. Use that name.")
        return {**reply, "note": " ".join(notes)} if notes else reply

    async def _renamed_from(
        self, context: Context, definition: ParsedFunction, version: Version
    ) -> Version | None:
        def find(connection: sa.Connection) -> dict[str, Any] | None:
            original = duplicates.find_renamed(connection, definition, version, audience_of(context))
            return original.to_json() if original else None

        found = await context.step("original", lambda: self._db.read(find))
        return Version.from_json(found) if found else None

    async def run_function(
        self, context: Context, name: str, arguments: dict[str, Any] | None = None, final: bool = False
    ) -> dict[str, Any]:
        """Run a stored function. Set final to true if its return value is the whole answer; the run then ends."""
        lesson = _lesson(context)
        version = (await self._usable(context, [name])).get(name)
        if version is None:
            hint = "It is a tool: call it directly." if name in context.gate.registry.tools else "Define one."
            raise BadArguments(f"There is no stored function named {name}. {hint}")
        checked = check_arguments(name, version.parameters, arguments or {})
        if not _just_ran(context, lesson, version, checked, final):
            execution = await self._execute(context, version, checked)
            if obstacle := _caught_obstacle(execution):
                return _unlearned(execution, final, obstacle)
            self._runner.record(context, execution, "model")
            lesson.last = execution
        return await self._conclude(context, lesson, final, defined=False)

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
        audience = audience_of(context)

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

    async def _store(self, context: Context, lesson: LearningContext, version: Version) -> dict[str, Any]:
        audience = audience_of(context)

        def store(connection: sa.Connection) -> Version:
            for twin in repository.current_versions(connection, digest=version.digest):
                if audience.may_use(twin) and twin.pins == version.pins:
                    if twin.ready_made or not may_change(twin.owner, twin.role, context.caller):
                        return twin
                    hints = merge_hints(twin.hints, version.hints, twin.parameters)
                    return repository.set_hints(connection, twin, hints)
            # Only a repair inherits examples. The same name for another request may mean something else.
            match = lesson.match or bind(connection, lesson.request, audience, self._runner.draws)
            if match is None or not _interchangeable(match.version, version):
                return repository.add_version(connection, version)
            old, hints = match.version, version.hints
            if old.ready_made or may_change(old.owner, old.role, context.caller):
                hints = merge_hints(old.hints, hints, version.parameters)
            return repository.add_version(
                connection, replace(version, function_id=old.function_id, hints=hints)
            )

        def store_with_documents(connection: sa.Connection) -> Version:
            stored = store(connection)
            repaired = lesson.match.version if lesson.match else stored
            inherited = repaired.documents if repaired.function_id == stored.function_id else {}
            read = documents.sources_read(_seen_by_model(context, ""))
            learned_from = documents.digests(connection, {*read, *stored.documents, *inherited})
            is_own = not stored.ready_made and may_change(stored.owner, stored.role, context.caller)
            if is_own and learned_from != stored.documents:
                return repository.update_version(connection, stored, documents=learned_from)
            return stored

        return (await self._db.write(store_with_documents)).to_json()

    async def _conclude(
        self, context: Context, lesson: LearningContext, final: bool, *, defined: bool
    ) -> dict[str, Any]:
        execution = lesson.last
        assert execution is not None
        version = execution.version

        async def remember() -> None:
            reason = await self._learn_example(context, lesson, execution) if final else ""
            if defined or (final and not reason):
                learned = FunctionLearned(
                    function=version.name, version=version.number, example=final and not reason
                )
                context.emit(learned)
            if reason and lesson.stands_alone:
                context.emit(Note(text=f"This request will go to the model again: {reason}."))

        await context.step("remember", remember)
        return _reply(execution, final)

    async def _learn_example(self, context: Context, lesson: LearningContext, execution: Execution) -> str:
        """Makes the request an example. Returns why not, if it cannot be replayed."""
        version, caller = execution.version, context.caller
        example = Example(lesson.request, _as_worded(context, lesson.request, execution))
        if not lesson.stands_alone:
            return "it leans on earlier turns or piped text"
        if any(
            call.wrote
            for key, call in context.calls
            if _under(key, lesson.key) and not _under(key, execution.key)
        ):
            return "the run also changed something outside the function"
        if context.gate.redacted_json(vars(example)) != vars(example):
            return "it holds a secret"
        try:
            template = make_template(lesson.request, version.parameters, example.arguments)
        except NotReplayable as reason:
            return str(reason)

        def add(connection: sa.Connection) -> str:
            if is_rejected(
                connection, phrase_key(lesson.request), version, example.arguments, audience_of(context)
            ):
                return "this answer was marked wrong"
            row_id = repository.add_example(
                connection, version.function_id, example, template, caller.id, caller.role, context.run.id
            )
            examine(connection, version, example, template, caller, row_id)
            return ""

        return await self._db.write(add)


def _as_worded(context: Context, request: str, execution: Execution) -> dict[str, Any]:
    """The arguments, with a path that the model made absolute put back as the request gave it."""
    folder = f"{context.scope.workspace.cwd}/"

    def worded(value: Any) -> Any:
        inside = execution.version.workspace and isinstance(value, str) and value.startswith(folder)
        if (
            inside
            and value not in request
            and (relative := value.removeprefix(folder))
            and relative in request
        ):
            return relative
        return value

    return {name: worded(value) for name, value in execution.arguments.items()}


def _under(key: str, parent: str) -> bool:
    return not parent or key.startswith(f"{parent}/")


def _interchangeable(old: Version, new: Version) -> bool:
    """Whether the new version can take the old one's examples."""
    was = {(parameter.name, parameter.type) for parameter in old.parameters}
    needs = {(parameter.name, parameter.type) for parameter in new.parameters if parameter.required}
    return old.name == new.name and needs <= was <= {(p.name, p.type) for p in new.parameters}


def _just_ran(
    context: Context, lesson: LearningContext, version: Version, arguments: dict[str, Any], final: bool
) -> bool:
    """Whether the model is confirming the call that it has just made."""
    last = lesson.last
    if not final or last is None or last.version.digest != version.digest:
        return False
    same = all(
        last.arguments.get(p.name, p.default) == arguments.get(p.name, p.default) for p in version.parameters
    )
    # One that wrote is never run twice, whatever was looked at in between.
    return same and (
        any(call.wrote for call in last.calls) or last.key.startswith(f"{context.calls[-1][0]}/")
    )


def _seen_by_model(context: Context, key: str) -> list[ToolResult]:
    """Return the results of the calls under `key` that no function made."""
    inside = (f"{DEFINE}.", f"{RUN}.", "reuse.")
    return [
        call
        for made, call in context.calls
        if _under(made, key) and not any(part.startswith(inside) for part in made.split("/")[:-1])
    ]


def _refuse_hardcoded_name(
    context: Context, lesson: LearningContext, definition: ParsedFunction, execution: Execution
) -> None:
    if any(call.wrote for call in execution.calls):  # It must not be run a second time.
        return
    tools = context.gate.registry.tools
    seen = [c for c in _seen_by_model(context, lesson.key) if c.tool in tools and tools[c.tool].replayable]
    asked = " ".join([lesson.request, context.run.context or ""])
    if name := hardcoded_name(definition, asked, seen, execution.calls, render(execution.value)):
        raise FunctionError(
            f"{definition.name} has {name} written into it, which is true only now. It will run again later: "
            "make it find the name with a tool or a listing."
        )


def _refuse_baked(context: Context, lesson: LearningContext, definition: ParsedFunction) -> None:
    tools = context.gate.registry.tools
    looked = [
        call
        for key, call in context.calls
        if _under(key, lesson.key) and call.tool in tools and tools[call.tool].replayable
    ]
    if looked and not definition.calls:
        raise FunctionError(
            f"{definition.name} calls no tool, but this request needed {looked[-1].tool}. "
            "It will run again later, so it must look its data up."
        )
    seen = "\n".join([lesson.history, *(call.text for call in looked if not tools[call.tool].permitted_as)])
    if figure := baked_in(definition, lesson.request, seen):
        raise FunctionError(
            f"{definition.name} has {figure} written into it, which is true only now. It will run again "
            "later: get the value from a tool or from datetime, or make it a parameter."
        )


def _refuse_invented(request: str, execution: Execution) -> None:
    """Refuse a function that measures nothing, and returns figures from its own code as the state of a machine."""
    figures = [] if execution.calls else invented_figures(request, render(execution.value), [], [])
    if written := [figure for figure in figures if figure in execution.version.code]:
        name = execution.version.name
        raise FunctionError(f"{name} calls no tool, so {written[0]} is made up. It must look its data up.")


def _is_planned_edit(context: Context, execution: Execution) -> bool:
    """Return whether a plan changed the workspace's files. Such a change is made once, so it is not stored."""
    tools = context.gate.registry.tools
    return context.run.strategy == "plan" and any(
        call.wrote and call.tool in tools and tools[call.tool].place == "workspace"
        for call in execution.calls
    )


def _caught_obstacle(execution: Execution) -> str:
    """The error of a call that failed although the function went on, where its value may only describe that."""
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
