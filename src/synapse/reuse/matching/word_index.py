"""A stored inverted index from each stem to the functions whose hints or examples have it.

Each stem's functions are a bitmap of their ids, so a look-up takes about as long among 100,000 functions as
among 100, and a new process loads only the request's stems. Bits are only ever set: a stem that a function has
lost makes it a candidate in vain.
"""

from __future__ import annotations

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import sqlalchemy as sa

from synapse.functions import lexicon, repository
from synapse.functions.normalizer import PLACEHOLDER, normalize, stem, usual_form
from synapse.store import Database
from synapse.store.tables.functions import examples, functions, stems, versions
from synapse.store.tables.runs import facts

#: The fact that says how far the index has read. Raise its number when stemming changes, to index again.
_PROGRESS = "function stems 1"
_WORD = re.compile(r"(?<![^\W_])[^\W_]{1,40}(?![^\W_])")
_MOST_WORDS = 100
_STEMS_IN_A_QUERY = 500

_STATE = sa.select(
    sa.select(facts.c.value).where(facts.c.name == _PROGRESS).scalar_subquery(),
    sa.select(sa.func.max(functions.c.revision)).scalar_subquery(),
)
_HINTS = (
    sa.select(versions.c.function_id, versions.c.hints)
    .join(functions, functions.c.id == versions.c.function_id)
    .where(functions.c.revision > sa.bindparam("revision"), ~versions.c.retired)
)
_EXAMPLES = (
    sa.select(examples.c.id, examples.c.function_id, examples.c.template)
    .where(examples.c.id > sa.bindparam("example"))
    .order_by(examples.c.id)
)
_BITMAPS = sa.select(stems).where(stems.c.stem.in_(sa.bindparam("stems", expanding=True)))


def is_behind(connection: sa.Connection) -> bool:
    """Return whether a function has changed since the last `update`."""
    progress, newest = connection.execute(_STATE).one()
    return newest is not None and (progress is None or progress["revision"] < newest)


def update(db: Database, connection: sa.Connection) -> None:
    """Index the functions that have changed."""
    repository.lock(connection)
    progress, newest = connection.execute(_STATE).one()
    progress = progress or {"revision": -1, "example": -1}
    added: dict[str, set[int]] = defaultdict(set)
    for function_id, hints in connection.execute(_HINTS, progress):
        texts = chain(hints["phrasings"], hints["harmless"], *hints["terms"]) if hints else ()
        for each in _stems(PLACEHOLDER.sub(" ", " , ".join(texts))):
            added[each].add(function_id)
    last = progress["example"]
    for row in connection.execute(_EXAMPLES, progress):
        last = row.id
        for each in _stems(" ".join([part for part in row.template if isinstance(part, str)][:_MOST_WORDS])):
            added[each].add(row.function_id)
    _add(db, connection, added)
    progress = {"revision": newest or 0, "example": last}
    upsert = db.insert(facts).on_conflict_do_update(index_elements=["name"], set_={"value": progress})
    connection.execute(upsert, {"name": _PROGRESS, "value": progress})


def sharing_words(connection: sa.Connection, words: Iterable[str]) -> Iterator[Iterator[int]]:
    """Yield the ids of the functions that have the most of these words, then those with one fewer, and so on."""
    # Entry n holds the functions that have at least n of the words. -1 has every bit set.
    at_least = [-1]
    for bitmap in _read(connection, list(_keys(words))[:_MOST_WORDS]).values():
        at_least = [
            -1,
            *(had | (fewer & bitmap) for fewer, had in zip(at_least, [*at_least[1:], 0], strict=True)),
        ]
    more = 0
    for bitmap in reversed(at_least[1:]):
        if bitmap != more:
            yield _ids(bitmap ^ more)
        more = bitmap


def _stems(text: str) -> set[str]:
    return _keys([text, *(word.text for word in normalize(text))])


def _keys(texts: Iterable[str]) -> set[str]:
    words = set(_WORD.findall(" ".join(texts).casefold())) - lexicon.FILLER
    return {stem(usual_form(word)) for word in words}


def _ids(bitmap: int) -> Iterator[int]:
    """Yield the set bits, highest first, which puts the newest function first."""
    while bitmap:
        highest = bitmap.bit_length() - 1
        yield highest
        bitmap ^= 1 << highest


def _read(connection: sa.Connection, keys: Sequence[str]) -> dict[str, int]:
    rows = connection.execute(_BITMAPS, {"stems": keys})
    return {row.stem: int.from_bytes(zlib.decompress(row.functions), "little") for row in rows}


def _add(db: Database, connection: sa.Connection, added: dict[str, set[int]]) -> None:
    insert, keys = db.insert(stems), list(added)
    upsert = insert.on_conflict_do_update(
        index_elements=["stem"], set_={"functions": insert.excluded.functions}
    )
    for start in range(0, len(keys), _STEMS_IN_A_QUERY):
        batch = keys[start : start + _STEMS_IN_A_QUERY]
        stored, rows = _read(connection, batch), []
        for key in batch:
            old = stored.get(key, 0)
            bits = bytearray(old.to_bytes(max(old.bit_length(), *added[key]) // 8 + 1, "little"))
            for function_id in added[key]:
                bits[function_id // 8] |= 1 << function_id % 8
            rows.append({"stem": key, "functions": zlib.compress(bits, 1)})
        connection.execute(upsert, rows)
