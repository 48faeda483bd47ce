"""The examples of the functions in recent use, kept in memory with their vectors."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa

from synapse.core import Caller
from synapse.functions.types import Parameter, serves
from synapse.reuse.classifier.lbfgs import Floats
from synapse.reuse.classifier.utterance import LabelledUtterance, Utterance, label
from synapse.reuse.classifier.vocabulary import ExampleStats
from synapse.reuse.embedding import unpack
from synapse.store.tables.functions import examples, misses, vectors

#: The key of the set of the requests that no function answered.
NO_FUNCTION = 0
#: Only the newest examples of a function, and the newest misses, are learned from.
MOST_EXAMPLES = 1000
_MOST_IN_MEMORY = 12_000
_IDS_IN_A_QUERY = 500


@dataclass
class CachedExample:
    """An example, or a miss: a request that no function answered."""

    id: int
    phrase: int
    request: str
    arguments: dict[str, Any]
    #: The role that taught it, and for a requester which one.
    audience: tuple[str, str]
    vector: Floats | None
    _labelled: list[LabelledUtterance | None] = field(default_factory=list)

    @cached_property
    def phrasing(self) -> Utterance:
        return Utterance(self.request)

    def labelled(self, parameters: Sequence[Parameter]) -> LabelledUtterance | None:
        """Return the example labelled for training. All versions of a function share these parameters."""
        if not self._labelled:
            self._labelled.append(label(self.phrasing, parameters, self.arguments))
        return self._labelled[0]


class VisibleExamples:
    """The entries of an example set that serve one caller, oldest first."""

    def __init__(self, audiences: frozenset[tuple[str, str]]) -> None:
        self.audiences = audiences
        self.entries: list[CachedExample] = []
        self.vectors: Floats = np.empty((0, 0), np.float32)
        self._usage, self._counted = ExampleStats(), 0

    def extend(self, entries: list[CachedExample]) -> None:
        rows = [entry.vector for entry in entries if entry.vector is not None]
        if rows:
            self.vectors = np.vstack([self.vectors, *rows] if self.entries else rows)
            self.entries = self.entries + [entry for entry in entries if entry.vector is not None]

    def usage(self, parameters: Sequence[Parameter]) -> ExampleStats:
        for entry in self.entries[self._counted :]:
            if labelled := entry.labelled(parameters):
                self._usage.add(labelled)
        self._counted = len(self.entries)
        return self._usage


@dataclass
class ExampleSet:
    """A function's entries, oldest first, as of a revision."""

    revision: int = -1
    entries: list[CachedExample] = field(default_factory=list)
    views: dict[frozenset[tuple[str, str]], VisibleExamples] = field(default_factory=dict)
    audiences: set[tuple[str, str]] = field(default_factory=set)

    def view(self, caller: Caller) -> VisibleExamples:
        """Return the entries that may serve the caller. Callers with the same entries share a view."""
        served = frozenset(pair for pair in self.audiences if serves(pair[1], pair[0], caller))
        view = self.views[served] = self.views.get(served) or VisibleExamples(served)
        last = view.entries[-1].id if view.entries else -1
        if self.entries and self.entries[-1].id > last:
            view.extend([entry for entry in self.entries if entry.id > last and entry.audience in served])
        return view


class ExampleCache:
    """A cache of example sets. It reads only the rows that it lacks."""

    def __init__(self, embedder: str) -> None:
        self._embedder = embedder
        self._example_sets: OrderedDict[int, ExampleSet] = OrderedDict()
        self._size = 0

    def get(self, connection: sa.Connection, revisions: Mapping[int, int]) -> dict[int, ExampleSet]:
        """Return the example sets of some functions, each at least as new as its revision."""
        found = {key: self._example_sets.setdefault(key, ExampleSet()) for key in revisions}
        stale = {
            key: example_set for key, example_set in found.items() if example_set.revision != revisions[key]
        }
        if NO_FUNCTION in stale:
            self._refresh(connection, misses, {NO_FUNCTION: stale[NO_FUNCTION]})
        if own := {key: example_set for key, example_set in stale.items() if key != NO_FUNCTION}:
            self._refresh(connection, examples, own)
        for key, example_set in found.items():
            example_set.revision = revisions[key]
            self._example_sets.move_to_end(key)
        while self._size > _MOST_IN_MEMORY and len(self._example_sets) > len(found):
            self._size -= len(self._example_sets.popitem(last=False)[1].entries)
        return found

    def _refresh(
        self, connection: sa.Connection, table: sa.Table, example_sets: Mapping[int, ExampleSet]
    ) -> None:
        owner = table.c.get("function_id", sa.literal(NO_FUNCTION))
        wanted: dict[int, list[int]] = {key: [] for key in example_sets}
        listing = sa.select(owner, table.c.id).where(owner.in_(example_sets)).order_by(table.c.id)
        for key, row_id in connection.execute(listing).all():
            wanted[key].append(row_id)
        known = {entry.id: entry for example_set in example_sets.values() for entry in example_set.entries}
        lacking = [
            row_id for ids in wanted.values() for row_id in ids[-MOST_EXAMPLES:] if row_id not in known
        ]
        known |= {entry.id: entry for entry in self._entries(connection, table, lacking)}
        for key, example_set in example_sets.items():
            entries = [known[row_id] for row_id in wanted[key][-MOST_EXAMPLES:] if row_id in known]
            if not _begins_with(entries, example_set.entries):
                example_set.views.clear()
            self._size += len(entries) - len(example_set.entries)
            example_set.entries, example_set.audiences = entries, {entry.audience for entry in entries}

    def _entries(self, connection: sa.Connection, table: sa.Table, ids: list[int]) -> Iterable[CachedExample]:
        arguments = table.c.get("arguments", sa.null())
        query = sa.select(
            table.c.id,
            table.c.phrase,
            table.c.request,
            arguments,
            table.c.owner,
            table.c.role,
            vectors.c.vector,
        ).outerjoin(vectors, (vectors.c.phrase == table.c.phrase) & (vectors.c.embedder == self._embedder))
        for start in range(0, len(ids), _IDS_IN_A_QUERY):
            rows = connection.execute(query.where(table.c.id.in_(ids[start : start + _IDS_IN_A_QUERY]))).all()
            for row_id, phrase, request, given, owner, role, stored in rows:
                audience = (role, owner if role == "requester" else "")
                yield CachedExample(
                    row_id, phrase, request, given or {}, audience, unpack(stored) if stored else None
                )


def _begins_with(entries: Sequence[CachedExample], earlier: Collection[CachedExample]) -> bool:
    return len(entries) >= len(earlier) and all(a is b for a, b in zip(entries, earlier, strict=False))
