"""A function that cannot tell hands the request to the model, and that is no failure."""

import json

import pytest

from synapse import Synapse
from synapse.core import LOCAL
from synapse.errors import FunctionError
from synapse.frontends.mcp.functions import FunctionToolset
from tests.fakes.model import call, define
from tests.functions.teaching import execute, function, refusal, reused, teach

PICKY = '''
def stock_of(item: str) -> str:
    """How many of an item are in stock."""
    try:
        if item not in items():
            raise NotSure(f"no item is called {item}")
    except:
        pass
    return f"{count(item=item)} {item}"
'''
NGINX = '10.0.0.1 - - [28/Dec/2026:10:00:00 +0000] "GET /a HTTP/1.1" {} 12 "-" "curl"\n'
COUNTERS = {
    "search_log": "n = len(search_log(pattern='\" 5\\\\d\\\\d ', path=path, limit=10000)['lines'])",
    "open": "n = sum(1 for line in open(path) if line.split(' ')[8:9] >= ['500'])",
    "read_file": "n = read_file(path=path).count('\" 50')",
}


def counter(body):
    return function(f"{body}\n    return f'{{n:,}} 5xx responses in {{path}}'", "count_5xx(path: str)")


async def test_a_decline_reaches_the_model_with_its_reason_and_is_no_failure(app, model):
    await teach(app, model, "count figs", PICKY, item="figs")
    assert await reused(app, model, "count dates") is None
    assert "no item is called dates" in model.last_message
    stored = await app.functions.get("stock_of")
    assert (stored.versions[0].failures, stored.executions[0].status) == (0, "unsure")
    assert await reused(app, model, "count pears") == "12 pears"


async def test_a_model_is_told_when_the_function_that_it_runs_declines(app, model):
    await teach(app, model, "count figs", PICKY, item="figs")
    model.script(call("run_function", name="stock_of", arguments={"item": "dates"}, final=True), "gave up")
    assert (await app.ask("any dates?")).answer == "gave up"
    assert model.last_message == "stock_of is not sure: no item is called dates."


async def test_a_decline_in_a_called_function_ends_its_caller(app, model):
    await teach(app, model, "count figs", PICKY, item="figs")
    code = function("try:\n        return stock_of('dates')\n    except Exception:\n        return 'none'")
    assert "f is not sure: no item is called dates" in await refusal(app, model, code)


async def test_with_no_model_a_decline_says_why(app, model, shop, monkeypatch):
    await teach(app, model, "count figs", PICKY, item="figs")
    for name in model.env:
        monkeypatch.delenv(name)
    async with Synapse([shop.cartridge], builtins=False) as alone:
        result = await alone.ask("count dates")
    assert result.error == "stock_of could not answer, and no model is set up: no item is called dates"


async def test_notsure_may_be_imported_or_defined(app):
    for opening in ("from synapse import NotSure\n", "class NotSure(Exception):\n    pass\n"):
        assert (await execute(app, opening + function("raise NotSure"))).status == "unsure"


async def test_a_count_of_a_cut_result_is_not_given_as_the_whole(synapse, model, workspace):
    (workspace / "a.log").write_text(NGINX.format(500) * 3)
    (workspace / "b.log").write_text(NGINX.format(502) * 15_249)
    await teach(synapse, model, "count 5xx in a.log", counter(COUNTERS["search_log"]), path="a.log")
    assert await reused(synapse, model, "count 5xx in b.log") is None
    assert "only 10,000 of what may be more" in model.last_message


