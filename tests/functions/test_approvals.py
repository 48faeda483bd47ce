"""When a replay asks for approval, and what counts as a change."""

import pytest

from synapse import Cartridge, Synapse
from synapse.errors import Denied
from tests.fakes.model import define
from tests.functions.teaching import MOD, function, refusal, reused, teach
from tests.needs import need_program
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


async def test_a_command_that_changes_nothing_is_replayed_with_nobody_to_ask(synapse, model):
    need_program("bwrap")
    code = function("return bash(command='python3 -c \"print(6 * 7)\"')['stdout']", "product()")
    await teach(synapse, model, "work out the product", code)
    assert await reused(synapse, model, "work out the product") == "42\n"


async def test_an_imported_function_that_runs_tests_is_replayed_with_nobody_to_ask(synapse, workspace):
    need_program("bwrap")
    (workspace / "test_it.py").write_text("import unittest\n")
    code = function("return bash(command='python3 -m unittest')['stderr']")
    await synapse.functions.import_files({"f.py": f"# example: try the suite\n{code}"})
    for _ in range(2):
        assert "Ran 0 tests" in (await synapse.ask("try the suite")).answer


async def test_a_function_whose_command_changed_a_file_asks_from_then_on(synapse):
    need_program("bwrap")
    code = function("bash(command='touch made.txt')\n    return 'made'")
    await synapse.functions.import_files({"f.py": f"# example: make it\n{code}"})
    assert [(await synapse.ask("make it")).status for _ in range(2)] == ["done", "incomplete"]


async def test_a_model_can_repair_a_function_whose_command_failed_and_changed_nothing(synapse, model):
    need_program("bwrap")
    code = function("ran = bash(command='python3 -c \"exit(1)\"')\n    return ran['note'] + ran['missing']")
    assert "KeyError: missing" in await refusal(synapse, model, code)


async def test_the_model_calls_of_a_replayed_function_are_counted(model):
    words = Cartridge("words")
    words.semantic("summarize", "Summarize {text}", description="A summary.")
    async with Synapse([words], builtins=False) as app:
        model.script(define(function("return summarize(text='a story')")), "short", "shorter")
        await app.ask("sum it up for me")
        result = await app.ask("sum it up for me")
    assert (result.answer, result.source, result.model_calls) == ("shorter", "function", 1)
