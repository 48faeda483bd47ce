"""The knowledge base: documents in collections, searched by keywords and by meaning."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa

from synapse.core.threads import in_thread
from synapse.embeddings.embedders import LazyModel, model_location, open_embedder
from synapse.embeddings.settings import SearchSettings
from synapse.errors import NotFound, RequestError, Unavailable
from synapse.knowledge import documents
from synapse.knowledge.chunks import MAX_CHUNK_CHARS, Chunk, cut, plain_lines
from synapse.knowledge.documents import TEXTS, Document, Origin, Selection
from synapse.knowledge.fusion import fuse, varied
from synapse.knowledge.indexing import Advance, Embeddings
from synapse.knowledge.keywords import keyword_scores
from synapse.knowledge.terms import spaced
from synapse.policy.scope import Scope
from synapse.settings import Settings
from synapse.store import Database
from synapse.store.cache import Cache
from synapse.store.tables import knowledge as tables

if TYPE_CHECKING:
    from synapse.embeddings.reranker import Reranker
    from synapse.knowledge.ingest.ingestion import Progress, Report
    from synapse.knowledge.ingest.sources import Source

Mode = Literal["hybrid", "keywords", "vectors"]

DEFAULT_COLLECTION = "default"
MAX_RESULTS = 100
MAX_QUERY_CHARS = 10_000
_MAX_COLLECTION_CHARS = 200
_FORMATS_WITHOUT_LINES = ("pdf", "word", "mhtml", "confluence")
_DEPTH = 100
_RERANKED = 20
_THREADS = min(4, os.cpu_count() or 1)


@dataclass(frozen=True)
class Hit:
    """A chunk that was found. `score`, from 0 to 1, compares it only with the same search's other hits."""

    source: str
    heading: str
    first_line: int
    last_line: int
    text: str
    collection: str
    metadata: dict[str, Any]
    score: float

    @property
    def citation(self) -> str:
        """Cite the chunk, as in `/docs/backups.md:12-30 (Backups > Restoring)`. A PDF's heading has its page."""
        has_lines = self.metadata.get("format") not in _FORMATS_WITHOUT_LINES
        lines = f":{self.first_line}-{self.last_line}" if has_lines else ""
        return f"{self.source}{lines} ({self.heading})" if self.heading else f"{self.source}{lines}"

    def to_json(self) -> dict[str, Any]:
        """Return the fields and the citation."""
        return {**vars(self), "citation": self.citation}


@dataclass(frozen=True)
class SearchResults:
    """The hits, best first. `notes` say what was missing, such as the embedder."""

    hits: list[Hit]
    notes: list[str] = field(default_factory=list)


def collection_name(name: str) -> str:
    """Return the trimmed name, or raise `RequestError` if it is not valid."""
    name = name.strip()
    if not 0 < len(name) <= _MAX_COLLECTION_CHARS or not name.isprintable():
        raise RequestError(f"A collection's name is one line of 1 to {_MAX_COLLECTION_CHARS} characters.")
    return name


