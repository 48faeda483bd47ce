"""Detects an answer that presents a count or a total of a cut result as if it were of the whole."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from synapse.core import ToolResult
from synapse.errors import FunctionError

#: Runs the function again on these results, with no tool called, and returns its answer.
Rerun = Callable[[Sequence[ToolResult]], Awaitable[str]]
_Resize = Callable[[list[Any]], list[Any] | None]

_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_RANK = re.compile(r"^[\s|#*]*\d+(?:[.)]|\s*\|)", re.MULTILINE)
_PART = r"\b(last|latest|newest|recent|first|top|largest|biggest|at least|more than|over|up to|only)"
_SAYS_INCOMPLETE = re.compile(
    r"\b(at least|more than|incomplete|partial|truncated|stopped|timed out)", re.IGNORECASE
)


async def find_partial_answer(
    answer: str, is_empty: bool, calls: Sequence[ToolResult], asked_for: Collection[float], rerun: Rerun
) -> str | None:
    """Return the note of a cut on which the answer's figures depend, unless the answer or the request names it.

    The test is to move the cut: the function runs again with the cut lists doubled, and halved. Listing
    the items, or picking the nearest, gives no new figure that way. Counting or adding them does.
    """
    unsaid = [call for call in calls if call.cut and not _is_named(call.cut["kept"], answer, asked_for)]
    if not unsaid:
        return None
    cut = next(filter(None, (call.cut for call in unsaid)))
    note = f"{unsaid[0].tool} gave a cut result. {cut['note']}"
    figures = _figures(answer)
    if (figures or is_empty) and any(call.cut and call.cut["kept"] is None for call in unsaid):
        return note

    async def answer_with(resize: _Resize) -> str | None:
        try:
            return await rerun([_resized(call, resize) if call in unsaid else call for call in calls])
        except FunctionError:
            return None

    async def changes(resize: _Resize) -> bool:
        return bool(figures and _figures(await answer_with(resize) or "") - figures)

    # It searched the list, since it fails without one, and found nothing in the part that it had.
    if is_empty and await answer_with(lambda _: []) == answer and await answer_with(lambda _: None) is None:
        return note
    # A limit keeps a list's start or its end, and an answer may rest on that one.
    depends = await changes(_doubled) or (await changes(_first_half) and await changes(_last_half))
    return note if depends else None


def _is_named(kept: int | None, answer: str, asked_for: Collection[float]) -> bool:
    if kept is None:
        return bool(_SAYS_INCOMPLETE.search(answer))
    number = rf"(?<![\d,.])({kept}|{kept:,})(?![,.]?\d)"
    named = rf"{_PART}\W+{number}|{number}(\+| or more|\W+(\w+ ){{0,3}}(last|latest|newest|most recent))"
    return kept in asked_for or bool(re.search(named, answer, re.IGNORECASE))


def _figures(answer: str) -> set[str]:
    return set(_FIGURE.findall(_RANK.sub("", answer)))


def _first_half(items: list[Any]) -> list[Any]:
    return items[: (len(items) + 1) // 2]


def _last_half(items: list[Any]) -> list[Any]:
    return items[len(items) // 2 :]


def _doubled(items: list[Any]) -> list[Any]:
    return items * 2


def _resized(call: ToolResult, resize: _Resize) -> ToolResult:
    def resized(value: Any) -> Any:
        if call.cut and isinstance(value, list) and len(value) == call.cut["kept"]:
            return resize(value)
        if (
            call.cut
            and isinstance(value, str)
            and len(value.splitlines()) == call.cut["kept"]
            and "\n" in value
        ):
            lines = resize(value.splitlines())
            return None if lines is None else "".join(f"{line}\n" for line in lines)
        return value

    if isinstance(call.value, dict):
        return replace(call, value={key: resized(item) for key, item in call.value.items()})
    return replace(call, value=resized(call.value))
