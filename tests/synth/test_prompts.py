import json
import os
import random

import jsonschema
import pytest

from synapse.synth import Synth, TransitionFailed
from synapse.synth.errors import InvalidReply
from synapse.synth.reply_parsing import parse_reply
from synapse.synth.schemas import Schema
from tests.fakes.model import call
from tests.synth.machines import TEXT, events, machine, one, step, value

PERSON = {
    "type": "object",
    "properties": {"name": TEXT, "age": {"type": "integer"}, "tags": {"type": "array", "items": TEXT}},
    "required": ["name", "age"],
}
ANN = {"name": "Ann", "age": 30}
WORDS = {"type": "array", "items": TEXT}


async def test_a_text_reply_streams_and_is_counted(model):
    model.script("A reply that is long enough to come in several pieces.")
    output = {"key": "out", "prompt": "Say {{ x }}", "system_prompt": "Be {{ x }}", "schema": TEXT}
    synth = one(output, memory={"x": "brief"})
    seen = await events(synth)
    chunks = [event for event in seen if event[0] == "CHUNK"]
    assert "".join(chunk[2] for chunk in chunks) == synth.memory["out"] != chunks[0][2]
    assert {chunk[5]: chunk[4] for chunk in chunks} == {"input": 100, "output": 20}
    assert ["OUTPUT_VALIDATION_SUCCEEDED", "out"] in seen
    request = model.requests[0]
    assert [message["content"] for message in request["messages"]] == ["Be brief", "Say brief"]
    assert (request["temperature"], request.get("max_tokens") or request["max_completion_tokens"]) == (
        0.8,
        1024,
    )


async def test_an_outputs_model_settings_beat_the_transitions_and_the_default(model):
    model.script("one", "two")
    first = {"key": "x", "prompt": "p", "schema": TEXT, "model_config": {"temperature": 0, "stop": ["END"]}}
    second = {"key": "y", "prompt": "p", "schema": TEXT}
    config = machine(
        step("go", "a", "b", first, second, model_config={"llm_name": "gpt-4o", "temperature": 0.5}),
        default_model_config={"executor": "openai", "llm_name": "gpt-4-turbo", "temperature": 1},
    )
    assert ["MODEL_CONFIG", "x", {"executor": "openai"}] in await events(Synth(config))
    sent = [(body["model"], body["temperature"], body.get("stop")) for body in model.requests]
    assert sent == [("gpt-4o", 0, ["END"]), ("gpt-4o", 0.5, None)]


async def test_a_reply_that_does_not_fit_is_tried_again_with_the_fault(model):
    model.script("no JSON here", '{"name": "Ann", "age": "old"}', json.dumps(ANN))
    assert await value({"prompt": "Who?", "schema": PERSON}) == ANN
    assert "not valid JSON" in model.requests[1]["messages"][-1]["content"]
    assert "$.age: 'old' is not of type 'integer'" in model.last_message
    assert model.requests[0]["response_format"]["type"] == "json_schema"


async def test_after_three_more_tries_the_transition_fails(model):
    model.otherwise = "{}"
    synth = one({"key": "out", "prompt": "Who?", "schema": PERSON})
    failed, ending = (await events(synth))[-2:]
    assert (failed, ending[:2]) == (["OUTPUT_VALIDATION_FAILED", "out"], ["FAILED", "out"])
    assert "'name' is a required property" in ending[2]
    assert (len(model.requests), synth.current_state(), synth.memory) == (4, "a", {})


@pytest.mark.parametrize("reply", ['["a", "b"]', '{"value": ["a", "b"]}', '{"items": ["a", "b"]}'])
async def test_a_top_level_array_may_come_bare_or_wrapped(model, reply):
    model.script(reply)
    assert await value({"prompt": "List", "schema": WORDS}) == ["a", "b"]


async def test_tool_use_gets_the_reply_as_a_forced_call(model):
    model.script(call("reply", value=["a"]), call("person", **ANN))
    assert await value({"prompt": "List", "schema": WORDS, "model_config": {"tool_use": True}}) == ["a"]
    settings = {"tool_use": True, "tool_options": [{"name": "person", "input_schema": PERSON}]}
    assert await value({"prompt": "Who?", "schema": PERSON, "model_config": settings}) == ANN
    assert model.offered == ["person"]
    assert model.requests[1]["tool_choice"] != "auto"


async def test_a_reply_starts_with_the_assistant_partial(model):
    model.script(' "Ann", "age": 30}')
    assert (
        await value({"prompt": "Who?", "schema": PERSON, "model_config": {"assistant_partial": '{"name":'}})
        == ANN
    )


async def test_an_image_goes_with_the_prompt(model):
    model.script("A dot.")
    image = "data:image/png;base64,iVBORw0KGgo="
    await value(
        {"prompt": "What is it?", "schema": TEXT, "model_config": {"image_url": "{{ x }}"}}, {"x": image}
    )
    assert image in json.dumps(model.requests[0]["messages"])


