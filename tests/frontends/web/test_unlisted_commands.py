import socket

import pytest

from tests.coding import need_sandbox
from tests.fakes.model import call
from tests.frontends.web.clients import ask, serving

HOSTNAME = call("bash", command="hostname")


@pytest.fixture
async def admin():
    """An admin's client that sends a bearer token, as a script does."""
    await need_sandbox()
    async with serving("coding") as make:
        yield await make("admin")


@pytest.fixture
async def page(admin):
    """An admin's client that has logged in, as the page does."""
    await admin.post("/login", json={"token": admin.headers.pop("Authorization").split()[1]})
    return admin


async def decide(page, **decision):
    """Decide the one card that waits, and return the run's next result."""
    (card,) = await page.runtime.approvals.pending()
    (await page.post(f"/api/approvals/{card.id}", json=decision)).raise_for_status()
    return await page.runtime.wait(card.run_id)


async def test_a_yes_runs_one_call_and_the_next_asks_again(model, page):
    model.script(HOSTNAME, HOSTNAME, "Done.")
    await ask(page, "name this machine")
    assert (await decide(page, answer="Yes, once")).status == "waiting"
    assert socket.gethostname() in model.last_message


@pytest.mark.parametrize(
    "decision", [{"answer": "No"}, {"answer": "Always, for this project"}, {"approve": True}]
)
async def test_anything_but_a_yes_refuses_the_command(model, page, decision):
    model.script(HOSTNAME, "I could not.")
    await ask(page, "name this machine")
    assert (await decide(page, **decision)).status == "done"
    assert "SCOPE_DENIED" in model.last_message


async def test_a_script_is_refused_and_does_not_wait(model, admin):
    model.script(HOSTNAME, "I could not.")
    assert (await ask(admin, "name this machine"))["status"] == "done"
    assert "SCOPE_DENIED" in model.last_message


async def test_a_command_that_is_always_refused_gets_no_card(model, page):
    model.script(call("bash", command="sudo hostname"), "I could not.")
    assert (await ask(page, "name this machine"))["status"] == "done"
    assert "always refused" in model.last_message
