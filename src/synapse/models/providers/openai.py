"""OpenAI's Responses API or, with a base URL, any server that has chat completions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from synapse.models.providers.base import Provider
from synapse.models.providers.groq import Groq
from synapse.models.providers.ollama import Ollama

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.models import Model as SdkModel

    from synapse.models.messages import Prompt
    from synapse.models.resolution import ModelConfig


class OpenAI(Provider):
    name, title = "openai", "OpenAI"
    default_model = "gpt-6.1-terra"
    default_embedding_model = "text-embedding-3-small"
    default_url = "https://api.openai.com/v1"
    key_variables = ("OPENAI_API_KEY",)
    single_vendor = needs_object_schema = True

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
        from pydantic_ai.providers.openai import OpenAIProvider

        from synapse.models.openai_compatible import chat_model, openai_client

        if target.base_url:
            return chat_model(target, http, OpenAIProvider)
        # OpenAI's reasoning models take tools only through the Responses API.
        return OpenAIResponsesModel(
            target.model,
            provider=OpenAIProvider(openai_client=openai_client(target, http)),
            settings=OpenAIResponsesModelSettings(openai_store=False),
        )

    def unsupported(self, target: ModelConfig, prompt: Prompt) -> set[str]:
        return {"prefill"} if target.base_url else {"prefill", "grammar"}

    def is_malformed_call(self, error: dict[str, Any]) -> bool:
        # The base URL may be Groq's or Ollama's.
        return Groq().is_malformed_call(error) or Ollama().is_malformed_call(error)

    def rejected_call(self, error: dict[str, Any]) -> tuple[str, Any] | None:
        return Groq().rejected_call(error)
