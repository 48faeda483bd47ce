"""Stage, publish, list and remove stored documents. Every function here blocks."""

from __future__ import annotations

import hashlib
import json
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, TypeVar

import sqlalchemy as sa

from synapse.knowledge.chunks import Chunk
from synapse.knowledge.terms import spaced, terms
from synapse.store import Database
from synapse.store.tables.knowledge import chunks, documents, labels, vectors
from synapse.store.tables.runs import facts

T = TypeVar("T")

#: The origin of texts that were added directly, not ingested.
TEXTS = "texts"
_REVISION = "knowledge.revision"
_MAX_PARAMETERS = 500


@dataclass(frozen=True)
class Document:
    """One file or text, ready to store. It is replaced when its `digest` changes."""

    source: str
    digest: str
    #: Each chunk's columns.
    rows: Sequence[dict[str, Any]] = field(repr=False)
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        source: str,
        digest: str,
        passages: Sequence[Chunk],
        name: str = "",
        metadata: Mapping[str, Any] | None = None,
    ) -> Document:
        """Build a document. `name`, such as `ops/backups.md`, is indexed with each chunk's heading and text."""
        rows = [_row(position, chunk, name) for position, chunk in enumerate(passages)]
        return cls(source, digest, rows, metadata or {})


@dataclass(frozen=True)
class StoredDocument:
    """Which version of a document is in the store, and what it was ingested with."""

    digest: str
    origin: str


@dataclass(frozen=True)
class Origin:
    """A file, folder, archive, page or repository that was ingested into a collection."""

    collection: str
    origin: str
    documents: int
    chunks: int
    updated_at: float


