"""Find the nearest stored vectors, with NumPy or with pgvector. Every function here blocks."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from synapse.errors import StoreError
from synapse.knowledge.documents import Selection, batched, digest_of
from synapse.store import Database
from synapse.store.tables.knowledge import vectors

log = logging.getLogger(__name__)

_STORED = np.dtype("<f2")
_PAGE = 2000
_REMEMBERED_SELECTIONS = 32
_MAX_HNSW_DIMENSIONS = 2000
_TABLE_PREFIX = "knowledge_pgvector_"


def packed(vector: NDArray[np.float32]) -> bytes:
    """Serialise a vector for storage."""
    return vector.astype(_STORED).tobytes()


def stored_size(dimensions: int) -> int:
    """Return the size of a stored vector in bytes."""
    return dimensions * _STORED.itemsize


class ChunkIndex(Protocol):
    """One embedder's vectors at one revision of the store."""

    def nearest(self, query: NDArray[np.float32], selection: Selection, limit: int) -> dict[int, float]:
        """Return the cosine similarity of the nearest chunks, by id."""


def open_index(db: Database, embedder: str, dimensions: int) -> ChunkIndex:
    """Open the best index that this database supports, with every stored vector in it."""
    if db.postgres and has_pgvector(db):
        return PgvectorIndex(db, embedder, dimensions)
    return MatrixIndex(db, embedder, dimensions)


def _stored(embedder: str, dimensions: int) -> sa.Select[Any]:
    return sa.select(vectors.c.chunk_id, vectors.c.vector).where(
        vectors.c.embedder == embedder, sa.func.length(vectors.c.vector) == stored_size(dimensions)
    )


class MatrixIndex:
    """Every vector in memory. The search is exact."""

    def __init__(self, db: Database, embedder: str, dimensions: int) -> None:
        self._db = db
        self._masks: dict[Selection, NDArray[np.bool_]] = {}
        with db.reading() as connection:
            room = connection.scalar(sa.select(sa.func.count()).where(vectors.c.embedder == embedder)) or 0
            ids, matrix = np.empty(room, np.int64), np.empty((room, dimensions), np.float32)
            count = 0
            # A page at a time, so that the rows and the matrix are never both in memory.
            rows = connection.execute(_stored(embedder, dimensions).order_by(vectors.c.chunk_id).limit(room))
            for page in rows.partitions(_PAGE):
                keys, blobs = zip(*page, strict=True)
                place = slice(count, count := count + len(page))
                ids[place] = keys
                matrix[place] = np.frombuffer(b"".join(blobs), _STORED).reshape(-1, dimensions)
        self._ids, self._matrix = ids[:count], matrix[:count]

    def nearest(self, query: NDArray[np.float32], selection: Selection, limit: int) -> dict[int, float]:
        allowed = np.flatnonzero(self._mask(selection))
        # einsum uses one thread, where BLAS would wake every core for a job bound by memory.
        scores = np.einsum("ij,j->i", self._matrix, query)[allowed]
        best = np.argpartition(-scores, limit)[:limit] if len(scores) > limit else np.arange(len(scores))
        return dict(zip(self._ids[allowed[best]].tolist(), scores[best].tolist(), strict=True))

    def _mask(self, selection: Selection) -> NDArray[np.bool_]:
        if (mask := self._masks.get(selection)) is None:
            query = sa.select(vectors.c.chunk_id).where(selection.admits(vectors.c.chunk_id))
            with self._db.reading() as connection:
                mask = np.isin(self._ids, np.fromiter(connection.scalars(query), np.int64))
            if len(self._masks) >= _REMEMBERED_SELECTIONS:
                self._masks.clear()
            self._masks[selection] = mask
        return mask


def has_pgvector(db: Database) -> bool:
    """Tell whether Postgres has the extension, and enable it if necessary."""
    try:
        with db.writing() as connection:
            _lock(connection)
            connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    except (StoreError, sa.exc.DBAPIError) as error:
        log.info("pgvector cannot be used, so vectors are searched in memory: %s", error)
        return False
    return True


