"""One request to a provider, streamed, with retries and its cost."""

from __future__ import annotations

import asyncio
import itertools
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model as SdkModel
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings as SdkSettings
from pydantic_ai.tools import ToolDefinition

from synapse.core.usage import Usage
from synapse.errors import ModelError, SynapseError
from synapse.models import conversion
from synapse.models import errors as failures
from synapse.models.memo import Memo
from synapse.models.messages import Message, Prompt, Reply, ToolSpec
from synapse.models.resolution import ModelConfig
from synapse.models.settings import ModelSettings
from synapse.models.streaming import Speech

OnText = Callable[[str], None]

_log = logging.getLogger(__name__)


class Endpoint:
    """Sends a prompt as it stands. A feature that the server will not take raises `failures.UnsupportedFeature`."""

    def __init__(self, target: ModelConfig, sdk: SdkModel, config: ModelSettings) -> None:
        self.target, self.sdk, self.config = target, sdk, config
        self._message = Memo(conversion.to_sdk)
        self._tool = Memo(_definition)
        self._streams = True

    async def send(self, prompt: Prompt, speech: Speech) -> Reply:
        """The reply as the server gave it. A prefill is sent as the start of the assistant's turn."""
        items = [*map(self._message, prompt.messages)]
        if prompt.prefill:
            items.append(conversion.to_sdk(Message("assistant", prompt.prefill.rstrip())))
        messages = conversion.conversation(items, prompt.image_url)
        if self.sdk.profile.get("tool_call_id_length"):
            # Mistral's models take only ids of their own form, and a direct request does not see to that.
            messages = self.sdk.prepare_messages(messages)
        for attempt in itertools.count():
            try:
                response = await self._request(messages, prompt, speech.add)
                break
            except SynapseError:
                raise
            except (
                Exception
            ) as error:  # The SDKs do not check what a server sends, and fail in any way on it.
                if prompt.tools and (call := failures.rejected_call(error)):
                    # The gate checks it like any other call, and tells the model what is wrong.
                    response = ai.ModelResponse([ai.ToolCallPart(*call)])
                    break
                await self._recover(error, prompt, attempt)
            speech.restart()
        message = conversion.from_sdk(response)
        if response.finish_reason == "content_filter" and not message.calls:
            reason = (response.provider_details or {}).get("refusal", "its content filter stopped the reply")
            raise ModelError(f"{self.target.model} declined: {' '.join(str(reason).split())}")
        return Reply(message, self._usage(response), response.finish_reason == "length")

    async def _recover(self, error: Exception, prompt: Prompt, attempt: int) -> None:
        """Waits until the next try is due, or raises."""
        explained = failures.explain(error, self.target, self.config.timeout)
        uses = {
            "tools": prompt.tools,
            "schema": prompt.schema,
            "force": prompt.force_tool,
            "prefill": prompt.prefill,
            "stop": prompt.stop,
        }
        if feature := failures.refused_feature(error, {name for name, used in uses.items() if used}):
            raise failures.UnsupportedFeature(str(explained), feature) from error
        wait = failures.wait_before_retry(error, attempt)
        if wait is None or attempt >= self.config.retries:
            raise explained from error
        _log.info("Trying again in %.1f s: %s", wait, explained)
        await asyncio.sleep(wait)

    async def _request(
        self, messages: list[ai.ModelMessage], prompt: Prompt, on_text: OnText
    ) -> ai.ModelResponse:
        options: dict[str, Any] = {
            "model_settings": self._settings(prompt),
            "model_request_parameters": self._parameters(prompt),
            "instrument": False,
        }
        async with asyncio.timeout(self.config.timeout):
            if self._streams:
                try:
                    return await self._stream(messages, options, on_text)
                except errors.ModelEmptyResponseError:
                    # That is how a whole reply looks to a client that asked for a stream.
                    if not self.target.base_url:
                        raise
            response = self._whole(await model_request(self.sdk, messages, **options))
            self._streams = False
            return response

    async def _stream(
        self, messages: list[ai.ModelMessage], options: dict[str, Any], on_text: OnText
    ) -> ai.ModelResponse:
        async with model_request_stream(self.sdk, messages, **options) as stream:
            async for event in stream:
                if isinstance(event, ai.PartStartEvent) and isinstance(event.part, ai.TextPart):
                    text = event.part.content
                elif isinstance(event, ai.PartDeltaEvent) and isinstance(event.delta, ai.TextPartDelta):
                    text = event.delta.content_delta
                else:
                    continue
                if text:
                    on_text(text)
            return self._whole(stream.get())

    def _whole(self, response: ai.ModelResponse) -> ai.ModelResponse:
        """The response, unless it is empty or the server gave up on it."""
        if not (response.parts or response.finish_reason):
            raise errors.ModelEmptyResponseError(self.target.model, "The reply was empty")
        stated = (response.provider_details or {}).get("finish_reason")
        if response.finish_reason == "error" or stated in ("error", "abort"):
            raise failures.Unfinished(self.target.model, f"it ended with {stated}")
        if not stated and response.finish_reason != "content_filter" and not self.target.is_gateway:
            raise failures.Unfinished(self.target.model, "it broke off")
        return response

    def _settings(self, prompt: Prompt) -> SdkSettings:
        settings = SdkSettings(max_tokens=prompt.max_tokens or self.config.max_tokens)
        if prompt.temperature is not None:
            settings["temperature"] = prompt.temperature
            if self.target.provider.name == "anthropic":
                # Later versions of the API have no temperature.
                settings["extra_headers"] = {"anthropic-version": "2023-06-01"}
        if prompt.stop:
            settings["stop_sequences"] = list(prompt.stop)
        if prompt.force_tool:
            settings["tool_choice"] = [prompt.force_tool]
        elif prompt.tools or len(prompt.messages) > 1:
            # Writing to the cache costs extra, which a one-off prompt never earns back.
            settings["cache"] = True
        return settings

    def _parameters(self, prompt: Prompt) -> ModelRequestParameters:
        parameters = ModelRequestParameters(
            function_tools=[*map(self._tool, prompt.tools)],
            instruction_parts=[ai.InstructionPart(content=conversion.encodable(prompt.system))]
            if prompt.system
            else None,
        )
        if prompt.schema is None:
            return parameters
        strict = False if conversion.has_open_object(prompt.schema) else None
        output = OutputObjectDefinition(dict(prompt.schema), name="reply", strict=strict)
        return replace(parameters, output_mode="native", output_object=output, prompted_output_template=False)

    def _usage(self, response: ai.ModelResponse) -> Usage:
        used = response.usage
        return Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, self._cost(response))

    def _cost(self, response: ai.ModelResponse) -> float:
        if self.target.provider.self_hosted:
            return 0.0
        if (billed := (response.provider_details or {}).get("cost")) is not None:
            return float(billed)
        if not response.model_name:
            return 0.0
        try:
            return float(response.cost().total_price)
        except (LookupError, ValueError):
            return 0.0


def _definition(tool: ToolSpec) -> ToolDefinition:
    # Strict mode has limits of its own on schemas, and the gate checks arguments anyway.
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=dict(tool.schema), strict=False
    )
