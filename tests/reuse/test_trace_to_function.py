"""A request that the model keeps solving with plain tools becomes a function."""

import threading

import pytest

from synapse import Synapse
from tests.fakes.model import call
from tests.functions.teaching import ALICE, BOB, function, reused
from tests.shop import STOCK

ITEMS = ("apples", "pears", "plums")
EXAMPLES = "".join(f'# example: count {item} -> {{"item": "{item}"}}\n' for item in ITEMS)
WRITTEN = f"Here it is.\n```python\n{EXAMPLES}{STOCK}```"


async def solve(app, model, shop, item, *after, **options):
    model.replies[:] = [call("count", item=item), f"There are {shop.stock[item]} {item}.", *after]
    result = await app.ask(f"count {item}", **options)
    assert result.model_calls == 2
    return result


async def solve_thrice(app, model, shop, written, **options):
    for item in ITEMS:
        await solve(app, model, shop, item, written, **options)
        await app.functions.settle()


async def test_the_third_like_run_is_distilled_after_its_answer_and_the_call_is_counted(app, model, shop):
    answered, notes = threading.Event(), []
    for item in ITEMS[:2]:
        await solve(app, model, shop, item)
    await solve(app, model, shop, "plums", lambda _: answered.wait(120) and WRITTEN, listener=notes.append)
    assert await app.functions.list() == []
    answered.set()
    await app.functions.settle()

    assert any("after the answer" in event.text for event in notes if event.type == "note")
    assert shop.reads == 3
    assert await reused(app, model, "count figs") == "2 figs"
    stats = await app.functions.stats()
    assert stats.model_calls == len(model.requests) == 7
    assert stats.cost_usd == pytest.approx(7 * 27e-6)


@pytest.mark.parametrize(
    "written",
    [
        "NO",
        EXAMPLES + STOCK.replace("item=item)", "item=item) + 1"),
        EXAMPLES + STOCK.replace("item=item", "item='apples'"),
        EXAMPLES + STOCK.replace("    return", "    order(item=item)\n    return"),
        EXAMPLES
        + function(
            "count(item=item)\n    return str({'apples': 731, 'pears': 12, 'plums': 3}[item])", "f(item: str)"
        ),
        STOCK,
    ],
    ids=["declined", "other figure", "other call", "writes", "figures written in", "no arguments"],
)
async def test_code_that_does_not_agree_is_not_kept_or_asked_for_again(app, model, shop, written):
    await solve_thrice(app, model, shop, written)
    await solve_thrice(app, model, shop, WRITTEN)
    assert (await app.functions.list(), shop.orders, len(model.requests)) == ([], [], 13)


@pytest.mark.parametrize(
    ("body", "kept"), [("return items()[0]", True), ("items()\n    return 'apples'", False)]
)
async def test_a_name_must_come_from_the_tools(app, model, shop, body, kept):
    for _ in range(3):
        model.replies[:] = [call("items"), "It is apples.", function(body)]
        await app.ask("what do we have most of?")
        await app.functions.settle()
    shop.stock["figs"] = 1000
    assert await reused(app, model, "what do we have most of?") == ("figs" if kept else None)


async def test_runs_that_write_lean_on_input_or_are_another_callers_do_not_count(app, model, shop):
    app.approve = lambda _: True
    await solve_thrice(app, model, shop, WRITTEN, context="a delivery note")
    for item, caller in zip(ITEMS, (ALICE, BOB, ALICE), strict=True):
        await solve(app, model, shop, item, WRITTEN, caller=caller)
        model.replies[:] = [call("order", item=item), "Ordered.", WRITTEN]
        await app.ask(f"order {item}")
    await app.functions.settle()
    assert len(model.requests) == 18


@pytest.mark.parametrize("setting", [("SYNAPSE_DISTILL", "false"), ("SYNAPSE_MAX_COST_USD", "0.00005")])
async def test_it_can_be_turned_off_and_keeps_to_the_cost_limit(model, shop, monkeypatch, setting):
    monkeypatch.setenv(*setting)
    async with Synapse([shop.cartridge], builtins=False) as app:
        await solve_thrice(app, model, shop, WRITTEN)
    assert len(model.requests) == 6


async def test_it_works_with_a_process_for_each_request(either_database, model, shop):
    for item in ITEMS:
        async with Synapse([shop.cartridge], builtins=False) as app:
            await solve(app, model, shop, item, WRITTEN)
    async with Synapse([shop.cartridge], builtins=False) as app:
        assert await reused(app, model, "count figs") == "2 figs"
