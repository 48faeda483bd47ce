"""The three rankers. Each gives every feature's contribution to each candidate's score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from synapse.errors import MissingExtra
from synapse.reuse.classifier.lbfgs import Floats, minimise
from synapse.reuse.ranking.features import FEATURES, STANDING

CUTOFF = 5
_COLUMN = {name: column for column, name in enumerate(FEATURES)}
_LINEAR = {
    "cosine": 0.42,
    "bm25": 0.36,
    "token_overlap": 0.02,
    "l2_distance": -0.1,
    "success_rate": 0.04,
    "speed": 0.01,
    "quality": 0.04,
    "failure_penalty": -0.05,
    "mean_latency": -0.01,
    "execution_count": 0.02,
    "stability": 0.01,
    "days_since_run": -0.02,
    "days_since_creation": -0.01,
    "pagerank": 0.04,
    "quality_x_popularity": 0.02,
}
_SHARPNESS = 10.0
_STIFFNESS = 100.0


@dataclass(frozen=True)
class Query:
    """A logged request: its candidates' features, and the row of the one that answered it."""

    features: Floats
    chosen: int


class Scorer(Protocol):
    @property
    def parts(self) -> Sequence[str]:
        """Return the name of each column of the contributions."""

    def contributions(self, features: Floats) -> Floats: ...


def _relevance(features: Floats) -> Floats:
    """Return a weight for the features that ignore the request: 1 for the best fit, and falling steeply."""
    likeness = features[:, _COLUMN["cosine"]] + features[:, _COLUMN["bm25"]]
    return np.asarray((likeness / max(float(likeness.max()), 1e-9))[:, None] ** 4, np.float32)


class Hybrid:
    """Scores by a fixed blend of the features."""

    parts = ("bm25", "cosine", "pagerank", "quality", "recency")

    def contributions(self, features: Floats) -> Floats:
        values = features[:, [_COLUMN[name] for name in (*self.parts[:4], "days_since_run")]]
        values[:, 4] = 1 - values[:, 4]
        values[:, 2:] *= _relevance(features)
        return values * np.array([0.30, 0.25, 0.20, 0.20, 0.05], np.float32)


@dataclass(frozen=True)
class Linear:
    """Scores by a weighted sum of the features."""

    weights: tuple[float, ...] = tuple(_LINEAR[name] for name in FEATURES)
    parts = FEATURES

    def contributions(self, features: Floats) -> Floats:
        return _gated(features) * np.array(self.weights, np.float32)

    @classmethod
    def train(cls, queries: Sequence[Query]) -> Linear:
        """Fit the weights by softmax regression, regularised towards the default weights."""
        table = _SHARPNESS * np.vstack([_gated(query.features) for query in queries])
        sizes = [len(query.features) for query in queries]
        starts = np.cumsum([0, *sizes[:-1]])
        chosen = starts + [query.chosen for query in queries]
        stock = np.array(cls().weights, np.float32)

        def loss(change: Floats) -> tuple[float, Floats]:
            scores = table @ (stock + change)
            odds = np.exp(scores.clip(-60, 60).astype(float))
            totals = np.add.reduceat(odds, starts)
            gradient = table.T @ (odds / np.repeat(totals, sizes)) - table[chosen].sum(axis=0)
            value = np.log(totals).sum() - scores[chosen].sum() + _STIFFNESS / 2 * (change @ change)
            return float(value), (gradient + _STIFFNESS * change).astype(np.float32)

        return cls(tuple((stock + minimise(loss, len(stock), 50)).tolist()))


def _gated(features: Floats) -> Floats:
    return np.hstack([features[:, :STANDING], features[:, STANDING:] * _relevance(features)])


@dataclass(frozen=True)
class LambdaMart:
    """Boosted trees, in LightGBM's text form, that correct the hybrid score."""

    trees: str
    parts = (*FEATURES, "hybrid")

    @cached_property
    def _booster(self) -> Any:
        return _lightgbm().Booster(model_str=self.trees)

    def contributions(self, features: Floats) -> Floats:
        shares = self._booster.predict(_gated(features), pred_contrib=True, num_threads=1)
        shares[:, -1] += _head_start(features)
        return np.asarray(shares, np.float32)

    @classmethod
    def train(cls, queries: Sequence[Query]) -> LambdaMart:
        """Train the trees, stopping when NDCG@5 stops rising on the newest fifth of the queries."""
        lightgbm = _lightgbm()

        def dataset(part: Sequence[Query]) -> Any:
            return lightgbm.Dataset(
                np.vstack([_gated(query.features) for query in part]),
                np.concatenate([np.arange(len(query.features)) == query.chosen for query in part]).astype(
                    int
                ),
                group=[len(query.features) for query in part],
                init_score=np.concatenate([_head_start(query.features) for query in part]),
            )

        options = {
            "objective": "lambdarank",
            "metric": "ndcg",
            "eval_at": [CUTOFF],
            "learning_rate": 0.05,
            "num_leaves": 7,
            "min_data_in_leaf": 40,
            "lambda_l2": 10,
            "num_threads": 1,
            "verbose": -1,
            "monotone_constraints": [1, 1, 1, -1, *[0] * (len(FEATURES) - STANDING)],
        }
        cut = len(queries) * 4 // 5
        stop = lightgbm.early_stopping(30, verbose=False)
        booster = lightgbm.train(
            options, dataset(queries[:cut]), 300, valid_sets=[dataset(queries[cut:])], callbacks=[stop]
        )
        return cls(booster.model_to_string())


def _head_start(features: Floats) -> Floats:
    return np.asarray(4 * Hybrid().contributions(features).sum(axis=1), np.float32)


def _lightgbm() -> ModuleType:
    try:
        import lightgbm
    except (ImportError, OSError):
        raise MissingExtra("LambdaMART", "rank") from None
    return lightgbm


def ndcg(scorer: Scorer, queries: Sequence[Query]) -> float:
    """Return NDCG@5, where each query has one right answer."""
    total = 0.0
    for query in queries:
        order = np.argsort(-scorer.contributions(query.features).sum(axis=1), kind="stable").tolist()
        place = order.index(query.chosen)
        total += 1 / float(np.log2(place + 2)) if place < CUTOFF else 0.0
    return total / len(queries)
