"""When a replay asks for approval, and what counts as a change."""

import pytest

from synapse import Cartridge, Synapse
from synapse.errors import Denied
from tests.fakes.model import define
from tests.functions.teaching import MOD, function
from tests.shop import RESTOCK


@pytest.fixture
async def restocking(app, shop):
    await app.functions.import_files({"restock.py": '# example: restock figs -> {"item": "figs"}' + RESTOCK})
    return app


async def test_an_allowed_version_writes_unasked_until_that_is_revoked(restocking, shop):
    assert (await restocking.ask("restock figs")).status == "incomplete"
    await restocking.functions.allow("restock")
    assert (await restocking.ask("restock pears")).answer == "ordered pears"
    await restocking.functions.disallow("restock")
    assert (await restocking.ask("restock figs")).status == "incomplete"
    assert shop.orders == ["pears"]


async def test_a_new_version_of_an_allowed_function_asks(restocking, shop):
    await restocking.functions.allow("restock")
    await restocking.functions.edit("restock", RESTOCK.replace("ordered", "bought"))
    assert (await restocking.ask("restock figs")).status == "incomplete"


async def test_an_allowed_function_still_asks_to_destroy(app, shop):
    await app.functions.import_files({"f.py": "# example: bin it\n" + function("discard(item='figs')")})
    await app.functions.allow("f")
    assert (await app.ask("bin it")).status == "incomplete"
    assert "figs" in shop.stock


async def test_only_its_owner_allows_a_function(restocking):
    with pytest.raises(Denied):
        await restocking.functions.allow("restock", MOD)


async def test_the_model_calls_of_a_replayed_function_are_counted(model):
    words = Cartridge("words")
    words.semantic("summarize", "Summarize {text}", description="A summary.")
    async with Synapse([words], builtins=False) as app:
        model.script(define(function("return summarize(text='a story')")), "short", "shorter")
        await app.ask("sum it up for me")
        result = await app.ask("sum it up for me")
    assert (result.answer, result.source, result.model_calls) == ("shorter", "function", 1)
