"""Retrieval from Qdrant, a server or its client's local mode."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from synapse.errors import ConfigError, MissingExtra, RequestError
from synapse.settings import Settings
from synapse.synth.memory import as_json
from synapse.synth.rag import RAG, RAGConfig, filters_of

_BATCH = 128


class QdrantRAG(RAG):
    """Retrieves from Qdrant. `location` is ":memory:", a folder or a URL, and `options` go to the client.

    Vectors come from `embedder`, by default the one that SYNAPSE_EMBEDDER names.
    """

    def __init__(
        self,
        collection_name: str = "default",
        location: str = ":memory:",
        embedder: Any = None,
        **options: Any,
    ) -> None:
        try:
            from qdrant_client import AsyncQdrantClient
        except ImportError:
            raise MissingExtra("QdrantRAG", "qdrant") from None
        from synapse.embeddings.embedders import open_embedder

        self.collection_name = collection_name
        if (embedder := embedder or open_embedder(Settings())) is None:
            raise ConfigError("QdrantRAG needs an embedder, and SYNAPSE_EMBEDDER is none.")
        self._embedder = embedder
        is_folder = location != ":memory:" and "://" not in location
        self._client = AsyncQdrantClient(**{"path" if is_folder else "location": location, **options})

    async def embed(
        self, documents: Sequence[str], metadata: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Stores documents. One that is already there with the same metadata is not stored twice."""
        from qdrant_client import models

        if isinstance(documents, str) or (metadata is not None and len(metadata) != len(documents)):
            raise RequestError("embed takes a list of documents, and as many metadata dicts or none.")
        payloads = [
            {"text": text, "metadata": dict(metadata[index]) if metadata else {}}
            for index, text in enumerate(documents)
        ]
        for start in range(0, len(payloads), _BATCH):
            vectors = await self._embedder.embed(list(documents[start : start + _BATCH]))
            if not await self._client.collection_exists(self.collection_name):
                shape = models.VectorParams(size=len(vectors[0]), distance=models.Distance.COSINE)
                await self._client.create_collection(self.collection_name, shape)
            points = [
                models.PointStruct(
                    id=str(uuid.uuid5(uuid.NAMESPACE_OID, as_json(payload))),
                    vector=vector.tolist(),
                    payload=payload,
                )
                for payload, vector in zip(payloads[start : start + _BATCH], vectors, strict=True)
            ]
            await self._client.upsert(self.collection_name, points)

    async def query(self, prompt: str, rag_config: RAGConfig) -> list[dict[str, Any]]:
        """Return the nearest documents, each with `text`, `score` and `metadata`."""
        from qdrant_client import models

        collection = rag_config.collection_name or self.collection_name
        if not await self._client.collection_exists(collection):
            raise ConfigError(f"Qdrant has no collection named {collection}. Embed some documents first.")
        conditions: list[Any] = [
            models.FieldCondition(
                key=f"metadata.{key}",
                match=models.MatchAny(any=value)
                if isinstance(value, list)
                else models.MatchValue(value=value),
            )
            for key, value in filters_of(rag_config).items()
        ]
        (vector,) = await self._embedder.embed([prompt], query=True)
        found = await self._client.query_points(
            collection, vector.tolist(), query_filter=models.Filter(must=conditions), limit=rag_config.n
        )
        return [{**(point.payload or {}), "score": point.score} for point in found.points]

    async def close(self) -> None:
        """Closes the client, which frees a local folder for others."""
        await self._client.close()
