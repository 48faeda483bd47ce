import asyncio
import json
import resource
import subprocess
import sys

import pytest

from synapse import Synapse
from synapse.core import Grant, RunRequest
from synapse.errors import ApprovalNeeded
from tests.fakes import ledger as ledgers
from tests.fakes.model import call
from tests.fakes.runtimes import ledger, until  # noqa: F401


@pytest.fixture
async def app(ledger):  # noqa: F811
    async with Synapse([ledgers.cartridge], builtins=False) as opened:
        yield opened


async def test_a_direct_call_is_a_stored_run(app):
    await app.runner.call(run := RunRequest("direct"), "look", {"item": "a"})
    events = await app.sessions.events(run.id)
    assert [event.type for event in events] == ["run_started", "tool_started", "tool_finished", "result"]
    assert (events[-1].status, events[-1].answer) == ("done", "saw a")


async def test_a_direct_call_that_fails_is_stored_as_an_error(app):
    outcome = await app.runner.call(run := RunRequest("direct"), "look", {})
    stored = await app.sessions.result(run.id)
    assert (stored.status, stored.error) == ("error", outcome.error)


async def test_a_direct_call_is_neither_a_conversation_to_continue_nor_a_request(app):
    asked = await app.ask("look a")
    await app.runner.call(RunRequest("direct"), "look", {"item": "b"})
    assert await app.sessions.latest() == asked.session_id
    assert (await app.functions.stats()).requests == 1


@pytest.mark.parametrize(
    ("grant", "covered"),
    [
        (Grant("moderator"), True),
        (Grant("moderator", tool="pay", arguments={"item": "a"}), True),
        (Grant("moderator", values=("a", "b")), True),
        (Grant("requester"), False),
        (Grant("admin", "read"), False),
        (Grant("admin", tool="book"), False),
        (Grant("admin", arguments={"item": "b"}), False),
        (Grant("admin", values=("b",)), False),
    ],
)
async def test_a_grant_covers_only_what_it_names(app, grant, covered):
    asked = []
    await app.runner.call(RunRequest("x"), "pay", {"item": "a"}, grants=(grant,), approve=asked.append)
    assert bool(asked) != covered


async def test_a_direct_call_that_nobody_can_approve_is_stored_as_incomplete(app):
    with pytest.raises(ApprovalNeeded):
        await app.runner.call(run := RunRequest("direct"), "pay", {"item": "a"})
    assert (await app.sessions.result(run.id)).status == "incomplete"


async def test_the_model_calls_of_a_failed_run_are_spent(app, model):
    model.otherwise = None  # The second request is refused.
    model.script(call("look", item="a"))
    result = await app.ask("go")
    stats = await app.functions.stats()
    assert (result.status, result.model_calls, result.input_tokens) == ("error", 1, 100)
    assert (stats.model_calls, stats.cost_usd) == (1, pytest.approx(result.cost_usd, abs=1e-6))
    assert result.cost_usd > 0


async def test_the_model_calls_of_an_interrupted_run_are_spent(app, ledger):  # noqa: F811
    ledger.hold("a")
    asking = asyncio.create_task(app.execute(run := RunRequest("look a")))
    await until(lambda: ledger.lines)
    asking.cancel()
    await asyncio.wait([asking])
    result = await app.sessions.result(run.id)
    assert (result.status, result.model_calls) == ("incomplete", 1)
    assert (await app.functions.stats()).cost_usd > 0


def test_a_new_process_answers_a_read_only_repeat_when_the_disk_is_full(cli):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    assert cli("how full is the disk?").returncode == 0
    command = [sys.executable, "-m", "synapse", "--json", "--no-stdin", "how full is the disk?"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=fill_the_disk)
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["source"]) == (0, "done", "function"), done.stderr
    assert "%" in result["answer"]
    assert "could not be stored" in done.stderr
