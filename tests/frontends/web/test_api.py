import asyncio
import json

import pytest

from tests.fakes import ledger as ledgers
from tests.frontends.web.clients import serving


def api():
    return serving(ledgers.cartridge)


def events(reply):
    frames = [dict(line.split(": ", 1) for line in frame.splitlines()) for frame in reply.text.split("\n\n")]
    return [json.loads(frame["data"]) for frame in frames if "data" in frame]


async def test_every_api_route_needs_a_token(ledger):
    async with api() as holder:
        nobody = await holder(None)
        paths = (await nobody.get("/openapi.json")).json()["paths"]
        routes = [(method, path) for path in paths if path.startswith("/api") for method in paths[path]]
        assert ("post", "/api/ask") in routes
        for method, path in routes:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                assert (await nobody.request(method, path, headers=headers)).status_code == 401, path
        assert (await nobody.get("/healthz")).json() == {"status": "ok"}


async def test_callers_see_only_their_own(ledger):
    async with api() as holder:
        ann, bob, admin = (
            await holder("requester", "ann"),
            await holder("requester", "bob"),
            await holder("admin"),
        )
        run = (await ann.post("/api/ask", json={"request": "pay a", "session": "a/b"})).json()
        (approval,) = (await ann.get("/api/approvals")).json()
        for path in (f"runs/{run['run_id']}", f"runs/{run['run_id']}/events", "sessions/a/b"):
            assert [(await who.get(f"/api/{path}")).status_code for who in (ann, bob)] == [200, 404]
        for path in ("runs", "sessions", "approvals"):
            assert (await bob.get(f"/api/{path}")).json() == []
        for who in (bob, admin):
            assert (
                await who.post("/api/ask", json={"request": "look a", "session": "a/b"})
            ).status_code == 404
        for path in ("audit", "workers", "runs?everyone=true"):
            assert [(await who.get(f"/api/{path}")).status_code for who in (ann, admin)] == [403, 200]
        assert (await ann.post(f"/api/approvals/{approval['id']}", json={"approve": True})).status_code == 403
        assert (
            await admin.post(f"/api/approvals/{approval['id']}", json={"approve": "no"})
        ).status_code == 422
        assert (await bob.post(f"/api/runs/{run['run_id']}/cancel")).status_code == 404
        assert (await ann.post(f"/api/runs/{run['run_id']}/cancel")).json()["status"] == "incomplete"
    assert ledger.lines == []


async def test_events_stream_and_resume_across_an_approval(ledger):
    async with api() as holder:
        admin = await holder("admin")
        first = events(
            await admin.post("/api/ask", json={"request": "pay a"}, headers={"Accept": "text/event-stream"})
        )
        assert [event["type"] for event in first[-2:]] == ["approval", "result"]
        url = f"/api/runs/{first[0]['run_id']}/events"
        assert events(await admin.get(url)) == first
        following = asyncio.create_task(admin.get(url, headers={"Last-Event-ID": str(first[-1]["seq"])}))
        await admin.post(f"/api/approvals/{first[-2]['id']}", json={"approve": True})
        rest = [event for event in events(await following) if event["type"] != "text"]
        assert rest[-1]["answer"] == "paid a"
        assert events(await admin.get(url)) == first[:-1] + rest
        assert events(await admin.get(url, params={"after": rest[-1]["seq"]})) == []


async def test_a_request_sent_again_with_its_key_is_one_run(ledger):
    async with api() as holder:
        admin = await holder("admin")
        sent = [
            admin.post("/api/ask", json={"request": "book a"}, headers={"Idempotency-Key": "k"})
            for _ in "abc"
        ]
        assert {reply.json()["answer"] for reply in await asyncio.gather(*sent)} == {"booked a"}
    assert ledger.lines == ["book a"]


async def test_the_cookie_works_only_from_our_own_page_and_name(ledger, monkeypatch):
    monkeypatch.setenv("SYNAPSE_TOKEN", "a-token-of-the-admin")
    monkeypatch.setenv("SYNAPSE_ALLOWED_HOSTS", "synapse.test")
    async with api() as holder:
        browser = await holder(None)
        assert (await browser.get("/login?token=wrong")).headers["location"] == "./?login=refused"
        login = await browser.get("/login?token=a-token-of-the-admin")
        assert login.status_code == 303 and "HttpOnly" in login.headers["set-cookie"]
        for headers, status in [
            ({"Origin": "http://localhost:8000"}, 200),
            ({"Origin": "https://synapse.test"}, 200),
            ({"Host": "synapse.test"}, 200),
            ({"Host": "[::1]:8000"}, 200),
            ({"Origin": "http://localhost:3000"}, 403),
            ({"Origin": "null"}, 403),
            ({"Host": "other.test", "Origin": "http://other.test"}, 400),
        ]:
            assert (await browser.get("/api/me", headers=headers)).status_code == status, headers
        await browser.post("/logout")
        assert (await browser.get("/api/me")).status_code == 401


async def test_bad_bodies_get_a_clear_refusal(either_database, ledger):
    async def endless():
        while True:
            yield b" " * 2**20

    async with api() as holder:
        admin = await holder("admin")
        for body, status, says in [
            (b'{"request": "a"', 400, "not JSON"),
            (b'{"request": "caf\xe9"}', 400, "UTF-8"),
            (b'{"request": "a\\u0000"}', 400, "NUL"),
            (b'{"request": "\\ud800"}', 400, "surrogate"),
            (b"[" * 100_000, 400, "nested"),
            (b'{"request": " "}', 400, "empty"),
            (b'{"requets": "a"}', 422, "body.requets: Extra inputs"),
            (json.dumps({"request": "a" * 100_001}).encode(), 422, "100000"),
            (endless(), 413, "8 MB"),
        ]:
            reply = await admin.post("/api/ask", content=body, headers={"Content-Type": "application/json"})
            assert (reply.status_code, says in reply.json()["error"]) == (status, True), reply.text
        assert (await admin.post("/api/ask", data={"request": "a"})).status_code == 415
        assert (await admin.get("/api/runs/a%00")).status_code == 400
        assert (await admin.get("/api/runs")).json() == []


@pytest.mark.parametrize(("role", "last"), [("requester", 429), ("admin", 200)])
async def test_the_rate_is_limited_below_admin(ledger, monkeypatch, role, last):
    monkeypatch.setenv("SYNAPSE_RATE_LIMIT", "2")
    async with api() as holder:
        caller = await holder(role)
        assert [(await caller.get("/api/me")).status_code for _ in range(3)] == [200, 200, last]
