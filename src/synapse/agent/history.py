"""Reads the part of a stored conversation that a model is given."""

from __future__ import annotations

from typing import Any

from synapse.agent.compaction import is_summary
from synapse.core import Context
from synapse.models.history import exchanges
from synapse.models.messages import Message

#: The limit in a conversation that several people share, such as a Discord channel, unless one is set.
SHARED_LIMIT = 20
_FIRST_PAGE = 100


async def load_history(context: Context) -> list[Message]:
    """Return the messages since the last summary, or as many as `SYNAPSE_HISTORY_LIMIT` allows."""
    if (transcript := context.transcript) is None:
        return []
    limit = context.scope.settings.agent.history_limit
    if limit is None and context.run.shared_session:
        limit = SHARED_LIMIT

    async def load() -> list[dict[str, Any]]:
        count = _FIRST_PAGE
        while True:
            stored = [Message.from_json(body) for body in await transcript.earlier_messages(count)]
            start = _start(stored, limit)
            if start is not None or len(stored) < count:
                return [message.to_json() for group in exchanges(stored[start:]) for message in group]
            count *= 4

    return [Message.from_json(body) for body in await context.step("history", load)]


def _start(messages: list[Message], limit: int | None) -> int | None:
    """Find the request or summary that the history opens with. None means that it may open before these messages.

    Only requests and answers count towards `limit`; tool calls and their results go with their request.
    """
    said, start = 0, len(messages)
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message.role == "tool" or message.calls or message.failed:
            continue
        said += 1
        if limit is not None and said > limit:
            return start
        if is_summary(message):
            return index
        if message.role == "user":
            start = index
    return None