class KnowledgeBase:
    """Ingests and searches documents. Construction does no I/O, and several processes may share a database."""

    def __init__(self, db: Database, settings: Settings, *, threads: int = _THREADS) -> None:
        self.db = db
        self.settings = settings
        embedder = open_embedder(settings, threads=threads)
        self._cache = Cache(settings)
        self.embeddings = Embeddings(db, embedder, self._cache) if embedder else None
        self.reranker = _open_reranker(settings, threads)

    async def close(self) -> None:
        """Close the embedder's and the cache's connections."""
        await self._cache.close()
        if self.embeddings:
            await self.embeddings.embedder.close()

    async def ingest(
        self,
        source: Source,
        collection: str = DEFAULT_COLLECTION,
        *,
        encoding: str = "utf-8",
        local: bool = True,
        progress: Callable[[Progress], None] | None = None,
    ) -> Report:
        """Store a file, folder, ZIP, web page or git repository, replacing its earlier version.

        `local=False`, for a source that someone else names, refuses paths and private addresses.
        """
        from synapse.knowledge.ingest.ingestion import Ingestion
        from synapse.knowledge.ingest.sources import opened

        collection = collection_name(collection)
        async with opened(source, Scope(self.settings), local=local) as listing:
            return await Ingestion(self, listing, collection, encoding, progress).run()

    def named(self, source: str | None) -> str | None:
        """Convert a typed path or URL to the name under which it is stored."""
        from synapse.knowledge.ingest.sources import origin_of

        if not source or source == TEXTS or source.startswith(("upload:", "text:")):
            return source
        return origin_of(source, Scope(self.settings))

    async def add_texts(
        self,
        texts: Sequence[str],
        metadata: Sequence[Mapping[str, Any] | None] | None = None,
        collection: str = DEFAULT_COLLECTION,
    ) -> list[str]:
        """Add texts with their metadata, all or none. A text that is already stored is left unchanged.

        A text stays whole unless it is several chunks long. Returns any notes.
        """
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise RequestError("The documents must be a list of texts.")
        if metadata and (
            len(metadata) != len(texts) or not all(isinstance(m or {}, Mapping) for m in metadata)
        ):
            raise RequestError(f"The metadata must be a list of {len(texts)} objects, one for each text.")
        collection = collection_name(collection)
        made = await in_thread(lambda: list(map(_text_document, texts, metadata or [None] * len(texts))))
        known = await self.db.read(lambda c: documents.stored(c, collection, TEXTS, staged=False))
        new = list({d.source: d for d in made if d.rows and d.source not in known}.values())
        if not new:
            return []
        embedded, notes = await self.embed(new)
        await self.stage(collection, TEXTS, new, embedded)
        await self.db.write(lambda c: documents.publish(self.db, c, collection, [d.source for d in new]))
        return notes

    async def embed(
        self, batch: Sequence[Document], embedded: Callable[[int], None] | None = None
    ) -> tuple[dict[str, bytes], list[str]]:
        """Return the vectors of the documents' chunks by digest, and a note if some are missing."""
        if not self.embeddings:
            return {}, []
        passages = {r["digest"]: documents.passage(r["context"], r["text"]) for d in batch for r in d.rows}
        found: dict[str, bytes] = {}
        try:
            await self.embeddings.fill(found, passages, embedded)
        except Unavailable as error:
            return found, [_not_embedded(error)]
        return found, []

    async def stage(
        self, collection: str, origin: str, batch: Sequence[Document], embedded: Mapping[str, bytes]
    ) -> None:
        """Store documents hidden from searches, until `documents.publish`."""
        name = self.embeddings.embedder.name if self.embeddings else ""
        if batch:
            await self.db.write(lambda c: documents.stage(c, collection, origin, batch, name, embedded))

    async def catch_up(self, advance: Advance | None = None) -> list[str]:
        """Embed every chunk that has no vector from the current embedder. Return any notes."""
        try:
            if self.embeddings:
                await self.embeddings.catch_up(advance)
                await self.embeddings.prepare()
        except Unavailable as error:
            return [_not_embedded(error)]
        return []

    async def search(
        self,
        query: str,
        limit: int = 5,
        collection: str | None = None,
        filters: Mapping[str, Any] | None = None,
        *,
        mode: Mode = "hybrid",
        texts: bool = True,
    ) -> SearchResults:
        """Return the best chunks of one collection, or of all.

        A document passes `filters` if its metadata has each key with that value, or with one of a list of
        values. `texts=False` leaves out what `add_texts` added.
        """
        query = _checked(query, limit)
        wanted = tuple(documents.labels_of(*item) for item in (filters or {}).items())
        selection = Selection(collection, wanted, texts)
        if not (revision := await self.db.read(documents.revision)):
            return SearchResults([])
        embedder = self.embeddings and self.embeddings.embedder.name
        key = repr((revision, embedder, self.settings.section(SearchSettings).reranker, mode, selection))
        key += repr((query, limit))
        if (kept := await self._cache.get_json("search", key)) is not None:
            return SearchResults([Hit(**hit) for hit in kept])
        found = await self._search(query, limit, selection, mode, revision)
        if not found.notes:
            await self._cache.set_json("search", key, [vars(hit) for hit in found.hits])
        return found

    async def _search(
        self, query: str, limit: int, selection: Selection, mode: Mode, revision: str
    ) -> SearchResults:
        notes: list[str] = []
        by_keyword, by_meaning = await asyncio.gather(
            self._by_keyword(query, selection, mode),
            self._by_meaning(query, selection, mode, revision, notes),
        )
        hits = await self._hits(fuse(by_keyword, by_meaning, depth=_DEPTH))
        if self.reranker and hits:
            try:
                hits = await in_thread(_reranked, self.reranker, query, hits[: max(limit, _RERANKED)])
            except Unavailable as error:
                notes.append(f"The results are not reranked. {error}")
        return SearchResults(hits[:limit], notes)

    async def _by_keyword(self, query: str, selection: Selection, mode: Mode) -> dict[int, float]:
        if mode == "vectors":
            return {}
        return await self.db.read(lambda c: keyword_scores(c, query, selection, _DEPTH))

    async def _by_meaning(
        self, query: str, selection: Selection, mode: Mode, revision: str, notes: list[str]
    ) -> dict[int, float]:
        if mode == "vectors" and not self.embeddings:
            raise Unavailable("A search by vectors needs an embedder, and SYNAPSE_EMBEDDER is none.")
        if mode == "keywords" or not self.embeddings:
            return {}
        try:
            return await self.embeddings.nearest(query, selection, _DEPTH, revision)
        except Unavailable as error:
            if mode == "vectors":
                raise
            notes.append(f"Searched by keywords only. {error}")
            return {}

    async def _hits(self, scores: Mapping[int, float]) -> list[Hit]:
        chunk, document = tables.chunks.c, tables.documents.c
        columns = sa.select(
            *(document.source, chunk.heading, chunk.first_line, chunk.last_line, chunk.text),
            *(document.collection, document.metadata, chunk.id),
        ).join_from(tables.chunks, tables.documents)
        rows = await self.db.rows(
            columns.where(chunk.id.in_(scores)).order_by(document.source, chunk.position)
        )
        return _ranked([Hit(*row[:-1], score=scores[row.id]) for row in rows])  # type: ignore[misc]

    async def origins(
        self, collection: str | None = None, within: str | None = None, *, texts: bool = True
    ) -> list[Origin]:
        """List the ingested origins, or the documents `within` one."""
        found = await self.db.read(lambda c: documents.origins(c, collection, within))
        return [origin for origin in found if texts or origin.origin != TEXTS]

    async def collections(self) -> list[str]:
        """List the collections' names."""
        return await self.db.read(documents.collections)

    async def read(self, source: str) -> tuple[str, list[Chunk]]:
        """Return a document's full source and its chunks. `source` may be the end of its path."""
        found = await self.db.read(lambda c: documents.sections(c, source))
        if len(found) > 1:
            raise RequestError(f"{source} could be any of: {', '.join(sorted(found))}.")
        if not found:
            raise NotFound(f"No ingested document is called {source}.")
        return found.popitem()

    async def remove(self, target: str | None = None, collection: str | None = None) -> int:
        """Delete an origin, a folder or a document, or with no `target` a collection. Return the number deleted."""
        if target == "" or (target is None and collection is None):
            raise RequestError("Name what to remove: a source, a collection or both.")
        if count := await self.db.write(lambda c: documents.remove(self.db, c, collection, target)):
            return count
        place = f" in the collection {collection}" if collection else ""
        raise NotFound(f"Nothing is stored{f' from {target}' if target else ''}{place}.")


