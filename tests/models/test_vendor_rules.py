"""Single requests against the strict stand-ins: schemas, thinking, token limits and rate limits."""

import json
from dataclasses import replace

import pytest

from synapse.errors import ModelError
from synapse.models import errors
from synapse.models.messages import Message, Prompt, ToolSpec
from synapse.models.providers import PROVIDERS
from tests.fakes import vendors, wires
from tests.fakes.model import call
from tests.fakes.wires import chat, error
from tests.models.prompts import ASK, PLAIN, READ, WITH_TOOLS, answered, calls

AWKWARD = [
    ToolSpec(
        "either",
        "Find a user.",
        {"anyOf": [{"properties": {key: {"type": "string"}}, "required": [key]} for key in ("id", "email")]},
    ),
    ToolSpec("odata", "List rows.", {"type": "object", "properties": {"$top": {"type": "integer"}}}),
    ToolSpec(
        "loose", "Take anything.", {"properties": {"any": True, "tags": {"type": "array", "required": True}}}
    ),
    ToolSpec(
        "tree", "Walk.", {"$ref": "#/$defs/T", "$defs": {"T": {"properties": {"t": {"$ref": "#/$defs/T"}}}}}
    ),
]


@pytest.fixture
def open_vendor(models, monkeypatch, request):
    async def start(kind, **variables):
        vendor = kind().__enter__()
        request.addfinalizer(vendor.__exit__)
        if "LLM_API_BASE_URL" not in vendor.env:
            monkeypatch.setattr(PROVIDERS[vendor.provider], "default_url", f"{vendor.url}/v1")
        return vendor, await models(**vendor.env, **variables).get()

    return start


@pytest.mark.parametrize("kind", vendors.VENDORS)
async def test_awkward_schemas_are_accepted_and_a_rate_limit_is_waited_out(kind, open_vendor):
    vendor, model = await open_vendor(kind)
    replies = [vendor.rate_limit(0.01), [call("odata", _top=3)]]
    vendor.respond = lambda _: replies.pop(0)
    reply = await model.complete(
        Prompt([ASK], tools=AWKWARD, force_tool="odata" if kind.provider == "llamacpp" else None)
    )
    assert (vendor.refused, reply.notes) == ([], ())
    assert calls(reply) == [("odata", {"$top": 3})]


@pytest.mark.parametrize("check", [vendors.check_claude_tool, vendors.check_openai_tool])
@pytest.mark.parametrize("tool", [AWKWARD[0], AWKWARD[3]])
def test_the_stand_ins_refuse_such_schemas_as_they_are(tool, check):
    with pytest.raises(vendors.Refusal):
        check(0, tool.name, tool.schema)


@pytest.mark.parametrize(
    ("provider", "said"),
    [
        ("openai", "Invalid schema for function 'edit': 'x' is not supported."),
        ("anthropic", "tools.1.custom.input_schema: JSON schema is invalid."),
        ("google", "GenerateContentRequest.tools[0].function_declarations[1].parameters: unknown field"),
    ],
)
async def test_a_tool_that_is_still_refused_is_left_out_with_a_note(provider, said, connect, wire):
    ok = {"anthropic": wires.anthropic("ok"), "google": wires.gemini("ok")}.get(provider, chat("ok"))
    wire.script(error(400, said, code=400), ok, ok)
    model = await connect(provider)
    (note,) = (await model.complete(WITH_TOOLS)).notes
    assert note.startswith("The tool edit is left out")
    assert (await model.complete(WITH_TOOLS)).notes == ()
    assert "read_file" in json.dumps(wire.sent["tools"])
    assert "edit" not in json.dumps(wire.sent["tools"])


CHANGES = {
    "system": lambda prompt: replace(prompt, system="Be long."),
    "tools": lambda prompt: replace(prompt, tools=prompt.tools[:1]),
    "history": lambda prompt: replace(prompt, messages=[Message("user", "A summary."), *prompt.messages[1:]]),
}


@pytest.mark.parametrize("kind", [vendors.Anthropic, vendors.OpenRouter])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
async def test_thinking_goes_back_only_while_its_prefix_is_unchanged(change, kind, open_vendor):
    vendor, model = await open_vendor(kind)
    vendor.respond = lambda _: [call("read_file", path="a.txt")]
    second = answered(await model.complete(WITH_TOOLS))
    await model.complete(second)
    assert "signature0" in json.dumps(vendor.sent)
    changed = change(second)
    later = answered(await model.complete(changed)).messages[1:]
    await model.complete(replace(changed, messages=[*changed.messages, *later]))
    assert vendor.refused == []
    assert [f"signature{number}" in json.dumps(vendor.sent) for number in (0, 2)] == [False, True]


