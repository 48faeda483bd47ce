"""One attempt at a durable run, on one worker: until the run ends, waits or must move to another machine."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import sqlalchemy as sa

from synapse.core import Context, Event, Result
from synapse.core.callers import rank
from synapse.core.events import Note
from synapse.core.run import HandlerResult, new_id
from synapse.core.tools import Place
from synapse.errors import ConfigError, NotFound, RunStopped, StoreError
from synapse.runs.sessions import append_event, has_ended
from synapse.server.jobs import Job
from synapse.server.queue import host_queue, workspace_queue
from synapse.server.subscriptions import StreamedReply
from synapse.store.tables.server import steps

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

log = logging.getLogger(__name__)

T = TypeVar("T")

#: `lost`: another worker holds the job now. `moved`: a tool needs another machine.
StopReason = Literal["cancelled", "lost", "moved", "shutdown"]

#: A run is given up when this many workers in a row have died before it finished another step.
MAX_CRASHES = 5
#: From this many crashes, runs go one at a time, so that one which only shared the worker is not blamed.
_SUSPECT_CRASHES = 2
_RETRY_SECONDS = 1.0
#: The steps that build the system prompt, which describes the worker's own machine.
_PROMPT_STEPS = ("prepare.1", "prepare.2")
#: These call no model or tool, so nothing waits for their results to be committed.
_LIGHT_STEPS = ("match.1", "history.1", *_PROMPT_STEPS, "review.1")
_in_step = contextvars.ContextVar("in_step", default=False)


class Attempt:
    """Runs a job through the runner, as its `Checkpointer`. It needs only the store, not DBOS."""

    durable = True

    def __init__(self, runtime: Runtime, run_id: str, number: int, suspects: asyncio.Lock) -> None:
        self.run_id = run_id
        self.holder = new_id()
        self.holding = False
        self.reply = StreamedReply()
        self._runtime = runtime
        self._synapse = runtime.synapse
        self._jobs = runtime.jobs
        self._number = number
        self._suspects = suspects
        self._turn = contextlib.AsyncExitStack()
        self._job: Job
        self._done: dict[str, Any] = {}
        self._ended = False
        self._in_flight = 0
        self._reason: StopReason | None = None
        self._destination = ""
        self._task: asyncio.Task[Result] | None = None

    def stop(self, reason: StopReason, *, at_once: bool = False) -> None:
        """End the attempt once the steps in progress are stored, or at once."""
        if self._reason in (None, "shutdown") or reason == "lost":
            self._reason = reason
        if self._task and (at_once or not self._in_flight) and not self._task.cancelling():
            self._task.cancel()

    async def execute(self) -> None:
        """Hold the job, run it, call its hooks and release it. An outage of the store only delays this."""
        async with self._turn:
            job = await self._commit(functools.partial(self._hold, has_turn=False))
            if job and job.holder is None:
                await self._turn.enter_async_context(self._suspects)
                job = await self._commit(functools.partial(self._hold, has_turn=True))
            if job is None:
                return
            self._job, self.holding = job, True
            if result := await self._result():
                if job.crashes <= MAX_CRASHES:  # After more crashes, the hooks must be their cause.
                    await self._with_retry(lambda: self._call_hooks(result))
                finish = self._jobs.park if result.status == "waiting" else self._jobs.remove
                await self._commit(lambda connection: finish(connection, self._job))
            elif self._reason == "moved":
                await self._commit(self._move)
            elif self._reason == "shutdown":
                await self._commit(lambda connection: self._jobs.release(connection, self._job))

    def _hold(self, connection: sa.Connection, *, has_turn: bool) -> Job | None:
        job = self._jobs.hold(connection, self.run_id, self._number, self.holder)
        if job is None:
            return None
        if job.crashes >= MAX_CRASHES:
            self._jobs.end(
                connection, job, "error", f"Given up: {job.crashes} workers died while running it."
            )
        elif job.crashes >= _SUSPECT_CRASHES and not has_turn:
            self._jobs.release(connection, job)
            return replace(job, holder=None)
        self._done = self._jobs.stored_steps(connection, self.run_id)
        self._ended = has_ended(connection, self.run_id)
        return job

    async def _result(self) -> Result | None:
        """Return the run's result, or None if another attempt is to go on with it."""
        if not self._ended and not self._job.cancelled_by:
            result = await self._with_retry(self._run_job)
            if result or self._reason != "cancelled":
                return result
        partial = self._synapse.gate.redacted_json(self.reply.text.strip())
        await self._commit(functools.partial(self._end_if_cancelled, partial=partial))
        self._runtime.streams.publish(self.run_id, None)
        return await self._with_retry(lambda: self._synapse.sessions.result(self.run_id))

    def _end_if_cancelled(self, connection: sa.Connection, partial: str) -> None:
        if (job := self._jobs.lock(connection, self.run_id)) and job.cancelled_by:
            self._jobs.end(connection, job, "incomplete", f"Cancelled by {job.cancelled_by}.", partial)

    async def _run_job(self) -> Result | None:
        job, run, verify = self._job, self._job.run, self._runtime.tokens.present
        caller = await verify(run.caller)
        if caller and rank(caller.role) < rank(run.caller.role):
            run = replace(run, caller=caller)
        if job.host != self._synapse.settings.host:
            away = f"The host that this request is about is {job.host}, whatever is said above. Its tools run there."
            run = replace(run, instructions=f"{run.instructions}\n\n{away}")

        async def handle(context: Context) -> HandlerResult:
            if caller is None:
                raise RunStopped(f"Stopped: {run.caller.id} is revoked or has expired.")
            if (kind := self._runtime.kinds.get(job.kind)) is None:
                raise ConfigError(f"This worker does not know the work {job.kind!r}. Upgrade it.")
            return await (kind.work(context, job) if kind.work else self._synapse.answer(context))

        if self._reason:
            return None
        approvals, kind = self._runtime.approvals, self._runtime.kinds.get(job.kind)
        asks_questions = kind and kind.asks_questions
        self._task = asyncio.create_task(
            self._synapse.runner.run(
                run,
                handle,
                listener=self._publish,
                steps=self,
                approve=functools.partial(approvals.ask, job),
                store_question=functools.partial(approvals.ask_question, job) if asks_questions else None,
                verify_caller=verify,
            )
        )
        try:
            return await self._task
        except NotFound as refusal:  # Another caller opened the session while this run was being submitted.
            await self._commit(functools.partial(self._jobs.end, job=job, status="error", error=str(refusal)))
            self._runtime.streams.publish(self.run_id, None)
            return await self._synapse.sessions.result(self.run_id)
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if self._reason is None or (task and task.cancelling()):
                raise
            return None

    def _publish(self, event: Event) -> None:
        self.reply.add(event)
        self._runtime.streams.publish(self.run_id, event)
        self._runtime.observe(event)

    async def _call_hooks(self, result: Result) -> None:
        kind = self._runtime.kinds.get(self._job.kind)
        try:
            if kind and kind.on_approval and result.status == "waiting":
                for approval in await self._runtime.approvals.pending(run_id=self.run_id):
                    await kind.on_approval(self._job, approval)
            elif kind and kind.on_result and result.status != "waiting":
                await kind.on_result(self._job, result)
        except StoreError:
            raise
        except Exception:
            log.exception("A hook of run %s failed.", self.run_id)

    async def run(self, key: str, work: Callable[[], Awaitable[Any]]) -> Any:
        """Run one step, or return its stored result. The result commits with the events that the step emitted."""
        if key in self._done:
            return self._done[key]
        if self._reason and not _in_step.get():
            await self._halt(self._reason)
        self._in_flight += 1
        entered = _in_step.set(True)
        try:
            value = await work()
            if key in _LIGHT_STEPS:
                self._jobs.save_step_later(self._job, key, value)
                self._done[key] = value
            elif await self._commit(
                lambda connection: self._jobs.save_step(connection, self._job, key, value)
            ):
                self._done[key] = value
                # The run has made progress, so it no longer has to run apart from other crashed runs.
                if self._job.crashes:
                    self._job = replace(self._job, crashes=0)
                    await self._turn.aclose()
        finally:
            _in_step.reset(entered)
            self._in_flight -= 1
        if key not in self._done:
            await self._halt("lost", at_once=True)
        return value

    async def require_place(self, place: Place) -> None:
        """Pin the job to its own host or workspace. If this worker is elsewhere, move the job there."""
        job, here = self._job, self._synapse.scope.workspace
        if self._runtime.own_queue:
            return
        workspace = job.workspace or (here.id if job.host == here.host else None)
        if workspace and (place == "workspace" or job.queue == workspace_queue(workspace)):
            queue, at_home = workspace_queue(workspace), workspace == here.id
        else:
            queue, at_home = host_queue(job.host), job.host == here.host
        if not at_home:
            self._destination = queue
            await self._halt("moved")
        if (job.queue, job.pinned) != (queue, True):
            pin: dict[str, Any] = {"queue": queue, "pinned": True, "workspace": workspace}
            await self._commit(lambda connection: self._jobs.change(connection, job, **pin))
            self._job = replace(self._job, **pin)

    async def _halt(self, reason: StopReason, *, at_once: bool = False) -> None:
        self.stop(reason, at_once=at_once or (_in_step.get() and reason == "moved"))
        await asyncio.Future[None]()  # Until the task is cancelled.

    def _move(self, connection: sa.Connection) -> None:
        job = self._jobs.lock(connection, self.run_id)
        if job is None or job.holder != self.holder:
            return
        connection.execute(
            steps.delete().where(steps.c.run_id == self.run_id, steps.c.key.in_(_PROMPT_STEPS))
        )
        place = self._destination.partition(":")[2]
        text = f"The run goes on with a worker at {place}, and waits for one if none is running."
        log.info("Run %s needs a worker at %s.", self.run_id, place)
        append_event(connection, self.run_id, Note(text=text))
        self._jobs.requeue(connection, job, queue=self._destination, pinned=True)

    async def _commit(self, work: Callable[[sa.Connection], T]) -> T:
        return await self._with_retry(lambda: self._synapse.writer.commit(work))

    async def _with_retry(self, work: Callable[[], Awaitable[T]]) -> T:
        """Retry `work` until the store is back, and tell the run's followers of the outage."""
        while True:
            try:
                return await work()
            except StoreError as error:
                self._runtime.streams.publish(self.run_id, error)
                await asyncio.sleep(_RETRY_SECONDS)
