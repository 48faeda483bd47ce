"""Turns a request that a model keeps solving with plain read-only tools into a function."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from synapse.errors import FunctionError
from synapse.functions import library
from synapse.functions.baking import baked_in
from synapse.functions.definition import Definition
from synapse.functions.files import read_function
from synapse.functions.linking import link, refuse_faults, stubs, with_observed_effect
from synapse.functions.phrases import phrase_key
from synapse.functions.records import Example, Version
from synapse.functions.running import Runner
from synapse.functions.templates import NotReplayable, Template, make_template
from synapse.functions.values import check_arguments, render
from synapse.kernel import Context, Outcome, Tool
from synapse.kernel.runs import Answer
from synapse.kernel.steps import Immediate
from synapse.kernel.usage import Budget
from synapse.search.bm25 import words
from synapse.store import Database
from synapse.store.tables.functions import misses

RUNS_NEEDED = 3
_MOST_RECORDED_CHARS = 20_000
_MOST_CALLS = 6
_SHARED_WORDS = 0.5
#: The share of an answer's words from the tools' results that the function must give too.
_SHARED_FACTS = 0.8
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
_FIGURE = re.compile(r"\d+(?:\.\d+)?")


def recording(context: Context, answer: Answer, now: float) -> dict[str, Any] | None:
    """The run's calls and answer, if it did nothing but look things up with tools that a function may call."""
    tools = context.gate.toolbox.tools
    calls = [call for key, call in context.calls if not context.key or key.startswith(f"{context.key}/")]
    if answer.function or not 0 < len(calls) <= _MOST_CALLS:
        return None
    if not all(call.ok and call.effect == "read" and tools[call.tool].replayable for call in calls):
        return None
    made = [{"tool": call.tool, "arguments": call.arguments, "result": call.value} for call in calls]
    record: dict[str, Any] = context.gate.plain({"calls": made, "answer": answer.text, "at": now})
    return record if len(json.dumps(record)) <= _MOST_RECORDED_CHARS else None


async def distill(
    db: Database, runner: Runner, context: Context, record: Mapping[str, Any]
) -> Version | None:
    """Asks for a function once enough runs are alike. Raises a `SynapseError` where it is not kept."""
    runs = await db.write(lambda connection: _claim(connection, context, _tools_of(record)))
    if not runs:
        return None
    # The run has ended, so this is no part of its trace, steps or limits.
    aside = replace(context, emit=lambda _: None, steps=Immediate(), budget=Budget(1))
    tools = {name: context.gate.toolbox.tools[name] for name in _tools_of(record)}
    reply = await aside.complete(_prompt(runs, tools))
    definition, shown = read_function(fenced[1] if (fenced := _FENCED.search(reply)) else reply)
    version = link(definition, context.gate.toolbox, {}, context.caller, context.scope.workspace.id)
    refuse_faults(await runner.sandbox.check(version.code, stubs(definition, context.gate.toolbox.tools, {})))
    observed = [Outcome(name, {}, "ok") for name in tools]
    version = with_observed_effect(version, context.gate.toolbox, observed)
    if version.effect != "read":
        raise FunctionError(f"{version.name} could change something.")
    given = {phrase_key(example.request): example.arguments for example in shown}
    lessons: list[tuple[Example, Template]] = []
    for run in runs:
        arguments = check_arguments(version.name, version.parameters, given.get(run.phrase, {}))
        await _agree(runner, definition, tools, run, arguments)
        try:
            lessons.append(
                (Example(run.request, arguments), make_template(run.request, version.parameters, arguments))
            )
        except NotReplayable as reason:
            raise FunctionError(str(reason)) from None

    def keep(connection: sa.Connection) -> Version:
        twins = library.current_versions(
            connection, digest=version.digest, owner=version.owner, role=version.role
        )
        twin = next((each for each in twins if each.workspace == version.workspace), None)
        stored = twin or library.add_version(connection, version)
        for example, template in lessons:
            library.add_example(
                connection, stored.function_id, example, template, version.owner, version.role, context.run.id
            )
        return stored

    return await db.write(keep)


