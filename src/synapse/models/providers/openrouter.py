"""OpenRouter, a gateway to many vendors' models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from synapse.models.capabilities import value_at
from synapse.models.providers.base import Provider

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.models import Model as SdkModel

    from synapse.models.resolution import ModelConfig


class OpenRouter(Provider):
    name, title = "openrouter", "OpenRouter"
    default_model = "anthropic/claude-sonnet-5.5"
    default_url = "https://openrouter.ai/api/v1"
    key_variables = ("OPENROUTER_API_KEY",)
    needs_object_schema = True

    def key_test(self, key: str) -> tuple[str, dict[str, str]]:
        # Its list of models needs no key.
        return "/key", {"Authorization": f"Bearer {key}"}

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        from synapse.models.openai_compatible import ChatCompletionsModel, chat_model

        class Model(ChatCompletionsModel, OpenRouterModel):
            pass

        return chat_model(target, http, OpenRouterProvider, model_class=Model)

    def upstream_error(self, error: dict[str, Any]) -> Any:
        return value_at(error, "metadata", "raw")

    def explain(
        self, target: ModelConfig, status: int | None, error: dict[str, Any], said: str
    ) -> str | None:
        # A 403 with reasons comes from moderation, not from a wrong key.
        moderated = status == 403 and value_at(error, "metadata", "reasons")
        return f"{target.where} declined: {said}." if moderated else None
