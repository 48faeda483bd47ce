import asyncio
import time

import pytest

from synapse.core import LOCAL, Caller, RunRequest
from synapse.core.run import HandlerResult
from synapse.errors import Denied, NotFound
from synapse.server import retention
from synapse.server.jobs import Conflict, JobKind
from synapse.store.tables.runs import runs
from synapse.store.tables.server import jobs, steps
from tests.fakes.model import call, define
from tests.fakes.runtimes import client, rows, settled, until, working

ANN, MO = Caller("ann"), Caller("mo", "moderator")


async def test_a_run_waits_for_approval_and_goes_on_after_a_restart(either_database, ledger, model):
    async with working() as runtime:
        waiting = await runtime.ask(RunRequest("look a, pay b, look c", ANN))
        (approval,) = await runtime.approvals.pending(MO)
        assert waiting.status == "waiting"
        assert (approval.tool, approval.arguments, approval.run_id) == ("pay", {"item": "b"}, waiting.run_id)
        with pytest.raises(Denied, match="moderator"):
            await runtime.approvals.decide(approval.id, True, ANN)
    async with working() as runtime:
        await runtime.approvals.decide(approval.id, True, MO)
        result = await runtime.wait(waiting.run_id)
        assert (result.answer, result.model_calls) == ("saw a; paid b; saw c", 4)
        assert (ledger.lines, len(model.requests)) == (["look a", "pay b", "look c"], 4)
        (decision,) = await runtime.synapse.audit.entries(phase="decision")
        assert (decision.caller, decision.status, decision.arguments) == ("mo", "approved", {"item": "b"})
        kinds = [event.type async for event in runtime.follow(result.run_id)]
        assert (kinds.count("approval"), kinds.count("result"), kinds[-1]) == (1, 1, "result")
        await settled(runtime)
        assert not await rows(runtime, steps)


async def test_each_call_needs_its_own_approval_and_a_declined_one_is_not_made(ledger):
    async with working() as runtime:
        result = await runtime.ask(RunRequest("pay a, pay a"))
        for approve in (True, False):
            assert result.status == "waiting"
            (approval,) = await runtime.approvals.pending()
            await runtime.approvals.decide(approval.id, approve, LOCAL)
            result = await runtime.wait(result.run_id)
    assert "not approved" in result.answer
    assert ledger.lines == ["pay a"]


async def test_a_run_from_a_host_with_no_worker_is_open_to_any_at_once(ledger):
    async with client() as runtime:
        await runtime.submit(RunRequest("look a"))
        assert [job.queue for job in await rows(runtime, jobs)] == ["shared"]


async def test_a_periodic_task_runs_once_in_its_period(either_database, ledger, caplog):
    done = []

    async def count(name):
        done.append(name)

    for _ in range(2):
        async with client() as runtime:
            runtime.worker.every("daily", 86400, lambda: count("daily"))
            runtime.worker.every("often", 0.05, lambda: count("often"))
            async with runtime:
                before = done.count("often")
                await until(lambda before=before: "daily" in done and done.count("often") > before + 1)
    assert done.count("daily") == 1
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []


async def test_an_approval_expires(ledger, monkeypatch):
    monkeypatch.setenv("SYNAPSE_APPROVAL_HOURS", "0.0001")
    async with working() as runtime:
        await runtime.submit(run := RunRequest("pay a"))
        await settled(runtime)
        result = await runtime.result(run.id)
        assert result.status == "incomplete" and "expired" in result.error
        (entry,) = await runtime.synapse.audit.entries(phase="decision")
        with pytest.raises(Conflict, match="already expired"):
            await runtime.approvals.decide(entry.detail["approval"], True, LOCAL)
    assert ledger.lines == []


async def test_runs_are_cancelled_while_queued_waiting_or_writing(either_database, ledger):
    ledger.hold("b")
    async with client() as runtime:
        await runtime.submit(queued := RunRequest("book q", ANN))
        assert (await runtime.cancel(queued.id, ANN)).error == "Cancelled by ann."
        async with runtime:
            waiting = await runtime.ask(RunRequest("pay a", ANN))
            (approval,) = await runtime.approvals.pending()
            with pytest.raises(NotFound):
                await runtime.cancel(waiting.run_id, MO)
            await runtime.cancel(waiting.run_id, ANN)
            assert (await runtime.wait(waiting.run_id)).status == "incomplete"
            with pytest.raises(Conflict, match="cancelled"):
                await runtime.approvals.decide(approval.id, True, MO)

            await runtime.submit(writing := RunRequest("book b, book c", ANN))
            await until(lambda: ledger.lines)
            await runtime.cancel(writing.id, LOCAL)
            result = await runtime.wait(writing.id)
            assert (result.status, result.model_calls) == ("incomplete", 1)
            assert "outcome of book is unknown" in result.error
            with pytest.raises(Conflict, match="ended"):
                await runtime.cancel(writing.id, LOCAL)
            await settled(runtime)
            assert (
                await runtime.ask(RunRequest("look d", ANN, session_id=writing.session_id))
            ).status == "done"
    assert ledger.lines == ["book b", "look d"]


