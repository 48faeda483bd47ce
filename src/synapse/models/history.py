"""The part of a conversation that a model sees. A call is never parted from its result."""

from __future__ import annotations

from collections.abc import Sequence

from synapse.models.messages import Message

_INTERRUPTED = "The run was interrupted, so it is not known whether this call was made."


def exchanges(messages: Sequence[Message]) -> list[list[Message]]:
    """Each message with the results of its calls. A missing result is filled in, and a stray one dropped."""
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
