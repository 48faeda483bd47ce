"""OpenAI, and the servers that speak its chat completions with habits of their own."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.models import Model as SdkModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider

from synapse.models.arguments import parse_arguments
from synapse.models.targets import Target


def openai_model(target: Target, http: httpx2.AsyncClient) -> SdkModel:
    """The model for any provider that the OpenAI SDK reaches."""
    name = target.provider.name
    client = AsyncOpenAI(api_key=target.key or "none", base_url=target.url, http_client=http, max_retries=0)
    provider = _provider(name, client)
    if name == "openai" and not target.base_url:
        # OpenAI's reasoning models take tools only through the Responses API.
        settings = OpenAIResponsesModelSettings(openai_store=False)
        return OpenAIResponsesModel(target.model, provider=provider, settings=settings)
    # Behind a URL, a model's name says little of what the server can do. The server is left to refuse.
    profile = OpenAIModelProfile(
        openai_chat_function_tools_require_reasoning_off=False, supports_json_schema_output=True
    )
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
            numbering = _Numbering()
            async for chunk in super().validate_chunks():
                if chunk.choices and chunk.choices[0].delta:
                    for piece in chunk.choices[0].delta.tool_calls or ():
                        numbering.place(piece)
                yield chunk

    return Renumbered


@dataclass
class _Call:
    number: int
    id: str | None
    name: str = ""
    arguments: str = ""

    @property
    def whole(self) -> bool:
        return self.arguments.rstrip().endswith("}") and parse_arguments(self.arguments) is not None


class _Numbering:
    """Some servers give every streamed call the same index, or none; some repeat the name in each piece."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}
        self._by_id: dict[tuple[int | None, str], _Call] = {}

    def place(self, piece: Any) -> None:
        """Gives a piece the index of the call that it belongs to."""
        if (function := piece.function) is None:
            return
        call = self._by_id.get((piece.index, piece.id)) or self._by_index.get(piece.index)
        if call is None and not function.name and piece.index is None and self._calls:
            call = self._calls[-1]
        if call is None or self._begins_another(call, piece):
            call = _Call(len(self._calls), piece.id)
            self._calls.append(call)
            if piece.id:
                self._by_id[piece.index, piece.id] = call
        else:
            piece.id = None if call.id else piece.id
            function.name = None if function.name == call.name else function.name
        call.name += function.name or ""
        call.arguments += function.arguments if isinstance(function.arguments, str) else ""
        self._by_index[piece.index] = call
        piece.index = call.number

    def _begins_another(self, call: _Call, piece: Any) -> bool:
        name = piece.function.name
        if not (name and call.name):
            return False
        if piece.id and call.id and piece.id != call.id:
            return True
        return call.whole and bool(name != call.name or piece.function.arguments)
