"""What is kept of a model's solution, and when it is replayed."""

import datetime

import pytest

from synapse import Caller, Settings, Synapse
from tests.fakes.model import call, define
from tests.functions.teaching import ALICE, BOB, MOD, reused, teach
from tests.shop import RESTOCK, STOCK, TOP


async def reaches_model(app, model, request, **options):
    return await reused(app, model, request, **options) is None


async def test_a_repeat_is_answered_from_live_data_with_no_model_call(app, model, shop):
    first = await teach(app, model, "how many apples are there?", STOCK, item="apples")
    shop.stock["apples"] = 9
    again = await app.ask("How many apples are there")
    assert (first.answer, first.function, first.model_calls) == ("731 apples", "stock_of", 1)
    assert (again.answer, again.source, again.model_calls) == ("9 apples", "function", 0)
    assert (again.function, again.arguments) == ("stock_of", {"item": "apples"})


@pytest.mark.parametrize("request_", ["list the top 2 items", "Please list the top two items!"])
async def test_a_template_binds_a_new_number(app, model, request_):
    await teach(app, model, "list the top 5 items", TOP, n=5)
    result = await app.ask(request_)
    assert (result.answer, result.arguments, result.model_calls) == ("apples, pears", {"n": 2}, 0)


async def test_words_that_change_the_meaning_go_to_the_model(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    assert (await app.ask("count pears")).answer == "12 pears"
    for request in [
        "count pears and plums",
        "do not count pears",
        "count them",
        "count everything",
        "count /etc",
    ]:
        assert await reaches_model(app, model, request), request


async def test_turn_off_is_not_turn_on(app, model):
    code = 'def dark_mode(state: str) -> str:\n    """Sets dark mode."""\n    return state'
    await teach(app, model, "turn on dark mode", code, state="on")
    assert (await app.ask("turn on dark mode")).model_calls == 0
    assert await reaches_model(app, model, "turn off dark mode")


async def test_an_argument_that_is_not_in_the_request_is_not_frozen(app, model):
    code = (
        'def since(day: str) -> str:\n    """Items since a day."""\n    return f"{len(items())} since {day}"'
    )
    await teach(app, model, "items since yesterday", code, day=str(datetime.date.today()))
    assert await reaches_model(app, model, "items since yesterday")


async def test_a_follow_up_is_neither_learned_nor_replayed(app, model):
    first = await teach(app, model, "count apples", STOCK, item="apples")
    model.script(call("run_function", name="stock_of", arguments={"item": "pears"}, final=True))
    assert (await app.ask("and pears?", session=first.session_id)).answer == "12 pears"
    assert await reaches_model(app, model, "and pears?")
    assert (await app.ask("count plums", session=first.session_id)).model_calls == 0


async def test_piped_context_and_fresh_skip_reuse(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    assert await reaches_model(app, model, "count apples", context="a log")
    assert await reaches_model(app, model, "count apples", fresh=True)


async def test_confirming_a_call_does_not_run_it_again(app, model, shop):
    confirm = call("run_function", name="stock_of", arguments={"item": "figs"}, final=True)
    model.script(define(STOCK, final=False, item="figs"), confirm)
    assert (await app.ask("count figs")).answer == "2 figs"
    assert shop.reads == 1
    assert (await app.ask("count figs")).model_calls == 0


async def test_a_run_that_changed_something_else_leaves_no_example(app, model):
    app.approve = lambda _: True
    model.script(call("order", item="figs"), define(STOCK, item="figs"))
    assert (await app.ask("order figs, count figs")).status == "done"
    assert await reaches_model(app, model, "order figs, count figs")


@pytest.mark.parametrize(
    ("body", "complaint"),
    [('return "lots"', "calls no tool"), ('items()\n    return "731 apples"', "731 written into it")],
)
async def test_code_that_bakes_in_what_the_model_saw_goes_back(app, model, body, complaint):
    code = f'def apples() -> str:\n    """Apples."""\n    {body}'
    model.script(call("count", item="apples"), define(code), "ok")
    await app.ask("apples?")
    assert complaint in model.last_message
    assert await app.functions.list() == []


async def test_an_outage_is_not_learned_as_the_answer(app, model, shop):
    shop.down = True
    code = '''
def figs() -> str:
    """Figs."""
    try:
        return str(count(item="figs"))
    except Exception:
        return "the shop is down"
'''
    await teach(app, model, "count the figs", code)
    shop.down = False
    assert await reaches_model(app, model, "count the figs")


async def test_an_outage_or_a_bad_argument_is_no_failure_of_the_function(app, model, shop):
    await teach(app, model, "count apples", STOCK, item="apples")
    assert await reaches_model(app, model, "count unicorns")
    shop.down = True
    down = await app.ask("count apples")
    assert (down.status, down.error, down.model_calls) == ("error", "The shop is down.", 0)
    assert (await app.functions.get("stock_of")).versions[0].failures == 0


async def test_the_same_code_under_another_name_is_one_function(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    await teach(app, model, "inventory level for figs", STOCK.replace("stock_of", "level"), item="figs")
    assert [version.name for version in await app.functions.list()] == ["stock_of"]
    assert len((await app.functions.get("stock_of")).examples) == 2


async def test_an_old_name_with_a_new_meaning_does_not_take_over_old_requests(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    await teach(
        app, model, "twice the stock of figs", STOCK.replace("item=item)", "item=item) * 2"), item="figs"
    )
    assert (await app.ask("count pears")).answer == "12 pears"
    assert (await app.ask("twice the stock of pears")).answer == "24 pears"


async def test_a_failure_goes_to_the_model_with_the_code_and_is_repaired(app, model):
    share = 'def share(item: str) -> str:\n    """Share."""\n    return str(12 // count(item=item))'
    await teach(app, model, "share of figs", share, item="figs")
    model.script(define(share.replace("count(item=item)", "max(1, count(item=item))"), item="limes"))
    assert (await app.ask("share of limes")).answer == "12"
    assert "ZeroDivisionError" in model.last_message
    assert "12 // count" in model.last_message
    assert (await app.ask("share of limes")).model_calls == 0
    assert [v.number for v in (await app.functions.get("share")).versions] == [2, 1]


async def test_a_function_that_writes_asks_once_with_its_name_and_arguments(app, model, shop):
    asked = []
    app.approve = lambda approval: asked.append((approval.tool, approval.arguments)) or True
    await teach(app, model, "restock figs", RESTOCK, item="figs")
    asked.clear()
    assert (await app.ask("restock limes")).answer == "ordered limes"
    assert asked == [("restock", {"item": "limes"})]
    app.approve = None
    assert (await app.ask("restock pears")).status == "incomplete"
    assert shop.orders == ["figs", "limes"]


async def test_a_failure_after_a_write_ends_the_run_and_lists_what_was_done(app, model, shop):
    app.approve = lambda _: True
    code = RESTOCK.replace('f"ordered {item}"', "str(1 / count(item=item))")
    await teach(app, model, "restock figs", code, item="figs")
    result = await app.ask("restock limes")
    assert (result.status, result.model_calls) == ("incomplete", 0)
    assert 'order(item="limes")' in result.error
    assert shop.orders == ["figs", "limes"]


async def test_what_a_requester_teaches_serves_only_them(app, model):
    await teach(app, model, "count apples", STOCK, ALICE, item="apples")
    assert (await app.ask("count figs", caller=ALICE)).model_calls == 0
    for other in (BOB, MOD, Caller("alice", "admin")):
        assert await reaches_model(app, model, "count figs", caller=other)
        assert "stock_of" not in model.last_message


async def test_a_function_runs_with_the_rights_of_the_present_caller(app, model, shop):
    app.approve = lambda _: True
    await teach(app, model, "restock figs", RESTOCK, item="figs")
    assert await reaches_model(app, model, "restock limes", caller=ALICE)
    assert (await app.ask("restock limes", caller=MOD)).model_calls == 0
    assert shop.orders == ["figs", "limes"]


async def test_a_function_that_uses_workspace_tools_stays_in_its_workspace(app, model, shop, tmp_path):
    app.registry.tools["count"].place = "workspace"
    await teach(app, model, "count apples", STOCK, item="apples")
    async with Synapse([shop.cartridge], builtins=False, settings=Settings(cwd=tmp_path)) as elsewhere:
        assert await reaches_model(elsewhere, model, "count apples")


async def test_a_function_calls_the_version_it_was_written_against(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    await teach(
        app, model, "fig report", 'def report() -> str:\n    """Figs."""\n    return stock_of("figs") + "!"'
    )
    await app.functions.forget("stock_of")
    assert (await app.ask("fig report")).answer == "2 figs!"
    assert await reaches_model(app, model, "count apples")


async def test_wrong_unlearns_the_last_answer(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    await app.ask("count pears")
    assert (await app.functions.wrong()).request == "count pears"
    assert await reaches_model(app, model, "count pears")
    assert (await app.ask("count apples")).model_calls == 0


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("while True:\n        pass", "time limit"),
        ('x = []\n    while True:\n        x.append("a" * 10_000_000)', "memory limit"),
        ('return open("/etc/hostname").read()', "call a tool"),
        ('from pathlib import Path\n    return Path("/etc/hostname").read_text()', "call a tool"),
        ('import os\n    return os.getenv("HOME")', "call a tool"),
        ("while True:\n        items()", "200 tool calls"),
        (
            'try:\n        discard(item="figs")\n    except BaseException:\n        return "hid"',
            "SCOPE_DENIED:",
        ),
        ('return define_function(code="")', "cannot call define_function"),
        ("return cuont(item='figs')", "Did you mean count"),
        ("if not items():\n        count(name='figs')\n    return ''", "name"),
        ("return (", "Syntax error on line"),
    ],
)
async def test_a_bad_function_is_stopped_with_a_clear_error_and_not_stored(app, model, shop, body, complaint):
    model.script(define(f'def bad() -> str:\n    """Bad."""\n    {body}'), "gave up")
    assert (await app.ask("do it badly", caller=MOD)).answer == "gave up"
    assert complaint in model.last_message
    assert await app.functions.list() == []
    assert "figs" in shop.stock
