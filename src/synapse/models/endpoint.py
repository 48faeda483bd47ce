"""Sends one prompt to a provider: streams the reply, retries, checks how it ended and counts its cost."""

from __future__ import annotations

import asyncio
import itertools
import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

from pydantic_ai import exceptions as sdk_errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model as SdkModel
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings as SdkSettings
from pydantic_ai.tools import ToolDefinition

from synapse.errors import SynapseError
from synapse.models import conversion, errors
from synapse.models.capabilities import Capabilities
from synapse.models.memo import Memo
from synapse.models.messages import FailedAttempt, IncompleteReply, Message, Prompt, Reply, ToolSpec
from synapse.models.pricing import usage_of
from synapse.models.resolution import ModelConfig
from synapse.models.schemas import has_open_object
from synapse.models.settings import ModelSettings
from synapse.models.streaming import TextStreamFilter

#: How servers say that the model finished its reply. Any other finish reason, or none, means that it did not.
_FINISHED = {
    *("stop", "stop_sequence", "end_turn", "eos", "eos_token", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
}
_OUT_OF_TOKENS = {"length", "model_length", "max_tokens"}
#: The user is told of a wait of at least this many seconds.
_LONG_WAIT = 3.0

_log = logging.getLogger(__name__)

# A model that has no temperature or stop setting answers without it.
warnings.filterwarnings("ignore", category=sdk_errors.UnsupportedSettingWarning)
warnings.filterwarnings("ignore", "Sampling parameters", UserWarning)


class Endpoint:
    """Sends a prompt as it stands. A part of it that the server refuses raises `UnsupportedFeature`."""

    def __init__(
        self, target: ModelConfig, sdk: SdkModel, config: ModelSettings, capabilities: Capabilities
    ) -> None:
        self.target, self.sdk, self.config, self.capabilities = target, sdk, config, capabilities
        self._message = Memo(partial(conversion.to_sdk, mark_failed=target.provider.marks_failed_results))
        self._tool = Memo(_definition)
        self._streams = True

    async def send(
        self, prompt: Prompt, text: TextStreamFilter, on_failure: Callable[[FailedAttempt], None]
    ) -> Reply:
        """Return the first reply that ends normally or at the token limit. Report every other attempt."""
        messages = self._messages(prompt)
        for attempt in itertools.count():
            received: list[StreamedResponse | ai.ModelResponse] = []
            try:
                return self._reply(prompt, await self._request(messages, prompt, text.add, received))
            except asyncio.CancelledError:
                on_failure(FailedAttempt(usage_of(self.target, self.sdk, prompt, _so_far(received))))
                raise
            # The SDKs do not validate what a server sends, so they can raise anything.
            except Exception as error:
                if prompt.tools and (call := self.target.provider.rejected_call(errors.fields(error))):
                    # The gate checks it like any other call, and tells the model what is wrong.
                    response = ai.ModelResponse([ai.ToolCallPart(*call)], finish_reason="tool_call")
                    return self._reply(prompt, response)
                if received or errors.may_be_billed(error, self.target):
                    on_failure(FailedAttempt(usage_of(self.target, self.sdk, prompt, _so_far(received))))
                if isinstance(error, SynapseError):
                    raise
                await self._wait_or_raise(error, prompt, attempt, _so_far(received), on_failure)
            text.restart()
        raise AssertionError

    async def _wait_or_raise(
        self,
        error: Exception,
        prompt: Prompt,
        attempt: int,
        partial_reply: ai.ModelResponse,
        on_failure: Callable[[FailedAttempt], None],
    ) -> None:
        explained = errors.explain(error, self.target, self.config.timeout)
        if not partial_reply.parts and (
            refusal := errors.refusal(error, self.target, prompt, str(explained))
        ):
            raise refusal from error
        wait = errors.wait_before_retry(error, self.target, attempt)
        if wait is None or attempt >= self.config.retries:
            if partial_reply.parts or isinstance(error, errors.AbnormalEnd):
                raise IncompleteReply(str(explained)) from error
            raise explained from error
        _log.info("Trying again in %.1f s: %s", wait, explained)
        if wait >= _LONG_WAIT:
            on_failure(FailedAttempt(note=f"{self.target.where} is busy. Trying again in {wait:.0f} s."))
        await asyncio.sleep(wait)

    def _messages(self, prompt: Prompt) -> list[ai.ModelMessage]:
        items = [*map(self._message, prompt.messages)]
        if prompt.prefill:
            items.append(conversion.to_sdk(Message("assistant", prompt.prefill.rstrip())))
        messages = conversion.conversation(items, prompt.image_url)
        # Some models take call ids of one form only, and a direct request does not rewrite them.
        return (
            self.sdk.prepare_messages(messages) if self.sdk.profile.get("tool_call_id_length") else messages
        )

    async def _request(
        self,
        messages: list[ai.ModelMessage],
        prompt: Prompt,
        on_text: Callable[[str], None],
        received: list[StreamedResponse | ai.ModelResponse],
    ) -> ai.ModelResponse:
        """Make one attempt. Its stream or response goes into `received`, so that a failure can be priced."""
        options: dict[str, Any] = {
            "model_settings": self._settings(prompt),
            "model_request_parameters": self._parameters(prompt),
            "instrument": False,
        }
        async with asyncio.timeout(self.config.timeout):
            if self._streams:
                try:
                    async with model_request_stream(self.sdk, messages, **options) as stream:
                        received.append(stream)
                        async for event in stream:
                            if text := _text_of(event):
                                on_text(text)
                    return self._checked(stream.get())
                except sdk_errors.ModelEmptyResponseError:
                    # A server that cannot stream sends one JSON body, which reads as an empty stream.
                    if not self.target.base_url:
                        raise
            received.append(response := await model_request(self.sdk, messages, **options))
            self._streams = False
            return self._checked(response)

    def _checked(self, response: ai.ModelResponse) -> ai.ModelResponse:
        """Return the response if it ended normally or at the token limit. Raise otherwise."""
        details = response.provider_details or {}
        stated = str(details.get("finish_reason") or "")
        if response.finish_reason == "content_filter":
            reason = details.get("refusal") or f"it ended with {stated or details.get('block_reason')}"
            raise IncompleteReply(f"{self.target.model} declined: {' '.join(str(reason).split())}")
        if response.finish_reason == "length" or stated.lower() in _OUT_OF_TOKENS:
            return replace(response, finish_reason="length")
        if stated.lower() in _FINISHED:
            return response
        if not (response.parts or stated):
            raise sdk_errors.ModelEmptyResponseError(self.target.model, "The reply was empty")
        raise errors.AbnormalEnd(self.target.model, f"it ended with {stated}" if stated else "it broke off")

    def _reply(self, prompt: Prompt, response: ai.ModelResponse) -> Reply:
        usage = usage_of(self.target, self.sdk, prompt, response)
        return Reply(conversion.from_sdk(response), usage, response.finish_reason == "length")

    def _settings(self, prompt: Prompt) -> SdkSettings:
        given = {
            "max_tokens": prompt.max_tokens,
            "temperature": self.capabilities.temperature
            if prompt.temperature is None
            else prompt.temperature,
            "top_p": self.capabilities.top_p,
            "stop_sequences": list(prompt.stop) or None,
        }
        settings = cast(SdkSettings, {name: value for name, value in given.items() if value is not None})
        if prompt.force_tool:
            settings["tool_choice"] = [prompt.force_tool]
        elif prompt.tools or len(prompt.messages) > 1:
            # Writing to the cache costs extra, which a one-off prompt never earns back.
            settings["cache"] = True
        return settings | self.target.provider.sdk_settings(prompt)

    def _parameters(self, prompt: Prompt) -> ModelRequestParameters:
        system = [ai.InstructionPart(content=conversion.encodable(prompt.system))] if prompt.system else None
        parameters = ModelRequestParameters(
            function_tools=[*map(self._tool, prompt.tools)], instruction_parts=system
        )
        if prompt.schema is None:
            return parameters
        strict = False if has_open_object(prompt.schema) else None
        output = OutputObjectDefinition(dict(prompt.schema), name="reply", strict=strict)
        return replace(parameters, output_mode="native", output_object=output, prompted_output_template=False)


def _so_far(received: list[StreamedResponse | ai.ModelResponse]) -> ai.ModelResponse:
    last = received[-1] if received else ai.ModelResponse([])
    return last if isinstance(last, ai.ModelResponse) else last.get()


def _text_of(event: ai.ModelResponseStreamEvent) -> str:
    if isinstance(event, ai.PartStartEvent) and isinstance(event.part, ai.TextPart):
        return event.part.content
    if isinstance(event, ai.PartDeltaEvent) and isinstance(event.delta, ai.TextPartDelta):
        return event.delta.content_delta
    return ""


def _definition(tool: ToolSpec) -> ToolDefinition:
    # Strict mode restricts schemas further, and the gate checks arguments anyway.
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=dict(tool.schema), strict=False
    )
