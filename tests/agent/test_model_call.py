"""A reply that did not end normally is no answer and runs no tool, and every attempt is counted."""

import asyncio
import json
import threading

import pytest

from synapse import Cartridge, Synapse
from synapse.settings import Settings
from tests.fakes import wires
from tests.fakes.wires import Wire, chat, error, piece

WRITE = piece("note", '{"text": "hi"}', index=0, id="a")
USE = {"type": "tool_use", "id": "toolu_1", "name": "note", "input": '{"text": "hi"}'}
FUNCTION_CALL = {"functionCall": {"name": "note", "args": {"text": "hi"}}}
#: What gpt-4o-mini charges for the 100 and 20 tokens that `chat` reports.
PRICE = (100 * 0.15 + 20 * 0.6) / 1e6


def without_totals(*deltas):
    """A stream that closes before its finish reason and its usage."""
    return "".join(f"{event}\n\n" for event in chat(*deltas).split("\n\n")[: len(deltas)])


@pytest.fixture
def wire():
    with Wire() as server:
        yield server


@pytest.fixture
def notes():
    return []


@pytest.fixture
def open_app(wire, notes):
    cartridge = Cartridge("notes")

    @cartridge.tool(effect="read")
    def note(text: str) -> str:
        """Keep a note."""
        notes.append(text)
        return "word " * 1500

    def make(provider="openai", **variables):
        given = {"LLM_PROVIDER": provider, "LLM_API_KEY": "key", "LLM_API_BASE_URL": wire.url}
        given |= {"LLM_MODEL": "gpt-4o-mini"} if provider == "openai" else {}
        settings = Settings({**given, "LLM_RETRIES": 0, **variables})
        return Synapse([cartridge], builtins=False, settings=settings)

    return make


ABNORMAL = {
    "closed": ("openai", without_totals("Half", WRITE)),
    "no reason": ("openai", chat("Half", WRITE, finish=None)),
    "unknown reason": ("openai", chat("Half", WRITE, finish="insufficient_system_resource")),
    "filtered": ("openai", chat("Half", WRITE, finish="content_filter")),
    "cut off": ("openai", chat("Half", finish="length")),
    "gateway": ("openrouter", chat("Half", WRITE, finish=None, model="anthropic/claude-sonnet-5.5")),
    "refusal": ("anthropic", wires.anthropic("Half", USE, stop="refusal")),
    "paused": ("anthropic", wires.anthropic("Half", USE, stop="pause_turn")),
    "full context": ("anthropic", wires.anthropic("Half", stop="model_context_window_exceeded")),
    "other": ("google", wires.gemini("Half", FUNCTION_CALL, finish="OTHER")),
    "recitation": ("google", wires.gemini("Half", FUNCTION_CALL, finish="RECITATION")),
    "model length": ("mistral", chat("Half", finish="model_length", model="mistral-medium-latest")),
}


@pytest.mark.parametrize(("provider", "reply"), ABNORMAL.values(), ids=ABNORMAL)
async def test_an_abnormal_ending_is_incomplete_runs_nothing_and_is_paid_for(
    provider, reply, open_app, wire, notes
):
    wire.script(reply)
    async with open_app(provider) as app:
        result = await app.ask("keep a note")
    assert (result.status, notes, result.model_calls) == ("incomplete", [], 1)
    assert min(result.input_tokens, result.output_tokens, result.cost_usd) > 0


@pytest.mark.parametrize("written", [WRITE, json.dumps({"name": "note", "arguments": {"text": "hi"}})])
async def test_a_whole_call_in_a_reply_that_was_cut_off_does_not_run(written, open_app, wire, notes):
    wire.script(chat(written, finish="length"), chat("I gave up."))
    async with open_app() as app:
        await app.ask("keep a note")
    assert notes == []
    assert "cut off" in wire.sent["messages"][-1]["content"]


async def test_a_plan_that_was_cut_off_does_not_run(open_app, wire, notes):
    code = 'def keep() -> str:\n    """Keep a note."""\n    return note(text="hi")\n'
    wire.script(chat(f"```python\n{code}```\nBut first", finish="length"))
    async with open_app() as app:
        result = await app.ask("keep a note", plan=True)
    assert (result.status, notes) == ("incomplete", [])


async def test_a_retried_attempt_is_counted_and_its_call_never_runs(open_app, wire, notes):
    wire.script(chat(WRITE, finish=None), chat("Whole."))
    async with open_app(LLM_RETRIES=1) as app:
        events = [event async for event in app.stream("keep a note")]
    result = events[-1]
    assert (result.answer, notes, result.model_calls, result.input_tokens) == ("Whole.", [], 2, 200)
    assert result.cost_usd == pytest.approx(2 * PRICE)
    assert sum(event.cost_usd for event in events if event.type == "model_replied") == pytest.approx(
        2 * PRICE
    )


async def test_an_attempt_is_counted_when_the_retry_then_fails(open_app, wire):
    wire.script(chat("Half", finish=None), error(401, "No."))
    async with open_app(LLM_RETRIES=1) as app:
        result = await app.ask("keep a note")
    assert (result.status, result.model_calls, result.input_tokens) == ("error", 1, 100)


async def test_a_cancelled_call_is_counted(open_app, wire):
    loop, asked, over = asyncio.get_running_loop(), asyncio.Event(), threading.Event()
    wire.script(lambda: loop.call_soon_threadsafe(asked.set) and over.wait(60) and chat("late"))
    async with open_app() as app:
        asking = asyncio.create_task(app.ask("keep a note"))
        await asked.wait()
        asking.cancel()
        await asyncio.gather(asking, return_exceptions=True)
        over.set()
        query = "SELECT model_calls, input_tokens, cost_usd FROM runs"
        (stored,) = await app.db.read(lambda connection: connection.exec_driver_sql(query).all())
    assert stored.model_calls == 1
    assert min(stored.input_tokens, stored.cost_usd) > 0


@pytest.mark.parametrize("finish", ["length", "content_filter", None])
async def test_a_summary_that_did_not_end_normally_leaves_the_history(finish, open_app, wire):
    steps = iter(
        [*(chat(piece("note", f'{{"text": "n{n}"}}', index=0, id=f"c{n}")) for n in range(6)), chat("Kept.")]
    )
    wire.script(*[lambda: next(steps) if "tools" in wire.sent else chat("FRAGMENT", finish=finish)] * 20)
    async with open_app(SYNAPSE_COMPACT_TOKENS=7000) as app:
        result = await app.ask("keep six notes")
    assert result.answer == "Kept."
    assert any("tools" not in request.body for request in wire.requests)
    assert "FRAGMENT" not in json.dumps(wire.sent)
    assert sum(message["role"] == "tool" for message in wire.sent["messages"]) == 6
