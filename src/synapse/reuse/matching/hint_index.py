"""Finds the functions that share words with a request, and keeps their profiles in memory."""

from __future__ import annotations

import re
import threading
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

import sqlalchemy as sa

from synapse.core import Caller
from synapse.functions import lexicon, repository
from synapse.functions.linker import Visibility
from synapse.functions.normalizer import Word, stem, usual_form
from synapse.functions.types import Version, serves
from synapse.reuse.matching.profile import FunctionProfile
from synapse.store.tables.functions import examples, functions, versions

#: Only a function's newest examples are compared word by word. The classifier reads more.
MOST_EXAMPLES = 60
_MOST_PROFILES = 500
_BATCH = 40
_WORD = re.compile(r"[^\W_]+")

_CHANGED = sa.select(functions.c.id, functions.c.revision).where(functions.c.revision > sa.bindparam("seen"))
_CHANGED_IDS = _CHANGED.with_only_columns(functions.c.id)
_HINTS = sa.select(versions.c.function_id, versions.c.hints).where(
    versions.c.function_id.in_(_CHANGED_IDS), ~versions.c.retired
)
_REQUESTS = (
    sa.select(examples.c.function_id, examples.c.request, examples.c.id)
    .where(examples.c.function_id.in_(_CHANGED_IDS), examples.c.id > sa.bindparam("after"))
    .order_by(examples.c.id)
)
_NEWEST = (
    sa.select(examples)
    .where(examples.c.function_id == sa.bindparam("id"))
    .order_by(examples.c.id.desc())
    .limit(MOST_EXAMPLES)
)


class HintIndex:
    """An inverted index from stems to functions. It follows the store through each function's revision."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen = self._newest_example = -1
        self._revisions: dict[int, int] = {}
        #: Words are only ever added. One that a function has lost merely makes it a candidate in vain.
        self._postings: dict[str, set[int]] = defaultdict(set)
        self._profiles: OrderedDict[tuple[int, int, str, str], FunctionProfile | None] = OrderedDict()

    def candidates(
        self, connection: sa.Connection, words: Sequence[Word], visibility: Visibility, most: int
    ) -> list[list[Version]]:
        """Return the usable versions of the `most` functions that share the most words with the request."""
        with self._lock:
            self._sync(connection)
            scores: Counter[int] = Counter()
            for key in _keys(word.text for word in words):
                scores.update(self._postings.get(key, ()))
        ranked = (function_id for function_id, _ in scores.most_common())
        found: list[list[Version]] = []
        while len(found) < most and (batch := list(islice(ranked, _BATCH))):
            usable = list(filter(visibility.may_use, repository.versions_of(connection, batch)))
            found += filter(None, ([each for each in usable if each.function_id == key] for key in batch))
        return found[:most]

    def profile(self, connection: sa.Connection, version: Version, caller: Caller) -> FunctionProfile | None:
        """Return the version's profile for this caller, or None if no example of it serves them."""
        with self._lock:
            self._sync(connection)
            key = (version.id, self._revisions.get(version.function_id, 0), caller.id, caller.role)
            if key not in self._profiles:
                rows = connection.execute(_NEWEST, {"id": version.function_id}).all()[::-1]
                rows = [row for row in rows if serves(row.owner, row.role, caller)]
                self._profiles[key] = FunctionProfile(version, rows) if rows else None
                if len(self._profiles) > _MOST_PROFILES:
                    self._profiles.popitem(last=False)
            self._profiles.move_to_end(key)
            return self._profiles[key]

    def _sync(self, connection: sa.Connection) -> None:
        since = {"seen": self._seen}
        if not (changed := connection.execute(_CHANGED, since).all()):
            return
        texts: dict[int, list[str]] = defaultdict(list)
        for function_id, hints in connection.execute(_HINTS, since):
            for kind in ("phrasings", "harmless") if hints else ():
                texts[function_id] += hints[kind]
            texts[function_id] += [term for group in (hints or {}).get("terms", ()) for term in group]
        for row in connection.execute(_REQUESTS, {**since, "after": self._newest_example}):
            texts[row.function_id].append(row.request[:500])
            self._newest_example = row.id
        for function_id, each in texts.items():
            for key in _keys(each):
                self._postings[key].add(function_id)
        self._revisions |= {row.id: row.revision for row in changed}
        self._seen = max(row.revision for row in changed)


def _keys(texts: Iterable[str]) -> set[str]:
    words = set(_WORD.findall(" ".join(texts).casefold())) - lexicon.FILLER
    return {stem(usual_form(word)) for word in words}
