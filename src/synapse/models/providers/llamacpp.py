"""llama.cpp's server (tools/server/ in its source), on its own or inside this process."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from synapse.models.capabilities import Capabilities, ServerInfo, positive, value_at
from synapse.models.providers.base import PLAIN_REPLY_TOKENS, THINKING_REPLY_TOKENS, Provider

if TYPE_CHECKING:
    from pydantic_ai.settings import ModelSettings as SdkSettings

    from synapse.models.messages import Prompt
    from synapse.models.resolution import ModelConfig


class LlamaCpp(Provider):
    name, title = "llamacpp", "llama.cpp"
    default_url: str | None = "http://localhost:8080/v1"
    more_context = "Raise llama-server's --ctx-size"

    async def probe(self, target: ModelConfig, server: ServerInfo) -> Capabilities:
        entry, properties = await server.served_model(), await server.ask("/props")
        return Capabilities(
            positive(value_at(properties, "default_generation_settings", "n_ctx")),
            value_at(properties, "chat_template_caps", "supports_tools") is not False,
            value_at(entry, "id"),
            positive(value_at(entry, "meta", "n_params")),
        )

    def unsupported(self, target: ModelConfig, prompt: Prompt) -> set[str]:
        return set()

    def default_max_tokens(self, thinks: bool, window: int | None) -> int | None:
        return THINKING_REPLY_TOKENS

    def adjust(self, prompt: Prompt, free_tokens: int | None) -> Prompt:
        if not prompt.force_tool:
            return prompt
        return replace(prompt, tools=[tool for tool in prompt.tools if tool.name == prompt.force_tool])

    def sdk_settings(self, prompt: Prompt) -> SdkSettings:
        # It reads `tool_choice` only as a string and ignores a named tool, so that tool is offered alone.
        return {"tool_choice": "required"} if prompt.force_tool else {}


class Local(LlamaCpp):
    """The server that `synapse.models.local` starts."""

    name, title = "local", "The local model"
    default_model = "unsloth/Qwen3.5-4B-GGUF:Q4_K_M"
    default_url = None
    more_context = "Raise LLM_CONTEXT_WINDOW if the model holds more"

    def default_max_tokens(self, thinks: bool, window: int | None) -> int | None:
        return PLAIN_REPLY_TOKENS
