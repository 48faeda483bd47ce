import pytest

from synapse.core import LOCAL, RunRequest
from synapse.server.jobs import Conflict
from tests.fakes.runtimes import settled, until, working


async def token_holder(runtime, role="requester"):
    return await runtime.tokens.holder(await runtime.tokens.create("ann", role))


@pytest.mark.parametrize("new_role", [None, "requester"], ids=["revoked", "demoted"])
async def test_a_run_stops_before_its_next_tool_call(ledger, new_role):
    ledger.hold("a")
    async with working() as runtime:
        await runtime.submit(run := RunRequest("book a, book b", await token_holder(runtime, "admin")))
        await until(lambda: ledger.lines)
        await runtime.tokens.revoke("ann")
        if new_role:
            await token_holder(runtime, new_role)
        ledger.release("a")
        result = await runtime.wait(run.id)
    assert (result.status, ledger.lines) == ("incomplete", ["book a"])
    assert "revoked" in result.error


async def test_a_waiting_run_can_no_longer_be_approved(ledger):
    async with working() as runtime:
        waiting = await runtime.ask(RunRequest("pay a", await token_holder(runtime)))
        [approval] = await runtime.approvals.pending()
        await runtime.tokens.revoke("ann")
        assert await runtime.approvals.pending() == []
        with pytest.raises(Conflict, match="cancelled"):
            await runtime.approvals.decide(approval.id, True, LOCAL)
        await settled(runtime)
        result = await runtime.result(waiting.run_id)
    assert (result.status, result.model_calls, ledger.lines) == ("incomplete", 1, [])
    assert "revoked" in result.error
