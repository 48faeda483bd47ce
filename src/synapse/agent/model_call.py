"""One call to a model: a step, charged to the run's budget."""

from __future__ import annotations

from typing import Any

from synapse.core import Context
from synapse.core.events import ModelReplied, Note, Text
from synapse.core.usage import Usage
from synapse.models.messages import Message, Model, Prompt, Reply


async def ask_model(context: Context, model: Model, prompt: Prompt, *, stream: bool = True) -> Reply:
    """The model's reply. Without `stream`, its text is kept out of the run's events."""

    async def work() -> dict[str, Any]:
        reply = await model.complete(prompt, (lambda text: context.emit(Text(text=text))) if stream else None)
        for note in reply.notes:
            context.emit(Note(text=note))
        usage = reply.usage
        context.emit(
            ModelReplied(
                model=model.name,
                text=reply.message.text if stream else "",
                input_tokens=usage.input_tokens,
                output_tokens=usage.output_tokens,
                cost_usd=usage.cost_usd,
            )
        )
        return {"message": reply.message.to_json(), "usage": vars(usage), "truncated": reply.truncated}

    context.budget.reserve()
    data = await context.step("model", work)
    reply = Reply(Message.from_json(data["message"]), Usage(**data["usage"]), data["truncated"])
    context.budget.spend(reply.usage)
    return reply
