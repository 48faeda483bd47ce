"""The routes behind the functions screen."""

import contextlib

import httpx2
import pytest

from synapse.frontends.web.api import create_app
from synapse.server.runtime import Runtime
from tests.fakes.model import call, define
from tests.shop import RESTOCK, STOCK


@pytest.fixture
async def holder(app):
    """Makes a client with a new token. Its `caller` asks the application directly."""
    runtime = Runtime(app)
    transport = httpx2.ASGITransport(create_app(runtime))
    async with contextlib.AsyncExitStack() as stack:

        async def make(role, name=None):
            token = await runtime.tokens.create(name or role, role)
            client = httpx2.AsyncClient(
                transport=transport,
                base_url="http://localhost/api",
                headers={"Authorization": f"Bearer {token}"},
            )
            client.caller = await runtime.tokens.holder(token)
            return await stack.enter_async_context(client)

        yield make


async def test_a_function_is_listed_explained_edited_and_forgotten(app, model, holder):
    admin = await holder("admin")
    model.script(define(STOCK, item="apples"))
    await app.ask("count apples", caller=admin.caller)
    await app.ask("count figs", caller=admin.caller)

    (listed,) = (await admin.get("/functions")).json()
    assert (listed["signature"], listed["successes"], listed["tools"]) == (
        "stock_of(item: str)",
        2,
        ["count"],
    )
    shown = (await admin.get("/functions/stock_of")).json()
    assert shown["examples"] == [{"request": "count apples", "arguments": {"item": "apples"}}]
    assert [use["how"] for use in shown["executions"]] == ["template", "model"]
    (ranked,) = (await admin.get("/functions/_search", params={"query": "stock of an item"})).json()
    assert ranked["score"] == pytest.approx(sum(ranked["contributions"].values()), abs=0.001)
    stats = (await admin.get("/functions/_stats?days=7")).json()
    assert (stats["requests"], stats["reused"], stats["model_calls_saved"], len(stats["days"])) == (
        2,
        1,
        1,
        7,
    )

    refused = await admin.put("/functions/stock_of", json={"code": STOCK.replace("count(", "cuont(")})
    assert refused.status_code == 400 and "Did you mean count" in refused.json()["error"]
    edited = await admin.put(
        "/functions/stock_of", json={"code": shown["source"].replace('{item}"', '{item}!"')}
    )
    assert edited.json()["version"] == 2
    assert (await app.ask("count figs", caller=admin.caller)).answer == "2 figs!"

    assert (await admin.delete("/functions/stock_of")).status_code == 204
    assert (await admin.get("/functions/stock_of")).status_code == 404


async def test_a_lower_role_cannot_change_a_function_or_read_the_requests_behind_it(app, model, holder):
    admin, ann = await holder("admin"), await holder("requester")
    await app.functions.import_files({"restock.py": RESTOCK})
    model.script(define(STOCK, item="apples"))
    taught = await app.ask("count apples", caller=admin.caller)
    await admin.post(f"/runs/{(await app.ask('count apples', caller=admin.caller)).run_id}/wrong")

    assert [(each["name"], each["may_change"]) for each in (await ann.get("/functions")).json()] == [
        ("stock_of", False)
    ]
    assert "apples" in (await admin.get("/functions/stock_of")).text
    assert "apples" not in (await ann.get("/functions/stock_of")).text
    assert (await ann.get("/functions/_stats")).json()["requests"] == 0
    for method, path, status in [
        ("put", "/functions/stock_of", 403),
        ("delete", "/functions/stock_of", 403),
        ("post", "/functions/stock_of/promote", 403),
        ("post", "/functions/_train", 403),
        ("get", "/functions/restock", 404),
        ("post", f"/runs/{taught.run_id}/wrong", 404),
    ]:
        assert (await ann.request(method, path, json={"code": STOCK})).status_code == status, path
    assert (await admin.post("/functions/_train")).json()["queries"] == 0


