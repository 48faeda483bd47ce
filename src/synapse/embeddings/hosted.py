"""Embeddings from OpenAI (or any server with its API), Gemini or Ollama. The SDK is imported on first use."""

from __future__ import annotations

import asyncio
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from synapse.core.threads import in_thread
from synapse.embeddings.settings import SearchSettings
from synapse.errors import ConfigError, Unavailable
from synapse.models.factory import connection
from synapse.models.providers import Provider, provider_named
from synapse.models.resolution import ModelConfig, ModelResolver
from synapse.settings import Settings

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.embeddings import EmbeddingModel

    from synapse.embeddings.encoder import Vectors

_MAX_CHARS, _MIN_CHARS = 6000, 200
_RETRIES = 3
_TIMEOUT = 120.0
#: How servers say that a request has too many texts, and that a text has too many tokens.
_TOO_MANY = re.compile(r"batch|too many|at most|array", re.IGNORECASE)
_TOO_LONG = re.compile(r"token|context|too long|too large to process", re.IGNORECASE)


class HostedEmbedder:
    """An embedder behind an HTTP API."""

    def __init__(self, settings: Settings, provider: str, model: str = "") -> None:
        self._target = target = _target(settings, provider_named(provider), model)
        self._opened: tuple[EmbeddingModel, httpx2.AsyncClient] | None = None
        #: The default limit of Text Embeddings Inference. It is halved for a server that takes fewer.
        self.batch_size = 32
        self.name = f"{provider}:{target.model}"
        if target.base_url and provider == "openai":
            # Such servers often answer to any model's name with their own model.
            self.name += f"@{urlsplit(target.base_url).netloc.rpartition('@')[2]}"

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        import numpy as np

        if self._target.lacks_key:
            raise Unavailable(f"The embedder {self.name} needs a key. Set {self._target.key_variable}.")
        if not texts:
            return np.empty((0, 0), np.float32)
        # These models were trained with a prefix that names the task.
        prefix = f"search_{'query' if query else 'document'}: " * ("nomic-embed-text" in self._target.model)
        sendable = [prefix + text[:_MAX_CHARS].encode(errors="replace").decode() or " " for text in texts]
        rows: list[Sequence[float]] = []
        while batch := sendable[len(rows) : len(rows) + self.batch_size]:
            rows += await self._embed_batch(batch, query)
        try:
            vectors = np.array(rows, np.float32)
        except (TypeError, ValueError):
            raise self._bad_reply() from None
        if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise self._bad_reply()
        units: Vectors = vectors / np.maximum(
            np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-9)
        )
        return units

    async def _embed_batch(self, texts: list[str], query: bool) -> Sequence[Sequence[float]]:
        """Embed the texts, or the first of them if the server refuses so many."""
        model = await self._model()
        from synapse.models import errors

        attempts = itertools.count()
        while True:
            try:
                rows = (await model.embed(texts, input_type="query" if query else "document")).embeddings
                break
            # The SDKs do not validate what a server sends, so they can raise anything.
            except Exception as error:
                status, said = getattr(error, "status_code", None), errors.server_message(error, self._target)
                refused = status in (400, 413, 422, 500)
                too_long = refused and _TOO_LONG.search(said)
                too_large = status == 413 or too_long or (refused and _TOO_MANY.search(said))
                if too_large and len(texts) > 1:
                    texts = texts[: len(texts) // 2]
                    if not too_long:
                        self.batch_size = len(texts)
                elif too_large and len(texts[0]) > _MIN_CHARS:
                    texts = [texts[0][: len(texts[0]) * 2 // 3]]
                else:
                    attempt = next(attempts)
                    wait = errors.wait_before_retry(error, self._target, attempt) if status else None
                    if wait is None or attempt >= _RETRIES:
                        raise self._failure(error, status, said) from error
                    await asyncio.sleep(wait)
        if len(rows) != len(texts):
            raise self._bad_reply()
        return rows

    async def _model(self) -> EmbeddingModel:
        if self._opened is None:
            http = connection(self._target, _TIMEOUT)
            # The import takes about a second.
            model = await in_thread(lambda: self._target.provider.embedding_model(self._target, http))
            self._opened = self._opened or (model, http)
        return self._opened[0]

    def _failure(self, error: Exception, status: int | None, said: str) -> Unavailable:
        from pydantic_ai import exceptions

        if isinstance(error, exceptions.ModelAuthenticationError) or status in (401, 403):
            return Unavailable(
                f"The embedder {self.name} refused the key. Check {self._target.key_variable}."
            )
        if isinstance(error, exceptions.ModelConnectionError):
            return Unavailable(
                f"The embedder {self.name} could not be reached. Check that its server is up, and "
                "SYNAPSE_EMBEDDER_URL."
            )
        return (
            Unavailable(f"The embedder {self.name} answered {status}: {said}")
            if status
            else self._bad_reply()
        )

    def _bad_reply(self) -> Unavailable:
        return Unavailable(f"The embedder {self.name} did not reply with a vector for each text.")

    async def close(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            await opened[1].aclose()


def _target(settings: Settings, provider: Provider, model: str) -> ModelConfig:
    """Find the URL and key: the embedder's own settings, else those that a chat model there would use."""
    model, own = model or provider.default_embedding_model, settings.section(SearchSettings)
    try:
        target = ModelResolver(settings).for_embedding(model, provider)
    except ConfigError:  # A mistake in the chat model's settings must not stop search and reuse.
        target = ModelConfig(provider, model, settings.get(*provider.key_variables))
    variable = "SYNAPSE_EMBEDDER_API_KEY" if own.embedder_api_key else provider.key_variable
    return replace(
        target,
        key=own.embedder_api_key or target.key,
        base_url=own.embedder_url or target.base_url,
        key_variable=variable or "SYNAPSE_EMBEDDER_API_KEY",
    )
