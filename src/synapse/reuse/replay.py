"""Answers a request with a function that fits it, and no model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from synapse.core import Context, Grant, Role
from synapse.core.approvals import show_call
from synapse.core.callers import rank
from synapse.core.events import FunctionMatched, Note
from synapse.core.run import HandlerResult
from synapse.errors import FunctionError, RunStopped
from synapse.functions.coercion import render
from synapse.functions.executor import Execution, FunctionExecutor
from synapse.reuse.matching.examples import Match


async def replay(context: Context, runner: FunctionExecutor, match: Match) -> HandlerResult | Match:
    """The function's answer; or the match with its trouble, where a model should take over."""
    version = match.version
    shown = context.gate.redacted_json(
        {p.name: match.arguments.get(p.name, p.default) for p in version.parameters}
    )
    shown = {name: value for name, value in shown.items() if value is not None}
    await context.announce(FunctionMatched(function=version.name, arguments=shown, how=match.how))
    if version.effect == "read":
        inner = context.child("reuse", run=replace(context.run, confirm_writes=True))
    else:
        inner = await _confirmed(context, match, shown)
    execution = await runner.execute(inner, version, match.arguments)
    runner.record(context, execution, match.how, match.example_id)
    if execution.status == "ok":
        return HandlerResult(render(execution.value), version.name, shown, source="function")
    stop_after_writes(execution)
    obstacle = execution.obstacle
    if obstacle and obstacle.status == "declined":
        raise RunStopped(f"{show_call(obstacle.tool, obstacle.arguments)} was not approved.")
    if obstacle and obstacle.status in ("denied", "unavailable", "timeout"):
        raise FunctionError(obstacle.error)  # A model would meet the same obstacle.
    trouble = obstacle.error if obstacle else execution.error
    await context.announce(Note(text=f"{version.name} could not answer: {trouble}"))
    return replace(match, trusted=False, trouble=trouble)


def stop_after_writes(execution: Execution) -> None:
    """Ends the run if a function failed after changing something: a second try could do it twice."""
    if done := [call for call in execution.calls if call.wrote]:
        listed = "; ".join(f"{show_call(call.tool, call.arguments)[:300]}: {call.status}" for call in done)
        raise RunStopped(
            f"{execution.version.name} failed after making changes, and was not tried again. "
            f"Calls made: {listed}. Error: {execution.error}"
        )


async def _confirmed(context: Context, match: Match, shown: dict[str, Any]) -> Context:
    """Asks before a function that can write. Its `write` calls ask again unless they hold only what was shown."""
    version = match.version
    tools = [context.gate.registry.tools.get(name) for name in version.tools]
    writers = [tool for tool in tools if tool and tool.effect != "read"]
    role: Role = max((tool.role for tool in writers), key=rank, default=context.caller.role)
    reason = (
        f"{version.description.splitlines()[0]} It can call {', '.join(t.name for t in writers) or 'tools'}."
    )
    asking = context.child("confirm")
    if not await asking.step(
        "ask", lambda: context.gate.confirm(asking, version.name, shown, version.effect, role, reason)
    ):
        raise RunStopped(f"{show_call(version.name, shown)} was not approved.")
    return context.child("reuse", grants=(Grant(role, values=tuple(shown.values())),))
