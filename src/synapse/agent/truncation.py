"""Truncates long text before a model reads it, and lets the model fetch the rest."""

from __future__ import annotations

from synapse.core import Context
from synapse.errors import BadArguments

MAX_SHOWN_CHARS = 16_000
_TAIL_CHARS = 4_000


class _FullOutputs(dict[str, str]):
    """A run's outputs that were truncated, by id."""


def shorten(context: Context, text: str) -> str:
    """Return the text, or its start and end with a note on how to read the middle."""
    if len(text) <= MAX_SHOWN_CHARS + 500:
        return text
    kept = context.state[_FullOutputs]
    name = context.child("output").key
    kept[name] = text
    head = MAX_SHOWN_CHARS - _TAIL_CHARS
    return (
        f"{text[:head]}\n[{len(text) - MAX_SHOWN_CHARS:,} of {len(text):,} characters left out. "
        f'Call read_output(id="{name}", offset={head}) for them.]\n{text[-_TAIL_CHARS:]}'
    )


async def read_output(context: Context, id: str, offset: int = 0) -> str:
    """Read on in a long output of this run that was cut."""
    text = context.state[_FullOutputs].get(id)
    if text is None:
        raise BadArguments(f"This run has no output {id}. Call the tool that gave it again.")
    end = max(offset, 0) + MAX_SHOWN_CHARS
    more = f"\n[{len(text) - end:,} more characters; go on with offset={end}.]" if end < len(text) else ""
    return text[end - MAX_SHOWN_CHARS : end] + more
