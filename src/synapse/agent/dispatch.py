"""Answers a request with a function that fits it, and otherwise with a model."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from synapse.agent.agent import Agent
from synapse.agent.history import load_history
from synapse.core import Context
from synapse.core.run import HandlerResult
from synapse.errors import FunctionError, ModelError, NeedsWorker, NoModel
from synapse.functions.tokenizer import may_lean_on_history
from synapse.reuse import Functions, direct_calls
from synapse.reuse.learning_context import LearningContext, begin_learning
from synapse.reuse.matching.examples import MARKED_WRONG, Match


async def reuse_or_solve(
    functions: Functions,
    context: Context,
    matcher: Callable[[], Awaitable[Match | None]],
    solve: Callable[[Match | None], Awaitable[HandlerResult]],
    *,
    solve_after_obstacle: bool = False,
) -> HandlerResult:
    """Replay the function that `matcher` finds. If there is none, or it cannot answer, call `solve`.

    `solve` gets the match that was not used, so that the model can repair the function. A refused call or a
    service that is down ends the run, unless `solve_after_obstacle` is set.
    """
    match = await matcher()
    # Skipped only for its past failures: it has not failed on this request, and nobody has called it wrong.
    distrusted = match is not None and not match.trusted and match.trouble == match.version.last_error
    if match and match.trusted and not (context.tentative and match.version.effect != "read"):
        try:
            replayed = await functions.replay(context, match)
        except FunctionError as obstacle:
            if not solve_after_obstacle:
                raise
            replayed = replace(match, trusted=False, trouble=str(obstacle))
        if isinstance(replayed, HandlerResult):
            return replayed
        match = replayed
    if context.tentative:
        raise NeedsWorker
    try:
        return await solve(match)
    except ModelError as error:
        # A request that went to the model only as a check is still answered if the model cannot be reached.
        if not context.calls and (withheld := functions.withheld(context)):
            replayed = await functions.replay(context, withheld)
            if isinstance(replayed, HandlerResult):
                return replayed
        if match is None or not isinstance(error, NoModel):
            raise
        if match.trouble == MARKED_WRONG:
            raise FunctionError(
                f"The answer of {match.version.name} to this was marked wrong, and no model is set up to give "
                "another. To take the mark back, type `/wrong undo` in a chat, or run `synapse wrong --undo`."
            ) from None
        if distrusted:  # No model is set up to repair the function, so run it despite its past failures.
            replayed = await functions.replay(context, match)
            if isinstance(replayed, HandlerResult):
                return replayed
            match = replayed
        raise FunctionError(
            f"{match.version.name} could not answer, and no model is set up: {match.trouble}"
        ) from None


async def answer(agent: Agent, context: Context) -> HandlerResult:
    """Answer the context's request, matching functions by its words."""
    if context.run.strategy == direct_calls.STRATEGY:
        return await direct_calls.answer(agent.functions, context)
    alone = await stands_alone(context)
    matcher = partial(find_match, agent, context, alone)
    return await reuse_or_solve(agent.functions, context, matcher, partial(_solve, agent, context, alone))


async def stands_alone(context: Context) -> bool:
    """Return whether the request can be understood without earlier turns or piped text."""
    if context.run.context:
        return False
    if context.transcript is None or not may_lean_on_history(context.run.request):
        return True
    return not await context.step("earlier", partial(context.transcript.earlier_messages, 1))


async def find_match(agent: Agent, context: Context, alone: bool) -> Match | None:
    """Return the function that may answer in place of a model."""
    run = context.run
    return (
        await agent.functions.match(context) if alone and not run.fresh and run.strategy == "loop" else None
    )


async def _solve(agent: Agent, context: Context, alone: bool, match: Match | None) -> HandlerResult:
    history, transcript = await load_history(context), context.transcript
    seen = "\n".join(message.text for message in history if message.role != "user")
    begin_learning(context, LearningContext(context.run.request, context.key, alone, match, seen))
    if context.run.strategy == "plan":
        from synapse.agent import planner

        return await planner.solve(agent, context, history)
    record = (lambda message: transcript.add_message(message.to_json())) if transcript else None
    answered = await agent.solve(context, history, record=record)
    await agent.functions.review(context, answered)
    return answered
