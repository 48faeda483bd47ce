"""Converts between Synapse's messages and pydantic-ai's."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import messages as ai

from synapse.errors import RequestError
from synapse.models.arguments import CUT_OFF, new_call_id, parse_arguments
from synapse.models.messages import Message, ToolCall

_KEPT = ("parts", "kind", "model_name", "provider_name", "provider_url", "canonical_system")


def encodable(text: str) -> str:
    """Replace what UTF-8 cannot encode, such as the lone surrogates in a file's name."""
    return text.encode(errors="replace").decode()


def to_sdk(message: Message, *, mark_failed: bool = False) -> ai.ModelResponse | ai.ModelRequestPart:
    """Convert an assistant's message to a response, and any other to one part of a request."""
    text = encodable(message.text)
    if message.role == "user":
        return ai.UserPromptPart(text)
    if message.role == "tool":
        # Anthropic refuses a blank block of text.
        result = ai.ToolReturnPart(message.tool, text if text.strip() else "(no output)", message.call_id)
        return replace(result, outcome="failed") if mark_failed and message.failed else result
    if message.native:
        try:
            (response,) = ai.ModelMessagesTypeAdapter.validate_python([message.native])
        except ValidationError:
            pass  # Another release of the SDK stored it, so use the plain form below.
        else:
            assert isinstance(response, ai.ModelResponse)
            return response
    parts: list[ai.ModelResponsePart] = [ai.TextPart(text)] if text else []
    return ai.ModelResponse([*parts, *(ai.ToolCallPart(c.name, c.arguments, c.id) for c in message.calls)])


def conversation(
    items: Sequence[ai.ModelResponse | ai.ModelRequestPart], image_url: str | None
) -> list[ai.ModelMessage]:
    """Join neighbouring parts into requests, and attach the image to the last user message."""
    items = list(items)
    if image_url:
        at = max(i for i, item in enumerate(items) if isinstance(item, ai.UserPromptPart))
        items[at] = ai.UserPromptPart([str(getattr(items[at], "content", "")), _image(image_url)])
    messages: list[ai.ModelMessage] = []
    for item in items:
        if isinstance(item, ai.ModelResponse):
            messages.append(item)
        elif messages and isinstance(last := messages[-1], ai.ModelRequest):
            last.parts = [*last.parts, item]
        else:
            messages.append(ai.ModelRequest([item]))
    return messages


def _image(url: str) -> ai.ImageUrl | ai.BinaryContent:
    if url.startswith(("http://", "https://")):
        import mimetypes

        return ai.ImageUrl(url, media_type=mimetypes.guess_type(url.partition("?")[0])[0] or "image/jpeg")
    head, _, data = url.partition(";base64,")
    try:
        if head.startswith("data:image/") and data:
            return ai.BinaryContent(base64.b64decode(data), media_type=head.removeprefix("data:"))
    except ValueError:
        pass
    raise RequestError("An image must be an http(s) URL or a base64 data:image URL.")


def from_sdk(response: ai.ModelResponse) -> Message:
    """Convert a response. Broken arguments are emptied, or the provider would refuse the next request."""
    calls: list[ToolCall] = []
    parts = list(response.parts)
    for index, part in enumerate(parts):
        if isinstance(part, ai.ToolCallPart):
            arguments = parse_arguments(part.args)
            taken = any(call.id == part.tool_call_id for call in calls)
            call_id = new_call_id() if taken or not part.tool_call_id else part.tool_call_id
            calls.append(
                ToolCall(call_id, part.tool_name, arguments or {}, CUT_OFF if arguments is None else "")
            )
            changes: dict[str, Any] = {"args": arguments or {}, "tool_call_id": call_id}
            parts[index] = replace(part, **changes)
    text = "".join(part.content for part in parts if isinstance(part, ai.TextPart))
    native = None
    if any(isinstance(part, ai.ThinkingPart) or getattr(part, "provider_details", None) for part in parts):
        (data,) = ai.ModelMessagesTypeAdapter.dump_python([replace(response, parts=parts)], mode="json")
        native = {name: data[name] for name in _KEPT if data.get(name) is not None}
    return Message("assistant", text, tuple(calls), native=native)
