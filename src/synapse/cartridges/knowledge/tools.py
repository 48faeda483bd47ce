"""The knowledge cartridge's tools."""

from __future__ import annotations

import logging
from typing import Any

from synapse.cartridges.deps import CartridgeDeps
from synapse.errors import BadArguments, RequestError

log = logging.getLogger(__name__)

_MAX_READ_CHARS = 20_000


class KnowledgeTools:
    """Only ingested documents are seen. What synths store in the same tables belongs to their owners."""

    def __init__(self, services: CartridgeDeps) -> None:
        self._knowledge = services.knowledge

    async def search_manuals(
        self, query: str, limit: int = 5, collection: str | None = None
    ) -> list[dict[str, Any]]:
        """Search the user's ingested runbooks, docs and code, by keywords and by meaning.

        Returns passages, best first: [{citation, source, heading, first_line, last_line, text, score}].
        """
        try:
            found = await self._knowledge().search(query, limit, collection or None, texts=False)
        except RequestError as error:
            raise BadArguments(str(error)) from None
        for note in found.notes:
            log.warning(note)
        keys = ("citation", "source", "heading", "first_line", "last_line", "text", "score")
        return [{key: getattr(hit, key) for key in keys} for hit in found.hits]

    async def read_manual(self, source: str, first_line: int = 1) -> dict[str, Any]:
        """Read an ingested document. `source` is from search_manuals, or just the end of that path.

        Returns {source, text, next_line}. If next_line is not null, pass it as first_line for the rest.
        """
        try:
            source, chunks = await self._knowledge().read(source)
        except RequestError as error:
            raise BadArguments(str(error)) from None
        texts: list[str] = []
        size, last_line, next_line = 0, 0, None
        for chunk in (chunk for chunk in chunks if chunk.last_line >= first_line):
            if size + len(chunk.text) > _MAX_READ_CHARS and chunk.first_line > last_line:
                next_line = chunk.first_line
                break
            gap = "\n" * min(chunk.first_line - last_line, 2) if texts else ""
            texts.append(gap + chunk.text)
            size, last_line = size + len(chunk.text), chunk.last_line
        return {"source": source, "text": "".join(texts), "next_line": next_line}

    async def list_manuals(self) -> list[dict[str, Any]]:
        """What has been ingested: [{collection, origin, documents}]."""
        origins = await self._knowledge().origins(texts=False)
        return [{"collection": o.collection, "origin": o.origin, "documents": o.documents} for o in origins]
