"""Groups a conversation's messages so that each tool call stays with its result."""

from __future__ import annotations

from collections.abc import Sequence

from synapse.models.messages import Message

_INTERRUPTED = "The run was interrupted, so it is not known whether this call was made."


def exchanges(messages: Sequence[Message]) -> list[list[Message]]:
    """Group each message with its calls' results. Fill in a missing result, and drop one that has no call."""
    groups: list[list[Message]] = []
    for message in messages:
        if message.role != "tool":
            groups.append([message])
        elif groups:
            groups[-1].append(message)
    return [_paired(group) for group in groups]


def _paired(group: list[Message]) -> list[Message]:
    results = {message.call_id: message for message in group[1:]}
    return [
        group[0],
        *(
            results.get(call.id)
            or Message("tool", _INTERRUPTED, call_id=call.id, tool=call.name, failed=True)
            for call in group[0].calls
        ),
    ]
