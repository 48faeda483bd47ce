"""Converts a request's words to an argument: as they are, in another case, or in another unit.

A form is "" for the words as typed, `lower` or `upper`, a unit's name for a number of that unit, or
`duration` or `size` for text such as `90m` and `5G`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from synapse.functions.coercion import convert
from synapse.functions.quantities import UNIT_NAMES, UNITS, measure, number
from synapse.functions.types import Parameter

CASES = {"lower": str.lower, "upper": str.upper}
MOST_NUMBER_WORDS = 7

#: Where each word of a request starts and ends.
Bounds = Sequence[tuple[int, int]]


class SlotSource(NamedTuple):
    """The words from `start` up to `end` give a value, in this form."""

    start: int
    end: int
    form: str


def is_measure(form: str) -> bool:
    """Whether the form reads a duration or a size."""
    return bool(form) and form not in CASES


def read(text: str, kind: str, form: str) -> Any:
    """Convert the words to a value of that type, or return None."""
    if not is_measure(form):
        return convert(kind, CASES[form](text) if form else text)
    if not (found := measure(text)):
        return None
    amount, unit = found
    if wanted := UNITS.get(form):
        return convert(kind, amount * unit.size / wanted.size) if unit.dimension == wanted.dimension else None
    return f"{int(amount)}{unit.short}" if unit.dimension == form and amount == int(amount) else None


def unit_in_name(name: str) -> str:
    """Return the unit that a parameter's name mentions, as `max_hours` does, or an empty string."""
    parts = name.lower().split("_")
    parts = parts[1:] if parts[0] == "min" else parts  # `min_size` is no count of minutes.
    return next((UNIT_NAMES[UNITS[word]] for word in parts if len(word) > 1 and word in UNITS), "")


def trace(request: str, bounds: Bounds, parameter: Parameter, value: Any) -> list[SlotSource]:
    """Find each place where the request gives a parameter's value, or one item of it."""
    kind = parameter.item or parameter.type
    if isinstance(value, str):
        return list(_as_text(request, bounds, value)) or _as_measure(
            request, bounds, kind, value, ["duration", "size"]
        )
    if kind not in ("int", "float"):
        return []
    named = [unit] if (unit := unit_in_name(parameter.name)) else []
    if found := _as_measure(request, bounds, kind, value, named):
        return found
    plain = [
        SlotSource(start, end, "") for start, end, text in _runs(request, bounds) if number(text) == value
    ]
    if plain or named or value == parameter.default:  # A default of 60 lines is not "the last hour".
        return _widest(plain)
    return _as_measure(request, bounds, kind, value, list(UNIT_NAMES.values()))


def _as_text(request: str, bounds: Bounds, value: str) -> Iterator[SlotSource]:
    starts = {start: index for index, (start, _) in reversed(list(enumerate(bounds)))}
    ends = {end: index + 1 for index, (_, end) in enumerate(bounds)}
    for wanted in (value, value.rstrip(".?!")):
        places = re.finditer(f"(?=({re.escape(wanted)}))", request, re.IGNORECASE) if wanted else ()
        whole = [place for place in places if place.start(1) in starts and place.end(1) in ends]
        for place in whole:
            changed = (form for form, change in CASES.items() if place[1] != wanted == change(place[1]))
            yield SlotSource(starts[place.start(1)], ends[place.end(1)], next(changed, ""))
        if whole:
            return


def _as_measure(request: str, bounds: Bounds, kind: str, value: Any, forms: list[str]) -> list[SlotSource]:
    measures = [run for run in _runs(request, bounds) if measure(run[2])] if forms else []
    # "Hour" is one hour only where no amount stands before it.
    whole = {
        (start, end) for start, end, _ in _widest([SlotSource(start, end, "") for start, end, _ in measures])
    }
    return [
        SlotSource(start, end, form)
        for start, end, text in measures
        for form in forms
        if (start, end) in whole and read(text, kind, form) == value
    ]


def _runs(request: str, bounds: Bounds) -> Iterator[tuple[int, int, str]]:
    for start in range(len(bounds)):
        for end in range(start + 1, min(start + MOST_NUMBER_WORDS, len(bounds)) + 1):
            yield start, end, request[bounds[start][0] : bounds[end - 1][1]]


def _widest(traces: list[SlotSource]) -> list[SlotSource]:
    return [
        one
        for one in traces
        if not any(other != one and other.start <= one.start and one.end <= other.end for other in traces)
    ]
