import asyncio
import contextlib

import httpx2
import pytest

from synapse.frontends.web.api import create_app
from synapse.frontends.web.dependencies import COOKIE
from synapse.server import auth
from synapse.server.runtime import Runtime


@pytest.fixture
async def runtime(app):
    return Runtime(app)


@pytest.fixture
async def log_in(runtime):
    """Give a function that logs a new token of a role in, and returns its client."""
    transport = httpx2.ASGITransport(create_app(runtime))
    async with contextlib.AsyncExitStack() as stack:

        async def make(role):
            client = httpx2.AsyncClient(transport=transport, base_url="http://localhost")
            client.token = await runtime.tokens.create(role, role)
            await (await stack.enter_async_context(client)).post("/login", json={"token": client.token})
            assert (await client.get("/api/me")).status_code == 200
            return client

        yield make


async def test_a_cookie_is_dead_after_logout(log_in):
    page = await log_in("admin")
    cookie = page.cookies[COOKIE]
    await page.post("/logout")
    assert (await page.get("/api/me", headers={"Cookie": f"{COOKIE}={cookie}"})).status_code == 401


async def test_a_cookie_is_not_a_token(log_in):
    page = await log_in("admin")
    assert (
        await page.get("/api/me", headers={"Authorization": f"Bearer {page.cookies[COOKIE]}"})
    ).status_code == 401


async def test_revoking_a_token_ends_its_logins_even_if_its_name_is_used_again(log_in, runtime):
    page = await log_in("admin")
    await runtime.tokens.revoke("admin")
    await runtime.tokens.create("admin", "admin")
    assert (await page.get("/api/me")).status_code == 401


async def test_a_login_expires_on_the_server(runtime, monkeypatch):
    monkeypatch.setattr(auth, "LOGIN_SECONDS", -1)
    cookie = await runtime.tokens.log_in(await runtime.tokens.create("ann", "admin"))
    assert await runtime.tokens.logged_in(cookie) is None


async def test_only_an_admin_sees_the_machines_vitals(log_in):
    shown = [
        (await (await log_in(role)).get("/terminal/pulse")).json()["vitals"]
        for role in ("moderator", "admin")
    ]
    assert shown[0] is None
    assert shown[1]["cores"] >= 1


async def test_an_open_stream_stops_when_its_token_is_revoked(log_in, runtime, app, model, monkeypatch):
    page = await log_in("admin")
    model.script("The answer.")
    run = await app.ask("a question", caller=await runtime.tokens.holder(page.token))
    first, *rest = await app.sessions.events(run.run_id)

    async def revoked_midway(*_):
        yield first
        await asyncio.sleep(0.2)
        await runtime.tokens.revoke("admin")
        for event in rest:
            yield event

    monkeypatch.setattr(runtime, "follow", revoked_midway)
    text = (await page.get(f"/api/runs/{run.run_id}/events")).text
    assert "The answer." not in text
    assert "This login has ended" in text
