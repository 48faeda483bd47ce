"""Attempts need only the store. A cancelled attempt leaves its job exactly as a dead worker does."""

import asyncio

from synapse.core import LOCAL, RunRequest
from synapse.server.attempt import MAX_CRASHES, Attempt
from tests.fakes.runtimes import client, until


def start(runtime, run, suspects, number=1):
    attempt = Attempt(runtime, run.id, number, suspects)
    return attempt, asyncio.create_task(attempt.execute())


async def crash_during(line, ledger, runtime, *runs):
    """Start the runs on one worker, and kill it when a tool writes `line`. Return the number of calls so far."""
    before, suspects = ledger.lines.count(line), asyncio.Lock()
    tasks = [start(runtime, run, suspects)[1] for run in runs]
    await until(lambda: ledger.lines.count(line) > before or tasks[0].done())
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    return ledger.lines.count(line)


async def test_a_run_that_keeps_killing_its_worker_is_given_up_and_its_neighbour_is_not(ledger):
    ledger.hold("poison")
    ledger.hold("slow")
    async with client() as runtime:
        runs = [RunRequest("look poison"), RunRequest("look slow")]
        for run in runs:
            await runtime.submit(run)
        for _ in range(MAX_CRASHES + 1):
            calls = await crash_during("look poison", ledger, runtime, *runs)
        ledger.release("slow")
        await start(runtime, runs[1], asyncio.Lock())[1]
        poison, neighbour = [await runtime.result(run.id) for run in runs]
    assert (poison.status, poison.model_calls, calls) == ("error", 1, MAX_CRASHES)
    assert poison.error.startswith("Given up")
    assert neighbour.answer == "saw slow"


async def test_crashes_are_forgotten_when_a_run_makes_progress(ledger):
    items = [f"item{number}" for number in range(MAX_CRASHES + 1)]
    async with client() as runtime:
        await runtime.submit(run := RunRequest(", ".join(f"look {item}" for item in items)))
        for item in items:
            ledger.hold(item)
        for item in items:
            await crash_during(f"look {item}", ledger, runtime, run)
            ledger.release(item)
        await start(runtime, run, asyncio.Lock())[1]
        assert (await runtime.result(run.id)).status == "done"


async def test_a_gentle_stop_is_no_crash(ledger):
    async with client() as runtime:
        await runtime.submit(run := RunRequest("look a"))
        for _ in range(MAX_CRASHES + 1):
            attempt, task = start(runtime, run, asyncio.Lock())
            attempt.stop("shutdown")
            await task
        await start(runtime, run, asyncio.Lock())[1]
        assert (await runtime.result(run.id)).answer == "saw a"


async def test_a_run_can_wait_and_go_on_in_another_process_with_no_worker(ledger):
    async with client() as runtime:
        await runtime.submit(run := RunRequest("book a, pay b"))
        await start(runtime, run, asyncio.Lock())[1]
    async with client() as runtime:
        [approval] = await runtime.approvals.pending()
        await runtime.approvals.decide(approval.id, True, LOCAL)
        await start(runtime, run, asyncio.Lock(), number=2)[1]
        assert (await runtime.result(run.id)).answer == "booked a; paid b"
    assert ledger.lines == ["book a", "pay b"]
