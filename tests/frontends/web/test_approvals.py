import pytest

from synapse.core.run import HandlerResult, RunRequest
from synapse.server.jobs import JobKind
from tests.fakes import ledger as ledgers
from tests.frontends.web.clients import ask, serving


@pytest.fixture
async def client(ledger):
    async with serving(ledgers.cartridge) as make:
        yield make


async def waiting_booking(owner):
    """Return the address of an approval that needs only a requester."""
    await owner.patch("/api/sessions/careful", json={"confirm_writes": True})
    await ask(owner, "book table", session="careful")
    (approval,) = (await owner.get("/api/approvals")).json()
    assert approval["role"] == "requester"
    return f"/api/approvals/{approval['id']}"


@pytest.mark.parametrize("role", ["requester", "admin"])
async def test_a_requester_neither_sees_nor_decides_another_callers_approval(client, role):
    owner, bob = await client(role, "ann"), await client("requester", "bob")
    address = await waiting_booking(owner)
    assert (await bob.get("/api/approvals")).json() == []
    assert (await bob.get(address)).status_code == 404
    assert (await bob.post(address, json={"approve": True})).status_code == 403
    assert (await owner.post(address, json={"approve": True})).json()["status"] == "approved"


async def test_a_moderator_decides_a_requesters_approval(client):
    address, mo = await waiting_booking(await client("requester")), await client("moderator")
    assert len((await mo.get("/api/approvals")).json()) == 1
    assert (await mo.post(address, json={"approve": False})).json()["status"] == "declined"


@pytest.mark.parametrize(("role", "status"), [("requester", 200), ("moderator", 200), ("admin", 403)])
async def test_an_edit_takes_the_role_that_the_run_has(client, role, status):
    async def work(context, _):
        edits = await context.gate.review(
            context, "pay", {"item": "tea"}, "write", "moderator", editable=True
        )
        return HandlerResult(str(edits))

    mo = await client("moderator", "mo")
    runtime = mo.runtime
    runtime.kinds["review"] = JobKind(work=work)
    owner = await runtime.tokens.holder(await runtime.tokens.create("ann", role))
    await runtime.ask(RunRequest("pay", owner), "review")
    (approval,) = (await mo.get("/api/approvals")).json()
    edit = {"approve": True, "arguments": {"item": "rent"}}
    assert (await mo.post(f"/api/approvals/{approval['id']}", json=edit)).status_code == status
