"""Match a caller's pattern against log text under a time limit, and show the part of a long line that matched."""

import re
from collections.abc import Iterator
from typing import Any

from synapse.cartridges.system.logs.reader import MAX_LINE_CHARS
from synapse.core.patterns import compile_pattern
from synapse.errors import BadArguments
from synapse.policy.secrets import Secrets

MAX_MATCH_SECONDS = 2
_MAX_ENTRY_LINES = 40
#: What lets a pattern run on past the end of a line, or tell a line apart from the block that holds it.
_SEES_BEYOND_A_LINE = re.compile(r"\[\^|\[:|\\[sDWAZzGnpPxX0-9]|\(\?(?!:|P?<\w)")


class LogPattern:
    """A regular expression that ignores case, and whose `^` and `$` match at each line."""

    def __init__(self, pattern: str, *, literal: bool = False) -> None:
        self._given = pattern
        source = re.escape(pattern) if literal else pattern
        compile_pattern(source, ignore_case=True)  # So that an error quotes the pattern as it was given.
        self.compiled = compile_pattern(f"(?m){source}", ignore_case=True)
        #: Whether a search of a whole block finds every line that a search of each line would.
        self.scans_blocks = literal or not _SEES_BEYOND_A_LINE.search(source)

    def search(self, text: str, start: int = 0) -> Any:
        """Return the first match, or None."""
        seconds = MAX_MATCH_SECONDS * (1 + len(text) // 2**18)
        try:
            return self.compiled.search(text, start, timeout=seconds)
        except TimeoutError:
            raise BadArguments(f"{self._given!r} takes too long to match. Simplify it.") from None

    def matching_rows(self, block: str) -> Iterator[int]:
        """Yield the index of each line of a block in which a match starts."""
        at = row = 0
        while at < len(block) and (found := self.search(block, at)):
            row += block.count("\n", at, found.start())
            yield row
            at, row = block.find("\n", found.start()) + 1 or len(block), row + 1


def shown(texts: list[str], secrets: Secrets, pattern: LogPattern | None = None) -> list[str]:
    """Mask lines or entries, and then shorten the long ones, keeping their start and what matched."""
    return ["\n".join(_shortened(text.split("\n"), pattern)) for text in secrets.mask(texts)]


def _shortened(lines: list[str], pattern: LogPattern | None) -> list[str]:
    if len(lines) > _MAX_ENTRY_LINES:  # A stack trace's cause may be at either end.
        half = _MAX_ENTRY_LINES // 2
        lines = [*lines[:half], f"… {len(lines) - 2 * half:,} lines left out …", *lines[-half:]]
    return [line if len(line) <= MAX_LINE_CHARS else _excerpt(line, pattern) for line in lines]


def _excerpt(line: str, pattern: LogPattern | None) -> str:
    found = pattern.search(line) if pattern else None
    if found is None or found.start() < MAX_LINE_CHARS - 100:
        return f"{line[:MAX_LINE_CHARS]}…"
    half = MAX_LINE_CHARS // 2
    start = found.start() - half // 4
    return f"{line[:half]}…{line[start : start + half]}{'…' * (start + half < len(line))}"