async def test_secrets_stay_out_of_prompts(model, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2-hunter2")
    model.script("ok")
    await value({"prompt": "{{ x }}", "schema": TEXT}, {"x": "it is hunter2-hunter2"})
    assert model.last_message == "it is [secret]"


async def test_a_cycle_of_prompts_stops_at_the_limit(model):
    model.otherwise = "again"
    config = machine(step("go", "a", "a", {"key": "out", "prompt": "p", "schema": TEXT}, after="go"))
    with pytest.raises(TransitionFailed, match="after 3 model calls"):
        await Synth(config, max_model_calls=3).trigger("go")
    assert len(model.requests) == 3


async def previews(model, count):
    words = [f"word {n}" for n in range(count)]
    model.script(json.dumps({"words": words}))
    outputs = [
        {"key": "reply", "prompt": "p", "schema": {"type": "object"}},
        {"key": "out", "jq": ".reply.words[]"},
    ]
    synth = one(*outputs)
    seen = await events(synth)
    assert synth.memory["out"] == words
    return [event[2] for event in seen[: seen.index(["OUTPUT_COMPLETED", "reply"])] if event[0] == "jq"]


async def test_jq_runs_on_a_partial_reply_with_work_in_proportion_to_its_length(model):
    short, long = await previews(model, 100), await previews(model, 1000)
    assert len(short) > 10
    assert [len(words) for words in short] == sorted(len(words) for words in short)
    assert sum(map(len, long)) < 15 * sum(map(len, short))


@pytest.mark.parametrize(
    ("parser", "schema", "text", "expected"),
    [
        ("json", PERSON, 'Sure [1]! Here:\n```json\n{"name": "Ann", "age": 30}\n```\nBye.', ANN),
        ("json", PERSON, 'As {you} asked: {"name": "Ann", "age": 30}.', ANN),
        ("json", PERSON, '<think>{"name": 1}</think>{"name": "Ann", "age": 30}', ANN),
        ("json", WORDS, '["a ```b``` c"]', ["a ```b``` c"]),
        ("json", {"type": "number"}, " 4.5\n", 4.5),
        ("json", TEXT, '{"kept": "as text"}', '{"kept": "as text"}'),
        ("json", {**TEXT, "enum": ["low", "high"]}, " High.\n", "high"),
        ("xml", PERSON, "<person><name>Ann</name><age>30</age></person>", ANN),
        (
            "xml",
            PERSON,
            "Here: <name>A & B</name><age>3</age><tags>x</tags>",
            {"name": "A & B", "age": 3, "tags": ["x"]},
        ),
        ("xml", WORDS, "```xml\n<list><w>a</w><w>b</w></list>\n```", ["a", "b"]),
        ("code", TEXT, "Try:\n```python\nif x:\n    y()\n```\nor\n```\nz\n```", "if x:\n    y()"),
        ("code", WORDS, 'Try:\n```\n["a"]\n```', ["a"]),
        ("str", {}, "[as it is", "[as it is"),
    ],
)
def test_parsers(parser, schema, text, expected):
    assert parse_reply(text, parser, Schema(schema)) == expected


@pytest.mark.parametrize(
    ("parser", "schema", "text"),
    [
        ("json", {"type": "object"}, '{"cut": {"off": 1}, "in the mid'),
        ("json", WORDS, "[" * 100_000),
        ("json", {**TEXT, "enum": ["low"]}, "lowish"),
        ("xml", PERSON, '<!DOCTYPE x [<!ENTITY e "Ann">]><name>&e;</name><age>3</age>'),
        ("code", TEXT, "no fence"),
    ],
    ids=range(5),
)
def test_parsers_refuse(parser, schema, text):
    with pytest.raises(InvalidReply):
        parse_reply(text, parser, Schema(schema))


def test_any_reply_either_fits_or_is_refused():
    draw = random.Random(0)
    pieces = [
        *'{}[]",:<>/&\n',
        "```",
        "name",
        "age",
        "3",
        "<age>3</age>",
        "<name>",
        "</name>",
        json.dumps(ANN),
        "\0",
        "\ud800",
    ]
    fitted = 0
    for _ in range(3000):
        text = "".join(draw.choices(pieces, k=draw.randint(0, 8)))
        try:
            found = parse_reply(text, draw.choice(["json", "xml", "code"]), Schema(PERSON))
        except InvalidReply:
            continue
        jsonschema.validate(found, PERSON)
        fitted += 1
    assert fitted > 50


def random_schema(draw, depth=0):
    kind = draw.choice(
        ["string", "integer", "number", "boolean", "enum", *["array", "object", "any"] * (depth < 3)]
    )
    low = draw.randint(0, 9)
    high = low + draw.randint(0, 30)
    if kind == "object":
        properties = {f"p{n}": random_schema(draw, depth + 1) for n in range(draw.randint(0, 3))}
        return {
            "type": kind,
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }
    if kind == "array":
        return {
            "type": kind,
            "items": random_schema(draw, depth + 1),
            "minItems": low % 4,
            "maxItems": low % 4 + high,
        }
    if kind == "any":
        return {"anyOf": [random_schema(draw, depth + 1), {"type": "null"}]}
    limits = (
        {"minLength": low, "maxLength": high}
        if kind == "string"
        else {"minimum": -low, "maximum": high - 2 * low + low}
    )
    return {"enum": ["x", 2]} if kind == "enum" else {"type": kind, **limits}


async def test_lorem_fits_any_schema():
    draw = random.Random(0)
    for _ in range(300):
        schema = random_schema(draw)
        found = await value({"prompt": "p", "schema": schema}, model_config={"executor": "lorem"})
        jsonschema.validate(found, schema)


@pytest.mark.skipif(not os.environ.get("SYNAPSE_TEST_GGUF"), reason="SYNAPSE_TEST_GGUF names no model")
async def test_a_schema_binds_the_real_local_model():
    settings = {"executor": "local", "llm_name": os.environ["SYNAPSE_TEST_GGUF"], "temperature": 0}
    person = {"type": "object", "properties": {"name": {**TEXT, "maxLength": 20}, "age": {"type": "integer"}}}
    schema = {"type": "array", "items": {**person, "required": ["name", "age"]}, "minItems": 2, "maxItems": 2}
    found = await value(
        {"prompt": "Ann is 30 and Bo is 41. List them.", "schema": schema, "model_config": settings}
    )
    jsonschema.validate(found, schema)
