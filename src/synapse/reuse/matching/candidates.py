"""Finds the functions that share words with a request, and keeps their profiles in memory."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import islice

import sqlalchemy as sa

from synapse.core import Caller
from synapse.functions import repository
from synapse.functions.linker import Visibility
from synapse.functions.normalizer import Word
from synapse.functions.template_ambiguity import ambiguous_functions
from synapse.functions.types import Version, serves
from synapse.reuse.matching import word_index
from synapse.reuse.matching.profile import FunctionProfile
from synapse.store.tables.functions import examples, functions

#: Only a function's newest examples are compared word by word. The classifier reads more.
MOST_EXAMPLES = 60
_MOST_PROFILES = 500
_MOST_CANDIDATES = 10
#: No more functions than this are read in search of those that the caller may use.
_MOST_READ = 1000

_REVISION = sa.select(functions.c.revision).where(functions.c.id == sa.bindparam("id"))
_NEWEST = (
    sa.select(examples)
    .where(examples.c.function_id == sa.bindparam("id"))
    .order_by(examples.c.id.desc())
    .limit(MOST_EXAMPLES)
)


def candidates(
    connection: sa.Connection, words: Sequence[Word], visibility: Visibility
) -> Iterator[list[list[Version]]]:
    """Yield groups of functions that share equally many words with the request, those with the most first.

    A function is given as its usable versions, newest first. The groups hold ten functions in all.
    """
    wanted, read = _MOST_CANDIDATES, 0
    for ids in word_index.sharing_words(connection, (word.text for word in words)):
        group: list[list[Version]] = []
        while len(group) < wanted and read < _MOST_READ and (batch := list(islice(ids, max(wanted, read)))):
            read += len(batch)
            usable = list(filter(visibility.may_use, repository.versions_of(connection, batch)))
            group += filter(None, ([each for each in usable if each.function_id == key] for key in batch))
        if readable := _readable(connection, group[:wanted]):
            yield readable
        if (wanted := wanted - len(group)) <= 0:
            return


def _readable(connection: sa.Connection, group: list[list[Version]]) -> list[list[Version]]:
    """Leave out the functions with no hints whose examples have shown that words alone misread their values."""
    unhinted = {versions[0].function_id for versions in group if not versions[0].hints}
    ambiguous = ambiguous_functions(connection, unhinted) if unhinted else set()
    return [versions for versions in group if versions[0].function_id not in ambiguous]


class ProfileCache:
    """The profiles in recent use. One is made again when its function's revision changes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._profiles: OrderedDict[tuple[int, int | None, str, str], FunctionProfile | None] = OrderedDict()

    def get(self, connection: sa.Connection, version: Version, caller: Caller) -> FunctionProfile | None:
        """Return the version's profile for this caller, or None if no example of it serves them."""
        key = (version.id, connection.scalar(_REVISION, {"id": version.function_id}), caller.id, caller.role)
        with self._lock:
            if key not in self._profiles:
                rows = connection.execute(_NEWEST, {"id": version.function_id}).all()[::-1]
                rows = [row for row in rows if serves(row.owner, row.role, caller)]
                # The version may have been read before the revision was, and its hints changed in between.
                current = repository.version_by_id(connection, version.id) or version
                self._profiles[key] = FunctionProfile(current, rows) if rows else None
                if len(self._profiles) > _MOST_PROFILES:
                    self._profiles.popitem(last=False)
            self._profiles.move_to_end(key)
            return self._profiles[key]
