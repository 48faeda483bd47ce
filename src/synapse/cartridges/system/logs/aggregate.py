"""Count log entries by group and compute percentiles, in bounded memory."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from synapse.cartridges.system.logs import levels, structured
from synapse.cartridges.system.logs.entries import LogEntry
from synapse.cartridges.system.logs.templates import WILDCARD, TemplateMiner

MAX_GROUPS = 100_000
#: For the text of all groups' values and examples together.
_MAX_GROUP_CHARS = 40_000_000
#: Past this many distinct values in all, they are rounded to three significant digits.
_MAX_EXACT_VALUES = 200_000
_PERCENTILES = (50, 90, 95, 99)

_PERIODS = {"minute": "%Y-%m-%d %H:%M", "hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d"}
_NUMBER = re.compile(r"(-?\d{1,20}(?:\.\d+)?(?:e[+-]?\d\d?)?) ?(ns|[uµ]s|ms|s)?")
_ID_IN_PATH = re.compile(r"(?<=/)(?:\d+|(?=[^/]*\d[^/\d]*\d)[^/]+)(?=/|$)")
_MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "ms": 1, "s": 1000}


def value_of(entry: LogEntry, name: str, match: Any) -> str | None:
    """Return a group of the pattern's match, or else a field of the entry."""
    if match is not None and (name.isdigit() or name in match.re.groupindex):
        value: str | None = match[int(name) if name.isdigit() else name]
        return value
    if name == "level":
        return levels.NAMES[entry.level]
    if name in _PERIODS:
        return None if entry.time is None else time.strftime(_PERIODS[name], time.localtime(entry.time))
    if name == "message":
        return entry.message
    return structured.lookup(entry.fields, name.lower())


class Distribution:
    """The values of a measure, as a histogram."""

    def __init__(self) -> None:
        self.values: Counter[float] = Counter()
        self._sum, self._min, self._max = 0.0, math.inf, -math.inf

    def add(self, value: float, *, rounded: bool) -> bool:
        """Record a value, and return whether the histogram grew."""
        self._sum, self._min, self._max = self._sum + value, min(self._min, value), max(self._max, value)
        key = float(f"{value:.3g}") if rounded else value
        self.values[key] += 1
        return self.values[key] == 1

    def statistics(self) -> dict[str, float]:
        """Return the count, sum, mean, extremes and nearest-rank percentiles."""
        count = self.values.total()
        figures = {
            "count": count,
            "sum": self._sum,
            "mean": self._sum / count,
            "min": self._min,
            "max": self._max,
        }
        ordered, seen, value = iter(sorted(self.values.items())), 0, 0.0
        for percent in _PERCENTILES:
            while seen * 100 < percent * count:
                value, times = next(ordered)
                seen += times
            figures[f"p{percent}"] = min(max(value, self._min), self._max)
        return {name: int(x) if float(x).is_integer() else round(x, 6) for name, x in figures.items()}


@dataclass(slots=True)
class Bucket:
    """The entries that share a value."""

    example: str
    count: int = 0
    #: Whether the value was also met before the window in which new values are looked for.
    known: bool = False
    distribution: Distribution | None = None


@dataclass
class Aggregate:
    """Groups entries by one field and measures another. Either may be empty."""

    group_by: str
    measure: str
    buckets: dict[Hashable, Bucket] = field(default_factory=dict)
    distribution: Distribution | None = None
    unit: str = ""
    #: Entries that lack the field to group by, entries with no number to measure, and entries past `MAX_GROUPS`.
    ungrouped: int = 0
    unmeasured: int = 0
    overflow: int = 0
    #: The fields of some entries, for an error message.
    fields_seen: set[str] = field(default_factory=set)
    _miner: TemplateMiner = field(default_factory=TemplateMiner)
    _chars: int = 0
    _values: int = 0

    @property
    def rounded(self) -> bool:
        return self._values > _MAX_EXACT_VALUES

    def add_known(self, entry: LogEntry, match: Any) -> None:
        """Mark an entry's group as one that is not new."""
        if bucket := self._bucket(entry, match):
            bucket.known = True

    def add(self, entry: LogEntry, match: Any) -> None:
        """Count an entry in its group, and record its measure."""
        bucket = self._bucket(entry, match) if self.group_by else None
        if bucket:
            bucket.count += 1
        if not self.measure:
            return
        number = _NUMBER.fullmatch(value_of(entry, self.measure, match) or "")
        if number is None:
            self.unmeasured += 1
            self._see(entry)
            return
        value = float(number[1]) * _MILLISECONDS.get(number[2], 1)
        self.unit = "ms" if number[2] else self.unit
        for holder in (self, bucket) if bucket else (self,):
            holder.distribution = holder.distribution or Distribution()
            self._values += holder.distribution.add(value, rounded=self.rounded)

    def add_alike(self, value: str, count: int, first: Callable[[], LogEntry]) -> None:
        """Count entries that all have this value to group by. The first is parsed only if its group is new."""
        if bucket := self.buckets.get(value):
            bucket.count += count
        elif len(self.buckets) >= MAX_GROUPS:
            self.overflow += count
        elif bucket := self._bucket(first(), None):
            bucket.count += count
        else:
            self.overflow += count - 1

    def _bucket(self, entry: LogEntry, match: Any) -> Bucket | None:
        key: Hashable
        if self.group_by != "template":
            key = value_of(entry, self.group_by, match)
        elif entry.header.by_status:
            key = f"{_ID_IN_PATH.sub(WILDCARD, entry.message)} {structured.lookup(entry.fields, 'status')}"
        elif (key := self._miner.add(entry.message, entry.level)) is None:
            self.overflow += 1
            return None
        if key is None:
            self.ungrouped += 1
            self._see(entry)
            return None
        if key not in self.buckets:
            # A histogram makes a group several times larger.
            if (
                len(self.buckets) >= MAX_GROUPS // (4 if self.measure else 1)
                or self._chars > _MAX_GROUP_CHARS
            ):
                self.overflow += 1
                return None
            self.buckets[key] = Bucket(entry.text)
            self._chars += len(entry.text) + len(str(key))
        return self.buckets[key]

    def _see(self, entry: LogEntry) -> None:
        if self.ungrouped + self.unmeasured < 200:
            self.fields_seen.update(entry.fields)
