"""Turns a request that a model keeps solving with plain read-only tools into a function."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from synapse.core import Context, Tool, ToolResult
from synapse.core.run import HandlerResult
from synapse.embeddings.bm25 import words
from synapse.errors import FunctionError
from synapse.functions import repository
from synapse.functions.coercion import check_arguments, render
from synapse.functions.executor import FunctionExecutor
from synapse.functions.file_format import read_function
from synapse.functions.hardcoded_values import hardcoded_value
from synapse.functions.linker import link, refuse_faults, stubs, with_observed_effect
from synapse.functions.parser import ParsedFunction
from synapse.functions.templates import NotReplayable, RequestTemplate, make_template
from synapse.functions.tokenizer import phrase_key
from synapse.functions.types import Example, Version
from synapse.reuse.background_call import complete_after_run
from synapse.store import Database
from synapse.store.tables.functions import misses

RUNS_NEEDED = 3
NOTE = "This keeps being asked, so after the answer the model is asked once for a function."
_MOST_RECORDED_CHARS = 20_000
_MOST_CALLS = 6
_MOST_COMPARED = 20
_SHARED_WORDS = 0.5
#: The share of an answer's words from the tools' results that the function must give too.
_SHARED_FACTS = 0.8
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
_FIGURE = re.compile(r"\d+(?:\.\d+)?")

_RECENT = (
    sa.select(misses.c.id, misses.c.request)
    .where(*(misses.c[name] == sa.bindparam(name) for name in ("owner", "role", "workspace")))
    .order_by(misses.c.id.desc())
    .limit(200)
)
_MISS = sa.select(misses).where(misses.c.id == sa.bindparam("id"))
_MARK = misses.update().where(misses.c.id == sa.bindparam("miss")).values(distilled=True)


def recording(context: Context, answer: HandlerResult, now: float) -> dict[str, Any] | None:
    """Return the run's calls and answer, if it only read, with tools that a function may call."""
    tools = context.gate.registry.tools
    calls = [call for key, call in context.calls if not context.key or key.startswith(f"{context.key}/")]
    if answer.function or not 0 < len(calls) <= _MOST_CALLS:
        return None
    if not all(call.ok and call.effect == "read" and tools[call.tool].replayable for call in calls):
        return None
    made = [{"tool": call.tool, "arguments": call.arguments, "result": call.value} for call in calls]
    record: dict[str, Any] = context.gate.redacted_json({"calls": made, "answer": answer.text, "at": now})
    return record if len(json.dumps(record)) <= _MOST_RECORDED_CHARS else None


async def distill(db: Database, runner: FunctionExecutor, context: Context, runs: Sequence[Any]) -> Version:
    """Ask the model for a function that answers the claimed runs. Raise `SynapseError` if it is not stored."""
    tools = {name: context.gate.registry.tools[name] for name in _tools_of(runs[0].record)}
    reply = await complete_after_run(db, context, _prompt(runs, tools))
    definition, shown = read_function(fenced[1] if (fenced := _FENCED.search(reply)) else reply)
    version = link(definition, context.gate.registry, {}, context.caller, context.scope.workspace.id)
    refuse_faults(
        await runner.sandbox.check(version.code, stubs(definition, context.gate.registry.tools, {}))
    )
    observed = [ToolResult(name, {}, "ok") for name in tools]
    version = with_observed_effect(version, context.gate.registry, observed)
    if version.effect != "read":
        raise FunctionError(f"{version.name} could change something.")
    given = {phrase_key(example.request): example.arguments for example in shown}
    learned: list[tuple[Example, RequestTemplate]] = []
    for run in runs:
        arguments = check_arguments(version.name, version.parameters, given.get(run.phrase, {}))
        await _agree(runner, definition, tools, run, arguments)
        try:
            learned.append(
                (Example(run.request, arguments), make_template(run.request, version.parameters, arguments))
            )
        except NotReplayable as reason:
            raise FunctionError(str(reason)) from None

    def keep(connection: sa.Connection) -> Version:
        twins = repository.current_versions(
            connection, digest=version.digest, owner=version.owner, role=version.role
        )
        twin = next((each for each in twins if each.workspace == version.workspace), None)
        stored = twin or repository.add_version(connection, version)
        for example, template in learned:
            repository.add_example(
                connection, stored.function_id, example, template, version.owner, version.role, context.run.id
            )
        return stored

    return await db.write(keep)


def _tools_of(record: Mapping[str, Any]) -> list[str]:
    return sorted({call["tool"] for call in record["calls"]})


def claim(connection: sa.Connection, context: Context, record: Mapping[str, Any]) -> list[Any]:
    """Claim and return the caller's recent runs like this one, if there are enough and none was claimed before."""
    tools, asked = _tools_of(record), _wording(context.run.request, record)
    own = {"owner": context.caller.id, "role": context.caller.role, "workspace": context.scope.workspace.id}
    alike, tried = [], False
    with connection.execute(_RECENT, own) as recent:
        near = (row.id for row in recent if len(asked & _words(row.request)) >= _SHARED_WORDS * len(asked))
        for row_id in islice(near, _MOST_COMPARED):
            row = connection.execute(_MISS, {"id": row_id}).first()
            if row is None or not row.record or _tools_of(row.record) != tools:
                continue
            other = _wording(row.request, row.record)
            if len(asked & other) >= _SHARED_WORDS * len(asked | other):
                alike.append(row)
                if tried := row.distilled:
                    break
    if len(alike) < RUNS_NEEDED and not tried:
        return []
    connection.execute(_MARK, {"miss": alike[0].id})
    return [] if tried else alike[:RUNS_NEEDED][::-1]


@lru_cache(1024)
def _words(request: str) -> frozenset[str]:
    return frozenset(words(request))


def _wording(request: str, record: Mapping[str, Any]) -> set[str]:
    """Return a request's words, except those used in its calls, which differ from run to run."""
    passed = json.dumps([list(call["arguments"].values()) for call in record["calls"]], ensure_ascii=False)
    return {word for word in set(words(request)) - set(words(passed)) if not word.isdigit()}


def _prompt(runs: Sequence[Any], tools: Mapping[str, Tool]) -> str:
    listed = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in tools.values()]
    told = [
        {"request": run.request, "calls": run.record["calls"], "answer": run.record["answer"]} for run in runs
    ]
    data = json.dumps({"tools": listed, "runs": told}, ensure_ascii=False, indent=1)
    return f"{Path(__file__).with_name('trace_to_function.md').read_text(encoding='utf-8')}\n{data}"


async def _agree(
    runner: FunctionExecutor,
    definition: ParsedFunction,
    tools: Mapping[str, Tool],
    run: Any,
    arguments: dict[str, Any],
) -> None:
    """Test the code on a run's recorded results. It must make the same calls, and give the answer's facts."""
    calls = run.record["calls"]
    seen = json.dumps([call["result"] for call in calls], ensure_ascii=False).replace("\\n", " ")
    if figure := hardcoded_value(definition, run.request, seen):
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

    async def blank(*_: Any) -> Any:
        return {"return_value": None}

    try:
        unaided = await runner.sandbox.run(
            definition.code, definition.name, arguments, blank, run.record["at"]
        )
    except FunctionError:
        return
    if unaided == value and all(results.values()):
        raise FunctionError(f"{definition.name} gives the same answer whatever its tools return.")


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
