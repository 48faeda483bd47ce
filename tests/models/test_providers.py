"""Each provider's wire format, through its real SDK."""

import base64
import json
from dataclasses import replace

import pytest

from synapse.errors import ModelError
from synapse.models.messages import Message, Prompt
from synapse.models.providers import PROVIDERS
from tests.fakes import wires
from tests.fakes.wires import chat, piece
from tests.models.prompts import ASK, PLAIN, WITH_TOOLS, answered, calls

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:Sampling parameters")

REMOTE = [name for name in PROVIDERS if name != "local"]
SDKS = ["openai", "anthropic", "google", "mistral"]
A_TXT = '{"path": "a.txt"}'
USE = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": A_TXT}
FUNCTION_CALL = {"functionCall": {"name": "read_file", "args": {"path": "a.txt"}}}


def says(provider, *pieces):
    if provider in ("anthropic", "google"):
        return wires.anthropic("".join(pieces)) if provider == "anthropic" else wires.gemini(*pieces)
    return chat(*pieces, model=PROVIDERS[provider].default_model or "served")


def reads(provider):
    if provider in ("anthropic", "google"):
        return (
            wires.anthropic(USE, stop="tool_use") if provider == "anthropic" else wires.gemini(FUNCTION_CALL)
        )
    return chat(piece("read_file", A_TXT, index=0, id="abcDEF123"), finish="tool_calls")


@pytest.mark.parametrize("provider", REMOTE)
async def test_a_call_then_a_streamed_answer_with_the_default_model(provider, connect, wire):
    wire.pages["/v1/models"] = {"data": [{"id": "served"}]}
    wire.script(reads(provider), says(provider, "It says ", "héllo."))
    model, heard = await connect(provider), []
    first = await model.complete(WITH_TOOLS)
    assert calls(first) == [("read_file", {"path": "a.txt"})]
    reply = await model.complete(answered(first, "the file's text"), heard.append)

    assert reply.message.text == "".join(heard) == "It says héllo." and len(heard) > 1
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 20)
    assert (reply.usage.cost_usd > 0) == (not PROVIDERS[provider].self_hosted)
    request = wire.requests[-1]
    assert "the-users-own-key" in str(request.headers)
    assert (PROVIDERS[provider].default_model or "served") in request.path + json.dumps(request.body)
    for expected in ("the file's text", "Be brief.", "Read a file."):
        assert expected in json.dumps(request.body)


