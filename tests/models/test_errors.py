"""Retries, and the one line that a user gets when they do not help."""

import asyncio
import email.utils
import json
import logging
import re
import threading
import time

import pytest

from synapse.errors import ConfigError, ModelError, NoModel
from tests.fakes import wires
from tests.fakes.wires import Http, chat, error
from tests.models.prompts import PLAIN, WITH_TOOLS, answered, calls
from tests.needs import free_port

OK = {
    "openai": chat("ok"),
    "anthropic": wires.anthropic("ok"),
    "google": wires.gemini("ok"),
    "mistral": chat("ok"),
}
every_sdk = pytest.mark.parametrize("provider", OK)


async def failure(model, prompt=PLAIN):
    with pytest.raises(ModelError) as raised:
        await (await model).complete(prompt)
    assert "\n" not in str(raised.value) and len(str(raised.value)) < 500
    return str(raised.value)


@every_sdk
async def test_retry_after_is_honoured(provider, connect, wire, caplog):
    caplog.set_level(logging.INFO, "synapse.models")
    wire.script(
        error(429, "Slow down.", {"Retry-After": "0.2"}),
        error(503, "Busy.", {"Retry-After": "0"}),
        OK[provider],
    )
    model = await connect(provider)
    began = time.monotonic()
    assert (await model.complete(PLAIN)).message.text == "ok"
    assert time.monotonic() - began >= 0.2
    assert re.findall(r"Trying again in (\S+) s", caplog.text) == ["0.2", "0.0"]


@pytest.mark.parametrize("dated", [False, True])
async def test_a_long_wait_is_reported_instead(dated, connect, wire):
    wait = email.utils.formatdate(time.time() + 3600, usegmt=True) if dated else "3600"
    wire.script(error(429, "Slow down.", {"Retry-After": wait}))
    assert re.search(r"Slow down.*Try again in 3\d\d\d s", await failure(connect()))
    assert len(wire.requests) == 1


@every_sdk
async def test_retries_run_out(provider, connect, wire):
    wire.script(*[error(500, "Broken.", {"Retry-After": "0"})] * 5)
    assert "500: Broken" in await failure(connect(provider, LLM_RETRIES="2"))
    assert len(wire.requests) == 3


@every_sdk
async def test_a_wrong_key_is_named_but_not_shown_or_retried(provider, connect, wire):
    reply = error(401, "Incorrect key the-users-own-key.\nSee the docs.")
    if provider == "google":
        details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}]
        reply = error(400, "API key not valid.", code=400, status="INVALID_ARGUMENT", details=details)
    wire.script(reply)
    said = await failure(connect(provider), WITH_TOOLS)
    assert "refused the key" in said and "Check LLM_API_KEY" in said and "the-users-own-key" not in said
    assert len(wire.requests) == 1


@pytest.mark.parametrize("provider", [*OK, "ollama", "vllm"])
async def test_a_dead_endpoint(provider, connect):
    url = f"http://127.0.0.1:{free_port()}"
    said = await failure(connect(provider, LLM_API_BASE_URL=url, LLM_RETRIES="0"))
    assert url in said and "that it is running, and LLM_API_BASE_URL" in said


@every_sdk
async def test_a_server_that_never_answers(provider, connect, wire):
    over = threading.Event()
    wire.script(lambda: over.wait(60) and OK[provider])
    try:
        assert "raise LLM_TIMEOUT" in await failure(connect(provider, LLM_TIMEOUT="0.3"))
    finally:
        over.set()


@every_sdk
@pytest.mark.parametrize(
    "reply",
    [
        Http("<!DOCTYPE html>\n<html>Welcome</html>", headers={"Content-Type": "text/html"}),
        Http("<html>\nBad gateway</html>", 502),
        Http("data: {not json\n\n"),
        Http('data: {"choices": 5, "candidates": 5}\n\n'),
        Http(""),
        Http("", 301, {"Location": "/elsewhere"}),
    ],
    ids=["page", "gateway", "broken", "wrong shape", "empty", "moved"],
)
async def test_a_server_that_is_not_a_model(provider, reply, connect, wire):
    wire.script(reply, reply)
    said = await failure(connect(provider, LLM_RETRIES="0"))
    assert wire.url in said and "<html" not in said


@pytest.mark.parametrize(
    ("provider", "reply", "expected"),
    [
        ("openai", error(404, "No such model.", code="model_not_found"), "Check LLM_MODEL"),
        ("ollama", error(404, "model not found"), "ollama pull qwen3.5:4b"),
        ("openai", error(429, "Out of credit.", code="insufficient_quota"), "billing"),
        ("openai", error(400, "Too long.", code="context_length_exceeded"), "larger context"),
        (
            "llamacpp",
            error(400, "the request exceeds the available context size", type="exceed_context_size_error"),
            "--ctx-size",
        ),
        ("openai", error(400, "max_tokens is too large: 8000."), "Lower LLM_MAX_TOKENS"),
        ("groq", error(413, "Request too large on tokens per minute (TPM)"), "Lower LLM_MAX_TOKENS"),
        (
            "openrouter",
            error(400, "Provider returned error", metadata={"raw": '{"error": {"message": "Bad image"}}'}),
            "Bad image",
        ),
        ("openrouter", error(403, "It was flagged", metadata={"reasons": ["violence"]}), "declined: It was"),
    ],
)
async def test_a_permanent_error_names_its_fix_and_is_not_retried(provider, reply, expected, connect, wire):
    wire.script(reply)
    name = "" if provider in ("ollama", "openrouter") else "some-model"
    assert expected in await failure(connect(provider, LLM_MODEL=name, LLM_MAX_TOKENS="8000"), WITH_TOOLS)
    assert len(wire.requests) == 1


