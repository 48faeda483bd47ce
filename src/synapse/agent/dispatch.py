"""Chooses who answers a request: a function that fits it, or a model."""

from __future__ import annotations

import importlib
from collections.abc import Callable

from synapse.agent.loop import Agent
from synapse.core import Context
from synapse.core.run import HandlerResult
from synapse.errors import FunctionError, NoModel, RequestError
from synapse.functions.tokenizer import may_lean_on_history
from synapse.models.history import window
from synapse.models.messages import Message
from synapse.reuse.matching.examples import Match
from synapse.reuse.tools import LearningContext, begin_lesson
from synapse.runs.sessions import Sessions

#: The module that has each strategy's `solve(agent, context, history)`, beside the plain loop.
_STRATEGIES = {"plan": "synapse.agent.planner", "dev": "synapse.apps.dev.team"}


async def stands_alone(context: Context, sessions: Sessions | None) -> bool:
    """Whether the request means the same without this session's earlier turns, and has no piped text."""
    run = context.run
    if run.context:
        return False
    if sessions is None or not may_lean_on_history(run.request):
        return True
    return not await context.step("earlier", lambda: sessions.last_messages(run, 1))


async def find_match(agent: Agent, context: Context, alone: bool) -> Match | None:
    """The function that may answer in place of a model."""
    run = context.run
    return (
        await agent.functions.match(context) if alone and not run.fresh and run.strategy == "loop" else None
    )


async def answer(
    agent: Agent,
    context: Context,
    sessions: Sessions | None = None,
    record: Callable[[Message], None] | None = None,
) -> HandlerResult:
    """Answers the context's request. With `sessions`, it is a turn of the run's conversation."""
    alone = await stands_alone(context, sessions)
    match = await find_match(agent, context, alone)
    # Passed over for its record alone: it has neither failed on this request nor been called wrong.
    doubted = match is not None and not match.trusted and match.trouble == match.version.last_error
    if match and match.trusted:
        replayed = await agent.functions.replay(context, match)
        if isinstance(replayed, HandlerResult):
            return replayed
        match = replayed

    history = await _history(agent, context, sessions) if sessions else []
    seen = "\n".join(message.text for message in history if message.role != "user")
    begin_lesson(context, LearningContext(context.run.request, context.key, alone, match, seen))
    strategy = context.run.strategy
    try:
        if strategy == "loop":
            answered = await agent.solve(context, history, record=record)
            await agent.functions.review(context, answered)
            return answered
        if strategy not in _STRATEGIES:
            raise RequestError(f"There is no strategy named {strategy}.")
        solved: HandlerResult = await importlib.import_module(_STRATEGIES[strategy]).solve(
            agent, context, history
        )
        return solved
    except NoModel:
        if match is None:
            raise
        if doubted:  # With nobody to repair it, it is better tried than not.
            replayed = await agent.functions.replay(context, match)
            if isinstance(replayed, HandlerResult):
                return replayed
            match = replayed
        raise FunctionError(
            f"{match.version.name} could not answer, and no model is set up: {match.trouble}"
        ) from None


async def _history(agent: Agent, context: Context, sessions: Sessions) -> list[Message]:
    limit = agent.settings.agent.history_limit
    # Read back far enough to reach the request that opened a long run.
    most = limit + 4 * agent.settings.agent.max_iterations

    async def load() -> list[dict[str, object]]:
        stored = [Message.from_json(body) for body in await sessions.last_messages(context.run, most)]
        return [message.to_json() for message in window(stored, limit)]

    return [Message.from_json(body) for body in await context.step("history", load)]
