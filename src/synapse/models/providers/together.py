"""Together AI."""

from __future__ import annotations

from typing import TYPE_CHECKING

from synapse.models.providers.base import Provider

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.models import Model as SdkModel

    from synapse.models.resolution import ModelConfig


class Together(Provider):
    name, title = "togetherai", "Together AI"
    default_model = "openai/gpt-oss-120b"
    default_url = "https://api.together.xyz/v1"
    key_variables = ("TOGETHER_API_KEY",)

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        from pydantic_ai.providers.together import TogetherProvider

        from synapse.models.openai_compatible import chat_model

        # It reads only `max_tokens`, and without that it ends a reply at 2,048 tokens.
        return chat_model(
            target, http, TogetherProvider, profile={"openai_chat_supports_max_completion_tokens": False}
        )