def _tools_of(record: Mapping[str, Any]) -> list[str]:
    return sorted({call["tool"] for call in record["calls"]})


def _claim(connection: sa.Connection, context: Context, tools: list[str]) -> list[Any]:
    """The caller's recent runs like this one, if there are enough. A phrase is claimed only once."""
    own = sa.select(misses).where(
        misses.c.owner == context.caller.id,
        misses.c.role == context.caller.role,
        misses.c.workspace == context.scope.workspace.id,
    )
    asked = set(words(context.run.request))

    def like(row: Any) -> bool:
        other = set(words(row.request))
        return len(asked & other) >= _SHARED_WORDS * len(asked | other)

    rows = list(filter(like, connection.execute(own.order_by(misses.c.id.desc()).limit(200))))
    alike = [row for row in rows if row.record and _tools_of(row.record) == tools][:RUNS_NEEDED]
    if len(alike) < RUNS_NEEDED:
        return []
    tried = any(row.distilled for row in rows if row.record and _tools_of(row.record) == tools)
    connection.execute(
        misses.update().where(misses.c.id.in_([row.id for row in alike])).values(distilled=True)
    )
    return [] if tried else alike[::-1]


def _prompt(runs: Sequence[Any], tools: Mapping[str, Tool]) -> str:
    listed = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in tools.values()]
    told = [
        {"request": run.request, "calls": run.record["calls"], "answer": run.record["answer"]} for run in runs
    ]
    data = json.dumps({"tools": listed, "runs": told}, ensure_ascii=False, indent=1)
    return f"{Path(__file__).with_name('distilling.md').read_text(encoding='utf-8')}\n{data}"


async def _agree(
    runner: Runner, definition: Definition, tools: Mapping[str, Tool], run: Any, arguments: dict[str, Any]
) -> None:
    """Runs the code on a run's recorded results. It must make the same calls, and give the answer's facts."""
    calls = run.record["calls"]
    seen = json.dumps([call["result"] for call in calls], ensure_ascii=False).replace("\\n", " ")
    if figure := baked_in(definition, run.request, seen):
        raise FunctionError(f"{definition.name} has {figure} written into it.")
    unmade = {_call(tools[call["tool"]], call["arguments"]) for call in calls}
    results = {_call(tools[call["tool"]], call["arguments"]): call["result"] for call in calls}

    async def host(name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        tool = tools.get(name)
        made = tool and _call(tool, dict(zip(tool.signature.names, positional, strict=False)) | keywords)
        if made is None or made not in results:
            raise FunctionError(f"{definition.name} made a call to {name} that the run did not.")
        unmade.discard(made)
        return {"return_value": results[made]}

    value = await runner.sandbox.run(definition.code, definition.name, arguments, host, run.record["at"])
    given, answer = render(value), run.record["answer"]
    facts = set(words(answer)) & set(words(seen)) - set(words(run.request))
    figures = _figures(answer) - _figures(run.request)
    if unmade or figures - _figures(given) or len(facts & set(words(given))) < _SHARED_FACTS * len(facts):
        raise FunctionError(f"{definition.name} does not agree with the answer to {run.request!r}.")
    if not facts and not figures and words(given) != words(answer):
        raise FunctionError(f"The answer to {run.request!r} has nothing by which to check {definition.name}.")


def _call(tool: Tool, arguments: Mapping[str, Any]) -> str:
    declared = tool.schema.get("properties", {})
    spelled = {
        name: value for name, value in arguments.items() if value != declared.get(name, {}).get("default")
    }
    return json.dumps([tool.name, spelled], sort_keys=True, default=str)


def _figures(text: str) -> set[float]:
    return set(
        map(float, _FIGURE.findall(re.sub(r"(?<=\d),(?=\d{3})|^\s*\d+\.\s", "", text, flags=re.MULTILINE)))
    )