@pytest.mark.parametrize(
    ("provider", "suffix", "path"),
    [
        ("openai", "/v1/", "/v1/chat/completions"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("ollama", "", "/v1/chat/completions"),
        ("ollama", "/v1", "/v1/chat/completions"),
        ("mistral", "/v1", "/v1/chat/completions"),
        ("anthropic", "/v1", "/v1/messages"),
        ("google", "/v1beta", "/v1beta/models/gemini-3.8-flash:streamGenerateContent"),
    ],
)
async def test_urls_as_people_write_them(provider, suffix, path, connect, wire):
    wire.script(says(provider, "hi"))
    await (await connect(provider, LLM_API_BASE_URL=wire.url + suffix)).complete(PLAIN)
    assert wire.requests[0].path == path


async def test_thinking_blocks_go_back_unchanged_from_a_new_process(connect, wire):
    thinking = {"type": "thinking", "thinking": "I should look.\n", "signature": "c2lnbmVk=="}
    hidden = {"type": "redacted_thinking", "data": "aGlkZGVu"}
    wire.script(wires.anthropic(thinking, hidden, "Looking.", USE, stop="tool_use"), wires.anthropic("Done."))
    reply = await (await connect("anthropic")).complete(WITH_TOOLS)
    assert reply.message.text == "Looking."
    await (await connect("anthropic")).complete(answered(reply))
    use = {**USE, "input": {"path": "a.txt"}}
    assert wire.sent["messages"][1]["content"] == [
        thinking,
        hidden,
        {"type": "text", "text": "Looking."},
        use,
    ]


async def test_a_thought_signature_goes_back_unchanged_from_a_new_process(connect, wire):
    signature = base64.urlsafe_b64encode(bytes(range(200, 256))).decode()
    wire.script(
        wires.gemini({**FUNCTION_CALL, "thoughtSignature": signature}, FUNCTION_CALL), wires.gemini("Ok")
    )
    reply = await (await connect("google")).complete(WITH_TOOLS)
    await (await connect("google")).complete(answered(reply))
    _, said, results = wire.sent["contents"]
    assert [part.get("thoughtSignature") for part in said["parts"]] == [signature, None]
    assert len(results["parts"]) == 2


@pytest.mark.parametrize("second", ["openai", "google", "mistral"])
async def test_a_session_goes_on_with_another_provider(second, connect, wire):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
    wire.script(wires.anthropic(thinking, USE, stop="tool_use"), says(second, "Done."))
    reply = await (await connect("anthropic")).complete(WITH_TOOLS)
    assert (await (await connect(second)).complete(answered(reply))).message.text == "Done."
    assert "c2lnbmVk" not in json.dumps(wire.sent)


async def test_mistral_gets_call_ids_of_nine_letters_and_digits(connect, wire):
    wire.script(chat(f'{{"name": "read_file", "arguments": {A_TXT}}}'), chat("Done."))
    model = await connect("mistral")
    await model.complete(answered(await model.complete(WITH_TOOLS)))
    said, result = wire.sent["messages"][-2:]
    assert said["tool_calls"][0]["id"] == result["tool_call_id"]
    assert result["tool_call_id"].isalnum() and len(result["tool_call_id"]) == 9


@pytest.mark.parametrize("result", ["", "\n"])
async def test_anthropic_gets_no_blank_result(result, connect, wire):
    wire.script(reads("anthropic"), wires.anthropic("Done."))
    model = await connect("anthropic")
    await model.complete(answered(await model.complete(WITH_TOOLS), result))
    assert wire.sent["messages"][-1]["content"][0]["content"] == [{"type": "text", "text": "(no output)"}]


@pytest.mark.parametrize("provider", ["togetherai", "ollama", "mistral"])
async def test_the_reply_limit_is_in_the_only_field_that_is_read(provider, connect, wire):
    wire.script(chat("ok"))
    await (await connect(provider, LLM_MAX_TOKENS="8000")).complete(PLAIN)
    assert wire.sent["max_tokens"] == 8000 and "max_completion_tokens" not in wire.sent


async def test_openai_itself_keeps_its_reasoning_through_the_responses_api(models, wire, monkeypatch):
    monkeypatch.setattr(PROVIDERS["openai"], "default_url", f"{wire.url}/v1")
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"}
    call = {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": "read_file",
        "arguments": A_TXT,
    }
    wire.script(wires.responses(reasoning, call), wires.responses("Done."))
    model = await models(OPENAI_API_KEY="key").get()
    first = await model.complete(WITH_TOOLS)
    reply = await model.complete(answered(first))
    assert calls(first) == [("read_file", {"path": "a.txt"})]
    assert reply.message.text == "Done." and reply.usage.cost_usd > 0
    assert wire.requests[-1].path == "/v1/responses" and wire.sent["store"] is False
    items = {item.get("type"): item for item in wire.sent["input"]}
    assert items["reasoning"]["encrypted_content"] == "c2VhbGVk"
    assert items["function_call"]["call_id"] == items["function_call_output"]["call_id"] == "call_1"


async def test_gemini_gets_schemas_in_the_field_that_takes_additional_properties(connect, wire):
    wire.script(wires.gemini("hi"))
    await (await connect("google")).complete(WITH_TOOLS)
    declarations = [each for tool in wire.sent["tools"] for each in tool["functionDeclarations"]]
    assert [each["name"] for each in declarations] == ["read_file", "edit"]
    for declaration in declarations:
        assert "parameters" not in declaration
        assert declaration.get("parametersJsonSchema") or declaration["parameters_json_schema"]


async def test_anthropic_caches_a_run_and_charges_less_for_what_it_reads_back(connect, wire):
    wire.script(wires.anthropic("a", input_tokens=5100), wires.anthropic("b", cache_read_input_tokens=5000))
    model = await connect("anthropic")
    whole = (await model.complete(PLAIN)).usage
    assert "cache_control" not in json.dumps(wire.sent)
    cached = (await model.complete(WITH_TOOLS)).usage
    assert "cache_control" in json.dumps(wire.sent)
    assert (cached.input_tokens, cached.cached_tokens) == (5100, 5000)
    assert 0 < cached.cost_usd < whole.cost_usd / 4


async def test_cost_is_the_list_price_or_what_openrouter_billed(connect, wire):
    wire.script(chat("a"), chat("b", cost=0.125))
    listed = await (await connect(LLM_MODEL="gpt-4o-mini")).complete(PLAIN)
    assert listed.usage.cost_usd == pytest.approx((100 * 0.15 + 20 * 0.6) / 1e6)
    assert (await (await connect("openrouter")).complete(PLAIN)).usage.cost_usd == 0.125


async def test_a_cost_limit_that_cannot_work_is_mentioned_once(connect, wire):
    wire.script(chat("a", model="unheard-of"), chat("b", model="unheard-of"))
    model = await connect(LLM_MODEL="unheard-of", SYNAPSE_MAX_COST_USD="1")
    assert "SYNAPSE_MAX_COST_USD" in (await model.complete(PLAIN)).notes[0]
    assert (await model.complete(PLAIN)).notes == ()


def _split(index, first, second):
    a, b = ({**index, **({"id": name} if name else {})} for name in (first, second))
    return [
        piece("read_file", '{"path": ', **a),
        piece(None, '"a"}', **index),
        piece("read_file", "", **b),
        piece(None, '{"path": "b"}', **index),
    ]


STREAMS = {
    "one index": _split({"index": 0}, "x", "y"),
    "no index": _split({}, "x", "y"),
    "no id": _split({"index": 0}, None, None),
    "one id": _split({"index": 0}, "x", "x"),
    "whole, no index or id": [piece("read_file", '{"path": "a"}'), piece("read_file", '{"path": "b"}')],
    "sent twice": [piece("read_file", f'{{"path": "{name}"}}', index=0, id=name) for name in "aabb"],
    "interleaved": [
        piece("read_file", '{"path": ', index=0, id="x"),
        piece("read_file", '{"path": ', index=1, id="y"),
        piece(None, '"a"}', index=0),
        piece(None, '"b"}', index=1),
    ],
    "name in every piece": [
        piece("read_file", part, index=index, id=name)
        for index, name in enumerate("ab")
        for part in ("", '{"path": ', f'"{name}"}}', "")
    ],
}


@pytest.mark.parametrize(
    ("provider", "style"), [*(("openai", each) for each in STREAMS), ("openrouter", "one index")]
)
async def test_streamed_calls_come_out_separate_and_whole(style, provider, connect, wire):
    wire.script(chat(*STREAMS[style], finish="tool_calls"))
    reply = await (await connect(provider)).complete(WITH_TOOLS)
    assert calls(reply) == [("read_file", {"path": "a"}), ("read_file", {"path": "b"})]
    assert len({call.id for call in reply.message.calls}) == 2


@pytest.mark.parametrize("index", [{}, {"index": 0}])
async def test_mistral_calls_that_share_an_index(index, connect, wire):
    pieces = [piece("read_file", json.dumps({"path": name}), id=name * 9, **index) for name in "ab"]
    wire.script(chat(*pieces, finish="tool_calls"))
    reply = await (await connect("mistral")).complete(WITH_TOOLS)
    assert calls(reply) == [("read_file", {"path": "a"}), ("read_file", {"path": "b"})]


@pytest.mark.parametrize("provider", ["openai", "anthropic", "mistral"])
@pytest.mark.parametrize("arguments", ['{"path": "a.t', "", "[1]"])
async def test_cut_off_arguments_are_marked_and_the_next_request_is_valid(provider, arguments, connect, wire):
    cut = chat(piece("read_file", arguments, index=0, id="abcDEF123"), finish="length")
    if provider == "anthropic":
        cut = wires.anthropic({**USE, "input": arguments}, stop="max_tokens")
    wire.script(cut, says(provider, "Sorry."))
    model = await connect(provider)
    reply = await model.complete(WITH_TOOLS)
    assert reply.truncated and "cut off" in reply.message.calls[0].error
    await model.complete(answered(reply))
    said = wire.sent["messages"][-2]
    sent = (
        said["content"][0]["input"]
        if provider == "anthropic"
        else said["tool_calls"][0]["function"]["arguments"]
    )
    assert sent in ({}, "{}")


@pytest.mark.parametrize("provider", SDKS)
async def test_a_forced_tool_an_image_and_sampling(provider, connect, wire):
    wire.script(reads(provider))
    name = {"openai": "gpt-4o-mini", "anthropic": "claude-haiku-4-5"}.get(provider, "")
    image = "data:image/png;base64,cGljdHVyZSBpdA=="
    prompt = replace(
        WITH_TOOLS, force_tool="read_file", image_url=image, temperature=0.25, stop=["FIN"], max_tokens=77
    )
    await (await connect(provider, LLM_MODEL=name)).complete(prompt)
    for expected in ("cGljdHVyZSBpdA", "0.25", "FIN", "77"):
        assert expected in json.dumps(wire.sent)
    choice = json.dumps(wire.sent.get("tool_choice") or wire.sent["toolConfig"])
    assert "read_file" in choice or ("any" in choice and len(wire.sent["tools"]) == 1)


@pytest.mark.parametrize("provider", SDKS)
async def test_the_default_models_take_a_forced_tool_a_prefill_and_a_stop(provider, connect, wire):
    wire.script(reads(provider), says(provider, "x STOP y"))
    model = await connect(provider)
    assert calls(await model.complete(replace(WITH_TOOLS, force_tool="read_file", temperature=0.5)))
    reply = await model.complete(replace(PLAIN, prefill="w ", stop=["STOP"], temperature=0))
    assert reply.message.text == "w x "


@pytest.mark.parametrize("provider", SDKS)
@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {"colours": {"type": "array", "items": {"type": "string"}}}},
        {"type": "array", "items": {"type": "object", "properties": {"colours": {"enum": ["red"]}}}},
        {"type": "object", "description": "colours", "additionalProperties": {"type": "integer"}},
        {"properties": {"colours": {}}},
    ],
)
async def test_a_schema_reaches_the_model(provider, schema, connect, wire):
    wire.script(says(provider, "[]"))
    reply = await (await connect(provider)).complete(replace(PLAIN, schema=schema))
    assert reply.message.text == "[]" and "colours" in json.dumps(wire.sent)


@pytest.mark.parametrize("rest", [' "red"]', '{"a": [ "red"]'])
async def test_a_prefill_starts_the_reply_once(rest, connect, wire):
    wire.script(wires.anthropic(rest))
    heard = []
    model = await connect("anthropic", LLM_MODEL="claude-haiku-4-5")
    reply = await model.complete(Prompt([ASK], prefill='{"a": [ '), heard.append)
    assert reply.message.text == "".join(heard) == '{"a": [ "red"]'
    assert wire.sent["messages"][-1] == {
        "role": "assistant",
        "content": [{"type": "text", "text": '{"a": ['}],
    }


async def test_a_refusal_is_an_error_that_says_why(connect, wire):
    wire.script(chat({"refusal": "I cannot help with that."}))
    with pytest.raises(ModelError, match="declined: I cannot help"):
        await (await connect()).complete(PLAIN)


async def test_text_that_is_not_unicode_does_not_stop_a_run(connect, wire):
    wire.script(chat("ok"))
    reply = await (await connect()).complete(Prompt([Message("user", "caf\udce9.txt")]))
    assert reply.message.text == "ok"
