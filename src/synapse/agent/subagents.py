"""A child agent: a fresh conversation inside a run, with the run's budget and at most its rights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from synapse.core import Context, Event
from synapse.core.events import ModelReplied, Text
from synapse.core.run import HandlerResult

if TYPE_CHECKING:
    from synapse.agent.agent import Agent


async def delegate(
    agent: Agent,
    context: Context,
    task: str,
    *,
    model: str | None = None,
    without: Sequence[str] = (),
) -> HandlerResult:
    """Run a child agent and return its answer. It has the parent's tools, except those in `without`."""
    return await agent.solve(child_context(context, "agent", task, model=model, without=without), learn=False)


def child_context(
    context: Context, name: str, task: str, *, model: str | None = None, without: Sequence[str] = ()
) -> Context:
    """Build the context in which a child agent works on a task."""
    parent = context.run
    if (
        parent.tools is None
    ):  # A list of tools, unlike none, also admits those that are only given on request.
        without = [*without, *(tool.name for tool in context.gate.registry.tools.values() if tool.on_request)]
    tools = (*(("*",) if parent.tools is None else parent.tools), *(f"!{tool}" for tool in without))
    run = replace(parent, request=task, context="", strategy="loop", model=model or parent.model, tools=tools)

    def emit(event: Event) -> None:
        # Child agents run concurrently, and their text is not meant for the user.
        if not isinstance(event, Text):
            context.emit(replace(event, text="") if isinstance(event, ModelReplied) else event)

    return context.child(name, run=run, emit=emit)
