"""Searching the runs, the audit log and the alerts."""

import pytest

from synapse.apps.oncall import Investigations
from synapse.apps.oncall.alerts import Notification
from synapse.apps.runtime import create_runtime
from tests.fakes import ledger as books
from tests.fakes.model import define
from tests.frontends.web.clients import ask, serving

PEEK = 'def peek(item: str) -> str:\n    """Look at an item."""\n    return look(item=item)\n'


@pytest.fixture
async def client(ledger, model):
    async with serving(books.cartridge) as client:
        yield client


@pytest.fixture
async def admin(client, model):
    """An admin, after ann has taught `peek`, and bob has asked the model."""
    ann, bob = await client("admin", "ann"), await client("requester", "bob")
    model.script(define(PEEK, item="crème"), "It is 100% fine.")
    await ask(ann, "peek at crème")
    await ask(ann, "peek at rice")
    await ask(bob, "how is the weather")
    return await client("admin")


async def listed(client, path, field, **params):
    return [
        each[field] for each in (await client.get(f"/api/{path}", params=params)).raise_for_status().json()
    ]


async def test_runs_are_found_by_words_caller_and_source(either_database, admin):
    async def found(**params):
        return await listed(admin, "runs", "request", everyone=True, **params)

    assert await found(q="RICE peek") == ["peek at rice"]
    assert await found(q="CRÈME") == ["peek at crème"]
    assert await found(q="%") == ["how is the weather"]
    assert await found(caller="bo") == ["how is the weather"]
    assert await found(source="function") == ["peek at rice"]


async def test_a_search_shows_a_requester_only_their_own_runs(client, admin):
    assert await listed(await client("requester", "eve"), "runs", "request", q="peek", caller="ann") == []


async def test_refreshes_of_pins_are_left_out_of_the_runs(admin):
    (await admin.post("/api/pins", json={"request": "peek at tea"})).raise_for_status()
    assert await listed(admin, "runs", "request") == []


async def test_what_pins_read_is_audited_and_can_be_left_out(admin):
    pin = (await admin.post("/api/pins", json={"request": "peek at tea"})).json()
    await admin.post(f"/api/pins/{pin['id']}/refresh")
    everything = await listed(admin, "audit", "run_id", q="tea")
    assert len(everything) == 3
    assert await listed(admin, "audit", "run_id", q="tea", pins=False) == everything[-1:]


async def test_a_secret_in_a_pins_title_is_masked(admin):
    pin = (await admin.post("/api/pins", json={"request": "peek at tea"})).json()
    renamed = await admin.patch(f"/api/pins/{pin['id']}", json={"title": "redis://app:k7Qm2xPw9@db"})
    assert renamed.json()["title"] == "redis://app:[secret]@db"


async def test_a_request_cannot_pass_as_a_refresh(admin):
    reply = await admin.post("/api/ask", json={"request": "peek at tea", "session": "board:1"})
    assert "belongs to the board" in reply.text


async def test_the_audit_is_found_by_a_part_of_a_name_and_an_argument(either_database, admin):
    assert await listed(admin, "audit", "arguments", caller="ann", tool="loo", q="crème") == [
        {"item": "crème"}
    ]


async def test_each_change_to_a_function_is_audited(admin):
    address = "/api/functions/peek"
    run = await ask(admin, "peek at tea")
    await admin.post(f"/api/runs/{run['run_id']}/wrong")
    await admin.delete(f"/api/runs/{run['run_id']}/wrong")
    await admin.put(address, json={"code": PEEK.replace("look(", "book(")})
    await admin.put(address, json={"code": "def peek(:"})
    await admin.post(f"{address}/allow", json={"version": 2})
    await admin.delete(f"{address}/allow")
    await admin.delete(address)
    await admin.post(f"{address}/restore")
    actions = ["wrong", "undo_wrong", "edit", "allow", "disallow", "forget", "restore"]
    tools = await listed(admin, "audit", "tool", phase="change", caller="admin", q="peek")
    assert tools[::-1] == [f"function.{action}" for action in actions]


@pytest.fixture
async def alerted(app):
    """The investigations of five disk alerts, of which the one on db0 has resolved."""
    investigations = Investigations(create_runtime(app))
    alerts = [
        {"labels": {"alertname": "DiskFull", "instance": f"db{n}"}, "startsAt": "2026-01-01T00:00:00Z"}
        for n in range(5)
    ]
    await investigations.receive(Notification(alerts=alerts))
    await investigations.receive(Notification(alerts=[{**alerts[0], "status": "resolved"}]))
    return investigations


async def test_alerts_are_found_by_words_and_state(either_database, alerted):
    assert [each.host for each in await alerted.latest(text="diskfull DB3")] == ["db3"]
    assert [each.host for each in await alerted.latest(firing=False)] == ["db0"]
    assert len(await alerted.latest(firing=True)) == 4


async def test_a_page_can_end_among_alerts_that_came_together(either_database, alerted):
    first = await alerted.latest(2)
    assert first + await alerted.latest(after=first[-1].id) == await alerted.latest()
