"""Splits a request into words, and labels an example's slots for training."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from synapse.functions.slot_transforms import trace
from synapse.functions.tokenizer import UNSPACED
from synapse.functions.types import Parameter

_EDGE = rf"\s{UNSPACED}\"'“”‘’`«»()\[\]{{}}<>,;:!?¿¡。，？！、"
# A path, an address or a version stays whole; punctuation around it and a closing 's stand alone.
_WORD = re.compile(
    rf"['’]s\b|[^{_EDGE}]+(?:(?:[:,]|['’](?!s\b))[^{_EDGE}]+)*(?<![^./\s]\.)(?<!\.\.\.)|\S", re.IGNORECASE
)


@dataclass(frozen=True, order=True)
class SlotSpan:
    """The words from `start` up to `end` give the parameter's value."""

    start: int
    end: int
    parameter: str
    form: str = field(default="", compare=False)


class Utterance:
    """A request and its words."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = list(_WORD.finditer(text))
        self.bounds = [match.span() for match in found]
        self.words = [match.group() for match in found]
        self.folded = [word.casefold().replace("’", "'") for word in self.words]

    @cached_property
    def shapes(self) -> list[str]:
        """Each word's pattern of capitals, letters, digits and marks: `Web-01` is `Xx-9`."""
        return [_shape(word) for word in self.words]

    @cached_property
    def terms(self) -> list[int]:
        """Hashes of the words and word pairs, the same in every process."""
        words = [word for word in self.folded if word[0].isalnum() or len(word) > 1]
        terms = {*words, *map(" ".join, pairwise(words))}
        return [zlib.crc32(term.encode(errors="replace")) for term in terms]

    def quote(self, slot: SlotSpan) -> str:
        """Return a slot's text as it was typed."""
        return self.text[self.bounds[slot.start][0] : self.bounds[slot.end - 1][1]]

    def value(self, slot: SlotSpan) -> tuple[str, ...]:
        """Return a slot's words in the form used for comparison."""
        return tuple(self.folded[slot.start : slot.end])

    def outside(self, slots: tuple[SlotSpan, ...]) -> list[int]:
        """Return the positions of the words that are in no slot."""
        taken = {index for slot in slots for index in range(slot.start, slot.end)}
        return [index for index in range(len(self.words)) if index not in taken]


@dataclass(frozen=True)
class LabelledUtterance:
    """An example: its words, its slots, and the arguments that its phrasing chose, as JSON."""

    phrasing: Utterance
    slots: tuple[SlotSpan, ...] = ()
    choices: str = "{}"


def label(
    phrasing: Utterance, parameters: Sequence[Parameter], arguments: Mapping[str, Any]
) -> LabelledUtterance | None:
    """Label an example for training. Return None if it has a list or a dict, which no slot can give."""
    places, choices = {}, {}
    for parameter in parameters:
        value = arguments.get(parameter.name)
        if value is None:
            continue
        if isinstance(value, list | dict) and value != parameter.default:
            return None
        free = parameter.type != "bool" and parameter.choices is None
        if free and (found := trace(phrasing.text, phrasing.bounds, parameter, value)):
            places[parameter.name] = [
                SlotSpan(start, end, parameter.name, form) for start, end, form in found
            ]
        elif value != parameter.default:
            choices[parameter.name] = value
    slots: list[SlotSpan] = []
    # A value that occurs once has only one possible position, so it is placed first.
    for name, options in sorted(places.items(), key=lambda pair: len(pair[1])):
        clear = [one for one in options if all(one.end <= s.start or s.end <= one.start for s in slots)]
        if clear:
            slots.append(clear[0])
        elif arguments[name] != next(p.default for p in parameters if p.name == name):
            return None
    return LabelledUtterance(phrasing, tuple(sorted(slots)), json.dumps(choices, sort_keys=True))


@lru_cache(maxsize=20_000)
def _shape(word: str) -> str:
    marks = "".join("X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1", marks)[:6]
