import asyncio

import pytest

from synapse.core import LOCAL, Caller
from synapse.errors import NotFound, RequestError
from synapse.server import pins as stored_pins
from synapse.store.tables.board import pins
from tests.fakes.model import define
from tests.fakes.runtimes import client, until, working
from tests.server.test_schedules import headings, tick_with

LEVEL = '''
def level(item: str) -> str:
    """How full something is."""
    return f"The {item} is **{int(look(item=item))}% full**, after 3 days."
'''
BOOKING = '''
def booking(item: str) -> str:
    """Book something."""
    return book(item=item)
'''


@pytest.fixture
async def runtime(ledger, model):
    """A runtime that has learned `level` for the tank, and whose model answers no more."""
    model.script(define(LEVEL, item="tank"))
    model.otherwise = None
    ledger.put("tank", "40")
    async with client() as runtime:
        await runtime.synapse.ask("level of tank")
        yield runtime


async def pinned(runtime, request="level of tank", caller=LOCAL):
    return await runtime.board.pin_run((await runtime.synapse.ask(request, caller=caller)).run_id, caller)


async def refreshed(runtime, ledger, pin, *levels):
    for level in levels:
        ledger.put("tank", level)
        pin = await runtime.board.refresh(pin.id, LOCAL)
    return pin


async def charted(runtime, pin):
    return [value for _, value in await runtime.board.history(pin.id, LOCAL)]


async def test_a_pin_refreshes_from_live_data_with_no_model_call(either_database, runtime, ledger, model):
    pin = await refreshed(runtime, ledger, await pinned(runtime), "55", "70")
    assert pin.answer.startswith("The tank is **70% full**")
    assert await charted(runtime, pin) == [40, 55, 70]
    assert len(model.requests) == 1


async def test_a_failure_keeps_the_last_answer_and_leaves_a_gap(runtime, ledger):
    pin = await refreshed(runtime, ledger, await pinned(runtime), "murky")
    assert "murky" in pin.error
    assert pin.figure.value == 40
    assert pin.answered_at < pin.checked_at
    pin = await refreshed(runtime, ledger, pin, "41")
    assert pin.error is None
    assert await charted(runtime, pin) == [40, None, 41]


async def test_a_due_pin_is_refreshed_by_one_worker(runtime):
    pin = await pinned(runtime)
    await runtime.synapse.db.execute(pins.update().values(next_at=1))
    async with client() as other:
        await asyncio.gather(*(each.board.refresh_due() for each in (runtime, other) * 3))
        await until(lambda: not runtime.board._refreshing and not other.board._refreshing)
    assert await charted(runtime, pin) == [40, 40]


async def test_refreshes_leave_one_run_and_a_bounded_history(runtime, ledger, monkeypatch):
    monkeypatch.setattr(stored_pins, "MAX_READINGS", 2)
    pin = await refreshed(runtime, ledger, await pinned(runtime), "1", "2")
    assert await charted(runtime, pin) == [1, 2]
    assert [run.id for run in await runtime.synapse.sessions.list_runs(session_id=f"board:{pin.id}")] == [
        pin.run_id
    ]


async def test_another_figure_is_charted_from_the_start(runtime, ledger):
    pin = await refreshed(runtime, ledger, await pinned(runtime), "1")
    await runtime.board.change(pin.id, LOCAL, figure=pin.figures[1].key)
    assert await charted(runtime, pin) == [259200, 259200]


async def test_a_pin_follows_an_edit_of_its_function(runtime, ledger):
    pin = await pinned(runtime)
    await runtime.synapse.functions.edit("level", LEVEL.replace("after 3 days", "they say"))
    assert (await refreshed(runtime, ledger, pin, "5")).answer.endswith("they say.")


async def test_a_function_that_now_writes_is_not_run(runtime, ledger):
    pin = await pinned(runtime)
    await runtime.synapse.functions.edit("level", LEVEL.replace("int(look(item=item))", "book(item=item)"))
    assert "can change things" in (await refreshed(runtime, ledger, pin, "5")).error
    assert "book tank" not in ledger.lines


