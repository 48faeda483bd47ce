"""The tokens and cost of one attempt at a model call."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from pydantic_ai import messages as ai
from pydantic_ai.models import Model as SdkModel

from synapse.core.usage import Usage
from synapse.models import context_window
from synapse.models.messages import Prompt
from synapse.models.resolution import ModelConfig


def usage_of(target: ModelConfig, sdk: SdkModel, prompt: Prompt, response: ai.ModelResponse) -> Usage:
    """Return what the server reported. Estimate what it did not, as when a stream ends before its totals."""
    used = copy(response.usage)
    used.unmeasured_requests = 0  # The SDK prices nothing that is marked as unmeasured.
    if not used.input_tokens:
        used.input_tokens = context_window.size(prompt)
    if not (used.output_tokens and (response.provider_details or {}).get("finish_reason")):
        written = sum(context_window.estimate(_text(part)) for part in response.parts)
        used.output_tokens = max(used.output_tokens, written)
    priced = replace(
        response,
        usage=used,
        model_name=response.model_name or sdk.model_name,
        provider_name=response.provider_name or sdk.system,
        provider_url=response.provider_url or sdk.base_url,
    )
    cost = 0.0 if target.provider.self_hosted else _cost(priced)
    return Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, cost)


def _text(part: ai.ModelResponsePart) -> str:
    if isinstance(part, ai.ToolCallPart):
        return f"{part.tool_name} {part.args or ''}"
    return part.content if isinstance(part, ai.TextPart | ai.ThinkingPart) else ""


def _cost(response: ai.ModelResponse) -> float:
    """Return what the server says that it billed, else the list price, else 0."""
    if response.usage.cost is not None:
        return float(response.usage.cost)
    try:
        return float(response.cost().total_price)
    except (LookupError, ValueError):
        return 0.0
