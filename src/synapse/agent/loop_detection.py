"""Detects a model that keeps repeating the same calls."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence

from synapse.core import ToolResult
from synapse.errors import LimitReached

_SAME_RESULTS = 3
#: Live readings differ each time, so the same calls in a row are counted whatever they return.
_SAME_CALLS = 5


class LoopDetector:
    """Counts turns that bring nothing new."""

    def __init__(self) -> None:
        self._results: Counter[int] = Counter()
        self._writes: set[str] = set()
        self._last, self._streak = "", 0

    def check(self, outcomes: Sequence[ToolResult]) -> str:
        """Return a warning for the model if this turn was a repeat. Raise `LimitReached` if it was already warned."""
        calls = json.dumps([(outcome.tool, outcome.arguments) for outcome in outcomes], sort_keys=True)
        self._last, self._streak = calls, self._streak + 1 if calls == self._last else 1
        if calls not in self._writes and any(outcome.wrote for outcome in outcomes):
            self._writes.add(calls)
            self._results.clear()  # After a new change, looking again is progress.
        turn = hash((calls, *(outcome.text for outcome in outcomes)))
        self._results[turn] += 1
        if self._results[turn] >= _SAME_RESULTS or self._streak >= _SAME_CALLS:
            raise LimitReached(f"Stopped: the model kept repeating the same call to {outcomes[0].tool}.")
        if self._results[turn] == _SAME_RESULTS - 1 or self._streak == _SAME_CALLS - 1:
            return "\n[You have made this same call before. Answer now, or do something different.]"
        return ""