async def test_a_gentle_stop_finishes_the_write_under_way_and_leaves_the_rest(ledger, model):
    ledger.hold("a")
    async with working() as runtime:
        await runtime.submit(run := RunRequest("book a, book b"))
        await until(lambda: ledger.lines)
        stopping = asyncio.create_task(runtime.worker.stop())
        await until(lambda: not runtime.worker.started)
        ledger.release("a")
        await stopping
    assert (ledger.lines, len(model.requests)) == (["book a"], 1)
    async with working() as runtime:
        assert (await runtime.wait(run.id)).answer == "booked a; booked b"
    assert (ledger.lines, len(model.requests)) == (["book a", "book b"], 3)


async def test_parallel_calls_keep_their_own_results_when_a_run_resumes(ledger, model):
    model.script([call("look", item="slow"), call("look", item="fast")], call("pay", item="x"), "Done.")
    ledger.hold("slow")
    async with working() as runtime:
        await runtime.submit(run := RunRequest("go"))
        await until(lambda: "look fast" in ledger.lines)
        ledger.release("slow")
        await runtime.wait(run.id)
        await runtime.approvals.decide((await runtime.approvals.pending())[0].id, True, LOCAL)
        assert (await runtime.wait(run.id)).answer == "Done."
    told = [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]
    assert (told, len(ledger.lines)) == (["saw slow", "saw fast", "paid x"], 3)


async def test_a_read_only_repeat_needs_no_worker(ledger, model):
    model.script(
        define('def view(item: str) -> str:\n    """Views."""\n    return look(item=item)', item="sky")
    )
    async with client() as runtime:
        await runtime.synapse.ask("view sky")
        result = await runtime.ask(RunRequest("view sky"))
        assert (result.answer, result.source, await rows(runtime, jobs)) == ("saw sky", "function", [])


async def test_other_kinds_of_work_have_hooks_and_an_id_is_submitted_once(ledger):
    heard = []

    async def work(context, job):
        return HandlerResult((await context.call("pay", job.data)).text)

    async def hear(job, what):
        heard.append(what.status)

    async with client() as runtime:
        runtime.kinds["bill"] = JobKind(work, on_result=hear, on_approval=hear)
        run = RunRequest("the bill")
        assert [await runtime.submit(run, "bill", {"item": "x"}) for _ in range(2)] == [True, False]
        async with runtime:
            await until(lambda: heard)
            await runtime.approvals.decide((await runtime.approvals.pending())[0].id, True, LOCAL)
            await settled(runtime)
            assert (await runtime.result(run.id)).answer == "paid x"
            assert not await runtime.submit(run, "bill", {"item": "x"})
    assert (heard, ledger.lines) == (["pending", "done"], ["pay x"])


async def test_old_runs_are_deleted_but_waiting_ones_and_the_audit_log_are_kept(either_database, ledger):
    async with working() as runtime:
        old, waiting = await runtime.ask(RunRequest("book a")), await runtime.ask(RunRequest("pay b"))

        async def only_the_waiting_one_is_left():
            return len(await rows(runtime, jobs)) == 1

        await until(only_the_waiting_one_is_left)
        await runtime.synapse.db.execute(runs.update().values(created_at=time.time() - 91 * 86400))
        new = await runtime.ask(RunRequest("look c"))
        await retention.prune(runtime.synapse.db, runtime.options)
        assert {row.id for row in await rows(runtime, runs)} == {waiting.run_id, new.run_id}

        async def workflow_is_pruned():
            await runtime.queue.prune(time.time() + 1)
            return not await runtime.queue._list(workflow_ids=[f"{old.run_id}.1"])

        await until(workflow_is_pruned)
        assert not await runtime.synapse.sessions.events(old.run_id)
        assert await runtime.synapse.audit.entries(run_id=old.run_id)
        await runtime.approvals.decide((await runtime.approvals.pending())[0].id, True, LOCAL)
        assert (await runtime.wait(waiting.run_id)).answer == "paid b"
