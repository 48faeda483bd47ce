"""Anthropic's Messages API."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from synapse.models.providers.base import Provider

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.models import Model as SdkModel
    from pydantic_ai.settings import ModelSettings as SdkSettings

    from synapse.models.messages import Prompt
    from synapse.models.resolution import ModelConfig

_VERSION = {"anthropic-version": "2023-06-01"}


class Anthropic(Provider):
    name, title = "anthropic", "Anthropic"
    default_model = "claude-sonnet-5-5"
    default_url = "https://api.anthropic.com"
    key_variables = ("ANTHROPIC_API_KEY",)
    single_vendor = marks_failed_results = True

    def api_root(self, url: str) -> str:
        return url.removesuffix("/v1")

    def key_test(self, key: str) -> tuple[str, dict[str, str]]:
        return "/v1/models", {"x-api-key": key, **_VERSION}

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicStaleThinkingBlockWarning
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # Stale blocks are left out beforehand. If a gateway edits the prefix, the SDK recovers by itself.
        warnings.filterwarnings("ignore", category=AnthropicStaleThinkingBlockWarning)
        client = AsyncAnthropic(
            api_key=target.key or "none", base_url=target.url, http_client=http, max_retries=0
        )
        return AnthropicModel(target.model, provider=AnthropicProvider(anthropic_client=client))

    def unsupported(self, target: ModelConfig, prompt: Prompt) -> set[str]:
        from synapse.models.schemas import has_open_object

        # Structured output closes every object, which would force an open one to be empty.
        return {"grammar", "schema"} if has_open_object(prompt.schema) else {"grammar"}

    def sdk_settings(self, prompt: Prompt) -> SdkSettings:
        # Later versions of the API have no temperature.
        return {} if prompt.temperature is None else {"extra_headers": dict(_VERSION)}
