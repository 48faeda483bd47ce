"""Run one ingest. Reading, embedding and storing overlap, and the result is published all at once."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import sqlalchemy as sa
import webencodings

from synapse.core.threads import in_thread
from synapse.errors import RequestError
from synapse.knowledge import documents
from synapse.knowledge.chunks import Line, cut
from synapse.knowledge.documents import Document
from synapse.knowledge.ingest.formats import format_of, read_lines
from synapse.knowledge.ingest.listing import Item, Listing, Problem, Skipped, Unreadable
from synapse.policy.secrets import Secrets, is_secret_data

if TYPE_CHECKING:
    from synapse.knowledge.knowledge_base import KnowledgeBase

log = logging.getLogger(__name__)

#: Part of each document's digest. Raise it when files are read or cut differently, so that they are read again.
_READER_VERSION = 3
_BATCH_CHUNKS = 256
_BATCH_SECONDS = 0.5
_ANALYZE_CHUNKS = 500


@dataclass(frozen=True)
class Progress:
    """An ingest's progress: `done` of `total` files are processed, and `chunks` have been embedded."""

    origin: str
    done: int
    total: int
    chunks: int


@dataclass
class Report:
    """What an ingest did, in documents. `skipped` files are left out on purpose; `failed` ones could not be read."""

    origin: str
    collection: str
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0
    chunks: int = 0
    skipped: list[Problem] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        """Whether the ingest found no document and removed none."""
        return not (self.added or self.replaced or self.unchanged or self.removed)


class Ingestion:
    """One ingest of a source. It reuses whatever an interrupted ingest had staged."""

    def __init__(
        self,
        base: KnowledgeBase,
        listing: Listing,
        collection: str,
        encoding: str,
        progress: Callable[[Progress], None] | None,
    ) -> None:
        if webencodings.lookup(encoding) is None:
            raise RequestError(
                f"{encoding} is not an encoding. Use a name such as windows-1252 or shift_jis."
            )
        self._base = base
        self._listing = listing
        self._collection = collection
        self._encoding = encoding
        self._tell = progress or (lambda _: None)
        self._progress = Progress(listing.origin, 0, len(listing.items), 0)
        self._secrets = Secrets(base.settings.variables())
        self._report = Report(listing.origin, collection, skipped=listing.skipped, failed=listing.failed)
        self._stored: dict[str, documents.StoredDocument] = {}
        self._staged: dict[str, documents.StoredDocument] = {}
        self._fresh: list[str] = []
        self._unchanged: list[str] = []

    async def run(self) -> Report:
        """Bring the collection up to date with the listing."""
        self._tell(self._progress)
        await self._base.db.read(self._recall)
        await self._stage_all()
        gone = await in_thread(self._gone)
        await self._base.db.write(lambda connection: self._publish(connection, gone))
        report = self._report
        report.replaced = sum(source in self._stored for source in self._fresh)
        report.added = len(self._fresh) - report.replaced
        report.unchanged, report.removed = len(self._unchanged), len(gone)
        if self._base.db.postgres and report.chunks >= _ANALYZE_CHUNKS:
            await self._base.db.write(documents.analyze)
        report.notes = report.notes or await self._base.catch_up()
        return report

    def _recall(self, connection: sa.Connection) -> None:
        self._stored = documents.stored(connection, self._collection, self._listing.origin, staged=False)
        self._staged = documents.stored(connection, self._collection, self._listing.origin, staged=True)

    async def _stage_all(self) -> None:
        items = iter(self._listing.items)
        reading = asyncio.ensure_future(in_thread(self._next_batch, items))
        storing = asyncio.ensure_future(asyncio.sleep(0))
        try:
            while (read := await reading)[0]:
                count, batch = read
                reading = asyncio.ensure_future(in_thread(self._next_batch, items))
                embedded = await self._embed(batch)
                await storing
                staging = self._base.stage(self._collection, self._listing.origin, batch, embedded)
                storing = asyncio.ensure_future(staging)
                self._advance(files=count)
            await storing
        finally:
            reading.cancel()
            storing.cancel()
            await asyncio.gather(reading, storing, return_exceptions=True)

    async def _embed(self, batch: list[Document]) -> dict[str, bytes]:
        if self._report.notes or not batch:
            return {}
        embedded, self._report.notes = await self._base.embed(
            batch, lambda count: self._advance(chunks=count)
        )
        return embedded

    def _advance(self, files: int = 0, chunks: int = 0) -> None:
        now = self._progress
        self._progress = replace(now, done=now.done + files, chunks=now.chunks + chunks)
        self._tell(self._progress)

    def _next_batch(self, items: Iterator[Item]) -> tuple[int, list[Document]]:
        """Read more files. Return how many were read, and the documents of those that changed."""
        batch: list[Document] = []
        count = size = 0
        deadline = time.monotonic() + _BATCH_SECONDS
        for item in items:
            count += 1
            try:
                if document := self._read(item):
                    batch.append(document)
                    size += len(document.rows)
            except Skipped as reason:
                self._report.skipped.append(Problem(item.source, str(reason)))
            except Unreadable as reason:
                self._report.failed.append(Problem(item.source, str(reason)))
            except Exception as error:  # A parser may raise anything at a damaged file; the rest go on.
                log.debug("%s could not be read", item.source, exc_info=True)
                cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
                self._report.failed.append(Problem(item.source, f"cannot be read: {cause}"))
            if size >= _BATCH_CHUNKS or time.monotonic() > deadline:
                break
        self._report.chunks += size
        return count, batch

    def _read(self, item: Item) -> Document | None:
        data = item.read()
        if is_secret_data(item.name, data):
            raise Skipped("is a secret file")
        digest = f"{_READER_VERSION}:{hashlib.sha256(data).hexdigest()[:32]}:"
        # An encoding that was given once holds until the file changes or another is given.
        digest += "" if self._encoding == "utf-8" else self._encoding
        if (stored := self._stored.get(item.source)) and stored.digest.startswith(digest):
            self._unchanged.append(item.source)
            return None
        document = None
        if not (staged := self._staged.get(item.source)) or staged.digest != digest:
            chunks = cut(self._masked(read_lines(item, data, self._encoding)))
            if not chunks:
                raise Skipped("has no text")
            document = Document.of(item.source, digest, chunks, item.name, {"format": format_of(item, data)})
        self._fresh.append(item.source)
        return document

    def _masked(self, lines: list[Line]) -> list[Line]:
        """Mask secrets in whole lines, before they are cut into chunks."""
        mask = self._secrets.mask
        return [
            line if text == line.text else replace(line, text=text, title=mask(line.title))
            for line, text in zip(lines, mask([line.text for line in lines]), strict=True)
        ]

    def _gone(self) -> list[str]:
        kept = {*self._fresh, *self._unchanged, *(problem.source for problem in self._report.failed)}
        unread = tuple(f"{problem.source}/" for problem in self._report.failed)
        return [
            source
            for source, stored in self._stored.items()
            if source not in kept and not source.startswith(unread) and not self._stands_alone(source, stored)
        ]

    def _stands_alone(self, source: str, stored: documents.StoredDocument) -> bool:
        """Tell whether a document that this folder excludes was ingested separately, by name."""
        other = stored.origin != self._listing.origin
        return other and (os.path.isfile(stored.origin) or os.path.isfile(source))

    def _publish(self, connection: sa.Connection, gone: list[str]) -> None:
        if self._fresh or gone:
            documents.publish(self._base.db, connection, self._collection, self._fresh, gone)
        documents.discard(connection, self._collection, list(self._staged.keys() - self._fresh))
