import asyncio
import json

import pytest

from synapse import Caller, Cartridge, Settings, Synapse
from synapse.core import RunRequest
from tests.fakes.model import call


def open_with(cartridge, **variables):
    return Synapse([cartridge], builtins=False, settings=Settings(variables))


async def test_a_run_streams_typed_events_that_end_with_its_result(app, model):
    model.script(call("count", item="figs"), "Two figs.")
    events = [event async for event in app.stream("figs?")]
    kinds = [
        "run_started",
        "model_replied",
        "tool_started",
        "tool_finished",
        "text",
        "model_replied",
        "result",
    ]
    assert [event.type for event in events] == kinds
    result = events[-1]
    assert {event.run_id for event in events} == {result.run_id}
    assert (result.answer, result.model_calls, result.input_tokens, result.output_tokens) == (
        "Two figs.",
        2,
        200,
        40,
    )
    assert result.cost_usd > 0
    assert await app.sessions.events(result.run_id) == [event for event in events if event.type != "text"]


async def test_reads_run_side_by_side(model):
    tools, both = Cartridge("t"), asyncio.Barrier(2)

    @tools.tool(effect="read")
    async def meet(name: str) -> str:
        await both.wait()
        return name

    model.script([call("meet", name="a"), call("meet", name="b")], "met")
    async with open_with(tools, SYNAPSE_TOOL_TIMEOUT=20) as app:
        await app.ask("meet")
    assert [message["content"] for message in model.requests[-1]["messages"][-2:]] == ["a", "b"]


@pytest.mark.parametrize(
    ("setting", "value", "calls"), [("SYNAPSE_MAX_ITERATIONS", 3, 3), ("SYNAPSE_MAX_COST_USD", 1e-9, 1)]
)
async def test_a_limit_ends_the_run_incomplete(model, shop, setting, value, calls):
    model.script(*(call("count", item=item) for item in shop.stock))
    async with open_with(shop.cartridge, **{setting: value}) as app:
        result = await app.ask("count")
    assert (result.status, result.model_calls) == ("incomplete", calls)
    assert setting in result.error


async def test_a_model_that_repeats_itself_is_warned_then_stopped_and_the_session_goes_on(app, model):
    model.otherwise = call("count", item="figs")
    result = await app.ask("count")
    assert (result.status, result.model_calls) == ("incomplete", 3)
    assert "same call before" in model.last_message
    model.script("fine")
    assert (await app.ask("try another way", session=result.session_id)).answer == "fine"


async def test_a_session_carries_earlier_turns_and_is_private(app, model):
    model.script("Noted.", "Blue.")
    first = await app.ask("my colour is blue")
    await app.ask("which colour?", session=first.session_id)
    assert "my colour is blue" in json.dumps(model.requests[-1])
    stranger = await app.ask("which colour?", session=first.session_id, caller=Caller("eve", "admin"))
    assert (stranger.status, len(model.requests)) == ("error", 2)


async def test_long_output_is_cut_and_the_rest_can_be_fetched(model):
    tools = Cartridge("t")

    @tools.tool(effect="read")
    def flood() -> str:
        return "a" * 20_000 + "NEEDLE" + "z" * 20_000

    model.script(call("flood"), call("read_output", id="output.1", offset=12_000), "found")
    async with open_with(tools) as app:
        await app.ask("flood")
    cut = model.requests[1]["messages"][-1]["content"]
    assert "NEEDLE" not in cut
    assert 'read_output(id="output.1", offset=12000)' in cut
    assert "NEEDLE" in model.last_message


async def test_a_semantic_tool_fills_its_template_and_is_charged_to_the_run(model):
    tools = Cartridge("t")
    tools.semantic("summarise", "Summarise: {text}", description="Summarises text.")
    model.script(call("summarise", text="a {long} story"), "short", "done")
    async with open_with(tools) as app:
        result = await app.ask("sum up")
    assert model.requests[1]["messages"][-1]["content"] == "Summarise: a {long} story"
    assert (model.last_message, result.model_calls) == ("short", 3)


async def test_a_cancelled_run_is_stored_as_interrupted(model):
    tools, entered = Cartridge("t"), asyncio.Event()

    @tools.tool(effect="read")
    async def wait() -> None:
        entered.set()
        await asyncio.Event().wait()

    model.script(call("wait"))
    async with open_with(tools) as app:
        task = asyncio.create_task(app.execute(run := RunRequest("wait")))
        await entered.wait()
        task.cancel()
        await asyncio.wait([task])
        stored = await app.sessions.result(run.id)
    assert (stored.status, stored.error) == ("incomplete", "Interrupted.")


@pytest.mark.parametrize(
    ("request_", "complaint"), [(" \n", "empty"), ("x" * 100_001, "100,000")], ids=["empty", "long"]
)
async def test_a_bad_request_is_an_error_result(app, request_, complaint):
    result = await app.ask(request_)
    assert result.status == "error"
    assert complaint in result.error


async def test_a_small_context_gets_the_tools_that_fit_the_request(model, monkeypatch):
    monkeypatch.setenv("LLM_CONTEXT_WINDOW", "4096")
    model.script("Nothing is wrong.")
    async with Synapse() as synapse:
        result = await synapse.ask("why does the TLS certificate of my site fail?")
    assert result.answer == "Nothing is wrong."
    assert {"check_tls_certificate", "find_tools", "define_function"} <= set(model.offered)
    assert "move_file" not in model.offered
