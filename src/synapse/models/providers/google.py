"""The Gemini API."""

from __future__ import annotations

from typing import TYPE_CHECKING

from synapse.models.providers.base import Provider

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.embeddings import EmbeddingModel
    from pydantic_ai.models import Model as SdkModel
    from pydantic_ai.providers.google import GoogleProvider

    from synapse.models.messages import Prompt
    from synapse.models.resolution import ModelConfig


class Google(Provider):
    name, title = "google", "Gemini"
    default_model = "gemini-3.8-flash"
    default_embedding_model = "gemini-embedding-001"
    default_url = "https://generativelanguage.googleapis.com"
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    url_variables = ("GEMINI_API_BASE_URL",)
    single_vendor = marks_failed_results = True

    def api_root(self, url: str) -> str:
        return url.removesuffix("/v1").removesuffix("/v1beta")

    def key_test(self, key: str) -> tuple[str, dict[str, str]]:
        return "/v1beta/models", {"x-goog-api-key": key}

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        from pydantic_ai.models.google import GoogleModel

        return GoogleModel(target.model.removeprefix("models/"), provider=_sdk_provider(target, http))

    def embedding_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> EmbeddingModel:
        from pydantic_ai.embeddings.google import GoogleEmbeddingModel

        return GoogleEmbeddingModel(
            target.model.removeprefix("models/"), provider=_sdk_provider(target, http)
        )

    def unsupported(self, target: ModelConfig, prompt: Prompt) -> set[str]:
        return {"prefill", "grammar"}


def _sdk_provider(target: ModelConfig, http: httpx2.AsyncClient) -> GoogleProvider:
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleProvider(api_key=target.key or "none", base_url=target.url, http_client=http)
