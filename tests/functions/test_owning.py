"""Editing, promoting, exporting and importing functions, and what reuse has saved."""

import datetime

import pytest

from synapse import Settings, Synapse
from synapse.errors import FunctionError, NotFound
from synapse.store.tables.runs import runs
from tests.fakes.model import call, define
from tests.functions.teaching import ALICE, BOB, MOD, function, reused, teach
from tests.shop import RESTOCK, STOCK, TOP

APPLES = '# example: count apples -> {"item": "apples"}\n'
REPORT = "# example: fig report\n" + function("return stock_of('figs') + '!'", "report()")
LOUD = STOCK.replace('{item}"', '{item.upper()}"')


async def test_an_export_answers_in_another_store_and_exports_the_same(
    either_database, app, model, shop, tmp_path
):
    await teach(app, model, "count apples", STOCK, item="apples")
    await app.functions.import_files({"report.py": REPORT})
    await teach(app, model, "my top 2", TOP, ALICE, n=2)
    files = await app.functions.export()
    assert (
        files
        == await app.functions.export(["report"])
        == {"report.py": REPORT, "stock_of.py": APPLES + STOCK.lstrip()}
    )

    other = Settings({"SYNAPSE_DATABASE_URL": f"sqlite:///{tmp_path / 'other.db'}"})
    async with Synapse([shop.cartridge], builtins=False, settings=other) as teammate:
        for _ in range(2):
            assert [v.number for v in await teammate.functions.import_files(files)] == [1, 1]
        assert await reused(teammate, model, "count pears") == "12 pears"
        assert await reused(teammate, model, "fig report") == "2 figs!"
        assert await teammate.functions.export() == files
    assert shop.reads == 3


async def test_one_bad_file_stores_none(app):
    for text, complaint in [
        ("# example: a\n\n" + function("return ("), "bad.py: Syntax error on line 5"),
        (function("return eval('1')"), "bad.py: Line 3: eval"),
        ("# example: a\n" + function("return count(name='x')"), "bad.py: Line 4: .*(name|item)"),
        (function("return missing()"), "missing is not a tool"),
        ("# example: top five -> {n: 5}" + TOP, "not JSON"),
        ('# example: top five -> {"n": "lots"}' + TOP, "top five.*n cannot be"),
        ("# example: restock" + RESTOCK, "needs item"),
        (STOCK, "both define stock_of"),
    ]:
        with pytest.raises(FunctionError, match=complaint):
            await app.functions.import_files({"good.py": STOCK, "bad.py": text})
    with pytest.raises(FunctionError, match="ring"):
        await app.functions.import_files({"f": function("return g()"), "g": function("return f()", "g()")})
    with pytest.raises(FunctionError, match="requester cannot call order"):
        await app.functions.import_files({"restock.py": RESTOCK}, ALICE)
    await app.functions.import_files({"good.py": STOCK}, keep=False)
    assert await app.functions.list() == []


async def test_an_edit_is_a_new_version_and_callers_move_to_it_when_they_are_saved(app, model):
    await app.functions.import_files({"stock_of.py": APPLES + STOCK, "report.py": REPORT})
    assert (await app.functions.edit("stock_of", LOUD)).number == 2
    assert await reused(app, model, "count pears") == "12 PEARS"
    assert await reused(app, model, "fig report") == "2 figs!"
    await app.functions.edit("report", await app.functions.source("report"))
    assert await reused(app, model, "fig report") == "2 FIGS!"
    with pytest.raises(FunctionError, match="Keep the name"):
        await app.functions.edit("stock_of", TOP)


