"""Keep the stored chunks embedded with the current embedder, and find the nearest ones."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.core.threads import in_thread
from synapse.embeddings.embedders import Embedder
from synapse.errors import Unavailable
from synapse.knowledge import documents
from synapse.knowledge.documents import Selection
from synapse.store import Database
from synapse.store.cache import Cache
from synapse.store.tables.knowledge import chunks, vectors

if TYPE_CHECKING:
    from synapse.embeddings.encoder import Vectors
    from synapse.knowledge.vectors import ChunkIndex

#: Called with the number of chunks embedded so far, and the total.
Advance = Callable[[int, int], None]

_BATCH = 64
#: How long a search spends embedding missing chunks before it falls back to keywords.
_CATCH_UP_SECONDS = 15


class Embeddings:
    """One embedder's vectors. Other embedders' vectors are never read."""

    def __init__(self, db: Database, embedder: Embedder, cache: Cache) -> None:
        self.embedder = embedder
        self._db = db
        self._cache = cache
        self._lock = asyncio.Lock()
        self._index: tuple[tuple[str, int], ChunkIndex] | None = None

    async def fill(
        self,
        found: dict[str, bytes],
        passages: Mapping[str, str],
        embedded: Callable[[int], None] | None = None,
    ) -> None:
        """Put each passage's packed vector into `found`, by digest. After a failure, it holds those that are done.

        Only passages with no stored vector are embedded, and `embedded` is given the size of each batch.
        """
        from synapse.knowledge.vectors import packed

        found |= await self._db.read(lambda c: documents.known_vectors(c, self.embedder.name, list(passages)))
        for part in documents.batched(
            [each for each in passages if each not in found], self.embedder.batch_size
        ):
            rows = await self.embedder.embed([passages[digest] for digest in part])
            found.update(zip(part, map(packed, rows), strict=True))
            if embedded:
                embedded(len(part))

    async def missing(self) -> list[int]:
        """List the ids of the chunks that have no vector."""
        has_vector = sa.exists().where(
            vectors.c.chunk_id == chunks.c.id, vectors.c.embedder == self.embedder.name
        )
        return [row.id for row in await self._db.rows(sa.select(chunks.c.id).where(~has_vector))]

    async def catch_up(self, advance: Advance | None = None, seconds: float = math.inf) -> int:
        """Embed the chunks that have no vector, storing each batch. Return how many remain."""
        deadline = time.monotonic() + seconds
        missing = await self.missing()
        done = 0
        for part in documents.batched(missing, min(_BATCH, self.embedder.batch_size)):
            if time.monotonic() > deadline:
                break
            columns = sa.select(chunks.c.id, chunks.c.digest, chunks.c.context, chunks.c.text)
            rows = await self._db.rows(columns.where(chunks.c.id.in_(part)))
            found: dict[str, bytes] = {}
            await self.fill(found, {row.digest: documents.passage(row.context, row.text) for row in rows})
            await self._store({row.id: found[row.digest] for row in rows})
            done += len(part)
            if advance:
                advance(done, len(missing))
        return len(missing) - done

    async def _store(self, found: Mapping[int, bytes]) -> None:
        def store(connection: sa.Connection) -> None:
            documents.revise(self._db, connection)
            still_there = connection.scalars(sa.select(chunks.c.id).where(chunks.c.id.in_(found)))
            rows = [{"chunk_id": k, "embedder": self.embedder.name, "vector": found[k]} for k in still_there]
            if rows:
                connection.execute(self._db.insert(vectors).on_conflict_do_nothing(), rows)

        await self._db.write(store)

    async def nearest(self, query: str, selection: Selection, limit: int, revision: str) -> dict[int, float]:
        """Return the cosine similarity of the chunks nearest to a query, by id, or raise `Unavailable`."""
        vector = await self._query_vector(query)
        index = await self._current(revision, len(vector))
        return await in_thread(index.nearest, vector, selection, limit)

    async def _query_vector(self, query: str) -> Vectors:
        import numpy as np

        key = f"{self.embedder.name}\n{query}"
        if kept := (await self._cache.get_many("query-vector", [key]))[0]:
            return np.frombuffer(kept, "<f4")
        vector: Vectors = (await self.embedder.embed([query], query=True))[0]
        await self._cache.set_many("query-vector", {key: vector.astype("<f4").tobytes()})
        return vector

    async def _current(self, revision: str, dimensions: int) -> ChunkIndex:
        from synapse.knowledge.vectors import open_index

        async with self._lock:
            if self._index is None or self._index[0] != (revision, dimensions):
                self._index = None
                await self._drop_other_sizes(dimensions)
                if left := await self.catch_up(seconds=_CATCH_UP_SECONDS):
                    raise Unavailable(
                        f"{left:,} chunks are not yet embedded with {self.embedder.name}. "
                        "Run `synapse knowledge reindex`."
                    )
                index = await in_thread(open_index, self._db, self.embedder.name, dimensions)
                self._index = (revision, dimensions), index
            return self._index[1]

    async def _drop_other_sizes(self, dimensions: int) -> None:
        """Delete vectors of another dimension, left when a server changed the model behind a name."""
        from synapse.knowledge.vectors import stored_size

        wrong = (vectors.c.embedder == self.embedder.name) & (
            sa.func.length(vectors.c.vector) != stored_size(dimensions)
        )
        if await self._db.rows(sa.select(vectors.c.chunk_id).where(wrong).limit(1)):
            await self._db.execute(vectors.delete().where(wrong))

    async def prepare(self) -> None:
        """Update the pgvector index now, so that no search has to."""
        from synapse.knowledge.vectors import fill_pgvector

        if self._db.postgres:
            await in_thread(fill_pgvector, self._db, self.embedder.name)

    async def rebuild(self, advance: Advance | None = None, *, everything: bool = False) -> None:
        """Embed the missing chunks, or `everything`, and delete other embedders' vectors."""
        await self.embedder.embed(["Nothing is dropped unless the embedder works."])
        if everything:
            await self._forget(own=True)
        await self.catch_up(advance)
        await self._forget(own=False)
        await self.prepare()

    async def _forget(self, *, own: bool) -> None:
        """Delete other embedders' vectors, and with `own`, this one's too."""
        from synapse.knowledge.vectors import drop_pgvector

        def drop(connection: sa.Connection) -> None:
            documents.revise(self._db, connection)
            others: Any = sa.true() if own else vectors.c.embedder != self.embedder.name
            connection.execute(vectors.delete().where(others))
            if self._db.postgres:
                drop_pgvector(connection, keep=None if own else self.embedder.name)

        await self._db.write(drop)