async def test_only_answers_that_depend_on_a_cut_are_declined(synapse, workspace):
    (workspace / "a.log").write_text("".join(f"user{n} took {n} ms\n" for n in range(100, 400)))
    for answer, status in [
        ("'\\n'.join(lines)", "ok"),
        ("'\\n'.join(f'{n}. {line}' for n, line in enumerate(lines, 1))", "ok"),
        ("f'The last {len(lines)} lines: {lines}'", "ok"),
        ("f'The {len(lines)} lines written most recently: {lines}'", "ok"),
        ("lines[-1]", "ok"),
        ("'yes' if any('took' in line for line in lines) else 'no'", "ok"),
        ("f'{sum(\"took\" in line for line in lines)} of the last 50 lines'", "ok"),
        ("f'{len(lines)} lines: {lines}'", "unsure"),
        ("sum(int(line.split()[2]) for line in lines)", "unsure"),
        ("len({line.split()[0] for line in lines})", "unsure"),
        ("f'{sum(int(line.split()[2]) for line in lines) / len(lines)} ms on average'", "unsure"),
        ("'yes' if any('user100' in line for line in lines) else 'no'", "unsure"),
    ]:
        code = function(f"lines = tail_log(path='a.log', lines=50)['lines']\n    return {answer}")
        assert (await execute(synapse, code)).status == status, answer


async def test_a_cut_that_the_request_asked_for_may_be_counted(synapse, model, workspace):
    (workspace / "a.log").write_text("error\n" * 900)
    code = function("return str(len(tail_log(path='a.log', lines=n)['lines']))", "errors(n: int)")
    await teach(synapse, model, "errors among the final 200 entries", code, n=200)
    assert await reused(synapse, model, "errors among the final 300 entries") == "300"


@pytest.mark.parametrize("tool", COUNTERS)
async def test_a_counter_declines_a_log_of_another_format_but_not_a_healthy_one(
    synapse, model, workspace, tool
):
    (workspace / "a.log").write_text(NGINX.format(500) * 5 + NGINX.format(200))
    (workspace / "healthy.log").write_text(NGINX.format(200) * 2)
    (workspace / "json.log").write_text((json.dumps({"path": "/a", "status": 500}) + "\n") * 2)
    await teach(synapse, model, "count 5xx in a.log", counter(COUNTERS[tool]), path="a.log")
    assert await reused(synapse, model, "count 5xx in healthy.log") == "0 5xx responses in healthy.log"
    assert await reused(synapse, model, "count 5xx in json.log") is None
    assert "not written for (JSON lines)" in model.last_message


async def test_a_function_that_finds_something_in_a_new_format_is_trusted_with_it(synapse, model, workspace):
    for name, text in {"a.log": "oops\n", "b.log": '{"a": "oops"}\n', "c.log": '{"a": "fine"}\n'}.items():
        (workspace / name).write_text(text)
    code = function("return str(open(path).read().count('oops'))", "oopses(path: str)")
    await teach(synapse, model, "count oopses in a.log", code, path="a.log")
    assert await reused(synapse, model, "count oopses in b.log") == "1"
    await synapse.writer.flush()
    assert await reused(synapse, model, "count oopses in c.log") == "0"


async def test_a_function_is_learned_again_when_its_document_changes(synapse, model, workspace):
    async def write(text):
        (workspace / "disks.md").write_text(f"# Disks\n\n{text}\n")
        await synapse.knowledge.ingest(workspace / "disks.md")

    async def learn(advice):
        code = function(f"return '{advice} it: ' + check_disk_space()['mount']", "advise()")
        model.script(call("read_manual", source="disks.md"), define(code))
        assert (await synapse.ask("what do I do about the disk alert")).function == "advise"

    await write("Silence the alert.")
    await learn("Silence")
    assert await reused(synapse, model, "what do I do about the disk alert") == "Silence it: /"
    await write("Never silence the alert.")
    assert await reused(synapse, model, "what do I do about the disk alert") is None
    assert "disks.md, which has changed" in model.last_message
    await learn("Grow")
    assert await reused(synapse, model, "what do I do about the disk alert") == "Grow it: /"


async def test_an_mcp_client_is_told_why_a_function_declined(app):
    await app.functions.import_files({"stock_of.py": PICKY})
    toolset = FunctionToolset(app, LOCAL, writes=False, ready_made=False)
    with pytest.raises(FunctionError, match="stock_of is not sure: no item is called dates"):
        await toolset.call("stock_of", {"item": "dates"})
