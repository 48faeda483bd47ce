"""Parses numbers, durations and sizes as people write them."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 20 + 10 * n for n, word in enumerate(_TENS.split())
}
_SCALES = (("million", 10**6), ("thousand", 1000), ("hundred", 100), ("dozen", 12))
_FIGURE = re.compile(r"-?(\d{1,3}(,\d{3}){1,5}|\d{1,18})(\.\d{1,18})?")
_HAN = re.compile("(?:([二三四五六七八九])?(十))?([一二三四五六七八九])?")
_LONGEST = 120


class Unit(NamedTuple):
    """A unit of time or size. `size` is in seconds or bytes, and `short` is the suffix, as in `90m` or `5G`."""

    dimension: str
    size: int
    short: str


_SPELLINGS = {
    Unit("duration", 1, "s"): "seconds second secs sec s",
    Unit("duration", 60, "m"): "minutes minute mins min m",
    Unit("duration", 3600, "h"): "hours hour hrs hr h",
    Unit("duration", 86400, "d"): "days day d",
    Unit("duration", 604800, "w"): "weeks week w",
    Unit("size", 1, "B"): "bytes byte",
    Unit("size", 2**10, "K"): "kb kib kilobytes kilobyte",
    Unit("size", 2**20, "M"): "mb mib megabytes megabyte megs",
    Unit("size", 2**30, "G"): "gb gib gigabytes gigabyte gigs",
    Unit("size", 2**40, "T"): "tb tib terabytes terabyte",
}
UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
#: One name for each unit.
UNIT_NAMES = {unit: words.split()[0] for unit, words in _SPELLINGS.items()}
_MEASURE = re.compile(r"(?:(.*?\d) ?|(.+)[ -])?([a-z]+)")
_AMOUNTS = {"a": 1, "an": 1, "half": 0.5, "half a": 0.5, "half an": 0.5, "a couple of": 2}


def number(text: str) -> int | float | None:
    """Parse a number from digits in any script, or from English words."""
    if len(text) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text).casefold()
    if _FIGURE.fullmatch(text):
        digits = text.replace(",", "")
        return float(digits) if "." in digits else int(digits)
    if text and (han := _HAN.fullmatch(text)):
        tens, ten, ones = (int(unicodedata.numeric(part)) if part else 0 for part in han.groups())
        return (tens or 1) * ten + ones
    return _spelled(text.replace("-", " ").split()) if text[:1].isalpha() else None


def _spelled(words: list[str]) -> int | None:
    for name, scale in _SCALES:
        if name in words:
            before, after = words[: words.index(name)], words[words.index(name) + 1 :]
            times = 1 if before in ([], ["a"]) else _spelled(before)
            rest = _spelled(after[1:] if after[0] == "and" else after) if after else 0
            return times * scale + rest if times and rest is not None and rest < scale else None
    match [_WORDS.get(word) for word in words]:
        case [only]:
            return only
        case [int(tens), int(ones)] if tens >= 20 and 0 < ones < 10:
            return tens + ones
    return None


def measure(text: str) -> tuple[float, Unit] | None:
    """Parse the amount and unit of `90 minutes`, `2h`, `half an hour`, `5 GB`, or `hour` in "the last hour"."""
    found = _MEASURE.fullmatch(" ".join(text.casefold().split())) if len(text) <= _LONGEST else None
    if not found or found[3] not in UNITS:
        return None
    if not (count := found[1] or found[2]):
        return (1, UNITS[found[3]]) if found[3] in ("minute", "hour", "day", "week") else None
    amount = _AMOUNTS.get(count) or number(count)
    return None if amount is None else (amount, UNITS[found[3]])
