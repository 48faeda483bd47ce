"""Retrieval for `rag` outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synapse.errors import ConfigError
from synapse.synth.errors import OutputError

if TYPE_CHECKING:
    from synapse.knowledge.knowledge_base import KnowledgeBase


@dataclass(frozen=True)
class RAGConfig:
    """What to search and how much to return. `filters` maps a metadata key to a value or a list of them."""

    collection_name: str | None = None
    filters: Any = None
    n: int = 3


class RAG:
    """The base class of retrievers. Subclass it to supply your own."""

    async def embed(
        self, documents: Sequence[str], metadata: Sequence[Mapping[str, Any]] | None = None
    ) -> Any:
        """Stores documents, each with its metadata."""
        raise NotImplementedError(f"{type(self).__name__} has no embed method.")

    async def query(self, prompt: str, rag_config: RAGConfig) -> Any:
        """Return the output's value for a rendered query."""
        raise NotImplementedError(f"{type(self).__name__} has no query method.")


class KnowledgeRAG(RAG):
    """Retrieves from Synapse's knowledge base, which holds what `synapse ingest` has stored."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge = knowledge

    async def embed(
        self, documents: Sequence[str], metadata: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        await self._knowledge.add_texts(list(documents), metadata and [dict(item) for item in metadata])

    async def query(self, prompt: str, rag_config: RAGConfig) -> list[dict[str, Any]]:
        found = await self._knowledge.search(
            prompt, rag_config.n, collection=rag_config.collection_name, filters=filters_of(rag_config)
        )
        return [
            {"text": hit.text, "source": hit.source, "score": hit.score, "metadata": dict(hit.metadata)}
            for hit in found.hits
        ]


def load_rag(file: Path) -> RAG:
    """Import a Python file, and return its one `RAG` object."""
    from synapse.cartridges.loading import import_file

    found = [member for member in vars(import_file(file)).values() if isinstance(member, RAG)]
    if len(found) != 1:
        raise ConfigError(f"{file} must make one RAG object, as `rag = QdrantRAG(…)`, not {len(found)}.")
    return found[0]


def filters_of(config: RAGConfig) -> dict[str, Any]:
    """Return the filters as one mapping. They may be written as a list of mappings, which must all hold."""
    parts = config.filters if isinstance(config.filters, list | tuple) else [config.filters or {}]
    if not all(isinstance(part, Mapping) for part in parts):
        raise OutputError("rag_config.filters must map metadata keys to values.")
    return {key: value for part in parts for key, value in part.items()}
