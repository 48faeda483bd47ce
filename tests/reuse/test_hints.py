"""Rewordings that are bound through a function's hints, with no embedder."""

import json
import subprocess
import sys

import pytest

from synapse import Cartridge, Settings, Synapse
from synapse.core import RunRequest
from synapse.reuse import background
from tests.fakes.model import call
from tests.functions.teaching import ALICE, BOB, reused, teach
from tests.shop import RESTOCK, STOCK

HINTS = {
    "phrasings": ["{item} stock", "stock level of {item}", "how many {item} are left?"],
    "terms": [["stock", "inventory", "left"]],
    "harmless": ["level", "shop"],
    "unlike": ["who orders the stock of pears?"],
}
REQUEST = "how many pears are in stock?"


async def teach_hinted(app, model, request=REQUEST, code=STOCK, item="pears", hints=HINTS, **options):
    model.script(call("define_function", code=code, arguments={"item": item}, final=True, **hints))
    result = await app.ask(request, **options)
    assert result.function, result
    return result


async def hints_of(app, name="stock_of"):
    return (await app.functions.get(name)).versions[0].hints


async def test_a_rewording_with_a_new_value_needs_no_model(app, model):
    await teach_hinted(app, model)
    events = []
    assert (
        await reused(app, model, "what's the shop's inventory of figs?", listener=events.append) == "2 figs"
    )
    assert [event.how for event in events if event.type == "function_matched"] == ["hints"]
    assert (await app.functions.stats()).by_match["hints"] == 1


async def test_a_name_and_one_word_that_two_functions_know_go_to_the_model(app, model):
    await teach_hinted(app, model)
    code = 'def holdings(item: str) -> str:\n    """Shares held."""\n    return item.upper()\n'
    hints = {"phrasings": ["{item} shares"], "terms": [["shares", "stock"]]}
    await teach_hinted(app, model, "which shares of acme do we own?", code, "acme", hints)
    assert await reused(app, model, "initech shares") == "INITECH"
    assert await reused(app, model, "initech stock") is None


async def test_a_light_rewording_binds_with_no_hints(app, model):
    code = 'def errors(path: str) -> str:\n    """Count 5xx responses by path."""\n    return path\n'
    await teach(app, model, "count 5xx by path in a.log", code, path="a.log")
    assert await reused(app, model, "count 5xx per path in b.log") == "b.log"
    assert await reused(app, model, "count 4xx per path in b.log") is None


async def test_a_function_that_writes_binds_only_a_phrasing(shop, model):
    hints = {"phrasings": ["reorder {item}"], "terms": [["restock", "reorder"]], "harmless": ["shop"]}
    model.script(call("define_function", code=RESTOCK, arguments={"item": "pears"}, final=True, **hints))
    async with Synapse([shop.cartridge], builtins=False, approve=lambda _: True) as allowed:
        await allowed.ask("restock pears")
        assert (await allowed.match(RunRequest("please reorder figs"))).arguments == {"item": "figs"}
        assert await allowed.match(RunRequest("did the shop reorder figs?")) is None


async def test_a_requesters_hints_serve_nobody_else(app, model):
    await teach_hinted(app, model, caller=ALICE)
    assert await reused(app, model, "figs inventory", caller=ALICE) == "2 figs"
    assert await reused(app, model, "figs inventory", caller=BOB) is None


async def test_a_requester_cannot_change_an_admins_hints(app, model):
    await teach_hinted(app, model)
    await teach_hinted(app, model, "weigh pears", hints={"phrasings": ["delete {item}"]}, caller=ALICE)
    assert (await hints_of(app)).phrasings == HINTS["phrasings"]


@pytest.mark.parametrize(
    "hints",
    [
        {"phrasings": "stock of {item}", "terms": 7, "harmless": {"a": 1}, "unlike": [None]},
        {"phrasings": ["{item}", "show the {item}", "{nothing} stock"], "terms": [["the", "a"]]},
        {"harmless": [f"word{n}" for n in range(5000)], "phrasings": ["stock " * 9000]},
    ],
)
async def test_bad_hints_are_dropped_with_a_note_and_the_function_is_kept(app, model, hints):
    events = []
    await teach_hinted(app, model, hints=hints, listener=events.append)
    assert any(event.type == "note" and "Dropped" in event.text for event in events)
    assert not await hints_of(app)
    assert await reused(app, model, "how many figs are in stock?") == "2 figs"
    assert await reused(app, model, "show the figs") is None


async def test_the_same_code_with_renamed_parameters_is_one_function(app, model):
    await teach(app, model, REQUEST, STOCK, item="pears")
    renamed = STOCK.replace("stock_of(item", "supply(fruit").replace("=item)} {item}", "=fruit)} {fruit}")
    await teach(app, model, "supply of plums", renamed, fruit="plums")
    assert [version.name for version in await app.functions.list()] == ["stock_of"]
    assert await reused(app, model, "supply of figs") == "2 figs"


async def test_hints_survive_export_and_import(app, model):
    await teach_hinted(app, model)
    hints, files = await hints_of(app), await app.functions.export()
    await app.functions.forget("stock_of")
    await app.functions.import_files(files)
    assert await hints_of(app) == hints


async def test_editing_a_hint_changes_what_binds(app, model):
    await teach_hinted(app, model)
    await app.functions.edit(
        "stock_of", (await app.functions.source("stock_of")).replace("inventory", "supply")
    )
    assert await reused(app, model, "figs supply") == "2 figs"
    assert await reused(app, model, "figs inventory") is None


