"""`LocalWorker`: carry out one durable run in this process, with no server and no queue."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import LOCAL, Approval, Context, Result, RunRequest
from synapse.core.approvals import Decision
from synapse.core.run import HandlerResult
from synapse.errors import ApprovalPending, ConfigError, StoreError
from synapse.runs.recorder import Listener
from synapse.server.attempt import Attempt
from synapse.server.jobs import Conflict, Job, JobKind
from synapse.server.queue import LOCAL_QUEUE, workspace_queue
from synapse.server.runtime import ASK, Runtime
from synapse.store.tables.server import jobs
from synapse.synth.process_ids import is_alive, this_process

_POLL_SECONDS = 0.5


class LocalWorker:
    """Runs jobs as a worker does, so that they wait in the store and survive a crash. Any process can resume one.

    If the `Synapse` has an `approve` callback, it decides each approval, and the run does not wait.
    """

    def __init__(self, synapse: Synapse) -> None:
        self._synapse = synapse
        self.runtime = Runtime(synapse, LOCAL_QUEUE)
        self.runtime.kinds[ASK] = JobKind(self._work, asks_questions=True)

    async def start(
        self, run: RunRequest, listener: Listener | None = None, launch: Mapping[str, Any] | None = None
    ) -> Result:
        """Store a run, and carry it out until it ends or waits.

        `launch` is the `config` and `cartridges` that a command was given. If it was given none, a worker in
        this workspace may also go on with the run after a wait.
        """
        synapse, here = self._synapse, self._synapse.scope.workspace
        data = {
            "process": this_process(),
            "cwd": str(synapse.settings.cwd),
            "launch": launch,
            "cartridges": [cartridge.name for cartridge in synapse.registry.cartridges],
        }
        job = Job(run, ASK, data, LOCAL_QUEUE, here.host, here.id, pinned=True)
        await synapse.writer.commit(lambda connection: self.runtime.jobs.add(connection, job), sync=True)
        return await self._execute(job, listener)

    async def find(self, run_id: str) -> Job | None:
        """Return the job of an unfinished run that a `LocalWorker` started."""
        job = await self._synapse.db.write(lambda connection: self.runtime.jobs.lock(connection, run_id))
        return (
            job if job and job.kind == ASK and isinstance(job.data, dict) and "process" in job.data else None
        )

    async def is_running(self, job: Job) -> bool:
        """Return whether a live process is carrying out a job, or a live worker is about to."""
        if job.state == "waiting":
            return False
        if job.queue == LOCAL_QUEUE:
            return bool(job.data["process"]) and is_alive(job.data["process"])
        return any(job.queue in worker.queues for worker in await self.runtime.workers.live())

    async def resume(self, run_id: str, listener: Listener | None = None) -> Result:
        """Go on with a run until it ends or waits again. If a worker has it, follow that worker."""
        runtime = self.runtime
        await runtime.approvals.expire()
        while self._synapse.approve and (waiting := await self._pending_approvals(run_id)):
            await self._decide(waiting[0])
        job = await self.find(run_id)
        if job is None or job.state == "waiting":
            return await runtime.result(run_id)
        if await self.is_running(job):
            if job.queue == LOCAL_QUEUE:
                raise Conflict(f"Run {run_id} is under way in process {job.data['process'].split()[0]}.")
            return await self._follow(run_id, listener)
        loaded = {cartridge.name for cartridge in self._synapse.registry.cartridges}
        if absent := [name for name in job.data["cartridges"] if name not in loaded]:
            raise ConfigError(
                f"Run {run_id} began with the cartridge {absent[0]}. Load it, and resume the run."
            )

        def take(connection: sa.Connection) -> Job | None:
            if (now := runtime.jobs.lock(connection, run_id)) is None or now.attempt != job.attempt:
                return None
            data, crashes = {**job.data, "process": this_process()}, job.crashes + bool(job.holder)
            runtime.jobs.requeue(connection, now, queue=LOCAL_QUEUE, data=data, crashes=crashes)
            return runtime.jobs.lock(connection, run_id)

        if (taken := await self._synapse.writer.commit(take)) is None:
            raise Conflict(f"Another process has just resumed run {run_id}.")
        return await self._execute(taken, listener)

    async def _pending_approvals(self, run_id: str) -> list[Approval]:
        return [
            each for each in await self.runtime.approvals.pending(run_id=run_id) if each.kind == "approval"
        ]

    async def _follow(self, run_id: str, listener: Listener | None) -> Result:
        seen = await self._synapse.sessions.events(run_id)
        waits = [event.seq for event in seen if isinstance(event, Result) and event.status == "waiting"]
        async for event in self.runtime.follow(run_id, max(waits, default=0)):
            if listener:
                listener(event)
        return await self.runtime.result(run_id)

    async def _execute(self, job: Job, listener: Listener | None) -> Result:
        runtime, run_id = self.runtime, job.run.id
        runtime.listeners[:] = [listener] if listener else []
        attempt = Attempt(runtime, run_id, job.attempt, asyncio.Lock())
        watcher = asyncio.create_task(self._stop_if_cancelled(attempt))
        try:
            await attempt.execute()
        finally:
            watcher.cancel()
            await self._synapse.writer.commit(lambda connection: self._let_go(connection, job))
        # It was decided between the question and the end of the attempt.
        if (now := await self.find(run_id)) and now.state == "queued" and now.queue == LOCAL_QUEUE:
            return await self.resume(run_id, listener)
        return await runtime.result(run_id)

    def _let_go(self, connection: sa.Connection, job: Job) -> None:
        now = self.runtime.jobs.lock(connection, job.run.id)
        if now is None or now.queue != LOCAL_QUEUE or now.data["process"] != this_process():
            return
        launch = now.data["launch"]
        to_workers = now.state == "waiting" and launch is not None and not any(launch.values())
        queue = workspace_queue(job.workspace or "") if to_workers else LOCAL_QUEUE
        this = jobs.update().where(jobs.c.run_id == job.run.id)
        connection.execute(this.values(queue=queue, data={**now.data, "process": None}))

    async def _stop_if_cancelled(self, attempt: Attempt) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with contextlib.suppress(StoreError):
                if (job := await self.find(attempt.run_id)) and job.cancelled_by:
                    attempt.stop("cancelled", at_once=True)

    async def _work(self, context: Context, _job: Job) -> HandlerResult:
        stored = context.approve
        assert stored

        async def approve(approval: Approval) -> Decision:
            # It is stored first, so that it still waits if the process dies while someone is being asked.
            try:
                return await stored(approval)  # type: ignore[misc,no-any-return]
            except ApprovalPending:
                await self._decide(approval)
            return await stored(approval)  # type: ignore[misc,no-any-return]

        return await self._synapse.answer(
            replace(context, approve=approve) if self._synapse.approve else context
        )

    async def _decide(self, approval: Approval) -> None:
        assert self._synapse.approve
        decision = self._synapse.approve(approval)
        decision = await decision if inspect.isawaitable(decision) else decision
        edits = dict(decision) if isinstance(decision, Mapping) else None
        with contextlib.suppress(Conflict):  # Someone else has decided it meanwhile.
            await self.runtime.approvals.decide(
                approval.id, edits is not None or bool(decision), LOCAL, edits
            )
