"""The settings of models and of the router."""

from __future__ import annotations

from typing import Literal

from synapse.settings.sections import Section, setting


class ModelSettings(Section):
    """Model"""

    provider: str | None = setting(
        "LLM_PROVIDER",
        doc="anthropic, openai, google (or gemini), mistral, groq, openrouter, togetherai, ollama, vllm, "
        "llamacpp or local. Unset: from the model's name, else the first key that is set.",
    )
    model: str | None = setting(
        "LLM_MODEL", "CHAT_MODEL_ID", "GEMINI_MODEL", doc="The model's name. Unset: the provider's default."
    )
    api_key: str | None = setting(
        "LLM_API_KEY", secret=True, doc="The key of the main provider. On its own it means Gemini."
    )
    anthropic_key: str | None = setting("ANTHROPIC_API_KEY", secret=True, doc="Anthropic's key.")
    openai_key: str | None = setting("OPENAI_API_KEY", secret=True, doc="OpenAI's key.")
    google_key: str | None = setting("GOOGLE_API_KEY", "GEMINI_API_KEY", secret=True, doc="Gemini's key.")
    mistral_key: str | None = setting("MISTRAL_API_KEY", secret=True, doc="Mistral's key.")
    groq_key: str | None = setting("GROQ_API_KEY", secret=True, doc="Groq's key.")
    openrouter_key: str | None = setting("OPENROUTER_API_KEY", secret=True, doc="OpenRouter's key.")
    together_key: str | None = setting("TOGETHER_API_KEY", secret=True, doc="Together AI's key.")
    base_url: str | None = setting(
        "LLM_API_BASE_URL", doc="The main provider's URL. With openai, any server that has /chat/completions."
    )
    gemini_url: str | None = setting("GEMINI_API_BASE_URL", doc="Gemini's URL.")
    ollama_url: str | None = setting("OLLAMA_URL", doc="Ollama's URL, with or without /v1.")
    max_tokens: int | None = setting(
        "LLM_MAX_TOKENS",
        minimum=1,
        doc="Tokens in one reply, thinking included. Unset: 32000 for a model that thinks, else at least 8000.",
    )
    timeout: float = setting(
        "LLM_TIMEOUT",
        default=300,
        minimum=0.001,
        doc="Seconds that one reply may take. Unset, `local` gets an hour.",
    )
    retries: int = setting(
        "LLM_RETRIES", default=3, minimum=0, maximum=20, doc="Further tries when the server is busy or down."
    )
    context_window: int | None = setting(
        "LLM_CONTEXT_WINDOW",
        minimum=256,
        doc="Tokens that the main model can hold. Unset: as its provider says; 32768 at most for `local`.",
    )
    mode: Literal["auto", "native", "proxy"] = setting(
        "SYNAPSE_MODE",
        default="auto",
        doc="How tools are called: natively, as JSON in the reply's text, or natively until the server refuses.",
    )
    small: bool | None = setting(
        "LLM_SMALL",
        doc="Lead the main model through short steps of one decision each. Unset: if it is below 7B parameters.",
    )
    threads: int | None = setting(
        "LLM_THREADS", minimum=1, doc="CPU threads of the local model. Unset: one for each core."
    )
    download: bool = setting(
        "LLM_DOWNLOAD", default=False, doc="Download the local model, if it is missing, without asking."
    )


class RouterSettings(Section):
    """Router"""

    auto_route: bool = setting(
        "SYNAPSE_AUTO_ROUTE", default=True, doc="Send each type of task to its own model, where one is set."
    )
    architect: str | None = setting("SYNAPSE_TASK_MODEL_ARCHITECT", doc="The model for design work.")
    codegen: str | None = setting("SYNAPSE_TASK_MODEL_CODEGEN", doc="The model that writes code.")
    fix: str | None = setting("SYNAPSE_TASK_MODEL_FIX", doc="The model that fixes bugs.")
    review: str | None = setting("SYNAPSE_TASK_MODEL_REVIEW", doc="The model that reviews code.")
    test: str | None = setting("SYNAPSE_TASK_MODEL_TEST", doc="The model that writes tests.")
