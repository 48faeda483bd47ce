"""Mistral's API: OpenAI's chat completions, except that any unknown field is refused."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from synapse.models.messages import Message, Prompt
from synapse.models.providers.base import Provider

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.models import Model as SdkModel
    from pydantic_ai.settings import ModelSettings as SdkSettings

    from synapse.models.resolution import ModelConfig

_FILLER = Message("assistant", "OK")


class Mistral(Provider):
    name, title = "mistral", "Mistral"
    default_model = "mistral-medium-latest"
    default_url = "https://api.mistral.ai"
    key_variables = ("MISTRAL_API_KEY",)
    single_vendor = True

    def api_root(self, url: str) -> str:
        return f"{url.removesuffix('/v1')}/v1"

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        from synapse.models.openai_compatible import chat_model

        return chat_model(
            target,
            http,
            profile={"tool_call_id_length": 9, "openai_chat_supports_max_completion_tokens": False},
        )

    def unsupported(self, target: ModelConfig, prompt: Prompt) -> set[str]:
        return {"prefill", "grammar"}

    def default_max_tokens(self, thinks: bool, window: int | None) -> int | None:
        # Without a limit, a reply may fill the context. With one, a prompt that leaves less room is refused.
        return None

    def adjust(self, prompt: Prompt, free_tokens: int | None) -> Prompt:
        # Its chat template refuses a user's message straight after a tool's, as follows an interrupted run.
        messages: list[Message] = []
        for message in prompt.messages:
            if message.role == "user" and messages and messages[-1].role == "tool":
                messages.append(_FILLER)
            messages.append(message)
        return replace(prompt, messages=messages)

    def sdk_settings(self, prompt: Prompt) -> SdkSettings:
        from openai import omit

        # It has no such field, and always reports usage.
        return {"extra_body": {"stream_options": omit}}
