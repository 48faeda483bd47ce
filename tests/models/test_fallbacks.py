"""The JSON proxy, and what `auto` does when a server refuses a feature."""

import json
from dataclasses import replace

import jsonschema
import pytest

from synapse.errors import ModelError
from synapse.models.messages import Message
from tests.fakes import wires
from tests.fakes.wires import chat, error
from tests.models.prompts import PLAIN, WITH_TOOLS, answered, calls

CALL = '{"tool": "read_file", "params": {"path": "a.txt"}}'
A_TXT = [("read_file", {"path": "a.txt"})]


def roles(wire):
    return [message["role"] for message in wire.sent["messages"]]


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "registry.ollama.ai/library/smollm2:latest does not support tools"),
        error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        error(500, "tools param requires --jinja flag"),
        error(404, "No endpoints found that support tool use."),
        error(400, "Function calling is not enabled for models/gemma"),
        error(400, "Unrecognized request argument supplied: tools"),
        error(422, "body.tools: Extra inputs are not permitted"),
    ],
)
async def test_auto_falls_back_once_and_says_so(refusal, connect, wire):
    wire.script(refusal, chat(CALL), chat("It says hello."))
    model = await connect()
    first = await model.complete(WITH_TOOLS)
    assert calls(first) == A_TXT and "JSON proxy" in first.notes[0]
    second = await model.complete(answered(first))
    assert (second.message.text, second.notes) == ("It says hello.", ())
    assert ["tools" in request.body for request in wire.requests] == [True, False, False]
    assert roles(wire) == ["system", "user", "assistant", "user"]
    assert [message["content"] for message in wire.sent["messages"][2:]] == [
        CALL,
        "Result of read_file:\nhello",
    ]


async def test_native_mode_does_not_fall_back(connect, wire):
    wire.script(error(400, "This model does not support tools"))
    with pytest.raises(ModelError, match=r"does not support tools.*--mode auto"):
        await (await connect(SYNAPSE_MODE="native")).complete(WITH_TOOLS)


async def test_the_prompt_describes_each_tool_and_the_schema_admits_only_their_calls(connect, wire):
    wire.script(chat(CALL))
    await (await connect(SYNAPSE_MODE="proxy")).complete(WITH_TOOLS)
    system = wire.sent["messages"][0]["content"]
    assert system.startswith("Be brief.") and '{"tool": "name", "params":' in system
    assert "- read_file(path: string, limit?: integer = 50): Read a file." in system
    assert "edits?: [{old?: string}]" in system
    fits = jsonschema.Draft202012Validator(wire.sent["response_format"]["json_schema"]["schema"]).is_valid
    assert (
        fits(json.loads(CALL)) and fits({"answer": "hi"}) and fits({"tool": "edit", "params": {"edits": []}})
    )
    assert not fits({"tool": "rm", "params": {}}) and not fits({"tool": "read_file", "params": {}})


async def test_a_constrained_answer_streams_as_plain_text(connect, wire):
    answer = 'Line "one"\nand 😀 {"tool": "read_file", "params": {}}'
    wire.script(chat(*json.dumps({"answer": answer})))
    heard = []
    reply = await (await connect(SYNAPSE_MODE="proxy")).complete(WITH_TOOLS, heard.append)
    assert reply.message.text == "".join(heard) == answer and len(heard) > 10 and not reply.message.calls


@pytest.mark.parametrize("answer", [42, ["a", 1], {"b": None}])
async def test_an_answer_of_another_type_is_unwrapped_too(answer, connect, wire):
    wire.script(chat(json.dumps({"answer": answer})))
    reply = await (await connect(SYNAPSE_MODE="proxy")).complete(WITH_TOOLS)
    assert reply.message.text == json.dumps(answer)


async def test_a_server_with_no_constrained_decoding_is_asked_without(connect, wire):
    wire.script(error(400, "response_format json_schema is unavailable"), chat(CALL), chat("Done."))
    model = await connect(SYNAPSE_MODE="proxy")
    await model.complete(answered(await model.complete(WITH_TOOLS)))
    assert ["response_format" in request.body for request in wire.requests] == [True, False, False]
    assert '"answer"' not in wire.sent["messages"][0]["content"]


@pytest.mark.parametrize("provider", ["anthropic", "google"])
async def test_the_proxy_on_other_wires(provider, connect, wire):
    wire.script(wires.anthropic(CALL) if provider == "anthropic" else wires.gemini(CALL))
    assert calls(await (await connect(provider, SYNAPSE_MODE="proxy")).complete(WITH_TOOLS)) == A_TXT
    assert not wire.sent.get("tools")


