"""The providers that Synapse knows, and which of them a model's name points to."""

from __future__ import annotations

import re
from dataclasses import dataclass

from synapse.errors import ConfigError


@dataclass(frozen=True)
class Provider:
    """What is needed to reach a provider. With no `default_model`, the server is asked what it serves."""

    name: str
    title: str
    default_model: str | None
    default_url: str | None
    key_variables: tuple[str, ...] = ()
    #: Variables that give this provider's URL, beside `LLM_API_BASE_URL`.
    url_variables: tuple[str, ...] = ()
    #: It serves one vendor's models only.
    single_vendor: bool = False
    #: What to do when a prompt is too long.
    more_context: str = "Set LLM_MODEL to a model with a larger context"

    @property
    def key_variable(self) -> str | None:
        """The usual name of its key, if it needs one."""
        return self.key_variables[0] if self.key_variables else None

    @property
    def self_hosted(self) -> bool:
        """The model runs on the user's own hardware, at no charge."""
        return not self.key_variables

    @property
    def needs_url(self) -> bool:
        """It is a server of the user's own, so `default_url` is only a guess."""
        return self.self_hosted and self.default_url is not None


#: In the order in which their keys are looked for.
PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "anthropic",
            "Anthropic",
            "claude-sonnet-5-5",
            "https://api.anthropic.com",
            ("ANTHROPIC_API_KEY",),
            single_vendor=True,
        ),
        Provider(
            "openai",
            "OpenAI",
            "gpt-6.1-terra",
            "https://api.openai.com/v1",
            ("OPENAI_API_KEY",),
            single_vendor=True,
        ),
        Provider(
            "google",
            "Gemini",
            "gemini-3.8-flash",
            "https://generativelanguage.googleapis.com",
            ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
            ("GEMINI_API_BASE_URL",),
            single_vendor=True,
        ),
        Provider(
            "mistral",
            "Mistral",
            "mistral-medium-latest",
            "https://api.mistral.ai",
            ("MISTRAL_API_KEY",),
            single_vendor=True,
        ),
        Provider("groq", "Groq", "openai/gpt-oss-120b", "https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
        Provider(
            "openrouter",
            "OpenRouter",
            "anthropic/claude-sonnet-5.5",
            "https://openrouter.ai/api/v1",
            ("OPENROUTER_API_KEY",),
        ),
        Provider(
            "togetherai",
            "Together AI",
            "openai/gpt-oss-120b",
            "https://api.together.xyz/v1",
            ("TOGETHER_API_KEY",),
        ),
        Provider(
            "ollama",
            "Ollama",
            "qwen3.5:4b",
            "http://localhost:11434",
            url_variables=("OLLAMA_URL",),
            more_context="Raise OLLAMA_CONTEXT_LENGTH where Ollama runs (or the model's num_ctx)",
        ),
        Provider(
            "vllm", "vLLM", None, "http://localhost:8000/v1", more_context="Raise vLLM's --max-model-len"
        ),
        Provider(
            "llamacpp",
            "llama.cpp",
            None,
            "http://localhost:8080/v1",
            more_context="Raise llama-server's --ctx-size",
        ),
        Provider(
            "local",
            "The local model",
            "unsloth/Qwen3.5-4B-GGUF:Q4_K_M",
            None,
            more_context="Raise LLM_CONTEXT_WINDOW if the model holds more",
        ),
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
    """The provider of that name or alias."""
    key = name.strip().lower()
    if (provider := PROVIDERS.get(_ALIASES.get(key, key))) is None:
        raise ConfigError(f"There is no provider named {name!r}. Choose from {', '.join(PROVIDERS)}.")
    return provider


def provider_of(model: str) -> Provider | None:
    """The provider that a model's name points to, if any."""
    return next((PROVIDERS[name] for form, name in _NAMES if re.fullmatch(form, model, re.IGNORECASE)), None)
