"""Computes the fifteen features by which a function is ranked for a request. Each is from 0 to 1."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from synapse.functions.types import Version
from synapse.reuse.classifier.lbfgs import Floats

FEATURES = (
    *("cosine", "bm25", "token_overlap", "l2_distance"),
    *("success_rate", "speed", "quality", "failure_penalty"),
    *("mean_latency", "execution_count", "stability"),
    *("days_since_run", "days_since_creation"),
    *("pagerank", "quality_x_popularity"),
)
#: The features before this column depend on the request. The rest describe only the function.
STANDING = 4

_NEAREST_SHARE = 0.3
_DAMPING = 0.85
_MONTH = 30 * 86400


@dataclass(frozen=True)
class Candidate:
    """A function and its similarity to the request. Without an embedder there are no cosines."""

    version: Version
    bm25: float
    overlap: float
    pagerank: float
    #: The cosine similarity to the function's centroid, and to its nearest example.
    cosines: tuple[float, float] | None


def describe(candidates: Sequence[Candidate], now: float) -> Floats:
    """Return a row of features for each candidate. Similarity is relative to the best candidate's."""
    meanings = [
        (1 - _NEAREST_SHARE) * each.cosines[0] + _NEAREST_SHARE * each.cosines[1] if each.cosines else None
        for each in candidates
    ]
    best = max((meaning for meaning in meanings if meaning is not None), default=0.0)
    most = max(candidate.bm25 for candidate in candidates) or 1.0
    rows = []
    for candidate, meaning in zip(candidates, meanings, strict=True):
        behind = 0.0 if meaning is None else meaning - best
        # Shared words count for less where the meaning is far off.
        likeness = [
            0.0 if meaning is None else math.exp(5 * behind),
            candidate.bm25 / most * math.exp(3 * behind),
            candidate.overlap,
            math.sqrt(max(2 - 2 * candidate.cosines[1], 0)) / 2 if candidate.cosines else 1.0,
        ]
        rows.append(likeness + _standing(candidate.version, candidate.pagerank, now))
    return np.array(rows, np.float32)


def _standing(version: Version, pagerank: float, now: float) -> list[float]:
    runs = version.successes + version.failures
    success = (version.successes + 1) / (version.successes + 1 + version.failures)
    seconds = version.total_ms / 1000 / max(version.successes, 1)
    speed = 1 / (1 + seconds)
    quality = 0.7 * success + 0.3 * speed
    popularity = runs / (runs + 20)
    return [
        *(success, speed, quality, version.failures / (version.failures + 3)),
        *(min(math.log1p(1000 * seconds) / 11, 1.0), popularity, 1 - 2 * math.sqrt(success * (1 - success))),
        *(_age(now - (version.last_run_at or version.created_at)), _age(now - version.created_at)),
        *(pagerank, quality * popularity),
    ]


def _age(seconds: float) -> float:
    return 1 - math.pow(0.5, max(seconds, 0) / _MONTH)


def pagerank(calls: Mapping[int, set[int]]) -> dict[int, float]:
    """Return each function's PageRank gain from its callers, as a share of the largest gain."""
    gained: dict[int, float] = {}
    for _ in range(30):
        passed: dict[int, float] = {}
        for caller, callees in calls.items():
            for callee in callees:
                passed[callee] = passed.get(callee, 0.0) + _DAMPING * (1 + gained.get(caller, 0.0)) / len(
                    callees
                )
        gained = passed
    top = max(gained.values(), default=1.0)
    return {function_id: gain / top for function_id, gain in gained.items()}
