"""Each provider's SDK client. Only the SDK that is used gets imported."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai.exceptions import UnsupportedSettingWarning
from pydantic_ai.models import Model as SdkModel
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from synapse.models.memo import Memo
from synapse.models.resolution import ModelConfig
from synapse.models.tool_call_deltas import DeltaIndexer

# A prompt's temperature and stop are wishes: a model that has no such setting answers without.
warnings.filterwarnings("ignore", category=UnsupportedSettingWarning)
warnings.filterwarnings("ignore", "Sampling parameters", UserWarning)


def sdk_model(target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
    """The pydantic-ai model for a target. The SDK's own retries are off."""
    build = {"anthropic": _anthropic, "google": _google, "mistral": _mistral}.get(
        target.provider.name, _openai
    )
    model = build(target, http)
    _remember_schemas(model)
    return model


def _remember_schemas(model: SdkModel) -> None:
    """pydantic-ai rewrites every tool's schema for the provider on every request. Once is enough."""
    customize = model.customize_request_parameters

    def rewrite(tool: ToolDefinition) -> ToolDefinition:
        return customize(ModelRequestParameters(function_tools=[tool])).function_tools[0]

    rewritten = Memo(rewrite)

    def remembered(model_request_parameters: ModelRequestParameters) -> ModelRequestParameters:
        tools = [*map(rewritten, model_request_parameters.function_tools)]
        return replace(customize(replace(model_request_parameters, function_tools=[])), function_tools=tools)

    model.customize_request_parameters = remembered  # type: ignore[method-assign]


def _anthropic(target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(
        api_key=target.key or "none", base_url=target.url, http_client=http, max_retries=0
    )
    return AnthropicModel(target.model, provider=AnthropicProvider(anthropic_client=client))


def _google(target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(api_key=target.key or "none", base_url=target.url, http_client=http)
    return GoogleModel(target.model.removeprefix("models/"), provider=provider)


def _mistral(target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
    from pydantic_ai.models.mistral import MistralModel
    from pydantic_ai.providers.mistral import MistralProvider

    provider = MistralProvider(api_key=target.key or "none", base_url=target.url, http_client=http)

    class Renumbered(MistralModel):
        async def _process_streamed_response(self, *arguments: Any, **options: Any) -> Any:
            stream: Any = await super()._process_streamed_response(*arguments, **options)
            numbering, read = DeltaIndexer(), stream._map_chunk

            def mended(chunk: Any) -> Any:
                numbering.mend(chunk)
                return read(chunk)

            stream._map_chunk = mended
            return stream

    return Renumbered(target.model, provider=provider)


def _openai(target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
    from synapse.models.compatible import openai_model

    return openai_model(target, http)
