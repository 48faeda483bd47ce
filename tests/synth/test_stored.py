"""Instances that pause, resume and fork with no server."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest

from synapse import Caller, StoredSynth, Synapse
from synapse.errors import Denied, NotFound, RequestError
from synapse.frontends.cli.edits import read_edits
from tests.needs import ROOT
from tests.synth.machines import machine, step

TICKET = ROOT / "examples/synths/ticket.yml"
EMAIL = {"sender": "ann@example.com", "text": "My kettle leaks."}
CALLS = ["GET /customers/ann@example.com", "POST /tickets"]


def saved(workspace, *transitions, **top):
    (workspace / "s.json").write_text(json.dumps(machine(*transitions, **top)))
    return "s.json"


async def ticket(synapse, desk, inputs=EMAIL):
    return await StoredSynth.create(synapse, TICKET, inputs, tools={"desk": desk.spec})


async def test_a_run_waits_for_an_approval_and_another_application_goes_on(either_database, model, desk):
    model.script("Kettle leaks")
    async with Synapse(builtins=False) as synapse:
        first = await ticket(synapse, desk)
        assert ((await first.run()).status, first.state) == ("waiting", "drafted")
    async with Synapse(builtins=False) as synapse:
        again = await StoredSynth.open(synapse, first.id)
        (approval,) = await again.pending()
        assert (await again.decide(approval.id, True, {"title": "Leak"})).status == "done"
        history = await again.history()
    assert (again.memory["note"], desk.calls, len(model.requests)) == ("Filed ticket 1: Leak", CALLS, 1)
    assert [(each.trigger, each.memory.get("title")) for each in history] == [
        *[(None, None), ("draft", "Kettle leaks"), ("review", "Leak"), ("file", "Leak")]
    ]


async def test_a_missing_input_is_a_question_that_is_asked_again_until_it_fits(workspace, app):
    days = {"key": "days", "ui_type": "text-field", "schema": {"type": "integer"}, "description": "How long?"}
    file = saved(workspace, step(after="on"), step("on", "b", "c", inputs=[days], when="days < 5"))
    stored = await StoredSynth.create(app, file)
    await stored.trigger("go")
    (question,) = await stored.pending()
    assert str(question) == "s.on needs days. How long?"
    await stored.answer(question.id, "three")
    (question,) = await stored.pending()
    assert "not of type 'integer'" in str(question)
    await stored.answer(question.id, "3")
    assert (stored.state, stored.memory) == ("c", {"days": 3})


async def test_a_wrong_edit_leaves_the_approval_pending(workspace, app):
    stored = await StoredSynth.create(app, saved(workspace, step(inputs=["n"], approval="admin")), {"n": 1})
    await stored.run()
    (approval,) = await stored.pending()
    with pytest.raises(RequestError, match="must stay a number"):
        await stored.decide(approval.id, True, {"n": "x"})
    assert await stored.pending() == [approval]


async def test_a_waiting_run_keeps_the_definition_that_it_began_with(workspace, app):
    stored = await StoredSynth.create(app, saved(workspace, step("go", "a", "b", approval="admin")))
    await stored.run()
    saved(workspace, step("go", "a", "elsewhere"))
    await stored.decide((await stored.pending())[0].id, True)
    assert stored.state == "b"


async def test_a_resumed_run_takes_the_error_branch_that_it_took_before(workspace, app):
    (workspace / "once.py").write_text(
        "from synapse.synth import udf\ncalls = []\n@udf\ndef flaky(memory):\n"
        "    calls.append(1)\n    return 1 / (len(calls) - 1)\n"
    )
    go = step("go", "a", "worked", {"key": "x", "udf": "flaky"}, on_error="oops")
    file = saved(workspace, go, step("oops", "a", "failed", approval="admin"))
    stored = await StoredSynth.create(app, file, udfs="once.py")
    await stored.run()
    await stored.decide((await stored.pending())[0].id, True)
    assert stored.state == "failed"


async def test_a_called_synth_pauses_its_caller_beside_a_call_that_is_not_repeated(workspace, app, shop):
    (workspace / "ask.json").write_text(json.dumps(machine(step(approval="admin"))))
    group = [
        {"key": "x", "synth": "ask.json"},
        {"key": "y", "tool": "count", "input_name_map": {"item": "figs"}},
    ]
    stored = await StoredSynth.create(app, saved(workspace, step("go", "a", "b", {"parallel": group})))
    await stored.run()
    await stored.decide((await stored.pending())[0].id, True)
    assert (stored.memory["x"]["state"], stored.memory["y"], shop.reads) == ("b", 2, 1)


async def counted(workspace, synapse):
    add = {"key": "n", "jq": ".n + 1", "schema": {"type": "integer"}}
    file = saved(workspace, step("add", "a", "a", add), initial_memory={"n": 0, "kept": "same"})
    stored = await StoredSynth.create(synapse, file)
    await stored.run([("add", {})] * 3)
    return stored


async def test_a_fork_goes_on_from_any_version_and_leaves_its_parent_alone(either_database, workspace):
    async with Synapse(builtins=False) as synapse:
        parent = await counted(workspace, synapse)
        fork = await parent.fork(1, {"n": 10})
        await fork.trigger("add")
        assert [each.memory["n"] for each in await fork.history()] == [0, 1, 10, 11]
        assert [(c.version, c.changed) for c in await parent.history(2)] == [(2, ["n"]), (3, ["n"])]
        assert fork.memory == {"n": 11, "kept": "same"}


async def priced(workspace, app):
    amount = {"key": "amount", "jinja": "40", "schema": {"type": "number"}}
    return await StoredSynth.create(app, saved(workspace, step("go", "a", "b", amount)))


@pytest.mark.parametrize(
    ("edits", "message"),
    [({"amout": 5}, "Did you mean amount"), ({"x": 5}, "It has: amount"), ({"amount": "five"}, "'number'")],
)
async def test_a_fork_refuses_a_wrong_name_or_type(workspace, app, edits, message):
    with pytest.raises(RequestError, match=message):
        await (await priced(workspace, app)).fork(0, edits)


async def test_a_fork_reads_text_as_its_outputs_type(workspace, app):
    assert (await (await priced(workspace, app)).fork(0, {"amount": "5"})).memory == {"amount": 5}


async def test_a_fork_needs_an_admin_and_a_version_that_exists(workspace, app):
    parent = await counted(workspace, app)
    with pytest.raises(NotFound, match="no version 4"):
        await parent.fork(4)
    with pytest.raises(Denied):
        await app.synths.fork(parent.instance, 1, caller=Caller("ann", "moderator"))


def test_an_edit_keeps_its_arguments_type():
    arguments = {"title": "x", "claim": {"amount": 1, "why": "y"}}
    assert read_edits(["title=5", "claim.amount=5"], arguments) == {
        "title": "5",
        "claim": {"amount": 5, "why": "y"},
    }


def test_the_command_line_pauses_and_goes_on_from_another_folder(cli, tmp_path, model, desk):
    model.script("Kettle leaks")
    run = cli("synth", "run", TICKET, "--tool", f"desk={desk.spec}", "--inputs", json.dumps(EMAIL), "--json")
    paused = json.loads(run.stdout)
    assert (run.returncode, paused["status"]) == (2, "waiting")
    done = cli("approvals", "approve", paused["approvals"][0]["id"], "--set", "title=Leak", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "note: Filed ticket 1: Leak" in done.stdout


def test_approving_an_instance_names_its_approval(cli, model, desk):
    model.script("Kettle leaks")
    run = cli("synth", "run", TICKET, "--tool", f"desk={desk.spec}", "--inputs", json.dumps(EMAIL), "--json")
    paused = json.loads(run.stdout)
    refusal = cli("approvals", "approve", paused["instance"]).stderr
    assert "is a synth's instance" in refusal
    assert paused["approvals"][0]["id"] in refusal


#: Runs the example, and sends itself SIGKILL once the store has its Nth step or transition.
KILLED = """
import asyncio, os, signal, sys
from synapse import StoredSynth, Synapse
from synapse.synth import api_output
import pydantic_ai.models.openai

