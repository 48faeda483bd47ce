"""`Runtime`: submits durable runs, follows them, and acts as a worker inside `async with`."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any, Self

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import Caller, Event, Result, RunRequest
from synapse.errors import NeedsWorker, NotFound, RequestError, StoreError
from synapse.runs.sessions import RunSummary, has_ended
from synapse.server import retention
from synapse.server.approvals import Approvals
from synapse.server.auth import Tokens
from synapse.server.board import Board
from synapse.server.heartbeats import WorkerRegistry
from synapse.server.jobs import Conflict, Job, JobKind, Jobs
from synapse.server.queue import SHARED_QUEUE, WorkQueue, host_queue
from synapse.server.schedules import Schedules
from synapse.server.settings import ServerSettings
from synapse.server.subscriptions import EventStream
from synapse.server.webhooks import WebhookOutbox
from synapse.server.worker import Worker
from synapse.store.tables.server import jobs

log = logging.getLogger("synapse.runs")

ASK = "ask"

_LOGGED_FIELDS = ("run_id", "status", "source", "function", "model_calls", "cost_usd", "elapsed_ms", "error")


class Runtime:
    """Durable runs on an open `Synapse`. Inside `async with`, this process is also a worker.

    With `queue`, it submits to that queue and serves no other, so its runs and hooks stay in such processes.
    """

    def __init__(self, synapse: Synapse, queue: str | None = None) -> None:
        self.synapse = synapse
        self.own_queue = queue
        self.options = synapse.settings.section(ServerSettings)
        self.kinds = {ASK: JobKind(asks_questions=True)}
        #: Called with every event of the runs in this process. None may block.
        self.listeners: list[Callable[[Event], None]] = [_log_result]
        self.queue = WorkQueue(synapse.db)
        self.jobs = Jobs(synapse.sessions, self.queue)
        self.tokens = Tokens(synapse.settings, synapse.db)
        self.approvals = Approvals(synapse, self.jobs, self.queue, self.tokens)
        self.webhooks = WebhookOutbox(synapse)
        self.workers = WorkerRegistry(synapse)
        self.worker = Worker(self)
        self.streams = EventStream(synapse, self.worker.attempts)
        self.schedules = Schedules(self)
        self.board = Board(self)
        self.worker.repeat(1, self.approvals.expire)
        self.worker.repeat(10, self.approvals.cancel_revoked)
        self.worker.repeat(1, self.webhooks.send_due)
        self.worker.every("retention", 3600, self._prune)
        if queue is None:
            self.worker.repeat(0.5, self.schedules.start_due)
            self.worker.repeat(1, self.board.refresh_due)

    async def __aenter__(self) -> Self:
        try:
            await self.worker.start()
        except BaseException:
            await self.worker.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.worker.stop()
        await self.board.close()
        self.streams.close()

    def observe(self, event: Event) -> None:
        """Pass an event to the listeners."""
        for listener in self.listeners:
            listener(event)

    async def submit(
        self,
        run: RunRequest,
        kind: str = ASK,
        data: Any = None,
        host: str | None = None,
        *,
        about: str | None = None,
        also: Callable[[sa.Connection], bool] | None = None,
        checked: bool = False,
    ) -> bool:
        """Store and queue a run. Return False if its id is taken, or if `also` returns False in the same transaction.

        `host` is a machine whose worker must take it. `about` is the one whose own tools it may use.
        `checked` says that the session is known to be the caller's.
        """
        synapse, here = self.synapse, self.synapse.scope.workspace
        if not checked:
            await synapse.sessions.check_owner(run)
        if host is not None:
            await self._require_worker(host)
        home = host or about or here.host
        local = any(tool.place != "anywhere" for tool in synapse.registry.offered(run))
        local = bool(host) or (local and await self._is_served(home))
        # A synth's context is its trigger's parameters, which its tools must get as they were given.
        mask_context = synapse.secrets.mask_known if run.strategy == "synth" else synapse.gate.redacted_json
        job = Job(
            replace(
                run,
                request=synapse.secrets.mask_request(run.request, run.id),
                context=mask_context(run.context),
            ),
            kind,
            data,
            queue=self.own_queue or (host_queue(home) if local else SHARED_QUEUE),
            host=home,
            workspace=here.id if self.worker.started and home == here.host else None,
            pinned=bool(host or self.own_queue),
        )
        await self.queue.prepare()
        added = await synapse.writer.commit(
            lambda connection: (also is None or also(connection)) and self.jobs.add(connection, job),
            sync=True,
        )
        self.queue.wake(job.queue)
        return added

    async def _is_served(self, host: str) -> bool:
        if self.worker.started and host == self.synapse.settings.host:
            return True
        return host in await self.workers.hosts(max_age=1)

    async def _require_worker(self, host: str) -> None:
        if host not in (hosts := await self.workers.hosts()):
            known = f"There are workers on {', '.join(hosts)}." if hosts else "None is running anywhere."
            raise RequestError(f"No worker is running on {host}. {known} Start `synapse worker` there.")

    async def begin(
        self,
        run: RunRequest,
        kind: str = ASK,
        data: Any = None,
        host: str | None = None,
        *,
        new_session: bool = False,
    ) -> list[Event]:
        """Answer a read-only repeat in this process and return its events. Submit anything else."""
        synapse = self.synapse
        may_be_repeat = self.kinds[kind].work is None and run.strategy in ("loop", "function")
        if may_be_repeat and host in (None, synapse.settings.host):
            events: list[Event] = []
            with contextlib.suppress(NeedsWorker):
                await synapse.runner.run(
                    run,
                    synapse.answer,
                    listener=events.append,
                    new_session=new_session,
                    tentative=True,
                    verify_caller=self.tokens.present,
                )
                for event in events:
                    self.observe(event)
                return events
        await self.submit(run, kind, data, host, checked=new_session)
        return []

    async def ask(
        self, run: RunRequest, kind: str = ASK, data: Any = None, host: str | None = None
    ) -> Result:
        """Return a run's result once it ends or waits. A read-only repeat calls no hook."""
        events = await self.begin(run, kind, data, host)
        return events[-1] if events and isinstance(events[-1], Result) else await self.wait(run.id)

    async def follow(self, run_id: str, after: int = 0) -> AsyncGenerator[Event]:
        """Yield a run's events with numbers above `after`, until it ends or waits."""
        try:
            async with contextlib.aclosing(self.streams.follow(run_id, after)) as events:
                async for event in events:
                    yield event
        except StoreError as error:
            raise StoreError(f"{error} Run {run_id} is kept, and goes on when it is back.") from error

    async def wait(self, run_id: str) -> Result:
        """Return a run's result once it ends or waits; or so far, if this process stops first."""
        last = None
        async for event in self.follow(run_id):
            last = event
        return last if isinstance(last, Result) else await self.result(run_id)

    async def result(self, run_id: str) -> Result:
        """Return a run's result so far."""
        return await self.streams.result(run_id)

    async def find(self, run_id: str, caller: Caller) -> RunSummary:
        """Return a run that the caller may see: their own, or for an admin anyone's."""
        owner = None if caller.has("admin") else caller.id
        for run in await self.synapse.sessions.list_runs(id=run_id, caller=owner):
            return run
        raise NotFound(f"There is no run {run_id}.")

    async def cancel(self, run_id: str, caller: Caller) -> Result:
        """End a run as `incomplete`. If a worker holds it and does not answer soon, it ends later."""
        await self.find(run_id, caller)

        def cancel(connection: sa.Connection) -> None:
            job = self.jobs.lock(connection, run_id)
            if has_ended(connection, run_id):
                raise Conflict(f"Run {run_id} has already ended.")
            if job is None:
                raise Conflict(f"Run {run_id} belongs to a command, not to the server. Interrupt it there.")
            self.jobs.cancel(connection, job, caller.id)

        await self.synapse.db.write(cancel, sync=True)
        if attempt := self.worker.attempts.get(run_id):
            attempt.stop("cancelled", at_once=True)
        self.queue.wake()
        try:
            async with asyncio.timeout(5):
                return await self.wait(run_id)
        except TimeoutError:
            return await self.result(run_id)

    async def check_health(self) -> None:
        """Raise `StoreError` unless the database can be read, and this worker's last write to it went through."""
        await self.synapse.db.rows(sa.select(jobs.c.run_id).limit(1))
        if self.workers.fault:
            raise StoreError(self.workers.fault)

    async def _prune(self) -> None:
        await retention.prune(self.synapse.db, self.options)
        await self.queue.prune(time.time() - 3600)


def _log_result(event: Event) -> None:
    if isinstance(event, Result):
        fields = {name: getattr(event, name) for name in _LOGGED_FIELDS}
        log.info("Run %s: %s", event.run_id, event.error or event.status, extra={"fields": fields})