async def ask_until_checked(app, model, reply):
    for asked in range(1, 41):
        model.replies[:] = [reply]
        if (await app.ask("figs inventory")).model_calls:
            return asked
        await app.writer.flush()
    return None


async def test_one_match_in_thirty_is_checked(app, model):
    await teach_hinted(app, model)
    agree = call("run_function", name="stock_of", arguments={"item": "figs"}, final=True)
    assert await ask_until_checked(app, model, agree) == 30
    assert await reused(app, model, "shop inventory of plums") == "3 plums"


async def test_after_a_failed_check_the_functions_matches_go_to_the_model(app, model):
    await teach_hinted(app, model)
    await ask_until_checked(app, model, "That is something else.")
    assert await reused(app, model, "shop inventory of plums") is None


async def test_a_check_that_cannot_reach_the_model_is_answered_all_the_same(app, model):
    await teach_hinted(app, model)
    for _ in range(31):
        assert (await app.ask("figs inventory")).answer == "2 figs"
        await app.writer.flush()
    assert len(model.requests) > 1


async def test_a_budget_of_zero_turns_learned_hints_off(app, model, shop):
    await teach_hinted(app, model)
    async with Synapse(
        [shop.cartridge], builtins=False, settings=Settings({"SYNAPSE_ERROR_BUDGET": "0"})
    ) as strict:
        assert await reused(strict, model, "figs inventory") is None


async def test_wrong_stops_that_wording_for_every_value(app, model):
    await teach_hinted(app, model)
    await app.functions.wrong((await app.ask("figs inventory")).run_id)
    assert await app.match(RunRequest("plums inventory")) is None


@pytest.fixture
def generating(shop, model):
    return Synapse([shop.cartridge], builtins=False, settings=Settings({"SYNAPSE_GENERATE_HINTS": "true"}))


async def test_a_function_with_no_hints_gets_them_from_one_counted_call(generating, model):
    async with generating as app:
        await teach(app, model, REQUEST, STOCK, item="pears")
        model.script(json.dumps(HINTS))
        await app.functions.settle()
        assert "phrasings" in json.dumps(model.requests[-1]["response_format"])
        assert await reused(app, model, "figs inventory") == "2 figs"
        assert (await app.functions.stats()).model_calls == 2


async def test_a_useless_reply_is_not_asked_for_again(generating, model):
    async with generating as app:
        await teach(app, model, REQUEST, STOCK, item="pears")
        model.script("Sorry.")
        await app.functions.settle()
        await teach(app, model, "count the figs we hold", STOCK, item="figs")
        calls = len(model.requests)
    assert len(model.requests) == calls


async def test_closing_abandons_a_slow_call_for_hints(generating, model, monkeypatch, shop):
    monkeypatch.setattr(background, "EXIT_SECONDS", 0.2)
    async with generating as app:
        await teach(app, model, REQUEST, STOCK, item="pears")
        model.script(json.dumps(HINTS))
        model.delay = 30
    async with Synapse([shop.cartridge], builtins=False) as app:
        assert not await hints_of(app)


def test_a_ready_made_rewording_loads_no_encoder():
    code = (
        "import sys\nfrom synapse.frontends.cli import main\nsys.argv[1:] = ['how much free RAM is there']\n"
        "try: main()\nfinally: print({'numpy', 'onnxruntime'} & set(sys.modules))"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SYNAPSE_EMBEDDER")
        done = subprocess.run([sys.executable, "-c", code], input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("set()\n")


READY = '''# example: stock level
# example: stock level of pears -> {"item": "pears"}
# terms: stock, inventory
# harmless: level
# values: item is *s
# values: item is not warehouses,
#   shelves
def stock(item: str = "apples") -> str:
    """How many are left."""
    return f"{len(item)} {item}"
'''


@pytest.fixture
async def store(workspace):
    (workspace / "stock.py").write_text(READY)
    async with Synapse([Cartridge("store", functions=workspace)], builtins=False) as synapse:
        yield synapse


async def test_a_ready_made_function_takes_only_the_values_that_it_allows(store):
    assert (await store.ask("inventory level of figs?")).answer == "4 figs"
    assert (await store.ask('stock level of "rice"')).answer == "4 rice"
    assert await store.match(RunRequest("stock level of rice")) is None
    assert await store.match(RunRequest("stock level of shelves")) is None


@pytest.mark.parametrize(
    "request_text", ["stock level", "stock level of figs", "show me the inventory level"]
)
async def test_wrong_on_a_ready_made_answer_says_how_to_undo_it(store, request_text):
    answer = (await store.ask(request_text)).answer
    await store.functions.wrong()
    assert "synapse wrong --undo" in (await store.ask(request_text)).error
    await store.functions.undo_wrong()
    assert (await store.ask(request_text)).answer == answer
    assert (await store.ask("stock level of limes")).answer == "5 limes"


async def test_undoing_wrong_restores_a_learned_answer(app, model):
    await teach(app, model, REQUEST, STOCK, item="pears")
    await app.functions.wrong((await app.ask(REQUEST)).run_id)
    await app.functions.undo_wrong()
    assert await reused(app, model, REQUEST) == "12 pears"
    assert (await app.functions.get("stock_of")).versions[0].failures == 0


def test_the_command_line_undoes_wrong(cli):
    cli("what OS is this?")
    assert "synapse wrong --undo" in cli("wrong").stderr
    assert "answers 'what OS is this?' again" in cli("wrong", "--undo").stdout
