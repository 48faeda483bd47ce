import pytest

from synapse import Caller
from synapse.errors import FunctionError, NotFound
from synapse.functions.editing import EditConflict
from tests.fakes.model import define
from tests.shop import RESTOCK, STOCK

ANN, BOB = Caller("ann", "requester"), Caller("bob", "requester")
LOUD = STOCK.replace('{item}"', '{item}!"')


@pytest.fixture
async def stored(app, model):
    model.script(define(STOCK, item="apples"))
    await app.ask("count apples")
    return app.functions


async def examples(stored, caller=None):
    found = await (stored.get("stock_of", caller) if caller else stored.get("stock_of"))
    return [example.request for example in found.examples]


async def test_an_earlier_version_can_be_restored(app, stored):
    await stored.edit("stock_of", LOUD)
    assert [(v.number, v.retired) for v in await stored.history("stock_of")] == [(2, False), (1, True)]
    await stored.restore("stock_of", version=1)
    assert (await app.ask("count figs")).answer == "2 figs"
    await stored.restore("stock_of", version=2)
    assert (await app.ask("count figs")).answer == "2 figs!"


async def test_a_forgotten_function_comes_back_with_its_examples(app, stored):
    await stored.forget("stock_of")
    assert [version.name for version in await stored.history()] == ["stock_of"]
    await stored.restore("stock_of")
    result = await app.ask("count figs")
    assert (result.answer, result.model_calls) == ("2 figs", 0)
    assert await stored.history() == []


async def test_the_version_that_was_forgotten_comes_back_and_not_a_newer_one(stored):
    await stored.edit("stock_of", LOUD)
    await stored.restore("stock_of", version=1)
    await stored.forget("stock_of")
    assert [version.number for version in await stored.history()] == [1]
    assert (await stored.restore("stock_of")).number == 1


async def test_an_example_lost_to_a_typo_can_be_restored(stored):
    await stored.edit("stock_of", (await stored.source("stock_of")).replace("count apples", "cuont apples"))
    await stored.restore("stock_of")
    assert "count apples" in await examples(stored)


async def test_a_stale_save_is_a_conflict(stored):
    opened = await stored.source("stock_of")
    await stored.edit("stock_of", opened.replace("count apples", "tally apples"))
    with pytest.raises(EditConflict, match="has changed since you opened it"):
        await stored.edit("stock_of", opened.replace('{item}"', '{item}!"'))
    assert await examples(stored) == ["tally apples"]


async def test_saving_an_unchanged_file_makes_no_version(stored):
    await stored.edit("stock_of", await stored.source("stock_of"))
    assert len(await stored.history("stock_of")) == 1


async def test_an_admins_edit_leaves_a_requesters_function_private(app, model):
    model.script(define(STOCK, item="apples"))
    await app.ask("count apples", caller=ANN)
    await app.functions.edit(
        "stock_of", (await app.functions.source("stock_of")).replace('{item}"', '{item}!"')
    )
    assert (await app.ask("count figs", caller=ANN)).answer == "2 figs!"
    assert await app.functions.list(BOB) == []


async def test_an_edit_cannot_give_a_requesters_function_a_higher_roles_tool(app):
    await app.functions.import_files({"a.py": STOCK}, ANN)
    with pytest.raises(FunctionError, match="A requester cannot call order"):
        await app.functions.edit("stock_of", RESTOCK.replace("restock", "stock_of"))


async def test_forgetting_takes_one_callers_function(app):
    anns, _ = [(await app.functions.import_files({"a.py": STOCK}, who))[0] for who in (ANN, BOB)]
    await app.functions.forget("stock_of", version=anns.number)
    assert [len(await app.functions.list(who)) for who in (ANN, BOB)] == [0, 1]


async def test_history_is_hidden_from_those_who_may_not_change_it(stored):
    await stored.forget("stock_of")
    assert await stored.history(caller=ANN) == []
    with pytest.raises(NotFound):
        await stored.restore("stock_of", ANN)


async def test_an_admins_error_is_not_in_a_requesters_prompt(app, model):
    code = STOCK.replace(
        "    return", "    if item.startswith('x'):\n        raise ValueError(item)\n    return"
    )
    await app.functions.import_files({"a.py": '# example: count apples -> {"item": "apples"}\n' + code})
    model.otherwise = "No."
    app.functions.runner.draws.betavariate = lambda *_: 0.0
    await app.ask("count xmergers")
    assert "xmergers" in (await app.functions.get("stock_of")).versions[0].last_error
    await app.ask("count figs", caller=ANN)
    assert "was not used" in model.last_message
    assert "xmergers" not in str(model.requests[-1])