@every_sdk
async def test_a_stream_that_breaks_off_is_asked_for_again(provider, connect, wire):
    wire.script(Http(OK[provider][: len(OK[provider]) * 2 // 3], missing=50), OK[provider])
    assert (await (await connect(provider)).complete(PLAIN)).message.text == "ok"


async def test_overload_in_the_middle_of_a_stream_is_retried(connect, wire):
    begun = wires.anthropic("Half").partition("event: content_block_stop")[0]
    overloaded = (
        'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}\n\n'
    )
    wire.script(begun + overloaded, wires.anthropic("Whole"))
    heard = []
    assert (await (await connect("anthropic")).complete(PLAIN, heard.append)).message.text == "Whole"
    assert "".join(heard) == "Half\n\nWhole"


UNFINISHED = {
    "anthropic": wires.anthropic("Half").partition("event: message_delta")[0],
    "google": wires.gemini("", finish="MALFORMED_FUNCTION_CALL"),
    "mistral": chat("Half", finish="error"),
    "ollama": chat("Half", finish=None),
    "openai": chat("Half", finish=None),
    "openrouter": chat("Half", finish="error"),
    "vllm": chat("Half", finish="abort"),
}


@pytest.mark.parametrize("provider", UNFINISHED)
async def test_a_reply_that_the_server_gave_up_on_is_no_answer(provider, connect, wire):
    wire.pages["/v1/models"] = {"data": [{"id": "served"}]}
    wire.script(UNFINISHED[provider])
    assert "could not finish" in await failure(connect(provider, LLM_RETRIES="0"), WITH_TOOLS)


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("ollama", UNFINISHED["ollama"]),
        ("ollama", error(500, """error parsing tool call: raw='{"path": "unknown', err=unexpected end""")),
        ("groq", error(400, "Failed to call a tool.", code="tool_use_failed", failed_generation="unknown(")),
        ("openrouter", error(408, "Timed out.", {"Retry-After": "0"})),
    ],
    ids=["broke off", "unparsed", "failed", "408"],
)
async def test_a_transient_fault_is_asked_for_again_with_the_same_tools(provider, reply, connect, wire):
    wire.script(reply, chat("ok"))
    assert (await (await connect(provider)).complete(WITH_TOOLS)).message.text == "ok"
    assert wire.requests[0].body == wire.sent


@pytest.mark.parametrize("in_stream", [False, True])
async def test_a_call_that_groq_rejects_is_left_to_the_gate(in_stream, connect, wire):
    written = '{"name": "read_file", "arguments": {"path": 1}}'
    rejected = error(400, "It did not match the schema.", code="tool_use_failed", failed_generation=written)
    wire.script(f"event: error\ndata: {json.dumps(rejected.body)}\n\n" if in_stream else rejected, chat("ok"))
    model = await connect("groq", SYNAPSE_MAX_COST_USD="1")
    reply = await model.complete(WITH_TOOLS)
    assert calls(reply) == [("read_file", {"path": 1})] and not reply.notes
    assert (await model.complete(answered(reply, "path must be text"))).message.text == "ok"


async def test_a_server_that_cannot_stream(connect, wire):
    message = {"role": "assistant", "content": "ok"}
    whole = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
    whole["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
    wire.script(whole, whole, whole)
    model, heard = await connect(), []
    await model.complete(PLAIN, heard.append)
    await model.complete(PLAIN, heard.append)
    assert heard == ["ok", "ok"]


async def test_cancelling_leaves_the_model_usable(connect, wire):
    loop, asked, over = asyncio.get_running_loop(), asyncio.Event(), threading.Event()
    wire.script(lambda: loop.call_soon_threadsafe(asked.set) and over.wait(60) and chat("late"), chat("ok"))
    model = await connect()
    waiting = asyncio.create_task(model.complete(PLAIN))
    await asked.wait()
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
    over.set()
    assert (await model.complete(PLAIN)).message.text == "ok"


@pytest.mark.parametrize(
    ("variables", "kind", "expected"),
    [
        ({"LLM_PROVIDER": "antropic"}, ConfigError, "Choose from anthropic"),
        ({"LLM_PROVIDER": "groq"}, NoModel, "Set GROQ_API_KEY"),
        (
            {"LLM_PROVIDER": "ollama", "OLLAMA_URL": "localhost:11434"},
            ConfigError,
            "OLLAMA_URL must be a URL",
        ),
        ({"LLM_API_BASE_URL": "http://localhost:port"}, ConfigError, "LLM_API_BASE_URL must be a URL"),
        ({"OPENAI_API_KEY": "“sk-pasted”"}, ConfigError, "OPENAI_API_KEY has characters"),
        ({"OPENAI_API_KEY": "k", "LLM_TIMEOUT": "soon"}, ConfigError, "LLM_TIMEOUT"),
    ],
)
async def test_wrong_settings(variables, kind, expected, models):
    with pytest.raises(kind, match=expected):
        await models(**variables).get()
