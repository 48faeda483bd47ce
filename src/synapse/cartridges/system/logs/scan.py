"""Stream log files through a query's filters into counts, groups and the latest entries."""

import math
import time
from collections import Counter, deque
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from synapse.cartridges.system.logs import levels, structured
from synapse.cartridges.system.logs.aggregate import Aggregate
from synapse.cartridges.system.logs.entries import Block, LogEntry, ParsedLog
from synapse.cartridges.system.logs.matching import LogPattern
from synapse.cartridges.system.logs.reader import LogFile

MAX_SCAN_SECONDS = 240


@dataclass(frozen=True)
class LogQuery:
    """Which entries to count, and how to group them. Times are Unix times."""

    level: str = ""
    pattern: LogPattern | None = None
    since: float = -math.inf
    until: float = math.inf
    new_since: float = -math.inf
    group_by: str = ""
    measure: str = ""
    limit: int = 10

    @property
    def levels(self) -> range:
        """The named level and those above it. "none" is only the entries that have no level."""
        least = levels.NAMES.index(self.level or "none")
        return range(least, 1 if self.level == "none" else len(levels.NAMES))

    @property
    def is_timed(self) -> bool:
        return any(map(math.isfinite, (self.since, self.until, self.new_since)))


class Scan:
    """The running totals of one query over any number of files, given oldest first."""

    def __init__(self, query: LogQuery) -> None:
        self.query = query
        self.aggregate = Aggregate(query.group_by, query.measure)
        self.logs: list[ParsedLog] = []
        #: Matching entries at each level.
        self.matched = [0] * len(levels.NAMES)
        #: All entries at each level, matching or not.
        self.entries = [0] * len(levels.NAMES)
        #: Entries left out because they have no time, and those that came before `new_since`.
        self.untimed = self.earlier = 0
        self.latest: deque[tuple[Path, str]] = deque(maxlen=query.limit)
        self.first: float | None = None
        self.last: float | None = None
        self._deadline = time.monotonic() + MAX_SCAN_SECONDS

    def read(self, file: LogFile) -> None:
        """Add a file's entries. Raise `TimeoutError` when the scan's time is up."""
        log, query = ParsedLog(file), self.query
        only_counts = not (query.pattern or query.is_timed or query.group_by or query.measure)
        for block in log.blocks():
            if not log.lines:
                self.logs.append(log)
            counts = block.level_counts()
            self.entries = [a + b for a, b in zip(self.entries, counts, strict=True)]
            is_counted = only_counts or self._group_requests(block)
            first, last = self._count(block, counts) if is_counted else self._filter(block)
            self.latest.extend((file.path, entry.text) for entry in last)
            if first and self.first is None:
                self.first = first.time
            if last and last[-1].time is not None:
                self.last = last[-1].time
            if time.monotonic() > self._deadline:
                raise TimeoutError

    def _count(self, block: Block, counts: list[int]) -> tuple[LogEntry | None, list[LogEntry]]:
        """Count a block by its codes alone, and return its first and its last few matching entries."""
        wanted = self.query.levels
        for level in wanted:
            self.matched[level] += counts[level]
        return next(block.entries(wanted), None), block.last_entries(wanted, self.query.limit)

    def _group_requests(self, block: Block) -> bool:
        """Group a block of an access log by one column, without parsing each line. Return whether it could."""
        query, codes = self.query, block.codes
        if query.pattern or query.is_timed or query.measure or query.level:
            return False
        if block.log.parser.format != "access" or query.group_by not in structured.ACCESS_COLUMNS:
            return False
        values = structured.access_column(block.text(0, len(codes)), query.group_by)
        if not sum(block.level_counts()) == len(codes) == len(values):
            return False
        first_rows = dict(zip(reversed(values), reversed(range(len(codes))), strict=True))
        for value, count in Counter(filter(None, values)).items():
            row = first_rows[value]
            self.aggregate.add_alike(value, count, partial(LogEntry, block, row, row + 1))
        for row in [row for row, value in enumerate(values) if not value]:
            self.aggregate.add(LogEntry(block, row, row + 1), None)
        return True

    def _filter(self, block: Block) -> tuple[LogEntry | None, list[LogEntry]]:
        """Test each entry of a block, and return its first and its last few matching entries."""
        query, pattern, is_timed = self.query, self.query.pattern, self.query.is_timed
        first, last = None, deque[LogEntry](maxlen=query.limit)
        for entry in block.entries(query.levels, pattern):
            if time.monotonic() > self._deadline:
                raise TimeoutError
            match = pattern.search(entry.text) if pattern else None
            if pattern and match is None:
                continue
            if is_timed:
                if entry.time is None:
                    self.untimed += 1
                    continue
                if not query.since <= entry.time < query.until:
                    continue
                if entry.time < query.new_since:
                    self.earlier += 1
                    self.aggregate.add_known(entry, match)
                    continue
            self.matched[entry.level] += 1
            self.aggregate.add(entry, match)
            first = first or entry
            last.append(entry)
        return first, list(last)
