"""The routes behind the functions screen."""

import contextlib

import httpx2
import pytest

from synapse.frontends.web.api import create_app
from synapse.server.runtime import Runtime
from tests.fakes.model import define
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
