"""When a request may be replayed: roles, effects, and the record of a version."""

import datetime
import random
from collections import Counter
from dataclasses import replace

import pytest

from synapse import Synapse
from synapse.core import Assessment
from synapse.functions import thompson
from synapse.functions.types import Version
from tests.fakes.model import call, define
from tests.functions.teaching import ALICE, BOB, MOD, function, refusal, reused, teach
from tests.shop import RESTOCK, STOCK

SHARE = function("return str(12 // count(item=item))", "share(item: str)")


async def test_todays_date_cannot_be_written_in(app, model):
    code = function(f"return f'{{len(items())}} on {datetime.date.today()}'")
    assert "true only now" in await refusal(app, model, code)


async def test_piped_text_and_pronouns_teach_nothing(app, model, shop):
    model.script(define(STOCK, item="figs"))
    await app.ask("count figs", context="a delivery note")
    shop.stock["it"] = 4
    await teach(app, model, "count it", STOCK, item="it")
    assert (await app.functions.get("stock_of")).examples == []


async def test_a_choice_is_fixed_by_the_phrasing(app, model):
    code = function("return items()[-1 if end == 'low' else 0]", "extreme(end: Literal['low', 'high'])")
    await teach(app, model, "scarcest item", f"from typing import Literal\n{code}", end="low")
    assert await reused(app, model, "scarcest item") == "limes"
    assert await reused(app, model, "commonest item") is None


async def test_a_condition_or_a_second_task_goes_to_the_model(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    for request in ["count figs if any", "count figs then order more", "count figs; discard figs"]:
        assert await reused(app, model, request) is None, request


async def test_a_moderators_function_serves_downward_and_upward_only_once_promoted(app, model):
    await teach(app, model, "count apples", STOCK, MOD, item="apples")
    assert await reused(app, model, "count figs", caller=BOB) == "2 figs"
    assert await reused(app, model, "count figs") is None
    await app.functions.promote("stock_of")
    assert await reused(app, model, "count figs") == "2 figs"


async def test_a_requesters_phrasing_repair_and_complaint_change_nothing_for_others(app, model):
    await teach(app, model, "share of figs", SHARE, item="figs")
    model.script(call("run_function", name="share", arguments={"item": "pears"}, final=True))
    await app.ask("split among pears", caller=ALICE)
    await teach(
        app,
        model,
        "share of limes",
        function("return str(len(items()))", "share(item: str)"),
        ALICE,
        item="limes",
    )
    await app.functions.wrong((await app.ask("share of figs", caller=ALICE)).run_id, ALICE)
    await app.functions.edit("share", function("return ''", "share(n: int)"), ALICE)

    app.functions.runner.draws.betavariate = lambda *_: 1.0
    assert await reused(app, model, "split among pears", caller=BOB) is None
    assert await reused(app, model, "share of figs", caller=BOB) == "6"
    assert await reused(app, model, "share of plums") == "4"


async def test_the_effect_comes_from_what_is_called_at_any_depth(app, model, shop):
    asked = []
    app.approve = lambda approval: asked.append(approval.tool) or True
    await teach(app, model, "restock figs", RESTOCK, item="figs")
    harmless = 'def peek(item: str) -> str:\n    """Read-only: effect="read"."""\n    return restock(item)'
    await teach(app, model, "peek at figs", harmless, item="figs")
    await teach(app, model, "bin figs", function("discard(item=item)", "bin_it(item: str)"), item="figs")
    asked.clear()
    await app.ask("peek at plums")
    await app.ask("bin plums")
    assert asked == ["peek", "bin_it", "discard"]

    app.approve = lambda _: False
    assert (await app.ask("peek at kiwis")).status == "incomplete"
    assert shop.orders == ["figs", "figs", "plums"]


async def test_an_imported_function_that_proves_only_to_read_asks_once_and_a_write_still_asks(app, shop):
    app.registry.tools["order"].assess = lambda _, given: Assessment(
        "read" if given["item"] == "figs" else "write"
    )
    await app.functions.import_files(
        {"restock.py": f'# example: restock figs -> {{"item": "figs"}}{RESTOCK}'}
    )
    assert (await app.ask("restock figs")).status == "incomplete"
    app.approve = lambda _: True
    await app.ask("restock figs")
    app.approve = None
    assert (await app.ask("restock figs")).status == "done"
    assert (await app.ask("restock plums")).status == "incomplete"
    assert "plums" not in shop.orders


def version(number, successes, failures):
    blank = Version("f", "", "", "", (), [], {}, "read", "local", "admin")
    return replace(blank, id=number, successes=successes, failures=failures)


def shares(*versions):
    draws = random.Random(0)
    chosen = Counter(getattr(thompson.choose(versions, draws), "id", None) for _ in range(4000))
    return {number: count / 4000 for number, count in chosen.items()}


def test_versions_are_drawn_by_their_records():
    assert shares(version(1, 1, 0)) == {1: 1}
    assert shares(version(1, 90, 1), version(2, 1, 0)) == {2: 1}
    # Beta(2, 2) is at least 0.7 with probability 0.216, and Beta(10, 2) with 0.887.
    assert shares(version(1, 1, 1))[1] == pytest.approx(0.216, abs=0.03)
    assert shares(version(1, 9, 1))[1] == pytest.approx(0.887, abs=0.03)
    assert shares(version(1, 60, 1), version(2, 3, 3))[1] > 0.98


async def test_after_a_failure_a_low_draw_goes_to_the_model_with_the_code_and_the_error(app, model):
    await teach(app, model, "share of figs", SHARE, item="figs")
    assert await reused(app, model, "share of limes") is None
    app.functions.runner.draws.betavariate = lambda *_: 0.69
    assert await reused(app, model, "share of figs") is None
    assert "ZeroDivisionError" in model.last_message and "12 // count" in model.last_message
    app.functions.runner.draws.betavariate = lambda *_: 0.7
    assert await reused(app, model, "share of figs") == "6"
    executions = (await app.functions.get("share")).executions
    assert [(use.how, use.status) for use in executions] == [
        ("exact", "ok"),
        ("template", "failed"),
        ("model", "ok"),
    ]


async def test_with_no_model_a_function_that_once_failed_still_answers_unless_called_wrong(shop):
    async with Synapse([shop.cartridge], builtins=False) as app:
        await app.functions.import_files(
            {"share.py": f'# example: share of figs -> {{"item": "figs"}}\n{SHARE}'}
        )
        assert "ZeroDivisionError" in (await app.ask("share of limes")).error
        app.functions.runner.draws.betavariate = lambda *_: 0.0
        assert (await app.ask("share of plums")).answer == "4"
        await app.functions.wrong()
        assert (await app.ask("share of plums")).status == "error"


async def test_an_answer_called_wrong_counts_once_and_is_not_learned_again(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    await app.functions.wrong()
    await app.functions.wrong()
    assert (await app.functions.get("stock_of")).versions[0].failures == 1
    await teach(app, model, "count apples", STOCK, item="apples")
    assert (await app.functions.get("stock_of")).examples == []

    await teach(app, model, "count apples", STOCK.replace('{item}"', 'kg"'), item="apples")
    assert await reused(app, model, "count apples") == "731 kg"


async def test_the_model_is_told_the_name_of_code_that_is_already_stored(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    model.script(define(STOCK.replace("stock_of", "level"), final=False, item="figs"), "Two.")
    await app.ask("level of figs")
    assert "already stored as stock_of" in model.last_message