async def test_an_edit_replaces_the_examples_and_an_import_adds_to_them(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    other = '# example: level of figs -> {"item": "figs"}' + STOCK
    await app.functions.import_files({"stock_of.py": other})
    assert await reused(app, model, "count pears") == "12 pears"
    assert (await app.functions.edit("stock_of", other)).number == 1
    assert await reused(app, model, "count pears") is None
    assert await reused(app, model, "level of pears") == "12 pears"


async def test_examples_that_no_longer_fit_the_parameters_are_dropped(app, model):
    await teach(app, model, "count apples", STOCK, item="apples")
    await app.functions.edit("stock_of", STOCK.replace("item: str", "item: str, unit: str = ''"))
    assert await reused(app, model, "count pears") == "12 pears"
    await app.functions.edit("stock_of", function("return name", "stock_of(name: str)"))
    assert (await app.functions.get("stock_of")).examples == []


async def test_a_name_means_your_own_function_before_a_requesters_or_another_workspaces(
    app, model, shop, tmp_path
):
    app.registry.tools["count"].place = "workspace"
    await teach(app, model, "count apples", STOCK, item="apples")
    await teach(app, model, "shout figs", LOUD, ALICE, item="figs")
    assert (await app.functions.source("stock_of")).startswith(APPLES + STOCK.lstrip())
    async with Synapse([shop.cartridge], builtins=False, settings=Settings(cwd=tmp_path)) as elsewhere:
        await teach(elsewhere, model, "count apples", LOUD, item="apples")
        await elsewhere.functions.forget("stock_of")
    assert await reused(app, model, "count pears") == "12 pears"


async def test_what_a_function_calls_is_promoted_first(app, model):
    await app.functions.import_files({"stock_of.py": STOCK, "report.py": REPORT}, ALICE)
    with pytest.raises(FunctionError, match="Promote that first"):
        await app.functions.promote("report", MOD)
    for name in ("stock_of", "report"):
        await app.functions.promote(name, MOD)
    assert await reused(app, model, "fig report", caller=BOB) == "2 figs!"
    assert await reused(app, model, "fig report") is None


async def test_an_upgrade_leaves_edited_and_forgotten_ready_made_functions_until_they_are_restored(
    model, shop, tmp_path
):
    shop.cartridge.functions = ready = tmp_path / "ready"
    ready.mkdir()
    for name, text in {"1": APPLES + STOCK, "2": REPORT, "3": "# example: best items" + TOP}.items():
        (ready / f"{name}.py").write_text(text)
    async with Synapse([shop.cartridge], builtins=False) as app:
        await app.functions.edit("stock_of", LOUD)
        await app.functions.forget("top_items")
    (ready / "2.py").write_text(REPORT.replace("!", "?"))

    async with Synapse([shop.cartridge], builtins=False) as app:
        requests = ("count pears", "fig report", "best items")
        assert [await reused(app, model, each) for each in requests] == ["12 PEARS", "2 figs?", None]
        for name in ("stock_of", "top_items"):
            await app.functions.restore(name)
        assert await reused(app, model, "count pears") == "12 pears"
        assert (await reused(app, model, "best items")).startswith("apples")
        with pytest.raises(NotFound):
            await app.functions.restore("unknown")


async def test_a_reused_answer_is_credited_with_what_the_model_took(either_database, app, model):
    model.script(call("items"), define(STOCK, item="apples"))
    first = await app.ask("count apples")
    await app.ask("count apples")
    await app.ask("count figs", caller=BOB)
    await app.ask("")
    last_night = datetime.datetime.combine(datetime.date.today(), datetime.time()).timestamp() - 1
    moved = runs.update().where(runs.c.id == first.run_id).values(created_at=last_night, elapsed_ms=500_000)
    await app.db.write(lambda connection: connection.execute(moved))
    await app.functions.wrong(caller=BOB)

    stats = await app.functions.stats(days=3)
    assert (stats.requests, stats.reused, stats.reuse_rate, stats.marked_wrong) == (3, 1, 0.3333, 1)
    assert (stats.model_calls, stats.model_calls_saved) == (2, 2)
    assert stats.cost_saved_usd == pytest.approx(first.cost_usd) and first.cost_usd > 0
    assert 350 < stats.seconds_saved < 500
    assert stats.by_match == {"exact": 1, "template": 0, "hints": 0, "classifier": 0}
    assert [(day.requests, day.reused) for day in stats.days] == [(0, 0), (1, 0), (2, 1)]
    assert (await app.functions.stats(caller=BOB)).requests == 1