async def test_a_forgotten_function_is_named(runtime, ledger):
    pin = await pinned(runtime)
    await runtime.synapse.functions.forget("level")
    assert "level has been forgotten" in (await refreshed(runtime, ledger, pin, "5")).error


async def test_an_answer_marked_wrong_stops_refreshing(runtime, ledger):
    result = await runtime.synapse.ask("level of tank")
    pin = await runtime.board.pin_run(result.run_id, LOCAL)
    await runtime.synapse.functions.wrong(result.run_id)
    assert "marked wrong" in (await refreshed(runtime, ledger, pin, "5")).error


async def test_a_run_that_wrote_cannot_be_pinned(runtime, model):
    model.script(define(BOOKING, item="room"))
    with pytest.raises(RequestError, match="called book"):
        await pinned(runtime, "reserve room")


async def test_the_same_call_is_pinned_once(runtime):
    assert (await pinned(runtime)).id == (await pinned(runtime)).id


async def test_pins_can_be_reordered(runtime, ledger):
    ledger.put("pond", "1")
    await pinned(runtime)
    await runtime.board.change((await pinned(runtime, "level of pond")).id, LOCAL, position=0)
    assert [pin.title for pin in await runtime.board.list(LOCAL)] == ["level of pond", "level of tank"]


async def test_a_board_is_private(runtime):
    pin, other = await pinned(runtime), Caller("ann", "admin")
    assert await runtime.board.list(other) == []
    with pytest.raises(NotFound):
        await runtime.board.refresh(pin.id, other)


async def test_a_revoked_owners_pin_calls_no_tool(runtime, ledger):
    ann = await runtime.tokens.holder(await runtime.tokens.create("ann", "requester"))
    pin = await pinned(runtime, caller=ann)
    await runtime.tokens.revoke("ann")
    calls = len(ledger.lines)
    assert "revoked" in (await runtime.board.refresh(pin.id, ann)).error
    assert len(ledger.lines) == calls


async def test_a_models_own_answer_is_pinned_by_having_it_write_a_function(ledger, model):
    ledger.put("tank", "40")
    async with working() as runtime:
        result = await runtime.synapse.ask("look tank")
        model.script(define(LEVEL, item="tank"))
        pin = await runtime.board.pin_run(result.run_id, LOCAL)
    assert (result.function, pin.function) == (None, "level")


async def test_a_request_that_would_write_is_stopped_and_not_pinned(ledger):
    async with working() as runtime:
        with pytest.raises(RequestError, match="would change something"):
            await runtime.board.pin_request("book room", LOCAL)
    assert ledger.lines == []


@pytest.mark.parametrize(
    ("limit", "expected"), [({"above": 90}, ["Alert", "Resolved"]), ({}, ["Changed", "Changed", "Changed"])]
)
async def test_a_pin_becomes_a_check_that_needs_no_model(webhook, runtime, ledger, model, limit, expected):
    pin = await pinned(runtime)
    check = await runtime.board.add_check(pin.id, LOCAL, cron="@yearly", **limit)
    assert (await runtime.board.get(pin.id, LOCAL)).schedule_id == check.id
    async with runtime:
        await tick_with(runtime, ledger, "tank", "91", "95", "90")
    assert await headings(runtime) == expected
    assert len(model.requests) == 1


async def test_a_pin_says_when_its_figure_is_gone(runtime):
    pin = await pinned(runtime)
    assert not pin.figure_is_gone
    await runtime.synapse.functions.edit("level", LEVEL.replace("% full", " litres"))
    async with runtime:
        assert (await runtime.board.refresh(pin.id, LOCAL)).figure_is_gone


async def test_a_check_whose_figure_is_gone_is_unknown(runtime, ledger):
    check = await runtime.board.add_check((await pinned(runtime)).id, LOCAL, cron="@yearly", above=90)
    await runtime.synapse.functions.edit("level", LEVEL.replace("% full", " litres"))
    async with runtime:
        await tick_with(runtime, ledger, "tank", "5")
    assert "no longer has the figure" in (await runtime.schedules.get(check.id)).error
