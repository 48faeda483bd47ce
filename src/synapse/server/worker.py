"""`Worker`: runs the attempts that DBOS hands to this process, and the periodic tasks."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.errors import StoreError
from synapse.server.attempt import Attempt
from synapse.server.queue import LOCAL_QUEUE, SHARED_QUEUE, host_queue, workspace_queue
from synapse.store.tables.server import jobs, periods

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

log = logging.getLogger(__name__)

PeriodicTask = Callable[[], Awaitable[object]]

_RECOVERY_SECONDS = 5.0
_RETRY_SECONDS = 5.0
_ACTIVE = sa.select(jobs.c.run_id, jobs.c.attempt).where(
    jobs.c.state.in_(["queued", "running"]), jobs.c.queue != LOCAL_QUEUE
)


class Worker:
    """Takes queued runs and runs the periodic tasks, between `start` and `stop`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.synapse.db
        self._queue = runtime.queue
        here = runtime.synapse.scope.workspace
        general = [SHARED_QUEUE, host_queue(here.host), workspace_queue(here.id)]
        self.queues = [runtime.own_queue] if runtime.own_queue else general
        self.started = False
        #: Each run's newest attempt in this process.
        self.attempts: dict[str, Attempt] = {}
        self._tasks: dict[asyncio.Task[None], Attempt] = {}
        self._suspects = asyncio.Lock()
        self._workflows: set[asyncio.Task[Any]] = set()
        self._periodic: list[tuple[float, PeriodicTask]] = [(0.5, self._stop_cancelled), (1, self._recover)]
        self._loops: list[asyncio.Task[None]] = []
        self._heartbeat: asyncio.Task[None] | None = None
        self._recovered_at: float | None = None

    def repeat(self, seconds: float, work: PeriodicTask) -> None:
        """Run `work` every `seconds`, on this worker."""
        self._periodic.append((seconds, work))

    def every(self, name: str, seconds: float, work: PeriodicTask) -> None:
        """Run `work` every `seconds`, on exactly one of the workers that register it."""

        async def when_due() -> None:
            now = time.time()
            due = (periods.c.next_at <= now) | (periods.c.next_at > now + 2 * seconds)
            take = self._db.insert(periods).values(name=name, next_at=now + seconds)
            take = take.on_conflict_do_update(
                index_elements=["name"], set_={"next_at": now + seconds}, where=due
            )
            if await self._db.execute(take):
                await work()

        self.repeat(min(seconds / 4, 15), when_due)

    async def start(self) -> None:
        """Register this process as a worker, and begin to take runs."""
        workers = self._runtime.workers
        await workers.beat(self.queues)
        self.started = True
        interval = min(workers.timeout / 8, 2.5)
        self._heartbeat = asyncio.create_task(_loop(interval, lambda: workers.beat(self.queues)))
        await self._queue.start(workers.id, self.queues, self._runtime.options.concurrency, self._workflow)
        self._loops = [asyncio.create_task(_loop(seconds, work)) for seconds, work in self._periodic]

    async def stop(self) -> None:
        """Give the steps in progress time to finish, and leave the rest of each run to the next worker."""
        if not self.started:
            return
        self.started = False
        for attempt in self._tasks.values():
            attempt.stop("shutdown")
        await _cancel(*self._loops)
        await self._queue.stop()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._runtime.options.shutdown_timeout)
        await _cancel(*self._tasks, *self._workflows, *filter(None, [self._heartbeat]))
        with contextlib.suppress(StoreError):
            await self._runtime.synapse.writer.flush()
            await self._runtime.workers.leave()

    async def _workflow(self, run_id: str, number: int) -> None:
        """Run one attempt as a DBOS workflow, retrying if it fails outside its handler."""
        if workflow := asyncio.current_task():
            self._workflows.add(workflow)
            workflow.add_done_callback(self._workflows.discard)
        while self.started:
            attempt = self.attempts[run_id] = Attempt(self._runtime, run_id, number, self._suspects)
            # An empty context, so that DBOS does not treat calls inside the run as part of its workflow.
            task = asyncio.create_task(attempt.execute(), context=contextvars.Context())
            self._tasks[task] = attempt
            task.add_done_callback(self._forget)
            await asyncio.wait([task])
            if not task.cancelled() and (error := task.exception()):
                log.error(
                    "Run %s failed outside its handler, and will be tried again.", run_id, exc_info=error
                )
                await asyncio.sleep(_RETRY_SECONDS)
            elif self.started and not task.cancelled():
                return
        await asyncio.Future()  # The workflow stays pending, for the next worker to recover.

    def _forget(self, task: asyncio.Task[None]) -> None:
        attempt = self._tasks.pop(task)
        if self.attempts.get(attempt.run_id) is attempt:
            del self.attempts[attempt.run_id]
        if len(self._tasks) + 1 >= self._runtime.options.concurrency:
            # Once DBOS has recorded the workflow's end, and so has room for another.
            asyncio.get_running_loop().call_later(0.02, self._queue.wake)

    async def _stop_cancelled(self) -> None:
        """Stop the attempts that another process has cancelled, or has taken over."""
        if attempts := [attempt for attempt in self._tasks.values() if attempt.holding]:
            query = sa.select(jobs.c.holder, jobs.c.cancelled_by)
            held = dict(await self._db.rows(query.where(jobs.c.run_id.in_([a.run_id for a in attempts]))))
            for attempt in attempts:
                if attempt.holder not in held or held[attempt.holder]:
                    attempt.stop("cancelled" if attempt.holder in held else "lost", at_once=True)

    async def _recover(self) -> None:
        """Tell DBOS which workers are gone, and move their machines' unpinned runs to the shared queue."""
        died, last = await self._runtime.workers.reap(), self._recovered_at
        if not died and last and time.monotonic() < last + _RECOVERY_SECONDS:
            return
        busy = await self._queue.busy_workers()
        alive = await self._runtime.workers.registered()
        await self._queue.recover(busy - {worker.id for worker in alive})
        served = {SHARED_QUEUE, *(queue for worker in alive for queue in worker.queues)}
        abandoned = (jobs.c.state == "running") & jobs.c.cancelled_by.is_not(None)
        unserved = await self._db.rows(_ACTIVE.where(jobs.c.queue.not_in(served), ~jobs.c.pinned | abandoned))
        if unserved and alive == await self._runtime.workers.registered():  # No worker has joined meanwhile.
            await self._requeue(unserved, to_shared=True)
        if died or last is None:  # A restored backup has jobs but none of DBOS's rows.
            await self._requeue(await self._queue.missing(await self._db.rows(_ACTIVE)), to_shared=False)
        self._recovered_at = time.monotonic()

    async def _requeue(self, attempts: list[Any], *, to_shared: bool) -> None:
        store = self._runtime.jobs

        def requeue(connection: sa.Connection) -> None:
            for run_id, attempt in sorted(map(tuple, attempts)):
                job = store.lock(connection, run_id)
                if job and job.attempt == attempt and job.state != "waiting":
                    if job.cancelled_by:
                        store.end(connection, job, "incomplete", f"Cancelled by {job.cancelled_by}.")
                    queue = SHARED_QUEUE if to_shared and not job.pinned else job.queue
                    store.requeue(connection, job, queue=queue, crashes=job.crashes + bool(job.holder))

        if attempts:
            await self._db.write(requeue)
            self._queue.wake()


async def _loop(seconds: float, work: PeriodicTask) -> None:
    while True:
        try:
            await work()
        except StoreError as error:
            log.debug("%s", error)  # The heartbeat reports an outage, once.
        except Exception:
            log.exception("A periodic task failed.")
        await asyncio.sleep(seconds)


async def _cancel(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
