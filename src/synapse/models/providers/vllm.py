"""vLLM's OpenAI-compatible server."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from synapse.models.capabilities import Capabilities, ServerInfo, positive, value_at
from synapse.models.providers.base import Provider

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.models import Model as SdkModel

    from synapse.models.messages import Prompt
    from synapse.models.resolution import ModelConfig

_SHORTEST_REPLY = 256


class Vllm(Provider):
    name, title = "vllm", "vLLM"
    default_url = "http://localhost:8000/v1"
    more_context = "Raise vLLM's --max-model-len"

    async def probe(self, target: ModelConfig, server: ServerInfo) -> Capabilities:
        entry = await server.served_model()
        return Capabilities(positive(value_at(entry, "max_model_len")), model=value_at(entry, "id"))

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        from pydantic_ai.providers.vllm import VLLMProvider

        from synapse.models.openai_compatible import chat_model

        return chat_model(target, http, VLLMProvider)

    def default_max_tokens(self, thinks: bool, window: int | None) -> int | None:
        # Without a limit, a reply may fill what is left of the context.
        return None

    def adjust(self, prompt: Prompt, free_tokens: int | None) -> Prompt:
        # It refuses a request whose longest possible reply would not fit.
        if prompt.max_tokens is None or free_tokens is None:
            return prompt
        return replace(prompt, max_tokens=min(prompt.max_tokens, max(free_tokens, _SHORTEST_REPLY)))
