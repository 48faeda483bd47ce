import pytest

from synapse.core import LOCAL, RunRequest
from synapse.store.tables.runs import events, messages, runs, sessions
from tests.fakes import ledger as ledgers
from tests.fakes.runtimes import rows, settled
from tests.frontends.web.clients import ask, serving


@pytest.fixture
async def client(ledger):
    async with serving(ledgers.cartridge) as make:
        yield make


async def listed(client, **query):
    return [each["id"] for each in (await client.get("/api/sessions", params=query)).json()]


async def test_sessions_are_paged_and_searched_by_title_request_and_answer(either_database, client):
    ann, bob = await client("requester", "ann"), await client("requester", "bob")
    for session, request in (
        ("a", "look rice"),
        ("b", "look 50%"),
        ("schedule-c", "look tea"),
        ("a", "look salt"),
    ):
        await ask(ann, request, session=session)
    await ann.patch("/api/sessions/b", json={"title": "  Pantry\nreport "})
    assert await listed(ann, conversations=True) == ["a", "b"]
    (first,) = (await ann.get("/api/sessions?limit=1")).json()
    assert (first["title"], first["runs"]) == ("look rice", 2)
    assert await listed(ann, before=first["updated_at"]) == ["schedule-c", "b"]
    for words, found in (("pantry REPORT", ["b"]), ("saw salt", ["a"]), ("%", ["b"]), ("beans", [])):
        assert await listed(ann, q=words) == found
    assert await listed(bob, q="look") == []


async def test_deleting_a_session_removes_what_was_said_and_keeps_the_audit(either_database, client):
    ann = await client("admin")
    result = await ask(ann, "look rice", session="a")
    assert (await ann.delete("/api/sessions/a")).status_code == 204
    await settled(ann.runtime)
    assert [await rows(ann.runtime, table) for table in (sessions, runs, messages, events)] == [[]] * 4
    assert (await ann.get("/api/audit", params={"run_id": result["run_id"]})).json()[0]["tool"] == "look"


async def test_a_session_with_a_waiting_run_is_not_deleted(client):
    ann = await client("requester")
    await ask(ann, "pay rent", session="a")
    assert (await ann.delete("/api/sessions/a")).status_code == 409
    assert await listed(ann) == ["a"]


async def test_only_its_owner_changes_or_deletes_a_session(client):
    ann, admin = await client("requester"), await client("admin")
    await ask(ann, "look rice", session="a")
    assert (await admin.patch("/api/sessions/a", json={"title": "Mine"})).status_code == 404
    assert (await admin.delete("/api/sessions/a")).status_code == 404
    assert (await ann.patch("/api/sessions/a", json={"title": " "})).status_code == 400
    assert [each["title"] for each in (await ann.get("/api/sessions")).json()] == ["look rice"]


async def test_a_typed_yes_or_no_under_a_waiting_run_points_to_its_approval(client, model):
    admin = await client("admin")
    await ask(admin, "pay rent", session="a")
    (approval,) = (await admin.get("/api/approvals")).json()
    for reply in ("yes", "Yes, please!", "ok go ahead", "no", "don’t do it"):
        assert f"/api/approvals/{approval['id']}" in (await ask(admin, reply, session="a"))["error"]
    assert (await ask(admin, "look tea", session="a"))["answer"] == "saw tea"
    model.script("Yes to what?")
    assert (await ask(admin, "yes", session="a"))["answer"] == "Yes to what?"


async def join(runtime, session):
    """Take part in a session as another caller, as in a Discord thread or a synth's instance."""
    await runtime.ask(RunRequest("look payroll", LOCAL, session_id=session, shared_session=True))


async def test_a_sessions_owner_neither_searches_nor_deletes_the_runs_of_others_in_it(client):
    ann = await client("requester")
    await ask(ann, "look rice", session="a")
    await join(ann.runtime, "a")
    assert await listed(ann, q="payroll") == []
    assert (await ann.delete("/api/sessions/a")).status_code == 403
    assert (await listed(ann), len(await rows(ann.runtime, runs))) == (["a"], 2)


async def test_a_token_cannot_take_a_discord_channels_conversation(client, model):
    ann = await client("requester")
    await ann.patch("/api/sessions/discord:7", json={"title": "Mine"})
    await join(ann.runtime, "discord:7")
    for session in ("discord:7", "discord:8"):
        asked = await ann.post("/api/ask", json={"request": "look back", "session": session})
        assert asked.json().get("status") != "done"
    assert len(await rows(ann.runtime, runs)) == 1