@dataclass(frozen=True)
class Selection:
    """Which documents a search looks at."""

    collection: str | None = None
    #: A document needs one label from each group.
    labels: tuple[tuple[str, ...], ...] = ()
    texts: bool = True

    def admits(self, chunk_id: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
        """Build the SQL condition for selected chunks, as an exclusion list where that is likely shorter."""
        owned = sa.select(chunks.c.id).join(documents).correlate(None)
        unwanted = documents.c.staged == sa.true()
        if not self.texts:
            unwanted |= documents.c.origin == TEXTS
        if self.collection is None and not self.labels:
            return chunk_id.not_in(owned.where(unwanted))
        if self.collection is not None:
            owned = owned.where(documents.c.collection == self.collection)
        for group in self.labels:
            owned = owned.where(
                documents.c.id.in_(sa.select(labels.c.document_id).where(labels.c.label.in_(group)))
            )
        return chunk_id.in_(owned.where(~unwanted))


def digest_of(text: str) -> str:
    """Return a short hash of the arguments."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def labels_of(key: str, value: Any) -> tuple[str, ...]:
    """Return the labels for one metadata or filter item: one for each value, if it is a list."""
    values = value if isinstance(value, list | tuple | set) else [value]
    return tuple(sorted({digest_of(json.dumps([key, item], sort_keys=True, default=str)) for item in values}))


def passage(context: str, text: str) -> str:
    """Format a chunk as input for an embedder or reranker."""
    return f"{context}\n{text}" if context else text


def _row(position: int, chunk: Chunk, name: str) -> dict[str, Any]:
    stem = PurePosixPath(name).stem
    titled = not stem or "".join(terms(stem.lower())) in "".join(terms(chunk.heading.lower()))
    context = spaced(chunk.heading if titled else f"{stem} > {chunk.heading}".removesuffix(" > "))
    found = terms(f"{name} {chunk.heading} {chunk.text}")
    return {
        **vars(chunk),
        "position": position,
        "context": context,
        "digest": digest_of(passage(context, chunk.text)),
        "terms": " ".join(found),
        "length": len(found),
    }


def batched(items: Sequence[T], size: int = _MAX_PARAMETERS) -> Iterator[Sequence[T]]:
    """Yield slices of at most `size` items."""
    return (items[start : start + size] for start in range(0, len(items), size))


def revision(connection: sa.Connection) -> str:
    """Return a token that changes whenever search results may change, or "" if nothing is stored."""
    return connection.scalar(sa.select(facts.c.value).where(facts.c.name == _REVISION)) or ""


def revise(db: Database, connection: sa.Connection) -> None:
    """Start a new revision. On Postgres, its row lock also serialises writers."""
    token = uuid.uuid4().hex
    insert = db.insert(facts).values(name=_REVISION, value=token)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": token}))


def _under(origin: str) -> sa.ColumnElement[bool]:
    prefix = f"{origin.rstrip('/')}/"
    return sa.func.substr(documents.c.source, 1, len(prefix)) == prefix


def _belongs(origin: str) -> sa.ColumnElement[bool]:
    """Build the SQL condition for an origin's documents, including files in it that were ingested separately."""
    same = (documents.c.origin == origin) | (documents.c.source == origin)
    return same | _under(origin) if origin.startswith("/") else same


def stored(
    connection: sa.Connection, collection: str, origin: str, *, staged: bool
) -> dict[str, StoredDocument]:
    """Return an origin's documents, by source."""
    query = sa.select(documents.c.source, documents.c.digest, documents.c.origin).where(
        documents.c.collection == collection, documents.c.staged == staged, _belongs(origin)
    )
    return {row.source: StoredDocument(row.digest, row.origin) for row in connection.execute(query)}


def known_vectors(connection: sa.Connection, embedder: str, wanted: Sequence[str]) -> dict[str, bytes]:
    """Return the stored vectors of the chunks with these digests, so that unchanged text is not embedded again."""
    query = sa.select(chunks.c.digest, vectors.c.vector).join(vectors).where(vectors.c.embedder == embedder)
    return {
        row.digest: row.vector
        for part in batched(wanted)
        for row in connection.execute(query.where(chunks.c.digest.in_(part)))
    }


def stage(
    connection: sa.Connection,
    collection: str,
    origin: str,
    batch: Sequence[Document],
    embedder: str,
    embedded: Mapping[str, bytes],
) -> None:
    """Store documents and their vectors, hidden from searches until they are published."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(_REVISION))))
    _delete(connection, collection, [document.source for document in batch], staged=True)
    shared = {"collection": collection, "origin": origin, "staged": True, "updated_at": time.time()}
    heads = [
        {**shared, "source": d.source, "digest": d.digest, "chunks": len(d.rows), "metadata": d.metadata}
        for d in batch
    ]
    owners = list(zip(_insert(connection, documents, heads), batch, strict=True))
    rows = [{**row, "document_id": key} for key, document in owners for row in document.rows]
    vectored = [
        {"chunk_id": key, "embedder": embedder, "vector": embedded[row["digest"]]}
        for key, row in zip(_insert(connection, chunks, rows), rows, strict=True)
        if row["digest"] in embedded
    ]
    labelled = [
        {"document_id": key, "label": label}
        for key, document in owners
        for item in document.metadata.items()
        for label in labels_of(*item)
    ]
    for table, values in ((vectors, vectored), (labels, labelled)):
        if values:
            connection.execute(table.insert(), values)


def _insert(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> list[int]:
    insert = table.insert().returning(table.c.id, sort_by_parameter_order=True)
    return list(connection.scalars(insert, rows)) if rows else []


def _delete(connection: sa.Connection, collection: str, sources: Sequence[str], *, staged: bool) -> None:
    mine = documents.delete().where(documents.c.collection == collection, documents.c.staged == staged)
    for part in batched(sources):
        connection.execute(mine.where(documents.c.source.in_(part)))


def publish(
    db: Database, connection: sa.Connection, collection: str, fresh: Sequence[str], gone: Sequence[str] = ()
) -> None:
    """Replace the old versions of the staged documents in `fresh`, and delete those in `gone`."""
    revise(db, connection)
    _delete(connection, collection, gone, staged=False)
    for part in batched(fresh):
        ready = (documents.c.collection == collection) & documents.c.staged & documents.c.source.in_(part)
        # Another ingest of the same files may have published some already.
        waiting = list(connection.scalars(sa.select(documents.c.source).where(ready)))
        _delete(connection, collection, waiting, staged=False)
        connection.execute(documents.update().where(ready).values(staged=False))


def analyze(connection: sa.Connection) -> None:
    """Update Postgres's planner statistics now, because searches rely on them."""
    connection.exec_driver_sql("ANALYZE knowledge_documents, knowledge_chunks, knowledge_vectors")


def discard(connection: sa.Connection, collection: str, sources: Sequence[str]) -> None:
    """Delete documents that an interrupted ingest staged and that are no longer needed."""
    _delete(connection, collection, sources, staged=True)


def remove(db: Database, connection: sa.Connection, collection: str | None, target: str | None) -> int:
    """Delete an origin, a document, a folder of documents or a collection. Return the number deleted."""
    revise(db, connection)
    chosen = _chosen(collection, target)
    connection.execute(documents.delete().where(chosen, documents.c.staged))
    return connection.execute(documents.delete().where(chosen)).rowcount


def _chosen(collection: str | None, target: str | None) -> sa.ColumnElement[bool]:
    return sa.and_(
        sa.true() if collection is None else documents.c.collection == collection,
        sa.true() if target is None else _belongs(target) | _under(target),
    )


def origins(connection: sa.Connection, collection: str | None, target: str | None = None) -> list[Origin]:
    """List the ingested origins, or the documents in `target`."""
    keys = (documents.c.collection, documents.c.origin if target is None else documents.c.source)
    totals = (sa.func.count(), sa.func.sum(documents.c.chunks), sa.func.max(documents.c.updated_at))
    query = sa.select(*keys, *totals).where(~documents.c.staged, _chosen(collection, target))
    return [Origin(*row) for row in connection.execute(query.group_by(*keys).order_by(*keys))]


def any_ingested(connection: sa.Connection) -> bool:
    """Return whether any document has been ingested."""
    query = sa.select(documents.c.id).where(~documents.c.staged, documents.c.origin != TEXTS)
    return connection.scalar(query.limit(1)) is not None


def collections(connection: sa.Connection) -> list[str]:
    """List the collections' names."""
    return sorted(connection.scalars(sa.select(documents.c.collection).where(~documents.c.staged).distinct()))


def sections(connection: sa.Connection, source: str) -> dict[str, list[Chunk]]:
    """Return the chunks of the document with this source, or of each whose source ends with it."""
    ending = documents.c.source.endswith(f"/{source}", autoescape=True)
    query = sa.select(documents.c.source, documents.c.id).where(
        ~documents.c.staged, documents.c.origin != TEXTS
    )
    found = connection.execute(query.where(documents.c.source == source)).all()
    keys = {row.source: row.id for row in found or connection.execute(query.where(ending).limit(10))}
    columns = sa.select(chunks.c.heading, chunks.c.text, chunks.c.first_line, chunks.c.last_line)
    return {
        name: [
            Chunk(*row)
            for row in connection.execute(
                columns.where(chunks.c.document_id == key).order_by(chunks.c.position)
            )
        ]
        for name, key in keys.items()
    }
