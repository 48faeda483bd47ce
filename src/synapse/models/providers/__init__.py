"""The providers, one to a file, and which of them a model's name points to."""

from __future__ import annotations

import re

from synapse.errors import ConfigError
from synapse.models.providers.anthropic import Anthropic
from synapse.models.providers.base import Provider
from synapse.models.providers.google import Google
from synapse.models.providers.groq import Groq
from synapse.models.providers.llamacpp import LlamaCpp, Local
from synapse.models.providers.mistral import Mistral
from synapse.models.providers.ollama import Ollama
from synapse.models.providers.openai import OpenAI
from synapse.models.providers.openrouter import OpenRouter
from synapse.models.providers.together import Together
from synapse.models.providers.vllm import Vllm

__all__ = ["PROVIDERS", "Provider", "provider_named", "provider_of"]

#: In the order in which their keys are looked for.
PROVIDERS: dict[str, Provider] = {
    kind.name: kind()
    for kind in (
        Anthropic,
        OpenAI,
        Google,
        Mistral,
        Groq,
        OpenRouter,
        Together,
        Ollama,
        Vllm,
        LlamaCpp,
        Local,
    )
}

_ALIASES = {"gemini": "google", "together": "togetherai", "llama.cpp": "llamacpp"}

#: The first match wins.
_NAMES = (
    (r".*\.gguf|[\w.-]+/[\w.-]+-gguf(:\w+)?", "local"),
    (r"(models/)?gemini[^/:]*", "google"),
    (r"hf\.co/.+", "ollama"),
    (r".+/.+", "openrouter"),
    (r"ft:(gpt|o\d).*", "openai"),
    (r".+:.+", "ollama"),
    (r"claude.*", "anthropic"),
    (r"(gpt-(?!oss)|chatgpt|codex|o\d(-|$)).*", "openai"),
    (r"(open-)?(mi[sx]|minis|codes|devs|magis|pix)tral-.+", "mistral"),
)


def provider_named(name: str) -> Provider:
    """Return the provider with that name or alias."""
    key = name.strip().lower()
    if (provider := PROVIDERS.get(_ALIASES.get(key, key))) is None:
        raise ConfigError(f"There is no provider named {name!r}. Choose from {', '.join(PROVIDERS)}.")
    return provider


def provider_of(model: str) -> Provider | None:
    """Return the provider that a model's name points to, if any."""
    return next((PROVIDERS[name] for form, name in _NAMES if re.fullmatch(form, model, re.IGNORECASE)), None)
