"""Recognises a tool's result that is only part of what there is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypedDict

#: The parameters by which tools, those of MCP servers and OpenAPI services too, limit a list.
_LIMIT = re.compile(r"limit|lines|tail|top_?k|max_?(results|count|items)|per_?page|page_?size", re.IGNORECASE)
_OUTPUTS = ("", "stdout", "stderr")
_TOTALS = ("distinct", "total", "count", "total_count", "totalRecords")
_MIDDLE_LEFT_OUT = re.compile(r"\n\[[\d,]+ bytes left out\]\n")
_LONG_OUTPUT_CHARS = 100_000


class Truncation(TypedDict):
    """How a result was cut."""

    #: How many items or lines were kept. None where time ran out, or the middle of a text is missing.
    kept: int | None
    note: str


def find_truncation(arguments: Mapping[str, Any], value: Any) -> Truncation | None:
    """Return how a result was cut, or None if it is whole.

    A result is cut if it says `truncated: true`, or if a list in it is as long as the call's limit, unless
    `truncated: false` or a `total` shows that to be all there is.
    """
    fields = value if isinstance(value, dict) else {"": value}
    lengths = {len(item) for item in fields.values() if isinstance(item, list)}
    limits = {
        name: given for name, given in arguments.items() if _LIMIT.fullmatch(name) and type(given) is int
    }
    if "tail" in limits:  # It keeps the last lines of a command's output.
        lengths |= {
            len(item.splitlines()) for key, item in fields.items() if key in _OUTPUTS and type(item) is str
        }
    total = next((fields[name] for name in _TOTALS if type(fields.get(name)) is int), None)
    if _is_incomplete(fields):
        return Truncation(kept=None, note="Part of the result was left out.")
    for name, limit in limits.items():
        if limit and limit in lengths and fields.get("truncated") is not False and total != limit:
            rest = f"of {total:,}" if total and total > limit else "of what may be more"
            return Truncation(kept=limit, note=f"These are only {limit:,} {rest} ({name}={limit}).")
    if fields.get("truncated") is True:
        return Truncation(kept=None, note="Part of the result was left out.")
    return None


def _is_incomplete(fields: Mapping[str, Any]) -> bool:
    long = (item for item in fields.values() if isinstance(item, str) and len(item) > _LONG_OUTPUT_CHARS)
    return (
        fields.get("complete") is False
        or fields.get("next_line") is not None
        or fields.get("timed_out") is True
        or any(map(_MIDDLE_LEFT_OUT.search, long))
    )