async def test_the_stand_in_refuses_stale_thinking(open_vendor, monkeypatch):
    monkeypatch.setattr("synapse.models.thinking.drop_stale", lambda prompt: (prompt, ""))
    vendor, model = await open_vendor(vendors.OpenRouter)
    vendor.respond = lambda _: [call("read_file", path="a.txt")]
    second = answered(await model.complete(WITH_TOOLS))
    with pytest.raises(ModelError, match="bound to a different conversation"):
        await model.complete(CHANGES["system"](second))


@pytest.mark.parametrize("kind", [kind for kind in vendors.VENDORS if kind is not vendors.ChatCompletions])
async def test_each_default_model_has_room_to_think(kind, open_vendor):
    vendor, model = await open_vendor(kind)
    await model.complete(PLAIN)
    fields = {**vendor.sent, **vendor.sent.get("generationConfig", {})}
    limits = [value for name, value in fields.items() if name.startswith("max")]
    assert limits in ([], [32_000])


async def test_an_unknown_model_that_thinks_past_the_default_limit_gets_more(connect, wire):
    wire.script(chat({"reasoning": "Hm."}, finish="length"), chat("ok"))
    failed = []
    reply = await (await connect(LLM_MODEL="unheard-of")).complete(PLAIN, None, failed.append)
    assert (reply.message.text, len(failed)) == ("ok", 1)
    assert [request.body["max_completion_tokens"] for request in wire.requests] == [8000, 32_000]


async def test_a_default_limit_that_is_refused_is_left_to_the_server(connect, wire):
    wire.script(error(413, "Request too large on tokens per minute (TPM)"), chat("ok"), chat("ok"))
    model = await connect("groq")
    await model.complete(PLAIN)
    await model.complete(PLAIN)
    assert ["max_completion_tokens" in request.body for request in wire.requests] == [True, False, False]


async def test_a_rate_limit_with_no_stated_wait_is_outlasted_and_the_user_is_told(connect, wire, monkeypatch):
    waits, wait_before_retry = [], errors.wait_before_retry
    monkeypatch.setattr(
        errors, "wait_before_retry", lambda *given: waits.append(wait_before_retry(*given)) or 0
    )
    monkeypatch.setattr("synapse.models.endpoint._LONG_WAIT", 0)
    wire.script(*[error(429, "Slow down.")] * 3, chat("ok"))
    failed = []
    assert (await (await connect()).complete(PLAIN, None, failed.append)).message.text == "ok"
    assert sum(waits) > 60
    assert [(attempt.usage, "Trying again" in attempt.note) for attempt in failed] == [(None, True)] * 3


async def test_openrouter_with_the_users_own_provider_key_costs_both_bills(connect, wire):
    wire.script(chat("ok", cost=0.01, is_byok=True, cost_details={"upstream_inference_cost": 0.2}))
    assert (await (await connect("openrouter")).complete(PLAIN)).usage.cost_usd == pytest.approx(0.21)


async def test_anthropic_is_told_that_a_result_is_an_error(open_vendor):
    vendor, model = await open_vendor(vendors.Anthropic)
    vendor.respond = lambda _: [call("read_file", path="a.txt")]
    *before, result = answered(await model.complete(WITH_TOOLS), "No such file.").messages
    await model.complete(replace(WITH_TOOLS, messages=[*before, replace(result, failed=True)]))
    assert vendor.sent["messages"][-1]["content"][0]["is_error"] is True


async def test_mistral_gets_a_schema_as_response_format(open_vendor):
    vendor, model = await open_vendor(vendors.Mistral)
    await model.complete(replace(PLAIN, schema=READ.schema))
    assert vendor.sent["response_format"]["json_schema"]["schema"]["required"] == ["path"]


async def test_ollama_gets_its_modelfiles_sampling_values(connect, wire):
    wire.pages["/api/show"] = {"parameters": 'stop     "<end>"\ntemperature     0.6\ntop_p     0.95'}
    wire.script(chat("ok"))
    await (await connect("ollama")).complete(PLAIN)
    assert (wire.sent["temperature"], wire.sent["top_p"]) == (0.6, 0.95)


async def test_mistrals_thinking_chunks_are_no_part_of_the_answer(connect, wire):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    wire.script(chat({"content": [thinking]}, {"content": [{"type": "text", "text": "An "}]}, "answer."))
    assert (await (await connect("mistral")).complete(PLAIN)).message.text == "An answer."
