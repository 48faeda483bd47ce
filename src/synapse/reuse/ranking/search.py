"""Ranks the functions that may run for a caller. It blocks; hold the index's lock."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
import sqlalchemy as sa

from synapse.embeddings.bm25 import words
from synapse.functions import repository
from synapse.functions.linker import Visibility
from synapse.functions.types import Ranked, Version
from synapse.reuse.classifier.lbfgs import Floats
from synapse.reuse.example_cache import VisibleExamples
from synapse.reuse.index import FunctionIndex
from synapse.reuse.ranking.features import FEATURES, Candidate, describe, pagerank
from synapse.reuse.ranking.scorers import Scorer
from synapse.store.tables.functions import versions

_BY_MEANING = 16
_BY_KEYWORDS = 8
#: A function is near a request at this cosine, if it is also within `_NEAR_SPREAD` of the nearest.
_NEAR = 0.42
_NEAR_SPREAD = 0.2
#: What having all of a function's terms adds to its cosine.
_TERMS_BONUS = 0.15


@dataclass(frozen=True)
class Ranking:
    """The best functions, and every candidate's name and features, to log."""

    best: list[Ranked]
    names: list[str]
    features: bytes


class Search:
    """Takes candidates from the index by embedding and by keywords, and scores them."""

    def __init__(self, index: FunctionIndex) -> None:
        self._index = index
        self._pagerank: tuple[int | None, dict[int, float]] = (None, {})

    def rank(
        self,
        connection: sa.Connection,
        query: str,
        audience: Visibility,
        limit: int,
        ranker: tuple[str, Scorer],
    ) -> Ranking:
        candidates = self._candidates(connection, query, audience, limit)
        if not candidates:
            return Ranking([], [], b"")
        name, scorer = ranker
        features = describe(candidates, time.time())
        shares = scorer.contributions(features).astype(float)
        best = [
            Ranked(
                name=(version := candidates[row].version).name,
                score=round(float(shares[row].sum()), 4),
                signature=version.signature,
                description=version.description,
                ranker=name,
                features=dict(zip(FEATURES, features[row].astype(float).round(4).tolist(), strict=True)),
                contributions=dict(zip(scorer.parts, shares[row].round(4).tolist(), strict=True)),
            )
            for row in np.argsort(-shares.sum(axis=1), kind="stable")[:limit]
        ]
        return Ranking(best, [each.version.name for each in candidates], features.astype("<f4").tobytes())

    def near(
        self, connection: sa.Connection, query: str, audience: Visibility, by_words: list[Version]
    ) -> list[Version]:
        """Return the functions above the similarity threshold, nearest first. Those `by_words` get a bonus."""
        index = self._index
        assert index.embedding is not None
        vector = index.embedding.vector(query)
        found = index.usable(connection, index.by_meaning(vector), audience, _BY_KEYWORDS)
        worded = {version.function_id: version for version in by_words}
        newest = {key: versions[0] for key, versions in found.items()} | worded
        scores = {
            key: max(_cosines(vector, index.centre(key), example_set.view(audience.run.caller)) or (0.0,))
            + _TERMS_BONUS * (key in worded)
            for key, example_set in index.example_sets(connection, list(newest)).items()
        }
        cut = max(_NEAR, max(scores.values(), default=0.0) - _NEAR_SPREAD)
        return [
            newest[key] for key in sorted(scores, key=scores.__getitem__, reverse=True) if scores[key] >= cut
        ]

    def _candidates(
        self, connection: sa.Connection, query: str, audience: Visibility, limit: int
    ) -> list[Candidate]:
        index = self._index
        vector = index.embedding.vector(query) if index.embedding else None
        bm25 = index.by_keywords(query)
        by_keywords = iter(sorted(bm25, key=bm25.__getitem__, reverse=True))
        found = index.usable(connection, by_keywords, audience, limit + _BY_KEYWORDS)
        if vector is not None:
            found |= index.usable(connection, index.by_meaning(vector), audience, limit + _BY_MEANING)
        # `run_function` takes a name, which means its newest version.
        newest: dict[str, Version] = {}
        for version in sorted(chain.from_iterable(found.values()), key=lambda version: version.id):
            newest[version.name] = version
        example_sets = index.example_sets(connection, [version.function_id for version in newest.values()])
        ranks, asked = self._ranks(connection), set(words(query))
        candidates = []
        for version in repository.with_records(connection, list(newest.values())):
            key = version.function_id
            own = _terms(f"{version.name} {version.description}")
            overlap = len(asked & own) / max(len(asked | own), 1)
            cosines = _cosines(vector, index.centre(key), example_sets[key].view(audience.run.caller))
            candidates.append(Candidate(version, bm25.get(key, 0.0), overlap, ranks.get(key, 0.0), cosines))
        return candidates

    def _ranks(self, connection: sa.Connection) -> dict[int, float]:
        last = connection.scalar(sa.select(sa.func.max(versions.c.id)))
        if last != self._pagerank[0]:
            calling = sa.select(versions.c.function_id, versions.c.pins).where(
                ~versions.c.retired, sa.cast(versions.c.pins, sa.Text) != "{}"
            )
            pins = {row.function_id: row.pins for row in connection.execute(calling.order_by(versions.c.id))}
            pinned = {version_id for each in pins.values() for version_id in each.values()}
            query = sa.select(versions.c.id, versions.c.function_id).where(versions.c.id.in_(pinned))
            owners = {row.id: row.function_id for row in connection.execute(query)}
            calls = {caller: {owners[pin] for pin in each.values()} for caller, each in pins.items()}
            self._pagerank = (last, pagerank(calls))
        return self._pagerank[1]


@lru_cache(4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(words(text))


def _cosines(
    vector: Floats | None, centre: Floats | None, view: VisibleExamples
) -> tuple[float, float] | None:
    if vector is None:
        return None
    middle = 0.0 if centre is None else float(centre @ vector)
    return middle, float((view.vectors @ vector).max()) if view.entries else middle
