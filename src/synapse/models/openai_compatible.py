"""The SDK models for servers that have OpenAI's chat completions or embeddings."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import httpx2
from openai import AsyncOpenAI, omit
from openai.resources import AsyncEmbeddings
from openai.resources.chat import AsyncChat, AsyncCompletions
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.tools import ToolDefinition

from synapse.models.memo import Memo
from synapse.models.tool_call_deltas import DeltaIndexer

if TYPE_CHECKING:
    from synapse.models.resolution import ModelConfig

#: The SDK insists on a key, even for a server that needs none.
_NO_KEY = "none"


class ChatCompletionsModel(OpenAIChatModel):
    """Renumbers streamed tool calls, and rewrites each tool's schema once instead of on every request."""

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _with_indexed_calls(super().streamed_response_cls)

    def customize_request_parameters(
        self, model_request_parameters: ModelRequestParameters
    ) -> ModelRequestParameters:
        rest = super().customize_request_parameters(replace(model_request_parameters, function_tools=[]))
        return replace(rest, function_tools=[*map(self._customized, model_request_parameters.function_tools)])

    @cached_property
    def _customized(self) -> Memo[ToolDefinition, ToolDefinition]:
        customize = super().customize_request_parameters
        return Memo(lambda tool: customize(ModelRequestParameters(function_tools=[tool])).function_tools[0])


@cache
def _with_indexed_calls(base: Any) -> type[OpenAIStreamedResponse]:
    class IndexedResponse(base):  # type: ignore[misc]
        async def validate_chunks(self) -> AsyncIterator[Any]:
            indexer = DeltaIndexer()
            async for chunk in super().validate_chunks():
                indexer.reindex(chunk)
                yield chunk

    return IndexedResponse


class _UncheckedCompletions(AsyncCompletions):
    """Sends messages and tools as `extra_body`, which the SDK does not walk. That halves a call's CPU time."""

    async def create(self, *, extra_body: Any = None, **fields: Any) -> Any:
        # The SDK searches lists for files to upload, but not tuples.
        bulk = {key: tuple(fields.pop(key)) for key in ("messages", "tools") if isinstance(fields[key], list)}
        return await super().create(messages=[], extra_body={**bulk, **(extra_body or {})}, **fields)


class _OrderedEmbeddings(AsyncEmbeddings):
    """Asks for plain numbers, which every server can give, and puts the rows in the order of the texts."""

    async def create(self, **fields: Any) -> Any:
        if self._client.api_key == _NO_KEY:
            fields["extra_headers"] = {"Authorization": omit}
        response = await super().create(encoding_format="float", **fields)
        # Gemini's form of this API leaves out an index of 0.
        response.data.sort(key=lambda row: row.index or 0)
        return response


class _Chat(AsyncChat):
    @cached_property
    def completions(self) -> AsyncCompletions:
        return _UncheckedCompletions(self._client)


class _Client(AsyncOpenAI):
    @cached_property
    def chat(self) -> AsyncChat:
        return _Chat(self)

    @cached_property
    def embeddings(self) -> AsyncEmbeddings:
        return _OrderedEmbeddings(self)


def openai_client(target: ModelConfig, http: httpx2.AsyncClient) -> AsyncOpenAI:
    """Build OpenAI's client for a target, with its own retries off."""
    return _Client(api_key=target.key or _NO_KEY, base_url=target.url, http_client=http, max_retries=0)


def embedding_model(target: ModelConfig, http: httpx2.AsyncClient) -> EmbeddingModel:
    """Build the model for a server's `/embeddings`."""
    from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel

    provider = OpenAICompatibleProvider(target.provider.name, openai_client=openai_client(target, http))
    return OpenAIEmbeddingModel(target.model, provider=provider)


def chat_model(
    target: ModelConfig,
    http: httpx2.AsyncClient,
    sdk_provider: Any = None,
    *,
    profile: OpenAIModelProfile | None = None,
    model_class: type[ChatCompletionsModel] = ChatCompletionsModel,
) -> ChatCompletionsModel:
    """Build the model. `sdk_provider` is pydantic-ai's class for the provider, if it has one."""
    client = openai_client(target, http)
    provider = (
        sdk_provider(openai_client=client)
        if sdk_provider
        else OpenAICompatibleProvider(target.provider.name, openai_client=client)
    )
    # A model's name says little about what the server behind a URL can do, so the server is left to refuse.
    permissive = OpenAIModelProfile(
        openai_chat_function_tools_require_reasoning_off=False, supports_json_schema_output=True
    )
    return model_class(target.model, provider=provider, profile=permissive | (profile or {}))
