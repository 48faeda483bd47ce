"""Indexes functions by embedding and by keywords, to find the few candidates for a request.

It tracks each function's revision in the store, so it sees at once what other processes learn. Hold `lock` while
using it. It never writes while answering: `save` does that later.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import sqlalchemy as sa

from synapse.embeddings.bm25 import Bm25
from synapse.functions import repository
from synapse.functions.linker import Visibility
from synapse.functions.tokenizer import key
from synapse.functions.types import Version
from synapse.knowledge.terms import spaced
from synapse.reuse.classifier.lbfgs import Floats
from synapse.reuse.embedding import Embedding, pack, unpack
from synapse.reuse.example_cache import NO_FUNCTION, ExampleCache, ExampleSet
from synapse.reuse.vector_index import VectorIndex
from synapse.store import Database
from synapse.store.tables.functions import functions, misses, profiles, vectors

#: The most texts to embed, and functions to index, before an answer. The rest is done in the background.
AT_ONCE = 128
_DESCRIPTION_WEIGHT = 2
_PHRASINGS_WEIGHT = 3
_KEYWORD_EXAMPLES = 60
_MOST_VERSIONS = 12_000

_CHANGED = (
    sa.select(functions.c.id, functions.c.revision, profiles.c.centre, profiles.c.text)
    .outerjoin(
        profiles,
        (profiles.c.function_id == functions.c.id)
        & (profiles.c.revision == functions.c.revision)
        & (profiles.c.embedder == sa.bindparam("embedder")),
    )
    .where(functions.c.revision > sa.bindparam("seen"))
    .order_by(functions.c.revision)
)
# This sum changes whenever a miss is added or removed, and so serves as the revision of the misses.
_MISSES = sa.select(sa.func.sum(misses.c.id))


class FunctionIndex:
    """A vector and BM25 index of the functions. With no `embedding`, it uses keywords alone."""

    def __init__(self, db: Database, embedding: Embedding | None) -> None:
        self.lock = threading.RLock()
        self.embedding = embedding
        self.embedder = embedding.name if embedding else ""
        self._db = db
        self._example_sets = ExampleCache(self.embedder)
        self._seen = -1
        self._revisions: dict[int, int] = {}
        #: Functions whose profiles are out of date, oldest change first.
        self._backlog: dict[int, None] = {}
        self._versions: dict[int, list[Version]] = {}
        self._centres = VectorIndex()
        self._keywords: Bm25[int] = Bm25()
        self._unindexed: dict[int, str] = {}
        self._new_vectors: dict[int, Floats] = {}
        self._new_profiles: dict[int, dict[str, Any]] = {}

    @property
    def behind(self) -> bool:
        """Whether some examples have yet to be read."""
        return bool(self._backlog)

    @property
    def unsaved(self) -> bool:
        return bool(self._new_vectors or self._new_profiles)

    def sync(self, connection: sa.Connection) -> None:
        """Index up to `AT_ONCE` changes from the store. Raise `Unavailable` if the embedder is down."""
        for row in connection.execute(_CHANGED, {"embedder": self.embedder, "seen": self._seen}):
            self._seen = self._revisions[row.id] = row.revision
            self._backlog.pop(row.id, None)
            self._versions.pop(row.id, None)
            if row.text is None:
                self._backlog[row.id] = None
            else:
                self._place(row.id, unpack(row.centre) if row.centre else None, row.text)
        if self._revisions.get(NO_FUNCTION) != (revision := int(connection.scalar(_MISSES) or 0)):
            self._revisions[NO_FUNCTION], self._backlog[NO_FUNCTION] = revision, None
        if due := list(islice(reversed(self._backlog), AT_ONCE)):
            newest = {v.function_id: v for v in reversed(repository.versions_of(connection, due))}
            allowance = AT_ONCE
            for function_id, example_set in self._example_sets.get(connection, self._at(due)).items():
                allowance -= self._embed(example_set, allowance)
                complete = not self.embedding or all(
                    entry.vector is not None for entry in example_set.entries
                )
                if function_id != NO_FUNCTION:
                    self._describe(connection, function_id, newest.get(function_id), example_set, complete)
                if complete:
                    del self._backlog[function_id]

    def example_sets(self, connection: sa.Connection, function_ids: Sequence[int]) -> dict[int, ExampleSet]:
        """Return the example sets of some functions, by function id."""
        found = self._example_sets.get(connection, self._at(function_ids))
        for function_id, example_set in found.items():
            if function_id not in self._backlog:  # It may have been evicted before its vectors were saved.
                self._embed(example_set, AT_ONCE)
        return found

    def usable(
        self, connection: sa.Connection, function_ids: Iterator[int], audience: Visibility, most: int
    ) -> dict[int, list[Version]]:
        """Return the first `most` functions that the audience may run, with their usable versions, newest first.

        The versions' counts of runs may be out of date.
        """
        found: dict[int, list[Version]] = {}
        size = most
        while len(found) < most and (batch := list(islice(function_ids, size))):
            if len(self._versions) > _MOST_VERSIONS:
                self._versions.clear()
            if lacking := [function_id for function_id in batch if function_id not in self._versions]:
                read = repository.versions_of(connection, lacking)
                self._versions |= {key: [v for v in read if v.function_id == key] for key in lacking}
            for function_id in batch:
                if versions := list(filter(audience.may_use, self._versions[function_id])):
                    found[function_id] = versions
            size = min(2 * size, 200)
        return dict(islice(found.items(), most))

    def by_meaning(self, vector: Floats) -> Iterator[int]:
        """Yield the id of every function, nearest to the vector first."""
        return self._centres.nearest(vector)

    def centre(self, function_id: int) -> Floats | None:
        """Return a function's centroid: the mean vector of its description and examples."""
        return self._centres.get(function_id)

    def by_keywords(self, query: str) -> dict[int, float]:
        """Return the BM25 score of each function that shares a word with the query."""
        while self._unindexed:
            self._keywords.add(*self._unindexed.popitem())
        return self._keywords.scores(query)

    def save(self) -> None:
        """Store the new vectors and profiles for other processes. This method takes the lock itself."""
        with self.lock:
            made, described = dict(self._new_vectors), list(self._new_profiles.values())
            self._new_profiles = {}
        if not made and not described:
            return
        rows = [{"embedder": self.embedder, "phrase": k, "vector": pack(v)} for k, v in made.items()]
        upsert = self._db.insert(profiles)
        changes = {name: upsert.excluded[name] for name in ("revision", "centre", "text")}
        with self._db.writing() as connection:
            if rows:
                connection.execute(self._db.insert(vectors).on_conflict_do_nothing(), rows)
            if described:
                upsert = upsert.on_conflict_do_update(
                    index_elements=["embedder", "function_id"], set_=changes
                )
                connection.execute(upsert, described)
        with self.lock:
            self._new_vectors = {k: v for k, v in self._new_vectors.items() if k not in made}

    def _at(self, function_ids: Sequence[int]) -> dict[int, int]:
        return {function_id: self._revisions.get(function_id, 0) for function_id in function_ids}

    def _embed(self, example_set: ExampleSet, most: int) -> int:
        """Embed the newest entries that have no vector, and return how many there were."""
        if self.embedding is None or most <= 0:
            return 0
        if lacking := [entry for entry in example_set.entries if entry.vector is None][-most:]:
            for entry, vector in zip(
                lacking, self.embedding.vectors([e.request for e in lacking]), strict=True
            ):
                entry.vector = self._new_vectors[entry.phrase] = vector
            if any(
                view.entries and view.entries[-1].id > lacking[0].id for view in example_set.views.values()
            ):
                example_set.views.clear()
        return len(lacking)

    def _describe(
        self,
        connection: sa.Connection,
        function_id: int,
        version: Version | None,
        example_set: ExampleSet,
        complete: bool,
    ) -> None:
        centre, text = None, ""
        if version:
            # A requester's examples shape only their own functions' profiles.
            own = [entry for entry in example_set.entries if entry.audience[1] in ("", version.owner)]
            about = f"{spaced(version.name)}: {version.description}"
            phrasings = "; ".join(version.hints.phrasings).replace("{", "").replace("}", "")
            text = "\n".join(
                [
                    about,
                    phrasings,
                    *chain(*version.hints.terms),
                    *(entry.request[:500] for entry in own[-_KEYWORD_EXAMPLES:]),
                ]
            )
            if self.embedding:
                total = _DESCRIPTION_WEIGHT * self._vector_of(connection, self.embedding, about)
                if phrasings:
                    total = total + _PHRASINGS_WEIGHT * self._vector_of(connection, self.embedding, phrasings)
                total = total + np.sum([entry.vector for entry in own if entry.vector is not None], axis=0)
                centre = (total / max(float(np.linalg.norm(total)), 1e-9)).astype(np.float32)
        self._place(function_id, centre, text)
        if complete:
            self._new_profiles[function_id] = {
                "embedder": self.embedder,
                "function_id": function_id,
                "revision": example_set.revision,
                "centre": None if centre is None else pack(centre),
                "text": text,
            }

    def _vector_of(self, connection: sa.Connection, embedding: Embedding, text: str) -> Floats:
        phrase = key([text])
        query = sa.select(vectors.c.vector).where(
            vectors.c.embedder == self.embedder, vectors.c.phrase == phrase
        )
        if stored := connection.scalar(query):
            return unpack(stored)
        self._new_vectors[phrase] = vector = embedding.vector(text)
        return vector

    def _place(self, function_id: int, centre: Floats | None, text: str) -> None:
        self._unindexed[function_id] = text
        if centre is None:
            self._centres.remove(function_id)
        else:
            self._centres.put(function_id, centre)
