"""Embeddings from OpenAI (or any server that speaks its API), Gemini or Ollama."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from synapse.embeddings.settings import SearchSettings
from synapse.errors import ConfigError, Unavailable
from synapse.models.resolution import Targets
from synapse.settings import Settings

if TYPE_CHECKING:
    import httpx2

    from synapse.embeddings.encoder import Vectors

_BATCH = 64
_MAX_CHARS = 6000
_ATTEMPTS = 4
_LONGEST_WAIT = 30


@dataclass(frozen=True)
class _Provider:
    model: str
    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]


_PROVIDERS = {
    "openai": _Provider("text-embedding-3-small", "https://api.openai.com/v1", (), ("OPENAI_API_KEY",)),
    "gemini": _Provider(
        "gemini-embedding-001",
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_BASE_URL",),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "ollama": _Provider("nomic-embed-text", "http://localhost:11434", ("OLLAMA_URL",), ()),
}


class HostedEmbedder:
    """An embedder behind an HTTP API."""

    def __init__(self, settings: Settings, provider: str, model: str = "") -> None:
        known = _PROVIDERS[provider]
        own = settings.section(SearchSettings)
        shared = _chat_provider(settings) == provider
        url = own.embedder_url or settings.get(*["LLM_API_BASE_URL"] * shared, *known.url_variables)
        self._url = (url or known.url).rstrip("/")
        self._key = own.embedder_api_key or settings.get(*known.key_variables, *["LLM_API_KEY"] * shared)
        self._key_variable = (*known.key_variables, "SYNAPSE_EMBEDDER_API_KEY")[0]
        self._needs_key = bool(known.key_variables) and not url
        self._provider = provider
        self._model = model or known.model
        self._client: httpx2.AsyncClient | None = None
        self.name = f"{provider}:{self._model}"
        if url and provider == "openai":
            # Servers that speak OpenAI's API often answer to any model's name with their own.
            self.name += f"@{urlsplit(url).netloc.rpartition('@')[2]}"

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        import numpy as np

        if self._needs_key and not self._key:
            raise Unavailable(f"The embedder {self.name} needs a key. Set {self._key_variable}.")
        sendable = [text[:_MAX_CHARS].encode(errors="replace").decode() or " " for text in texts]
        if not sendable:
            return np.empty((0, 0), np.float32)
        rows: list[Any] = []
        try:
            for start in range(0, len(sendable), _BATCH):
                rows += await self._rows(sendable[start : start + _BATCH], query)
            vectors = np.array(rows, np.float32)
            if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
                raise ValueError
            if not np.isfinite(vectors).all():
                raise ValueError
        except (AttributeError, KeyError, TypeError, ValueError):
            raise Unavailable(
                f"The embedder {self.name} did not reply with a vector for each text."
            ) from None
        units: Vectors = (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(
            np.float32
        )
        return units

    async def _rows(self, texts: list[str], query: bool) -> list[Any]:
        if self._provider == "gemini":
            model = f"models/{self._model.removeprefix('models/')}"
            task = "RETRIEVAL_QUERY" if query else "RETRIEVAL_DOCUMENT"
            requests = [
                {"model": model, "content": {"parts": [{"text": t}]}, "taskType": task} for t in texts
            ]
            url = f"{self._url.removesuffix('/v1beta')}/v1beta/{model}:batchEmbedContents"
            return [item["values"] for item in (await self._post(url, {"requests": requests}))["embeddings"]]
        if self._model.startswith("nomic-embed-text"):  # It was trained with these prefixes.
            texts = [f"search_{'query' if query else 'document'}: {text}" for text in texts]
        body = {"model": self._model, "input": texts}
        if self._provider == "ollama":
            return list((await self._post(f"{self._url.removesuffix('/v1')}/api/embed", body))["embeddings"])
        items = (await self._post(f"{self._url}/embeddings", body))["data"]
        # Gemini's form of this API leaves out an index of 0.
        return [item["embedding"] for item in sorted(items, key=lambda item: item.get("index") or 0)]

    async def _post(self, url: str, body: dict[str, Any]) -> Any:
        import httpx2

        if self._client is None:
            header = ("x-goog-api-key", "") if self._provider == "gemini" else ("Authorization", "Bearer ")
            headers = {header[0]: f"{header[1]}{self._key}"} if self._key else {}
            self._client = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(120, connect=10))
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                response = await self._client.post(url, json=body)
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                raise Unavailable(
                    f"The embedder {self.name} could not be reached ({type(error).__name__}). "
                    "Check that its server is up, and SYNAPSE_EMBEDDER_URL."
                ) from None
            if response.status_code not in (429, 500, 502, 503, 504) or attempt == _ATTEMPTS:
                break
            asked = response.headers.get("retry-after", "")
            await asyncio.sleep(min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else 2**attempt / 4)
        if response.status_code in (401, 403):
            raise Unavailable(f"The embedder {self.name} refused the key. Check {self._key_variable}.")
        if not response.is_success:
            detail = response.text.replace(self._key, "[secret]") if self._key else response.text
            raise Unavailable(
                f"The embedder {self.name} answered {response.status_code}: {' '.join(detail.split())[:200]}"
            )
        return response.json()

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()


def _chat_provider(settings: Settings) -> str:
    """The provider to which LLM_API_KEY and LLM_API_BASE_URL belong."""
    try:
        main = Targets(settings).main
    except ConfigError:
        return ""  # Stored functions and search go on working without a model.
    return main.name.replace("google", "gemini") if main else ""
