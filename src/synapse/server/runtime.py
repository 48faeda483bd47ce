"""`Runtime`: submits durable runs, follows them, and carries them out while it is entered."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import Caller, Context, Event, Result, RunRequest
from synapse.core.run import HandlerResult
from synapse.errors import NotFound, RequestError, StoreError
from synapse.runs.sessions import RunSummary
from synapse.server import retention
from synapse.server.approvals import Approvals, FiledApproval
from synapse.server.auth import Tokens
from synapse.server.engine import Engine
from synapse.server.heartbeats import WorkerRegistry
from synapse.server.jobs import SHARED_QUEUE, Conflict, Job, Jobs, host_queue
from synapse.server.schedules import Schedules
from synapse.server.settings import ServerSettings
from synapse.server.subscriptions import EventStream
from synapse.server.webhooks import WebhookOutbox
from synapse.server.worker import PeriodicTask, Worker
from synapse.store.tables.server import jobs
from synapse.telemetry.logs import log_result

ASK = "ask"


@dataclass(frozen=True)
class Handler:
    """A kind of work, and its hooks. A hook runs at least once: after a crash it may run again."""

    #: Takes the place of answering the request. A resumed run starts it again, so its effects must be steps.
    work: Callable[[Context, Job], Awaitable[HandlerResult]] | None = None
    on_result: Callable[[Job, Result], Awaitable[object]] | None = None
    on_approval: Callable[[Job, FiledApproval], Awaitable[object]] | None = None


class Runtime:
    """Durable runs on an open `Synapse`. Inside `async with`, this process is also a worker.

    With `queue`, it submits to that queue and serves no other, so its runs and hooks stay with its like.
    """

    def __init__(self, synapse: Synapse, queue: str | None = None) -> None:
        self.synapse = synapse
        self.own_queue = queue
        self.options = synapse.settings.section(ServerSettings)
        self.kinds = {ASK: Handler()}
        #: Each is told of every event of the runs that this process carries out. None may block.
        self.listeners: list[Callable[[Event], None]] = [log_result]
        self.engine = Engine(synapse.db)
        self.jobs = Jobs(synapse.db, self.engine)
        self.approvals = Approvals(synapse, self.jobs, self.engine)
        self.tokens = Tokens(synapse.settings, synapse.db)
        self.notices = WebhookOutbox(synapse)
        self.workers = WorkerRegistry(synapse)
        self.working = Worker(self)
        self.following = EventStream(synapse, self.working.legs)
        self.schedules = Schedules(self)
        self.working.chore(1, self.approvals.expire)
        self.working.chore(1, self.notices.send_due)
        self.every("retention", 3600, self._prune)
        if queue is None:
            self.working.chore(0.5, self.schedules.start_due)
        for app in ("oncall", "media.processor"):
            importlib.import_module(f"synapse.apps.{app}").install(self)

    async def __aenter__(self) -> Self:
        try:
            await self.working.start()
        except BaseException:
            await self.working.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.working.stop()
        self.following.close()

    def define(
        self,
        kind: str,
        work: Callable[[Context, Job], Awaitable[HandlerResult]] | None = None,
        on_result: Callable[[Job, Result], Awaitable[object]] | None = None,
        on_approval: Callable[[Job, FiledApproval], Awaitable[object]] | None = None,
    ) -> None:
        """Adds a `Handler`. A module of this package does so from `install(runtime)`, for every worker."""
        self.kinds[kind] = Handler(work, on_result, on_approval)

    def every(self, name: str, seconds: float, work: PeriodicTask) -> None:
        """Runs `work` once in each period, on one of the workers that ask for it. Call it before entering."""
        self.working.every(name, seconds, work)

    async def notify(self, text: str, key: str | None = None, data: dict[str, Any] | None = None) -> None:
        """Sends to SYNAPSE_WEBHOOK_URL, if that is set. A key is sent once; `data` joins a plain JSON body."""
        await self.synapse.db.write(lambda connection: self.notices.add(connection, text, key, data))

    def observe(self, event: Event) -> None:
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
        """Stores and queues a run. False if its id is taken, or if `also`, in the same transaction, says so.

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
        job = Job(
            replace(
                run,
                request=synapse.gate.redacted_json(run.request),
                context=synapse.gate.redacted_json(run.context),
            ),
            kind,
            data,
            queue=self.own_queue or (host_queue(home) if local else SHARED_QUEUE),
            host=home,
            workspace=here.id if self.working.started and home == here.host else None,
            pinned=bool(host or self.own_queue),
        )
        added = await synapse.writer.commit(
            lambda connection: (also is None or also(connection)) and self.jobs.add(connection, job),
            sync=True,
        )
        self.engine.wake(job.queue)
        return added

    async def _is_served(self, host: str) -> bool:
        if self.working.started and host == self.synapse.settings.host:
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
        """Answers a read-only repeat here and now, and returns its events. Anything else is submitted."""
        if self.kinds.get(kind, Handler()).work is None and host in (None, self.synapse.settings.host):
            events: list[Event] = []
            missed = functools.partial(self.working.keep_rehearsal, run.id)
            if await self.synapse.repeat(run, listener=events.append, new_session=new_session, missed=missed):
                for event in events:
                    self.observe(event)
                return events
        await self.submit(run, kind, data, host, checked=new_session)
        return []

    async def ask(
        self, run: RunRequest, kind: str = ASK, data: Any = None, host: str | None = None
    ) -> Result:
        """A run's result, once it ends or waits. A read-only repeat calls no hook."""
        events = await self.begin(run, kind, data, host)
        return events[-1] if events and isinstance(events[-1], Result) else await self.wait(run.id)

    async def stream(
        self, run: RunRequest, kind: str = ASK, data: Any = None, host: str | None = None
    ) -> AsyncGenerator[Event]:
        """`ask`, as events. Leaving early does not stop the run."""
        if repeated := await self.begin(run, kind, data, host):
            for event in repeated:
                yield event
            return
        async with contextlib.aclosing(self.follow(run.id)) as events:
            async for event in events:
                yield event

    async def follow(self, run_id: str, after: int = 0) -> AsyncGenerator[Event]:
        """A run's events with numbers above `after`, until it ends or waits."""
        try:
            async with contextlib.aclosing(self.following.follow(run_id, after)) as events:
                async for event in events:
                    yield event
        except StoreError as error:
            raise StoreError(f"{error} Run {run_id} is kept, and goes on when it is back.") from error

    async def wait(self, run_id: str) -> Result:
        """A run's result once it ends or waits; or so far, if this process stops first."""
        last = None
        async for event in self.follow(run_id):
            last = event
        return last if isinstance(last, Result) else await self.result(run_id)

    async def result(self, run_id: str) -> Result:
        """A run's result so far."""
        return await self.following.result(run_id)

    async def find(self, run_id: str, caller: Caller) -> RunSummary:
        """A run that the caller may see: their own, or for an admin anyone's."""
        owner = None if caller.has("admin") else caller.id
        for run in await self.synapse.sessions.list_runs(id=run_id, caller=owner):
            return run
        raise NotFound(f"There is no run {run_id}.")

    async def cancel(self, run_id: str, caller: Caller) -> Result:
        """Ends a run as `incomplete`. If a worker holds it and does not answer soon, it ends later."""
        await self.find(run_id, caller)

        def cancel(connection: sa.Connection) -> None:
            job = self.jobs.lock(connection, run_id)
            if self.jobs.has_ended(connection, run_id):
                raise Conflict(f"Run {run_id} has already ended.")
            if job is None:
                raise Conflict(f"Run {run_id} belongs to a command, not to the server. Interrupt it there.")
            self.jobs.cancel(connection, job, caller.id)

        await self.synapse.db.write(cancel, sync=True)
        if leg := self.working.legs.get(run_id):
            leg.stop("cancelled", at_once=True)
        self.engine.wake()
        try:
            return await asyncio.wait_for(self.wait(run_id), 5)
        except TimeoutError:
            return await self.result(run_id)

    async def check_health(self) -> None:
        """Raises `StoreError` unless the database can be read, and this worker's last write to it went through."""
        await self.synapse.db.rows(sa.select(jobs.c.run_id).limit(1))
        if self.workers.fault:
            raise StoreError(self.workers.fault)

    async def _prune(self) -> None:
        await retention.prune(self.synapse.db, self.options)
        await self.engine.prune(time.time() - 3600)
