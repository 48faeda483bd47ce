"""OpenAI, and the servers that speak its chat completions with habits of their own."""

from __future__ import annotations

from collections.abc import AsyncIterator
from functools import cache
from typing import Any

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.models import Model as SdkModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider

from synapse.models.resolution import ModelConfig
from synapse.models.tool_call_deltas import DeltaIndexer


def openai_model(target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
    """The model for any provider that the OpenAI SDK reaches."""
    name = target.provider.name
    client = AsyncOpenAI(api_key=target.key or "none", base_url=target.url, http_client=http, max_retries=0)
    provider = _provider(name, client)
    if name == "openai" and not target.base_url:
        # OpenAI's reasoning models take tools only through the Responses API.
        settings = OpenAIResponsesModelSettings(openai_store=False)
        return OpenAIResponsesModel(target.model, provider=provider, settings=settings)
    _skip_transform(client)
    # Behind a URL, a model's name says little of what the server can do. The server is left to refuse.
    profile = OpenAIModelProfile(
        openai_chat_function_tools_require_reasoning_off=False, supports_json_schema_output=True
    )
    if name == "togetherai":
        # Its API has only `max_tokens`, and without that it ends a reply at 2048.
        profile["openai_chat_supports_max_completion_tokens"] = False
    base: type[OpenAIChatModel] = OpenAIChatModel
    if name == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel

        base = OpenRouterModel
    model: SdkModel = _mended(base)(target.model, provider=provider, profile=profile)
    return model


def _provider(name: str, client: AsyncOpenAI) -> Provider[AsyncOpenAI]:
    from pydantic_ai.providers import infer_provider_class
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    if name in ("groq", "llamacpp", "local"):
        return OpenAICompatibleProvider(name, openai_client=client)
    kind: Any = infer_provider_class(name.replace("togetherai", "together"))
    provider: Provider[AsyncOpenAI] = kind(openai_client=client)
    return provider


@cache
def _mended(base: Any) -> Any:
    """The model class, with streams whose tool calls are numbered afresh."""

    class Mended(base):  # type: ignore[misc]
        @property
        def streamed_response_cls(self) -> Any:
            return _renumbered(super().streamed_response_cls)

    return Mended


@cache
def _renumbered(base: Any) -> Any:
    class Renumbered(base):  # type: ignore[misc]
        async def validate_chunks(self) -> AsyncIterator[Any]:
            numbering = DeltaIndexer()
            async for chunk in super().validate_chunks():
                numbering.mend(chunk)
                yield chunk

    return Renumbered


def _skip_transform(client: AsyncOpenAI) -> None:
    """The SDK walks all messages and tools against their types to change nothing, which is half of a call's
    CPU time. What is given as `extra_body` is sent as it is, and a tuple is not searched for files."""
    create: Any = client.chat.completions.create

    async def direct(*, extra_body: Any = None, **fields: Any) -> Any:
        bulk = {
            name: tuple(fields.pop(name))
            for name in ("messages", "tools")
            if isinstance(fields.get(name), list)
        }
        return await create(messages=[], extra_body={**bulk, **(extra_body or {})}, **fields)

    client.chat.completions.create = direct  # type: ignore[method-assign]
