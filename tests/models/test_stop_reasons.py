"""Every way in which each API can end a reply. The lists come from the SDKs, so a new reason is tried too."""

from typing import get_args

import pytest
from anthropic.types import StopReason
from google.genai.types import FinishReason

from synapse.models.messages import IncompleteReply
from synapse.models.providers import PROVIDERS
from tests.fakes import wires
from tests.models.prompts import PLAIN

CHAT = [
    "stop",
    "tool_calls",
    "eos",
    "length",
    "model_length",
    "content_filter",
    "error",
    "abort",
    "repetition",
    None,
]


async def endings(model, wire, replies):
    """The reasons that gave an answer, and those that gave a reply marked as cut off. The rest must raise."""
    finished, truncated = set(), set()
    for reason, reply in replies.items():
        wire.replies[:] = [reply]
        try:
            (truncated if (await model.complete(PLAIN)).truncated else finished).add(reason)
        except IncompleteReply:
            continue
    return finished, truncated


async def test_anthropic(connect, wire):
    replies = {reason: wires.anthropic("Text", stop=reason) for reason in [*get_args(StopReason), None]}
    assert await endings(await connect("anthropic", LLM_RETRIES="0"), wire, replies) == (
        {"end_turn", "stop_sequence", "tool_use"},
        {"max_tokens", "model_context_window_exceeded"},
    )


async def test_gemini(connect, wire):
    replies = {
        reason: wires.gemini("Text", finish=reason) for reason in [*(r.value for r in FinishReason), None]
    }
    assert await endings(await connect("google", LLM_RETRIES="0"), wire, replies) == (
        {"STOP"},
        {"MAX_TOKENS", "CONTINUATION"},
    )


async def test_openai_responses(models, wire, monkeypatch):
    monkeypatch.setattr(PROVIDERS["openai"], "default_url", f"{wire.url}/v1")
    replies = {
        status: wires.responses("Text", status=status)
        for status in ("completed", "failed", "incomplete", None)
    }
    for reason in ("max_output_tokens", "content_filter"):
        replies[reason] = wires.responses("Text", status="incomplete", reason=reason)
    model = await models(OPENAI_API_KEY="key", LLM_RETRIES="0").get()
    assert await endings(model, wire, replies) == ({"completed"}, {"max_output_tokens"})


@pytest.mark.parametrize(
    "provider", ["openai", "mistral", "groq", "togetherai", "ollama", "vllm", "llamacpp"]
)
async def test_chat_completions(provider, connect, wire):
    replies = {reason: wires.chat("Text", finish=reason) for reason in CHAT}
    assert await endings(await connect(provider, LLM_MODEL="any", LLM_RETRIES="0"), wire, replies) == (
        {"stop", "tool_calls", "eos"},
        {"length", "model_length"},
    )


async def test_openrouter(connect, wire):
    # It maps each vendor's reasons to these.
    reasons = ["stop", "tool_calls", "length", "content_filter", "error", None]
    replies = {reason: wires.chat("Text", finish=reason) for reason in reasons}
    model = await connect("openrouter", LLM_RETRIES="0")
    assert await endings(model, wire, replies) == ({"stop", "tool_calls"}, {"length"})
