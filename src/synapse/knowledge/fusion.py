"""Combine keyword and vector scores into one ranking."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

_REPEAT_DISCOUNT = 0.8


def fuse(*rankings: Mapping[Key, float], depth: int) -> dict[Key, float]:
    """Average the rankings' scores, each scaled from 0 to 1.

    Unlike fusing ranks, this keeps the gap between a clear winner and the rest. A ranking that was cut at
    `depth` is scaled from its last score, which is the most that anything left out could have had.
    """
    present = [ranking for ranking in rankings if ranking]
    fused: dict[Key, float] = {}
    for ranking in present:
        top, last = max(ranking.values()), min(ranking.values())
        floor = last if len(ranking) >= depth else min(last, 0.0)
        for key, score in ranking.items():
            scaled = (score - floor) / (top - floor) if top > floor else 1.0
            fused[key] = fused.get(key, 0.0) + scaled / len(present)
    return fused


def varied(scores: Sequence[float], groups: Sequence[Hashable]) -> list[float]:
    """Discount each further score in a group, so that one document cannot fill the results."""
    seen: Counter[Hashable] = Counter()
    result = list(scores)
    for index in sorted(range(len(scores)), key=lambda index: -scores[index]):
        result[index] *= _REPEAT_DISCOUNT ** seen[groups[index]]
        seen[groups[index]] += 1
    return result