async def test_a_requesters_function_serves_others_once_it_is_promoted(app, model, holder):
    ann, bob = await holder("requester", "ann"), await holder("requester", "bob")
    moderator = await holder("moderator")
    model.script(define(STOCK, item="apples"))
    await app.ask("count apples", caller=ann.caller)
    assert (await bob.get("/functions")).json() == []
    read = (await moderator.get("/functions/stock_of")).json()
    assert read["may_promote"]

    await ann.put("/functions/stock_of", json={"code": STOCK.replace('{item}"', '{item}!"')})
    stale = await moderator.post("/functions/stock_of/promote", json={"version": read["version"]})
    assert stale.status_code == 404
    assert (await moderator.post("/functions/stock_of/promote")).json()["role"] == "moderator"
    assert (await app.ask("count figs", caller=bob.caller)).answer == "2 figs!"


async def test_an_answer_marked_wrong_goes_to_the_model_next_time(app, model, holder):
    ann = await holder("requester")
    model.script(define(STOCK, item="apples"), "from the model")
    await app.ask("count apples", caller=ann.caller)
    reused = await app.ask("count figs", caller=ann.caller)
    undone = (await ann.post(f"/runs/{reused.run_id}/wrong")).json()
    assert (undone["function"], undone["arguments"]) == ("stock_of", {"item": "figs"})
    assert (await app.ask("count figs", caller=ann.caller)).answer == "from the model"


@pytest.mark.parametrize("path", ["_search?query=%20", "_search?query=a&ranker=lambdamart", "_stats?days=0"])
async def test_a_bad_query_says_why(holder, path):
    reply = await (await holder("admin")).get(f"/functions/{path}")
    assert reply.status_code in (400, 404, 422) and reply.json()["error"]


async def test_a_stale_save_is_a_409_and_a_forgotten_function_can_be_restored(app, holder):
    admin = await holder("admin")
    await app.functions.import_files({"a.py": STOCK})
    source = (await admin.get("/functions/stock_of")).json()["source"]
    saves = [{"code": source.replace('{item}"', f'{{item}}{mark}"')} for mark in "!?"]
    assert [(await admin.put("/functions/stock_of", json=save)).status_code for save in saves] == [200, 409]
    await admin.delete("/functions/stock_of")
    assert [each["version"] for each in (await admin.get("/functions/stock_of/history")).json()] == [2, 1]
    assert (await admin.post("/functions/stock_of/restore", json={"version": 1})).json()["version"] == 1


async def test_a_version_is_allowed_and_the_allowance_is_revoked(app, holder):
    admin, requester = await holder("admin"), await holder("requester")
    await app.functions.import_files({"restock.py": RESTOCK})
    assert (await requester.post("/functions/restock/allow")).status_code in (403, 404)
    assert (await admin.post("/functions/restock/allow", json={"version": 9})).status_code == 404
    assert (await admin.post("/functions/restock/allow", json={"version": 1})).json()["allowed_by"] == "admin"
    assert (await admin.delete("/functions/restock/allow")).json()["allowed_by"] is None


async def test_a_function_is_run_with_given_arguments_and_no_model(app, model, holder):
    admin = await holder("admin")
    model.script(define(STOCK, item="apples"))
    await app.ask("count apples", caller=admin.caller)
    asked = {"function": "stock_of", "arguments": {"item": "figs"}}
    result = (await admin.post("/ask", json=asked)).json()
    assert result["answer"] == (await app.ask("count figs", caller=admin.caller)).answer
    assert (result["source"], result["arguments"], len(model.requests)) == ("function", {"item": "figs"}, 1)
    (run,) = (await admin.get(f"/sessions/{result['session_id']}")).json()
    assert (run["request"], run["options"]) == ('stock_of(item="figs")', asked)


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"function": "stock_of"}, 400, "needs item"),
        ({"function": "stock_of", "arguments": {"item": "a", "size": 1}}, 400, "no parameter size"),
        ({"function": "stock_of", "arguments": {"item": "ghp_" + "a1B2c3D4e5" * 4}}, 400, "holds a secret"),
        ({"function": "nothing"}, 404, "no function named nothing"),
        ({"function": "stock_of", "request": "count figs"}, 422, "either request or function"),
    ],
)
async def test_a_call_that_does_not_fit_is_refused_and_starts_no_run(app, holder, body, status, message):
    admin = await holder("admin")
    await app.functions.import_files({"stock_of.py": STOCK})
    reply = await admin.post("/ask", json=body)
    assert reply.status_code == status
    assert message in reply.json()["error"]
    assert (await admin.get("/runs")).json() == []