def fill_pgvector(db: Database, embedder: str) -> None:
    """Copy an embedder's new vectors into pgvector, if Postgres has it."""
    one = sa.select(sa.func.length(vectors.c.vector)).where(vectors.c.embedder == embedder).limit(1)
    with db.reading() as connection:
        size = connection.scalar(one)
    if size and has_pgvector(db):
        PgvectorIndex(db, embedder, size // _STORED.itemsize)


def drop_pgvector(connection: sa.Connection, keep: str | None) -> None:
    """Drop the pgvector table of every embedder but one."""
    for name in sa.inspect(connection).get_table_names():
        if name.startswith(_TABLE_PREFIX) and not (keep and name.startswith(_table_prefix(keep))):
            sa.Table(name, sa.MetaData()).drop(connection)


def _table_prefix(embedder: str) -> str:
    return f"{_TABLE_PREFIX}{digest_of(embedder)[:12]}_"


def _lock(connection: sa.Connection) -> None:
    connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('knowledge.pgvector'))")


class PgvectorIndex:
    """A table for each embedder, filled from the stored vectors, with an HNSW index."""

    def __init__(self, db: Database, embedder: str, dimensions: int) -> None:
        self._db = db
        name = f"{_table_prefix(embedder)}{dimensions}"
        self._table = sa.table(name, sa.column("chunk_id"), sa.column("embedding"))
        lacking = _stored(embedder, dimensions).where(
            ~sa.exists().where(self._table.c.chunk_id == vectors.c.chunk_id)
        )
        insert = sa.text(f"INSERT INTO {name} VALUES (:id, CAST(:vector AS vector))")
        with db.writing() as connection:
            _lock(connection)
            connection.exec_driver_sql(
                f"CREATE TABLE IF NOT EXISTS {name} (chunk_id bigint PRIMARY KEY "
                f"REFERENCES knowledge_chunks ON DELETE CASCADE, embedding vector({dimensions}) NOT NULL)"
            )
            new: Sequence[Any] = connection.execute(lacking.with_for_update(read=True, key_share=True)).all()
            held = connection.scalar(sa.select(sa.func.count()).select_from(self._table)) or 0
            if len(new) > max(held // 2, _PAGE):  # Building the graph anew is much faster than adding to it.
                connection.exec_driver_sql(f"DROP INDEX IF EXISTS {name}_hnsw")
            for page in batched(new, _PAGE):
                rows = [{"id": key, "vector": _literal(np.frombuffer(blob, _STORED))} for key, blob in page]
                connection.execute(insert, rows)
            if new and dimensions <= _MAX_HNSW_DIMENSIONS:
                # A parallel build would need that much shared memory, which a container seldom has.
                connection.exec_driver_sql(
                    "SET LOCAL maintenance_work_mem = '512MB'; SET LOCAL max_parallel_maintenance_workers = 0; "
                    f"CREATE INDEX IF NOT EXISTS {name}_hnsw ON {name} USING hnsw (embedding vector_ip_ops)"
                )
            if len(new) > held // 10:
                connection.exec_driver_sql(f"ANALYZE {name}")

    def nearest(self, query: NDArray[np.float32], selection: Selection, limit: int) -> dict[int, float]:
        asked = sa.text("CAST(:asked AS vector)").bindparams(asked=_literal(query))
        distance = self._table.c.embedding.op("<#>", return_type=sa.Double)(asked)
        selected = sa.select(self._table.c.chunk_id, distance).where(selection.admits(self._table.c.chunk_id))
        with self._db.reading() as connection:
            connection.exec_driver_sql(f"SET LOCAL hnsw.ef_search = {min(2 * limit, 1000)}")
            rows = connection.execute(selected.order_by(distance).limit(limit)).all()
            if len(rows) < limit:
                # HNSW filters after it searches, so a narrow selection needs the exact scan that `+ 0` forces.
                rows = connection.execute(selected.order_by(distance + 0).limit(limit)).all()
        return {key: -negated for key, negated in rows}


def _literal(vector: NDArray[Any]) -> str:
    return f"[{','.join(f'{value:.5g}' for value in vector.tolist())}]"
