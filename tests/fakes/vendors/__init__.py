"""Stand-ins for each provider's API that refuse what the real one refuses. Each rule names its source."""

from tests.fakes.vendors.base import Refusal, check_claude_tool, check_openai_tool
from tests.fakes.vendors.compatible import (
    ChatCompletions,
    Groq,
    LlamaCpp,
    Mistral,
    Ollama,
    OpenRouter,
    Together,
    Vllm,
)
from tests.fakes.vendors.native import Anthropic, Gemini, OpenAIResponses

__all__ = ["VENDORS", "Refusal", "check_claude_tool", "check_openai_tool"]

VENDORS = [
    *(Anthropic, OpenAIResponses, ChatCompletions, Gemini, Mistral, Groq),
    *(OpenRouter, Together, Ollama, Vllm, LlamaCpp),
]
