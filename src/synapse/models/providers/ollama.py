"""Ollama, through its OpenAI-compatible API (openai/openai.go in its source)."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from synapse.models.capabilities import Capabilities, ServerInfo, objects_at, positive, value_at
from synapse.models.providers.base import THINKING_REPLY_TOKENS, Provider

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.models import Model as SdkModel

    from synapse.models.messages import Prompt
    from synapse.models.resolution import ModelConfig

#: The largest context that Ollama gives by default with less than 48 GB of GPU memory.
_DEFAULT_CONTEXT = 32768


class Ollama(Provider):
    name, title = "ollama", "Ollama"
    default_model = "qwen3.5:4b"
    default_embedding_model = "nomic-embed-text"
    default_url = "http://localhost:11434"
    url_variables = ("OLLAMA_URL",)
    more_context = "Raise OLLAMA_CONTEXT_LENGTH where Ollama runs (or the model's num_ctx)"
    truncates_prompts = True

    def missing_model(self, target: ModelConfig, listing: Any) -> str | None:
        if _entry(target.model, objects_at(listing, "data"), "id"):
            return None
        return f"Ollama lacks {target.model}. Run `ollama pull {target.model}`."

    async def probe(self, target: ModelConfig, server: ServerInfo) -> Capabilities:
        shown = await server.ask("/api/show", {"model": target.model})
        if value_at(shown, "details"):
            # The context is settled when the model is loaded, which a request with no prompt does.
            await server.ask("/api/generate", {"model": target.model, "stream": False}, slow=True)
        loaded = _entry(target.model, objects_at(await server.ask("/api/ps"), "models"), "name")
        stated = dict(
            re.findall(r"^(\w+) +(\d+(?:\.\d+)?) *$", str(value_at(shown, "parameters")), re.MULTILINE)
        )
        facts = value_at(shown, "model_info") or {}
        trained = next((positive(facts[name]) for name in facts if name.endswith(".context_length")), None)
        features = value_at(shown, "capabilities")
        return Capabilities(
            positive(value_at(loaded, "context_length"))
            or int(float(stated.get("num_ctx", 0)))
            or min(trained or _DEFAULT_CONTEXT, _DEFAULT_CONTEXT),
            not features or "tools" in features,
            parameters=positive(facts.get("general.parameter_count")),
            # This API sets both to 1 unless they are sent, whatever the Modelfile or Ollama's defaults say.
            temperature=float(stated.get("temperature", 0.8)),
            top_p=float(stated.get("top_p", 0.9)),
        )

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        from pydantic_ai.providers.ollama import OllamaProvider

        from synapse.models.openai_compatible import chat_model

        return chat_model(target, http, OllamaProvider)

    def unsupported(self, target: ModelConfig, prompt: Prompt) -> set[str]:
        # It ignores `tool_choice` without an error.
        return {"prefill", "force"}

    def default_max_tokens(self, thinks: bool, window: int | None) -> int | None:
        return min(THINKING_REPLY_TOKENS, window or THINKING_REPLY_TOKENS)

    def is_malformed_call(self, error: dict[str, Any]) -> bool:
        return str(error.get("message")).startswith("error parsing tool call")

    def explain(
        self, target: ModelConfig, status: int | None, error: dict[str, Any], said: str
    ) -> str | None:
        if status != 404:
            return None
        return f"{target.where} answered 404 ({said}). Run `ollama pull {target.model}`, or set LLM_MODEL."


def _entry(model: str, entries: list[dict[str, Any]], field: str) -> dict[str, Any] | None:
    """Find a model in one of Ollama's lists. Names ignore case, and one with no tag means `latest`."""
    names = (model.lower(), f"{model.lower()}:latest")
    return next((entry for entry in entries if str(entry.get(field)).lower() in names), None)