async def run(instance, steps):
    async with Synapse(builtins=False, approve=lambda _: True) as synapse:
        commit = synapse.writer.commit

        async def then_die(work, **options):
            nonlocal steps
            value = await commit(work, **options)
            if "Attempt.run" in repr(work) and (steps := steps - 1) == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return value

        synapse.writer.commit = then_die
        await (await StoredSynth.open(synapse, instance)).run()

for line in sys.stdin:  # A fork for each run, so that the imports are paid for once.
    if not (child := os.fork()):
        asyncio.run(run(line.split()[0], int(line.split()[1])))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


async def test_kill_9_after_each_step_resumes_with_no_call_made_twice(model, desk):
    model.otherwise = "Kettle leaks"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    async with Synapse(builtins=False, approve=lambda _: True) as synapse:
        with subprocess.Popen([sys.executable, "-c", KILLED], **pipes) as forker:
            for steps in range(1, 30):
                desk.faults[:], desk.calls[:], desk.tickets[:], model.requests[:] = [503], [], [], []
                stored = await ticket(synapse, desk)
                print(stored.id, steps, file=forker.stdin, flush=True)
                if (code := int(await asyncio.to_thread(forker.stdout.readline))) == 0:
                    break
                assert code == -signal.SIGKILL
                assert (await stored.resume()).status == "done"
                assert (stored.state, stored.memory["failures"], stored.instance.version) == ("filed", 1, 4)
                assert (desk.calls, len(desk.tickets), len(model.requests)) == ([*CALLS, CALLS[1]], 1, 1)
    assert 8 < steps < 29


async def test_kill_9_during_a_write_is_reported_and_the_write_is_not_made_again(model, desk):
    model.script("Kettle leaks")
    command = [sys.executable, "-m", "synapse", "synth", "run", TICKET, "--tool", f"desk={desk.spec}"]
    with subprocess.Popen([*command, "--inputs", json.dumps(EMAIL), "--yes", "--json"]) as run:
        desk.before_reply.append(lambda: desk.tickets and run.kill())
        assert await asyncio.to_thread(run.wait) == -signal.SIGKILL
    async with Synapse() as synapse:
        (instance,) = await synapse.synths.instances.newest(None, Caller("local", "admin"), 5)
        stored = await StoredSynth.open(synapse, instance.id)
        result = await stored.resume()
    assert (result.status, stored.state) == ("incomplete", "approved")
    assert "The outcome of desk__tickets is unknown" in result.error
    assert (desk.calls, len(model.requests)) == (CALLS, 1)