async def test_an_admin_cannot_call_what_a_requester_taught(app, holder):
    ann, admin = await holder("requester"), await holder("admin")
    await app.functions.import_files({"stock_of.py": STOCK}, ann.caller)
    result = (await admin.post("/ask", json={"function": "stock_of", "arguments": {"item": "figs"}})).json()
    assert result["status"] == "error"
    assert "does not run for you" in result["error"]
    assert (await admin.get("/functions/_suggest?text=stock")).json() == []


@pytest.mark.parametrize(
    ("text", "names"),
    [("sto", ["stock_of"]), ("what is the STOCK in /srv", ["stock_of"]), ("write a poem", []), ("the", [])],
)
async def test_functions_are_suggested_for_what_is_being_typed(app, holder, text, names):
    await app.functions.import_files({"stock_of.py": STOCK})
    found = (await (await holder("admin")).get("/functions/_suggest", params={"text": text})).json()
    assert [each["name"] for each in found] == names


def _calling(name, callee):
    return f'def {name}(item: str) -> str:\n    """Report on an item."""\n    return {callee}(item=item)\n'


async def test_callers_keep_the_old_version_until_they_are_updated(app, holder):
    admin = await holder("admin")
    files = {"a.py": STOCK, "b.py": _calling("report", "stock_of"), "c.py": _calling("summary", "report")}
    await app.functions.import_files(files)
    edited = await admin.put("/functions/stock_of", json={"code": STOCK.replace('{item}"', '{item}!"')})
    assert edited.json()["used_by"] == [
        {"name": "report", "calls_version": 1, "outdated": True, "may_change": True}
    ]

    async def summary():
        return (await admin.post("/ask", json={"function": "summary", "arguments": {"item": "figs"}})).json()[
            "answer"
        ]

    before = await summary()
    update = await admin.post("/functions/stock_of/update-callers")
    assert update.json() == {"updated": ["report", "summary"], "failed": {}}
    assert await summary() == f"{before}!"


async def test_an_earlier_version_comes_with_its_diff(app, holder):
    admin = await holder("admin")
    await app.functions.import_files({"a.py": STOCK})
    await admin.put("/functions/stock_of", json={"code": STOCK.replace('{item}"', '{item}!"')})
    current, earlier = (await admin.get("/functions/stock_of/history")).json()
    assert current["diff"] == ""
    changed = [line for line in earlier["diff"].splitlines() if line[:2] in ("- ", "+ ")]
    assert [(line[0], "!" in line) for line in changed] == [("-", True), ("+", False)]


async def test_savings_are_sums_over_the_runs(app, model, holder):
    admin = await holder("admin")
    model.script(call("count", item="apples"), define(STOCK, item="apples"))
    taught = await app.ask("count apples", caller=admin.caller)
    repeats = [await app.ask(f"count {item}", caller=admin.caller) for item in ("apples", "figs", "apples")]
    model.script(call("count", item="pears"))
    assert (await app.ask("tell me a long story", caller=admin.caller)).status == "error"
    await admin.post(f"/runs/{repeats[1].run_id}/wrong")

    runs, stats = (await admin.get("/runs")).json(), (await admin.get("/functions/_savings")).json()
    assert [run["id"] for run in runs if run["marked_wrong"]] == [repeats[1].run_id]
    assert stats["model_calls"] - stats["background_calls"] == sum(run["model_calls"] for run in runs) == 3
    assert stats["cost_usd"] - stats["background_cost_usd"] == pytest.approx(
        sum(run["cost_usd"] for run in runs)
    )
    assert (stats["reused"], stats["model_calls_saved"]) == (2, 2 * taught.model_calls)
    assert stats["cost_saved_usd"] == pytest.approx(2 * taught.cost_usd)
    assert [(each["function"], each["taught_by"]) for each in stats["by_function"]] == [
        ("stock_of", taught.run_id)
    ]

    await admin.delete(f"/runs/{repeats[1].run_id}/wrong")
    assert (await admin.get("/functions/_stats")).json()["reused"] == 3
