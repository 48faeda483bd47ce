"""One investigation: the runbook, the evidence and the finding, then the fix if someone approves it.

A resumed run starts again from the top. Its calls are steps, and its writes to the report can be repeated.
"""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from synapse.agent import tool_selection
from synapse.agent.dispatch import reuse_or_solve
from synapse.agent.prompts import prompt_file
from synapse.app import Synapse
from synapse.apps.oncall import label_matching, repository, runbooks
from synapse.apps.oncall.repository import Action, Evidence, Investigation, Runbook
from synapse.core import Context, ToolResult
from synapse.core.events import Note
from synapse.core.registry import CORE
from synapse.core.run import HandlerResult
from synapse.errors import SynapseError
from synapse.functions.coercion import render
from synapse.reuse.learning_context import LearningContext, begin_learning, visibility_of
from synapse.reuse.matching.examples import Match

MAX_EVIDENCE = 50
MAX_EVIDENCE_CHARS = 20_000
_MAX_ALERT_CHARS = 12_000
_PROPOSE = "propose_action"
_RULES, _LOGS = "prometheus_rules", "list_logs"
_MAX_LOGS = 12
#: An alert's name seldom suggests these, but its cause is usually found with one of them.
_USUAL_TOOLS = (
    *("summarize_log", "find_largest_files", "list_processes", "list_listening_ports"),
    *("prometheus_query", "loki_logs", "kubernetes_logs", "docker_logs", "ssh"),
)


async def investigate(synapse: Synapse, context: Context) -> HandlerResult:
    """Investigate an alert. The answer has the finding, the runbook and the outcome of the fix."""
    alert = await synapse.db.read(lambda connection: repository.load(connection, context.run.id))

    async def save(**values: Any) -> None:
        await synapse.db.write(lambda c: repository.change(c, alert.id, **context.gate.redacted_json(values)))

    runbook = await runbooks.find(context.child("runbook"), alert)
    await save(status="running", runbook=runbook)
    try:
        answer, key = await _find_cause(synapse, context, alert, runbook)
    except SynapseError:
        await save(evidence=_evidence(context, ""), action=_action_taken(context))
        raise
    action = _proposal(context, key) or _action_taken(context)
    await save(finding=answer.text, function=answer.function, evidence=_evidence(context, key), action=action)

    parts = [answer.text, f"Runbook: {runbook['citation']}" if runbook and runbook["exact"] else ""]
    if action and action["status"] == "proposed":
        action = await _act(synapse, context.child("fix"), action)
        await save(action=action)
        parts.append(repository.action_text(action))
    return replace(answer, text="\n\n".join(filter(None, parts)))


async def _find_cause(
    synapse: Synapse, context: Context, alert: Investigation, runbook: Runbook | None
) -> tuple[HandlerResult, str]:
    """Return the finding, and the key of the context whose calls led to it."""
    audience, draws = visibility_of(context), synapse.functions.runner.draws

    async def decide() -> dict[str, Any] | None:
        found = await synapse.db.read(
            lambda connection: label_matching.find(connection, alert, audience, draws)
        )
        return found.to_json() if found else None

    replaying = context.child("replay")
    key = replaying.key

    async def match() -> Match | None:
        decided = await context.step("match", decide)
        return Match.from_json(decided) if decided else None

    async def solve(unused: Match | None) -> HandlerResult:
        nonlocal key
        answer, key = await _solve(synapse, context, alert, runbook, unused)
        return answer

    # An unreachable host may itself be the cause, so the model takes over after a blocked call.
    answer = await reuse_or_solve(synapse.functions, replaying, match, solve, solve_after_obstacle=True)
    return answer, key


async def _solve(
    synapse: Synapse, context: Context, alert: Investigation, runbook: Runbook | None, match: Match | None
) -> tuple[HandlerResult, str]:
    usual = [tool for tool in await tool_selection.available(context) if tool.name in _USUAL_TOOLS]
    described = "".join(f"\n- {tool_selection.describe(tool)}" for tool in usual)
    parts = (
        context.run.instructions,
        prompt_file(Path(__file__).with_name("prompt.md")),
        described and f"Tools that often find a cause:{described}",
    )
    instructions = "\n\n".join(filter(None, parts))
    run = replace(context.run, context=await _input(context, alert, runbook), instructions=instructions)
    solving = context.child("solve", run=run)
    learning = LearningContext(run.request, solving.key, stands_alone=False, match=match)
    begin_learning(solving, learning)
    answer = await synapse.agent.solve(solving)
    last = learning.last
    if last and answer.function == last.version.name and answer.text == render(last.value):

        async def keep() -> None:
            if reason := await synapse.db.write(
                lambda c: label_matching.learn(c, alert, last.version, last.arguments)
            ):
                context.emit(Note(text=f"The next {alert.name} will go to the model again: {reason}."))

        await context.step("keep", keep)
        return answer, last.key
    return answer, solving.key


