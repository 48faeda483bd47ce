"""Trains the rankers from logged requests, and decides which one is in use. All of it blocks."""

from __future__ import annotations

import importlib.util
import json
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sqlalchemy as sa

from synapse.errors import NotFound
from synapse.functions.types import Training
from synapse.reuse.classifier.model_store import ModelStore
from synapse.reuse.ranking.features import FEATURES
from synapse.reuse.ranking.scorers import Hybrid, LambdaMart, Linear, Query, Scorer, ndcg
from synapse.store import Database
from synapse.store.tables.functions import rankings

FEWEST_QUERIES = 500
TRIAL_SHARE = 0.05
_GAIN = 1.05
#: A model on trial is judged each time this many more requests have been logged.
_TRIAL_QUERIES = 200
_MOST_QUERIES = 5000
_NAME = "rankers"


@dataclass(frozen=True)
class Rankers:
    """The trained rankers. `trained` and `judged` are the newest logged request at the last training and test."""

    weights: tuple[float, ...] = Linear().weights
    live: str = ""
    trial: str = ""
    trained: int = 0
    judged: int = 0
    #: After a rollback, nothing is trained until someone asks for it.
    held: bool = False

    @cached_property
    def _models(self) -> dict[str, LambdaMart]:
        return {trees: LambdaMart(trees) for trees in (self.live, self.trial) if trees}

    def choose(self, name: str, lot: float = 1.0) -> tuple[str, Scorer]:
        """Return the ranker of that name. For `auto`, a `lot` below the trial's share selects the model on trial."""
        if name == "linear":
            return name, Linear(tuple(self.weights))
        if name == "lambdamart":
            if not (trees := self.trial or self.live):
                raise NotFound(
                    f"LambdaMART is not trained. It needs {FEWEST_QUERIES} logged requests; see "
                    "`synapse functions train`."
                )
            return name, self._models[trees]
        trees = self.trial if self.trial and lot < TRIAL_SHARE else self.live
        return ("lambdamart", self._models[trees]) if name == "auto" and trees and _can_boost() else _HYBRID


_HYBRID: tuple[str, Scorer] = ("hybrid", Hybrid())


class Rollout:
    """LambdaMART goes on trial when it is trained, and takes over once it proves better on later requests."""

    def __init__(self, db: Database, stored: ModelStore) -> None:
        self._db = db
        self._stored = stored

    def rankers(self, connection: sa.Connection) -> Rankers:
        return self._stored.get(connection, _NAME, lambda body: Rankers(**json.loads(body))) or Rankers()

    def keep_up(self, *, force: bool = False) -> None:
        """Evaluate the model on trial, and train again each time the log has doubled."""
        with self._db.reading() as connection:
            before = state = self.rankers(connection)
            newest = connection.scalar(sa.select(sa.func.max(rankings.c.id))) or 0
            if state.trial and newest - (state.trained if force else state.judged) >= _TRIAL_QUERIES:
                state = replace(_judge(state, _queries(connection, state.trained)), judged=newest)
            due = newest >= min(2 * state.trained, state.trained + _MOST_QUERIES) and not state.held
            wanted = (force or due) and newest >= FEWEST_QUERIES and (newest > state.trained or state.held)
            queries = _queries(connection, 0) if wanted else []
        if len(queries) >= FEWEST_QUERIES:
            trees = LambdaMart.train(queries).trees if _can_boost() else ""
            state = Rankers(Linear.train(queries).weights, state.live, trees, newest, newest)
            with self._db.writing() as connection:
                connection.execute(rankings.delete().where(rankings.c.id <= newest - _MOST_QUERIES))
        if state is not before:
            self._put(state)

    def roll_back(self) -> None:
        """Goes back to the hybrid ranker."""
        with self._db.reading() as connection:
            state = self.rankers(connection)
        self._put(replace(state, live="", trial="", held=True))

    def report(self, taggers: int) -> Training:
        with self._db.reading() as connection:
            state, queries = self.rankers(connection), _queries(connection, 0)
        names = ["hybrid", "linear", *["lambdamart"] * bool((state.trial or state.live) and _can_boost())]
        scores = {name: round(ndcg(state.choose(name)[1], queries[-500:]), 4) for name in names if queries}
        if not _can_boost():
            status = "needs the 'rank' extra"
        elif state.live or state.trial:
            status = "in use" if state.live else f"on trial, with {TRIAL_SHARE:.0%} of requests"
        else:
            status = "rolled back" if state.held else f"needs {FEWEST_QUERIES} logged requests"
        return Training(taggers, len(queries), scores, status)

    def _put(self, state: Rankers) -> None:
        fields = {name: getattr(state, name) for name in Rankers.__dataclass_fields__}
        self._stored.put(_NAME, json.dumps(fields).encode())


def _judge(state: Rankers, unseen: list[Query]) -> Rankers:
    """Compare the model on trial with the ranker in use, on requests that neither was trained on."""
    if not unseen or not _can_boost():
        return state
    better = ndcg(state.choose("lambdamart")[1], unseen) > _GAIN * ndcg(state.choose("auto")[1], unseen)
    return replace(state, live=state.trial, trial="") if better else state


def _queries(connection: sa.Connection, after: int) -> list[Query]:
    query = (
        sa.select(rankings).where(rankings.c.id > after).order_by(rankings.c.id.desc()).limit(_MOST_QUERIES)
    )
    rows = reversed(connection.execute(query).all())
    return [Query(np.frombuffer(row.features, "<f4").reshape(-1, len(FEATURES)), row.chosen) for row in rows]


def _can_boost() -> bool:
    return importlib.util.find_spec("lightgbm") is not None