@pytest.mark.parametrize("mode", ["native", "proxy"])
async def test_a_call_in_the_text_is_never_shown_to_the_user(mode, connect, wire):
    wire.script(chat(*f"Let me look.\n```json\n{CALL}\n```"), chat("Done."))
    model, heard = await connect(SYNAPSE_MODE=mode), []
    reply = await model.complete(WITH_TOOLS, heard.append)
    assert calls(reply) == A_TXT and "".join(heard).strip() == reply.message.text == "Let me look."
    await model.complete(answered(reply))
    assert roles(wire)[-1] == ("tool" if mode == "native" else "user")


@pytest.mark.parametrize(
    ("feature", "refusal", "field", "words"),
    [
        (
            {"force_tool": "read_file"},
            "tool_choice of this kind is not supported",
            "edit",
            "must call the tool",
        ),
        (
            {"schema": {"type": "array"}},
            "Invalid schema for response_format",
            "response_format",
            "JSON Schema",
        ),
        ({"stop": ["END"]}, "Unsupported parameter: 'stop'", "END", ""),
    ],
)
async def test_a_refused_feature_is_asked_for_in_the_prompt(feature, refusal, field, words, connect, wire):
    wire.script(error(400, refusal), chat("[]END of it"))
    reply = await (await connect(LLM_MODEL="gpt-4o-mini")).complete(replace(WITH_TOOLS, **feature))
    assert field not in json.dumps(wire.sent) and words in wire.sent["messages"][0]["content"]
    assert ("END" in reply.message.text) == ("stop" not in feature)


async def test_a_refused_prefill_is_asked_for(connect, wire):
    wire.script(
        error(400, "This model does not support assistant message prefill."), wires.anthropic("Dear Al")
    )
    model = await connect("anthropic", LLM_MODEL="claude-haiku-4-5")
    assert (await model.complete(replace(PLAIN, prefill="Dear"))).message.text == "Dear Al"
    assert roles(wire) == ["user"] and "Dear" in json.dumps(wire.sent["system"])


def ollama(wire, context, capabilities=("completion", "tools")):
    wire.pages["/api/show"] = {"details": {"family": "qwen"}, "capabilities": capabilities}
    wire.pages["/api/ps"] = {"models": [{"name": "qwen3.5:4b", "context_length": context}]}


async def test_ollama_is_asked_whether_the_model_takes_tools(connect, wire):
    ollama(wire, 8192, ["completion"])
    wire.script(chat(CALL))
    model = await connect("ollama")
    assert calls(await model.complete(WITH_TOOLS)) == A_TXT
    assert model.context_window == 8192 and "tools" not in wire.sent


async def test_ollamas_context_is_found_whatever_the_case_of_the_name(connect, wire):
    ollama(wire, 4096)
    assert (await connect("ollama", LLM_MODEL="Qwen3.5:4B")).context_window == 4096


async def test_a_long_result_is_shortened_to_fit_ollama(connect, wire):
    ollama(wire, 2048)
    wire.script(chat(CALL), chat("Done."))
    model = await connect("ollama")
    prompt = answered(await model.complete(WITH_TOOLS), f"first {'word ' * 9000}last")
    earlier = [Message("user", "old " * 3000), Message("assistant", "Yes.")]
    reply = await model.complete(replace(prompt, messages=[*earlier, *prompt.messages]))
    assert "shortened to fit" in reply.notes[0] and roles(wire) == ["system", "user", "assistant", "tool"]
    result = wire.sent["messages"][-1]["content"]
    assert result.startswith("first") and result.endswith("last") and 500 < len(result.split()) < 1500


async def test_a_request_that_cannot_fit_ollama_names_the_setting(connect, wire):
    ollama(wire, 2048)
    with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH"):
        await (await connect("ollama")).complete(replace(PLAIN, messages=[Message("user", "word " * 3000)]))
    assert wire.requests == []


async def test_a_prompt_that_ollama_cut_unannounced_is_caught_by_its_count(connect, wire):
    wire.script(chat("Nonsense.", prompt_tokens=2048))
    with pytest.raises(ModelError, match=r"it read 2,048.*OLLAMA_CONTEXT_LENGTH"):
        await (await connect("ollama")).complete(replace(PLAIN, messages=[Message("user", "word " * 9000)]))


async def test_vllm_is_never_asked_for_more_than_it_holds(connect, wire):
    wire.pages["/v1/models"] = {"data": [{"id": "served", "max_model_len": 4096}]}
    wire.script(chat("ok"))
    await (await connect("vllm", LLM_MAX_TOKENS="8000")).complete(PLAIN)
    assert 4000 < wire.sent["max_completion_tokens"] < 4096
