"""Combine keyword and vector scores into one ranking."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

#: Chosen on benchmarks/runbook_questions.tsv, where any weight from 1.5 to 4 does about as well.
_MEANING_WEIGHT = 2
_REPEAT_DISCOUNT = 0.8


def fuse(by_keyword: Mapping[Key, float], by_meaning: Mapping[Key, float], *, depth: int) -> dict[Key, float]:
    """Take a weighted mean of the two rankings' scores, each scaled from 0 to 1.

    Unlike fusing ranks, this keeps the gap between a clear winner and the rest. A ranking that was cut at
    `depth` is scaled from its last score, which is the most that anything left out could have had.
    """
    present = [pair for pair in ((by_keyword, 1), (by_meaning, _MEANING_WEIGHT)) if pair[0]]
    total = sum(weight for _, weight in present)
    fused: dict[Key, float] = {}
    for ranking, weight in present:
        top, last = max(ranking.values()), min(ranking.values())
        floor = last if len(ranking) >= depth else min(last, 0.0)
        for key, score in ranking.items():
            scaled = (score - floor) / (top - floor) if top > floor else 1.0
            fused[key] = fused.get(key, 0.0) + scaled * weight / total
    return fused


def varied(scores: Sequence[float], groups: Sequence[Hashable]) -> list[float]:
    """Discount each further score in a group, so that one document cannot fill the results."""
    seen: Counter[Hashable] = Counter()
    result = list(scores)
    for index in sorted(range(len(scores)), key=lambda index: -scores[index]):
        result[index] *= _REPEAT_DISCOUNT ** seen[groups[index]]
        seen[groups[index]] += 1
    return result
