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


def window(messages: Sequence[Message], limit: int) -> list[Message]:
    """The last `limit` messages at most, which open with the request that the first of them belongs to."""
    groups = exchanges(messages)
    kept: list[Message] = []
    start = len(groups)
    while start and len(kept) + len(group := groups[start - 1]) + (group[0].role != "user") <= limit:
        kept, start = group + kept, start - 1
    if limit < 1 or (kept and kept[0].role == "user"):
        return kept
    for group in reversed(groups[:start]):
        if group[0].role == "user":
            return group + kept
    return kept[next((i for i, message in enumerate(kept) if message.role == "user"), len(kept)) :]
