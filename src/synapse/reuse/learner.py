"""`Learner`: the parts of reuse that need NumPy or the embedder. A plain repeat never imports this module."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator

import sqlalchemy as sa
from threadpoolctl import ThreadpoolController

from synapse.core import Caller
from synapse.embeddings.embedders import LocalEmbedder, open_embedder
from synapse.errors import MissingExtra, NotFound, Unavailable
from synapse.functions import repository
from synapse.functions.linker import Visibility
from synapse.functions.types import Training, Version
from synapse.reuse.classifier.calibration import checked_share
from synapse.reuse.classifier.intent_parser import IntentParser, Prediction
from synapse.reuse.classifier.model_store import ModelStore
from synapse.reuse.classifier.training import Trainer
from synapse.reuse.embedding import Embedding
from synapse.reuse.index import FunctionIndex
from synapse.reuse.ranking.rollout import Rollout
from synapse.reuse.ranking.search import Ranking, Search
from synapse.settings import Settings
from synapse.store import Database

log = logging.getLogger(__name__)


class Learner:
    """Ranks functions, classifies requests and trains. It blocks, and ranks by keywords if the embedder is down."""

    def __init__(self, settings: Settings, db: Database, loop: asyncio.AbstractEventLoop) -> None:
        self.embedder = open_embedder(settings)
        self.is_local = self.embedder is None or isinstance(self.embedder, LocalEmbedder)
        self._db = db
        self._settings = settings.reuse
        self._blas = ThreadpoolController()
        stored = ModelStore(db)
        self._rollout = Rollout(db, ModelStore(db))
        self._plain = self._index = FunctionIndex(db, None)
        self._learners: tuple[IntentParser, Trainer] | None = None
        if self.embedder:
            embedding = Embedding(settings, self.embedder, loop)
            self._index = FunctionIndex(db, embedding)
            self._learners = (
                IntentParser(self._index, embedding, stored),
                Trainer(db, self._index, embedding, stored),
            )
        self._searches = {index: Search(index) for index in (self._plain, self._index)}

    @property
    def has_work(self) -> bool:
        """Whether there are examples to read or vectors to store."""
        return self._index.behind or self._index.unsaved

    @contextlib.contextmanager
    def _current(self, index: FunctionIndex, text: str = "") -> Iterator[sa.Connection]:
        if text and index.embedding:
            # Embed before taking the lock, so that requests do it concurrently.
            index.embedding.vector(text)
        with index.lock, self._db.reading() as connection:
            index.sync(connection)
            yield connection

    def _one_thread(self) -> contextlib.AbstractContextManager[object]:
        """Limit BLAS to one thread. The matrices are small, so more threads would only waste the host's cores."""
        limit: contextlib.AbstractContextManager[object] = self._blas.limit(limits=1, user_api="blas")
        return limit

    def guess(self, request: str, audience: Visibility) -> tuple[Prediction | None, float | None]:
        """Return the classifier's prediction and, if it is within the budget, the share of such matches to check."""
        if self._learners is None:
            return None, None
        binder = self._learners[0]
        try:
            with self._current(self._index, request) as connection, self._one_thread():
                calibration = binder.calibration(connection)
                guess = binder.guess(connection, request, audience, calibration)
        except Unavailable as error:
            log.debug("No classifier: %s", error)
            return None, None
        threshold = calibration.threshold(budget := self._settings.error_budget)
        return guess, checked_share(
            threshold, budget
        ) if guess and threshold and guess.risk <= threshold.risk else None

    def rank(
        self, query: str, audience: Visibility, limit: int, ranker: str | None, lot: float = 1.0
    ) -> Ranking:
        """Rank functions for a query.

        If `ranker` names one that is not available, raise. If the configured one is not, use the hybrid ranker.
        """

        def rank(index: FunctionIndex) -> Ranking:
            with self._current(index, query) as connection, self._one_thread():
                while index.behind and index.embedding is None:
                    index.sync(connection)
                rankers, search = self._rollout.rankers(connection), self._searches[index]
                try:
                    chosen = rankers.choose(ranker or self._settings.ranker, lot)
                    return search.rank(connection, query, audience, limit, chosen)
                except (NotFound, MissingExtra):
                    if ranker:
                        raise
                    return search.rank(connection, query, audience, limit, rankers.choose("hybrid"))

        try:
            return rank(self._index)
        except Unavailable as error:
            log.debug("Ranking by keywords: %s", error)
            return rank(self._plain)

    def near(self, request: str, audience: Visibility, by_words: list[Version]) -> list[Version]:
        """Return the functions that are near the request in meaning, together with `by_words`, nearest first."""
        if self._index.embedding is None:
            return by_words
        try:
            with self._current(self._index, request) as connection, self._one_thread():
                return self._searches[self._index].near(connection, request, audience, by_words)
        except Unavailable as error:
            log.debug("Going by words alone: %s", error)
            return by_words

    def catch_up(self, go_on: Callable[[], bool]) -> None:
        """Index new examples while `go_on` returns True, in small batches so that requests can take the lock."""
        with contextlib.suppress(Unavailable):
            while True:
                with self._current(self._index):
                    behind = self._index.behind
                self._index.save()
                if not behind or not go_on():
                    return

    def keep_up(self, taught: set[tuple[int, Caller]], *, force: bool = False) -> int:
        """Train whatever is due, given the functions recently used. Return how many taggers were trained."""
        trained = 0
        with self._one_thread():
            if self._learners:
                upkeep = self._learners[1]
                with contextlib.suppress(Unavailable):
                    trained = sum(upkeep.train_tagger(*each, force=force) for each in taught)
                upkeep.calibrate(force=force)
            self._rollout.keep_up(force=force)
        return trained

    def calibrate(self) -> None:
        """Fit the risk models again, which sets a new threshold."""
        if self._learners:
            with self._one_thread():
                self._learners[1].calibrate(force=True)

    def train(self, caller: Caller, *, rollback: bool) -> Training:
        """Train everything now or, with `rollback`, go back to the hybrid ranker."""
        if rollback:
            self._rollout.roll_back()
            return self._rollout.report(0)
        self.catch_up(lambda: True)
        with self._db.reading() as connection:
            every = {(v.function_id, caller) for v in repository.current_versions(connection) if v.parameters}
        return self._rollout.report(self.keep_up(every, force=True))

    def state(self) -> tuple[float | None, int, str]:
        """Return the estimated error of classifier matches, the checks behind it, and the ranker in use."""
        with self._index.lock, self._db.reading() as connection:
            rankers, ranker = self._rollout.rankers(connection), self._settings.ranker
            trained = ranker != "lambdamart" or rankers.live or rankers.trial
            name = rankers.choose(ranker)[0] if trained else "hybrid"
            if self._learners is None:
                return None, 0, name
            calibration = self._learners[0].calibration(connection)
        threshold = calibration.threshold(self._settings.error_budget)
        return threshold.error if threshold else None, calibration.checks, name
