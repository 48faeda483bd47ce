"""The working side of a runtime: takes legs from the queues, and takes over those of dead workers."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.core.checkpoints import Rehearsal
from synapse.errors import StoreError
from synapse.server.attempt import Attempt
from synapse.server.engine import MAX_CRASHES, workflow_id
from synapse.server.jobs import SHARED_QUEUE, host_queue, workspace_queue
from synapse.store.tables.server import jobs, periods

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 5.0
_PEEK_SECONDS = 0.125
# After longer in the queue, a run looks again for a function: one may have been learned meanwhile.
_REHEARSAL_SECONDS = 30

PeriodicTask = Callable[[], Awaitable[object]]


class Worker:
    """Runs legs and chores between `start` and `stop`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.synapse.db
        self._engine = runtime.engine
        here = runtime.synapse.scope.workspace
        general = [SHARED_QUEUE, host_queue(here.host), workspace_queue(here.id)]
        self.queues = [runtime.own_queue] if runtime.own_queue else general
        queued = jobs.c.state == "queued"
        self._queued = sa.select(jobs.c.queue).where(queued, jobs.c.queue.in_(self.queues)).distinct()
        self.started = False
        #: The newest leg here of each run.
        self.legs: dict[str, Attempt] = {}
        self._tasks: dict[asyncio.Task[None], Attempt] = {}
        self._rehearsals: dict[str, Rehearsal] = {}
        self._workflows: set[asyncio.Task[Any]] = set()
        self._chores: list[tuple[float, PeriodicTask]] = []
        self._loops: list[asyncio.Task[None]] = []
        self._heart: asyncio.Task[None] | None = None
        self._swept_at = -_SWEEP_SECONDS
        self._idle: set[str] = set()

    def chore(self, seconds: float, work: PeriodicTask) -> None:
        """Has this worker do something again and again."""
        self._chores.append((seconds, work))

    def every(self, name: str, seconds: float, work: PeriodicTask) -> None:
        """Has one of the workers that ask for it do something in each period."""

        async def when_due() -> None:
            now = time.time()
            due = (periods.c.next_at <= now) | (periods.c.next_at > now + 2 * seconds)
            take = self._db.insert(periods).values(name=name, next_at=now + seconds)
            take = take.on_conflict_do_update(
                index_elements=["name"], set_={"next_at": now + seconds}, where=due
            )
            if await self._db.execute(take):
                await work()

        self.chore(min(seconds / 4, 15), when_due)

    def keep_rehearsal(self, run_id: str, rehearsal: Rehearsal) -> None:
        """Holds a run's first steps for its first leg, in case this process takes that."""
        if self.started:
            self._rehearsals[run_id] = rehearsal
            asyncio.get_running_loop().call_later(_REHEARSAL_SECONDS, self._rehearsals.pop, run_id, None)

    async def start(self) -> None:
        runtime = self._runtime
        await runtime.workers.beat(self.queues)
        self.started = True
        beat = min(runtime.workers.timeout / 8, 2.5)
        self._heart = asyncio.create_task(self._repeat(beat, lambda: runtime.workers.beat(self.queues)))
        await self._engine.start(runtime.workers.id, self.queues, runtime.options.concurrency, self._workflow)
        chores = [
            (_PEEK_SECONDS, self._peek),
            (0.5, self._check_holds),
            (1.0, self._take_over),
            *self._chores,
        ]
        self._loops = [asyncio.create_task(self._repeat(seconds, work)) for seconds, work in chores]

    async def stop(self) -> None:
        """Lets the steps under way finish, for a time, and leaves the rest of each run to the next worker."""
        if not self.started:
            return
        self.started = False
        for leg in self._tasks.values():
            leg.stop("shutdown")
        await _cancel(*self._loops)
        await self._engine.stop()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._runtime.options.shutdown_timeout)
        await _cancel(*self._tasks, *self._workflows, *filter(None, [self._heart]))
        with contextlib.suppress(StoreError):
            await self._runtime.synapse.writer.flush()
            await self._runtime.workers.leave()

    async def _workflow(self, run_id: str, number: int) -> None:
        if workflow := asyncio.current_task():
            self._workflows.add(workflow)
            workflow.add_done_callback(self._workflows.discard)
        if self.started:
            rehearsal = self._rehearsals.pop(run_id, None) or Rehearsal()
            leg = self.legs[run_id] = Attempt(self._runtime, run_id, number, rehearsal)
            # In a context of its own, so that nothing in the run passes for part of DBOS's workflow.
            task = asyncio.create_task(leg.carry_out(), context=contextvars.Context())
            self._tasks[task] = leg
            task.add_done_callback(self._forget)
            await asyncio.wait([task])
        if not self.started:
            await asyncio.Future()  # The workflow stays pending, and is recovered.

    def _forget(self, task: asyncio.Task[None]) -> None:
        leg = self._tasks.pop(task)
        if self.legs.get(leg.run_id) is leg:
            del self.legs[leg.run_id]
        if not task.cancelled() and (error := task.exception()):
            log.error("Run %s failed outside its work, and will be queued again.", leg.run_id, exc_info=error)
        if len(self._tasks) + 1 >= self._runtime.options.concurrency:
            # Once DBOS has recorded the workflow's end, and so has room for another.
            asyncio.get_running_loop().call_later(0.02, self._engine.wake)

    async def _repeat(self, seconds: float, work: PeriodicTask) -> None:
        while True:
            try:
                await work()
            except StoreError as error:
                log.debug("%s", error)  # The heartbeat reports an outage, once.
            except Exception:
                log.exception("A periodic job failed.")
            await asyncio.sleep(seconds)

    async def _peek(self) -> None:
        """Notices what other processes have queued."""
        for row in await self._db.rows(self._queued):
            self._engine.wake(row.queue)

    async def _check_holds(self) -> None:
        """Stops the legs that were cancelled, or given to another worker while this one was out of touch."""
        if legs := [leg for leg in self._tasks.values() if leg.claimed]:
            query = sa.select(jobs.c.holder, jobs.c.cancelled_by)
            held = dict(await self._db.rows(query.where(jobs.c.run_id.in_([leg.run_id for leg in legs]))))
            for leg in legs:
                if leg.holder not in held or held[leg.holder]:
                    leg.stop("cancelled" if leg.holder in held else "lost", at_once=True)

    async def _take_over(self) -> None:
        if await self._runtime.workers.reap() or time.monotonic() > self._swept_at + _SWEEP_SECONDS:
            await self._sweep()
            self._swept_at = time.monotonic()

    async def _sweep(self) -> None:
        """Sees to it that every job that should be moving has a workflow that a live worker can take."""
        holders = await self._engine.holders()
        enrolled = await self._runtime.workers.enrolled()
        served = {queue for worker in enrolled for queue in worker.queues}
        if dead := set(holders.values()) - {worker.id for worker in enrolled}:
            await self._engine.recover(dead)
        query = sa.select(
            jobs.c.run_id, jobs.c.leg, jobs.c.queue, jobs.c.pinned, jobs.c.state, jobs.c.cancelled_by
        )
        active = await self._db.rows(query.where(jobs.c.state.in_(["queued", "running"])))
        statuses = await self._engine.statuses([workflow_id(row.run_id, row.leg) for row in active])
        # An outage can come between taking a workflow and starting it. Two sweeps tell that from a slow start.
        legless = (workflow_id(row.run_id, row.leg) for row in active if row.run_id not in self.legs)
        idle = {each for each in legless if holders.get(each) == self._runtime.workers.id}
        dropped, self._idle = idle & self._idle, idle
        for row in active:
            workflow = workflow_id(row.run_id, row.leg)
            status = None if workflow in dropped else statuses.get(workflow)
            stranded = status != "PENDING" and not row.pinned and row.queue not in (*served, SHARED_QUEUE)
            # Cancelled while a worker held it that has died since.
            abandoned = status == "ENQUEUED" and row.state == "running" and row.cancelled_by
            if stranded or abandoned or status not in ("ENQUEUED", "PENDING"):
                await self._queue_again(row, stranded, crashed=status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED")

    async def _queue_again(self, seen: Any, stranded: bool, crashed: bool) -> None:
        store = self._runtime.jobs

        def queue(connection: sa.Connection) -> None:
            job = store.lock(connection, seen.run_id)
            if job is None or job.leg != seen.leg or job.state == "waiting":
                return
            if job.cancelled_by:
                store.end(connection, job, "incomplete", f"Cancelled by {job.cancelled_by}.")
            elif crashed:
                store.end(
                    connection, job, "error", f"Given up: {MAX_CRASHES} workers died while they ran it."
                )
            store.requeue(connection, job, queue=SHARED_QUEUE if stranded and not job.pinned else job.queue)

        await self._db.write(queue)
        self._engine.wake()


async def _cancel(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