async def _input(context: Context, alert: Investigation, runbook: Runbook | None) -> str:
    facts = {"labels": alert.arguments, "since": alert.started_at, "annotations": alert.annotations}
    parts = [f"The alert:\n{_json(facts)[:_MAX_ALERT_CHARS]}"]
    if _RULES in context.gate.registry.tools:
        found = await context.child("rule").call(_RULES, {"name": alert.name})
        queries = [r["query"] for r in found.value["rules"] if r["name"] == alert.name] if found.ok else []
        parts += [f"Its rule's query:\n{_json(queries)[:_MAX_ALERT_CHARS]}"] if queries else []
    if logs := await _logs(context, alert):
        parts.append(f"Some of its machine's logs:\n{_json(logs)}")
    if runbook:
        page = await runbooks.text_of(context.child("runbook"), runbook)
        kind = "Its runbook" if runbook["exact"] else "The nearest runbook, which may be about something else"
        parts.append(f"{kind}, {runbook['source']}:\n{page}")
    return "\n\n".join(parts)


async def _logs(context: Context, alert: Investigation) -> list[str]:
    """Return the paths of a few logs: first those that a label names, then the most recently written."""
    if all(tool.name != _LOGS for tool in context.gate.registry.offered(context.run)):
        return []
    found = await context.child("logs").call(_LOGS, {})
    paths = [log["path"] for log in found.value["logs"]] if found.ok else []
    named = set(alert.labels.values())
    return sorted(paths, key=lambda path: named.isdisjoint((*Path(path).parts, Path(path).stem)))[:_MAX_LOGS]


def _json(data: Any) -> str:
    """Serialise as JSON with `</` escaped, so that an alert cannot close the tag that it is shown in."""
    return json.dumps(data, ensure_ascii=False).replace("</", "<\\/")


def _calls(context: Context, key: str) -> list[ToolResult]:
    return [call for made, call in context.calls if made.startswith(f"{key}/" if key else "")]


def _evidence(context: Context, key: str) -> list[Evidence]:
    """Return the distinct read calls as evidence: those under `key` first, then the model's other reads."""
    found: dict[str, Evidence] = {}
    for call in (*_calls(context, key), *_calls(context, "")):
        tool = context.gate.registry.tools.get(call.tool)
        if tool is None or tool.cartridge in (CORE, "alerts", "knowledge") or tool.name == _LOGS:
            continue
        if call.effect == "read" and call.status not in ("invalid", "denied"):
            whole = call.ok and len(call.text) <= MAX_EVIDENCE_CHARS
            host = call.value.get("host") if isinstance(call.value, dict) else None
            evidence = Evidence(
                tool=call.tool,
                arguments=call.arguments,
                status=call.status,
                value=call.value if whole else call.text[:MAX_EVIDENCE_CHARS],
                host=host if isinstance(host, str) else None,
            )
            found.setdefault(json.dumps([call.tool, call.arguments], sort_keys=True), evidence)
    return list(found.values())[:MAX_EVIDENCE]


def _proposal(context: Context, key: str) -> Action | None:
    """Return the last fix proposed by the model or by the calls behind the finding, ignoring draft functions."""
    direct = [call for made, call in context.calls if made.startswith(f"solve.1/{_PROPOSE}.")]
    for call in reversed([*direct, *_calls(context, key)]):
        if call.tool == _PROPOSE and call.ok:
            tool, arguments, reason = (call.arguments[name] for name in ("tool", "arguments", "reason"))
            return Action(tool=tool, arguments=arguments, reason=reason, status="proposed", result="")
    return None


def _action_taken(context: Context) -> Action | None:
    """Return the last write that the model called directly, and that the gate sent for approval."""
    for call in reversed(_calls(context, "")):
        if call.effect != "read":
            return _as_made(call, "")
    return None


async def _act(synapse: Synapse, context: Context, action: Action) -> Action:
    async def resolved() -> bool:
        return bool((await synapse.db.read(lambda c: repository.load(c, context.run.id))).resolved_at)

    if await context.step("resolved", resolved):
        return {**action, "status": "withdrawn", "result": "The alert has resolved."}
    made = _as_made(await context.call(action["tool"], action["arguments"]), action["reason"])
    return {**made, "arguments": action["arguments"]}


def _as_made(call: ToolResult, reason: str) -> Action:
    """Return the action with its call's outcome. A remote command that exits with an error counts as failed."""
    failed = isinstance(call.value, dict) and call.value.get("exit_code", 0) != 0
    status = "failed" if failed else call.status
    return Action(
        tool=call.tool, arguments=call.arguments, reason=reason, status=status, result=call.text[:2000]
    )