@contextlib.asynccontextmanager
async def open_knowledge(settings: Settings) -> AsyncIterator[KnowledgeBase]:
    """Open the knowledge base without the rest of Synapse."""
    db = Database(settings)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(db.close)
        base = KnowledgeBase(db, settings)
        stack.push_async_callback(base.close)
        await db.open()
        yield base


def _checked(query: str, limit: int) -> str:
    if not query.strip():
        raise RequestError("The query is empty.")
    if len(query) > MAX_QUERY_CHARS:
        raise RequestError(f"The query is longer than the limit of {MAX_QUERY_CHARS:,} characters.")
    if not 1 <= limit <= MAX_RESULTS:
        raise RequestError(f"The limit must be from 1 to {MAX_RESULTS}.")
    return query.strip().encode(errors="replace").decode()


def _not_embedded(error: Unavailable) -> str:
    return f"Some chunks are not embedded, so search uses keywords only until they are. {error}"


def _text_document(text: str, metadata: Mapping[str, Any] | None) -> Document:
    plain = json.loads(json.dumps(dict(metadata or {}), default=str), parse_constant=lambda _: None)
    digest = documents.digest_of(json.dumps([text, plain], sort_keys=True))
    lines = plain_lines(text)
    is_short = text.strip() and len(text) <= 4 * MAX_CHUNK_CHARS
    passages = [Chunk("", text, 1, len(lines))] if is_short else cut(lines)
    return Document.of(f"text:{digest}", digest, passages, metadata=plain)


def _ranked(hits: list[Hit]) -> list[Hit]:
    scores = varied([hit.score for hit in hits], [hit.source for hit in hits])
    order = sorted(zip(scores, hits, strict=True), key=lambda pair: -pair[0])
    return [replace(hit, score=round(score, 4)) for score, hit in order]


def _open_reranker(settings: Settings, threads: int) -> LazyModel[Reranker] | None:
    choice = settings.section(SearchSettings).reranker
    if not choice or choice.lower() in ("none", "off", "false"):
        return None

    def load() -> Reranker:
        from synapse.embeddings.reranker import Reranker

        return Reranker(model_location(settings, choice), threads)

    return LazyModel(load)


def _reranked(reranker: LazyModel[Reranker], query: str, hits: list[Hit]) -> list[Hit]:
    scores = reranker.get().scores(query, [documents.passage(spaced(hit.heading), hit.text) for hit in hits])
    return _ranked([replace(hit, score=score) for hit, score in zip(hits, scores, strict=True)])
