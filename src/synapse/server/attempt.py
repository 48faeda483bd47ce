"""One stretch of a run on one worker: from its claim until it ends, waits, or must go on elsewhere."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import sqlalchemy as sa

from synapse.core import Context, Event, Result, RunRequest
from synapse.core.callers import rank
from synapse.core.checkpoints import Rehearsal
from synapse.core.events import Note
from synapse.core.run import HandlerResult, new_id
from synapse.errors import ConfigError, RunStopped, StoreError
from synapse.server.jobs import Claim, Job, host_queue, workspace_queue
from synapse.store.tables.server import steps

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

log = logging.getLogger(__name__)

T = TypeVar("T")

#: `lost` is to another holder, and `moved` is to the machine that a tool needs.
Reason = Literal["cancelled", "lost", "moved", "shutdown"]

_RETRY_SECONDS = 1.0
#: Steps that call no model or tool. Nothing waits for their results to be stored: the next call's commit has them.
_LIGHT_STEPS = ("match.1", "history.1", "prepare.1", "review.1")
_in_step = contextvars.ContextVar("in_step", default=False)


class Attempt:
    """Carries a claimed job forward. It is the run's `Steps`: a stored result is given back, not made again."""

    durable = True
    job: Job

    def __init__(self, runtime: Runtime, run_id: str, number: int, rehearsal: Rehearsal) -> None:
        self.run_id = run_id
        self.holder = new_id()
        self.claimed = False
        self._runtime = runtime
        self._synapse = runtime.synapse
        self._jobs = runtime.jobs
        self._number = number
        self._rehearsal = rehearsal
        self._done: dict[str, Any] = {}
        self._in_flight = 0
        self._reason: Reason | None = None
        self._destination = ""
        self._attempt: asyncio.Task[Result] | None = None

    def stop(self, reason: Reason, *, at_once: bool = False) -> None:
        """Ends the leg once the steps under way are stored, or at once."""
        if self._reason in (None, "shutdown") or reason == "lost":
            self._reason = reason
        if self._attempt and (at_once or not self._in_flight) and not self._attempt.cancelling():
            self._attempt.cancel()

    async def carry_out(self) -> None:
        """Claims the job, runs it, calls its hooks and lets go of it. An outage of the store only delays this."""
        claim = await self._commit(lambda c: self._jobs.claim(c, self.run_id, self._number, self.holder))
        if claim is None:
            return
        self.job, self._done, self.claimed = claim.job, claim.steps, True
        result = await self._result(claim)
        if result is None:
            if self._reason == "moved":
                await self._commit(self._move)
            return
        await self._patiently(lambda: self._call_hooks(result))
        let_go = self._jobs.park if result.status == "waiting" else self._jobs.remove
        await self._commit(lambda connection: let_go(connection, self.job))

    async def _result(self, claim: Claim) -> Result | None:
        if not claim.ended and not self.job.cancelled_by:
            result = await self._patiently(self._execute)
            if result is None and self._reason != "cancelled":
                return None
            if result and result.seq:
                return result
            if result:  # It was refused before it began, so nothing is stored.
                await self._commit(lambda c: self._jobs.end(c, self.job, "error", result.error or ""))
        await self._commit(self._end_cancelled)
        self._runtime.following.publish(self.run_id, None)
        return await self._patiently(lambda: self._synapse.sessions.result(self.run_id))

    def _end_cancelled(self, connection: sa.Connection) -> None:
        if (job := self._jobs.lock(connection, self.run_id)) and job.cancelled_by:
            self._jobs.end(connection, job, "incomplete", f"Cancelled by {job.cancelled_by}.")

    async def _execute(self) -> Result | None:
        run, work = await self._assignment()
        if self._reason:
            return None
        approve = functools.partial(self._runtime.approvals.ask, self.job)
        self._attempt = asyncio.create_task(
            self._synapse.execute(
                run, steps=self, approve=approve, listener=self._tell, work=work, state=self._rehearsal.state
            )
        )
        try:
            return await self._attempt
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if self._reason is None or (task and task.cancelling()):
                raise
            return None

    async def _assignment(self) -> tuple[RunRequest, Callable[[Context], Awaitable[HandlerResult]] | None]:
        """The run with no more rights than its caller has now, and the work of its kind."""
        job, run = self.job, self.job.run
        caller = await self._runtime.tokens.present(run.caller)
        if caller is None:
            return run, _raising(RunStopped(f"Stopped: {run.caller.id} is revoked or has expired."))
        if rank(caller.role) < rank(run.caller.role):
            run = replace(run, caller=caller)
        if job.host != self._synapse.settings.host:
            away = f"The host that this request is about is {job.host}, whatever is said above. Its tools run there."
            run = replace(run, instructions=f"{run.instructions}\n\n{away}")
        kind = self._runtime.kinds.get(job.kind)
        if kind is None:
            return run, _raising(ConfigError(f"This worker does not know the work {job.kind!r}. Upgrade it."))
        work = kind.work
        return run, (lambda context: work(context, job)) if work else None

    def _tell(self, event: Event) -> None:
        self._runtime.following.publish(self.run_id, event)
        self._runtime.observe(event)

    async def _call_hooks(self, result: Result) -> None:
        kind = self._runtime.kinds.get(self.job.kind)
        try:
            if kind and kind.on_approval and result.status == "waiting":
                for approval in await self._runtime.approvals.pending(run_id=self.run_id):
                    await kind.on_approval(self.job, approval)
            elif kind and kind.on_result and result.status != "waiting":
                await kind.on_result(self.job, result)
        except StoreError:
            raise
        except Exception:
            log.exception("A hook of run %s failed.", self.run_id)

    async def run(self, key: str, work: Callable[[], Awaitable[Any]]) -> Any:
        """One step. Its result commits together with the events that it emitted."""
        if key in self._done:
            return self._done[key]
        await self._keep_to_place(key)
        if self._reason and not _in_step.get():
            await self._halt(self._reason)
        self._in_flight += 1
        entered = _in_step.set(True)
        try:
            rehearsed = self._rehearsal.results
            value = rehearsed[key] if key in rehearsed else await work()
            if key in _LIGHT_STEPS:
                self._jobs.save_step_later(self._synapse.writer, self.job, key, value)
                self._done[key] = value
            elif await self._commit(
                lambda connection: self._jobs.save_step(connection, self.job, key, value)
            ):
                self._done[key] = value
        finally:
            _in_step.reset(entered)
            self._in_flight -= 1
        if key not in self._done:
            await self._halt("lost", at_once=True)
        return value

    async def _halt(self, reason: Reason, *, at_once: bool = False) -> None:
        self.stop(reason, at_once=at_once or (_in_step.get() and reason == "moved"))
        await asyncio.Future[None]()  # Until the attempt is cancelled.

    async def _keep_to_place(self, key: str) -> None:
        """Before a tool of one machine or workspace, pins the job to its own, and goes there if need be."""
        # A call's key, and that of each step inside it, has a part named for the tool.
        tools = (self._synapse.registry.tools.get(part.rpartition(".")[0]) for part in key.split("/"))
        places = {tool.place for tool in tools if tool} - {"anywhere"}
        job, here = self.job, self._synapse.scope.workspace
        if not places or self._runtime.own_queue:
            return
        workspace = job.workspace or (here.id if job.host == here.host else None)
        if workspace and ("workspace" in places or job.queue == workspace_queue(workspace)):
            queue, at_home = workspace_queue(workspace), workspace == here.id
        else:
            queue, at_home = host_queue(job.host), job.host == here.host
        if not at_home:
            self._destination = queue
            await self._halt("moved")
        if (job.queue, job.pinned) != (queue, True):
            pin: dict[str, Any] = {"queue": queue, "pinned": True, "workspace": workspace}
            await self._commit(lambda connection: self._jobs.change(connection, job, **pin))
            self.job = replace(job, **pin)

    def _move(self, connection: sa.Connection) -> None:
        job = self._jobs.lock(connection, self.run_id)
        if job is None or job.holder != self.holder:
            return
        # The system prompt describes the worker that made it, so the next one makes its own.
        connection.execute(steps.delete().where(steps.c.run_id == self.run_id, steps.c.key == "prepare.1"))
        place = self._destination.partition(":")[2]
        text = f"The run goes on with a worker at {place}, and waits for one if none is running."
        log.info("Run %s needs a worker at %s.", self.run_id, place)
        self._jobs.add_event(connection, self.run_id, Note(text=text))
        self._jobs.requeue(connection, job, queue=self._destination, pinned=True)

    async def _commit(self, work: Callable[[sa.Connection], T]) -> T:
        return await self._patiently(lambda: self._synapse.writer.commit(work))

    async def _patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                return await attempt()
            except StoreError as error:
                self._runtime.following.publish(self.run_id, error)
                await asyncio.sleep(_RETRY_SECONDS)


def _raising(error: Exception) -> Callable[[Context], Awaitable[HandlerResult]]:
    async def work(_context: Context) -> HandlerResult:
        raise error

    return work
