"""Answers a request by running the function that matches it."""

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
from synapse.functions.types import Version
from synapse.reuse.matching.examples import Match


async def replay(context: Context, executor: FunctionExecutor, match: Match) -> HandlerResult | Match:
    """Return the function's answer, or the match with the reason why a model should take over."""
    version = match.version
    shown = context.gate.redacted_json(
        {p.name: match.arguments.get(p.name, p.default) for p in version.parameters}
    )
    shown = {name: value for name, value in shown.items() if value is not None}
    await context.announce(FunctionMatched(function=version.name, arguments=shown, how=match.how))
    execution = await executor.execute(await _authorized(context, version, shown), version, match.arguments)
    executor.record(context, execution, match.how, match.example_id)
    if execution.status == "ok":
        return HandlerResult(render(execution.value), version.name, shown, source="function")
    stop_after_writes(execution)
    obstacle = execution.obstacle
    if obstacle and obstacle.status == "declined":
        raise RunStopped(f"{show_call(obstacle.tool, obstacle.arguments)} was not approved.")
    if obstacle and obstacle.status in ("denied", "unavailable", "timeout"):
        raise FunctionError(obstacle.error)  # A model would meet the same obstacle.
    trouble = obstacle.error if obstacle else execution.error
    verb = "is not sure" if execution.status == "unsure" else "could not answer"
    await context.announce(Note(text=f"{version.name} {verb}: {trouble}"))
    return replace(match, trusted=False, trouble=trouble)


def stop_after_writes(execution: Execution) -> None:
    """End the run if a function gave no answer after changing something: a second try could do it twice."""
    if done := [call for call in execution.calls if call.wrote]:
        listed = "; ".join(f"{show_call(call.tool, call.arguments)[:300]}: {call.status}" for call in done)
        verb = "declined" if execution.status == "unsure" else "failed"
        raise RunStopped(
            f"{execution.version.name} {verb} after making changes, and was not tried again. "
            f"Calls made: {listed}. Error: {execution.error}"
        )


async def _authorized(context: Context, version: Version, shown: dict[str, Any]) -> Context:
    """Return the context to run in. A function that can write asks first, unless its owner has allowed it."""
    if version.allowed_by and not context.run.confirm_writes:
        # The grant replaces only the caller's own approval, so a call that needs a higher role still asks.
        return context.child("reuse", grants=(Grant(min(version.allowed_by, context.caller.role, key=rank)),))
    tools = list(filter(None, map(context.gate.registry.tools.get, version.tools)))
    writers = [tool for tool in tools if tool.effect != "read"]
    has_run = version.successes or version.failures
    untried_commands = not has_run and writers and all(tool.signature.reports_changes for tool in writers)
    if version.effect == "read" or untried_commands:
        # Whether a command changes anything is known only afterwards, so it asks only where a model's would.
        confirm = context.run.confirm_writes or not any(tool.signature.reports_changes for tool in tools)
        return context.child("reuse", run=replace(context.run, confirm_writes=confirm))
    role: Role = max((tool.role for tool in writers), key=rank, default=context.caller.role)
    if version.ready_made and writers and role == "requester":
        # It asks at the write itself, which shows what it found, such as the film that a name turned out to be.
        return context.child("reuse", run=replace(context.run, confirm_writes=True))
    reason = (
        f"{version.description.splitlines()[0]} It can call {', '.join(t.name for t in writers) or 'tools'}. "
        f"To stop this version asking, run `synapse functions allow {version.name}`."
    )
    asking = context.child("confirm")
    if not await asking.step(
        "ask", lambda: context.gate.confirm(asking, version.name, shown, version.effect, role, reason)
    ):
        raise RunStopped(f"{show_call(version.name, shown)} was not approved.")
    # Its `write` calls ask again unless they hold only what was shown.
    return context.child("reuse", grants=(Grant(role, values=tuple(shown.values())),))
