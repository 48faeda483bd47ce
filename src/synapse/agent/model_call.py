"""Calls a model as one step of a run, and charges every attempt to the run's budget."""

from __future__ import annotations

from typing import Any

from synapse.core import Context
from synapse.core.events import ModelReplied, Note, Text
from synapse.core.usage import Usage
from synapse.errors import RunStopped
from synapse.models.messages import FailedAttempt, IncompleteReply, Message, Model, Prompt, Reply


class UnfinishedAnswer(RunStopped):
    """The model's reply did not end normally. Unless the caller can do without it, the run ends `incomplete`."""


async def ask_model(context: Context, model: Model, prompt: Prompt, *, stream: bool = True) -> Reply:
    """Return the model's reply. Without `stream`, its text is kept out of the run's events.

    Raise `UnfinishedAnswer` for a reply that did not end normally. The exception is one that was cut off among
    tool calls: each call then has an `error`, so that none runs and the model can be told.
    """
    failed: list[Usage] = []

    def on_text(text: str) -> None:
        context.emit(Text(text=text))

    def on_failure(attempt: FailedAttempt) -> None:
        if attempt.usage:
            failed.append(attempt.usage)
            context.emit(model_replied(model, attempt.usage))
        if attempt.note:
            context.emit(Note(text=attempt.note))

    async def work() -> dict[str, Any]:
        try:
            reply = await model.complete(prompt, on_text if stream else None, on_failure)
        except IncompleteReply as error:
            return {"failed": [*map(vars, failed)], "unfinished": str(error)}
        for note in reply.notes:
            context.emit(Note(text=note))
        context.emit(model_replied(model, reply.usage, reply.message.text if stream else ""))
        return {
            "message": reply.message.to_json(),
            "usage": vars(reply.usage),
            "truncated": reply.truncated,
            "failed": [*map(vars, failed)],
        }

    context.budget.reserve()
    try:
        data = await context.step("model", work)
        # On a resumed run the step is read back, and `work` does not run.
        failed[:] = [Usage(**usage) for usage in data.get("failed", ())]
    finally:
        for usage in failed:
            context.budget.spend(usage)
    if "unfinished" in data:
        raise UnfinishedAnswer(data["unfinished"])
    reply = Reply(Message.from_json(data["message"]), Usage(**data["usage"]), data["truncated"])
    context.budget.spend(reply.usage)
    if reply.truncated and not reply.message.calls:
        raise UnfinishedAnswer(
            "The model's reply was cut off at its token limit. Raise LLM_MAX_TOKENS, or ask for less.",
            reply.message.text.strip() if stream else "",
        )
    return reply


def model_replied(model: Model, usage: Usage, text: str = "") -> ModelReplied:
    """Return the event that records one attempt's tokens and cost."""
    return ModelReplied(
        model=model.name,
        text=text,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=usage.cost_usd,
    )
