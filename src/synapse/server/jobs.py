"""The stored state of each unfinished durable run. Methods that take a connection run off the event loop.

A job runs in attempts. An attempt ends when the run does, when it waits for an approval, or when it must move
to another machine. DBOS hands each attempt to a worker; nothing polls this table for work.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from synapse.core import Approval, Context, Result, RunRequest
from synapse.core.events import Status
from synapse.core.run import HandlerResult
from synapse.errors import RequestError
from synapse.runs.sessions import Sessions, end_run, has_ended, mark_resumed
from synapse.server.queue import WorkQueue
from synapse.store.tables.server import approvals, jobs, steps

_RUN = sa.bindparam("the_run", type_=sa.Text)
_THIS = jobs.c.run_id == _RUN
_HELD = _THIS & (jobs.c.holder == sa.bindparam("the_holder"))
_LOCK = sa.select(jobs).where(_THIS).with_for_update()
_HOLD = (
    jobs.update()
    .where(_THIS, jobs.c.attempt == sa.bindparam("the_attempt"), jobs.c.state != "waiting")
    .values(state="running", crashes=jobs.c.crashes + sa.case((jobs.c.holder.is_(None), 0), else_=1))
    .returning(jobs)
)
_STEPS = sa.select(steps.c.key, steps.c.value).where(steps.c.run_id == _RUN)
_CHANGE = jobs.update().where(_HELD)
_DELETE_JOB = jobs.delete().where(_HELD).returning(jobs.c.run_id)
_DELETE_STEPS = steps.delete().where(steps.c.run_id == _RUN)
_PENDING = (approvals.c.run_id == _RUN) & (approvals.c.status == "pending")
_CLOSE_APPROVALS = approvals.update().where(_PENDING).values(status="cancelled")


class Conflict(RequestError):
    """The approval is already decided, or the run has already ended."""


@dataclass(frozen=True)
class Job:
    """A run, the kind of work that it is, and where it belongs."""

    run: RunRequest
    kind: str
    #: The submitter's own JSON.
    data: Any
    queue: str
    #: The machine that the run is about, and the workspace there if that is known.
    host: str
    workspace: str | None = None
    #: Whether it stays in its queue while no worker serves that queue.
    pinned: bool = False
    state: str = "queued"
    attempt: int = 1
    #: A fencing token: only its holder can store a step, so a worker that was presumed dead cannot.
    holder: str | None = None
    cancelled_by: str | None = None
    #: How many holders have died since the run last finished a step.
    crashes: int = 0

    @staticmethod
    def from_row(row: Any) -> Job:
        given = {name: value for name, value in row._mapping.items() if name != "run_id"}
        return Job(**{**given, "run": RunRequest.from_json(row.run)})


@dataclass(frozen=True)
class JobKind:
    """A kind of durable run: its handler and its hooks. After a crash, a hook may run a second time."""

    #: Unset, the run's request is answered.
    work: Callable[[Context, Job], Awaitable[HandlerResult]] | None = None
    on_result: Callable[[Job, Result], Awaitable[object]] | None = None
    #: Called for each pending approval or question when the run begins to wait.
    on_approval: Callable[[Job, Approval], Awaitable[object]] | None = None
    #: Whether someone follows such runs, so that they may wait for the answer to a question.
    asks_questions: bool = False


class Jobs:
    """Changes a job's state, and enqueues its next attempt in the same transaction."""

    def __init__(self, sessions: Sessions, queue: WorkQueue) -> None:
        self._sessions = sessions
        self._queue = queue
        key, value = (sa.bindparam(column.name, type_=column.type) for column in (steps.c.key, steps.c.value))
        held = sa.select(jobs.c.run_id, key, value).where(_HELD).with_for_update(read=True)
        save = sessions.writer.db.insert(steps).from_select(["run_id", "key", "value"], held)
        self._save_later = save.on_conflict_do_nothing()
        self._save = self._save_later.returning(steps.c.run_id)

    def add(self, connection: sa.Connection, job: Job) -> bool:
        """Store and enqueue a new run. Return False if its id is taken."""
        run = job.run
        if added := self._sessions.insert(connection, run, job.host, job.workspace or job.host):
            connection.execute(jobs.insert(), {**vars(job), "run_id": run.id, "run": run.to_json()})
            self._queue.enqueue(connection, job.queue, run.id, job.attempt)
        return added

    def lock(self, connection: sa.Connection, run_id: str) -> Job | None:
        """Return a job, locked until the transaction ends."""
        row = connection.execute(_LOCK, {"the_run": run_id}).first()
        return Job.from_row(row) if row else None

    def hold(self, connection: sa.Connection, run_id: str, attempt: int, holder: str) -> Job | None:
        """Fence off any earlier holder. Return None if the job has gone on to another attempt."""
        row = connection.execute(_HOLD, {"the_run": run_id, "the_attempt": attempt, "holder": holder}).first()
        return Job.from_row(row) if row else None

    def release(self, connection: sa.Connection, job: Job) -> None:
        """Give up an unfinished attempt, so that it does not count as a crash."""
        self.change(connection, job, state="queued", holder=None)

    def stored_steps(self, connection: sa.Connection, run_id: str) -> dict[str, Any]:
        """Return the results of a run's finished steps, by key."""
        return {row.key: row.value for row in connection.execute(_STEPS, {"the_run": run_id})}

    def save_step(self, connection: sa.Connection, job: Job, key: str, value: Any) -> bool:
        """Store a step's result. Return False if the job has another holder now."""
        if job.crashes:
            self.change(connection, job, crashes=0)
        return bool(connection.scalar(self._save, {**_held(job), "key": key, "value": value}))

    def save_step_later(self, job: Job, key: str, value: Any) -> None:
        """Store a step's result with the next commit, unless the job has another holder by then."""
        self._sessions.writer.insert(self._save_later, {**_held(job), "key": key, "value": value})

    def change(self, connection: sa.Connection, job: Job, **values: Any) -> None:
        """Update a job, unless it has another holder now."""
        connection.execute(_CHANGE, {**values, **_held(job)})

    def requeue(self, connection: sa.Connection, job: Job, **values: Any) -> None:
        """Enqueue a job's next attempt, unless somebody else has since it was read."""
        job, following = replace(job, **values), job.attempt + 1
        same = jobs.update().where(jobs.c.run_id == job.run.id, jobs.c.attempt == job.attempt)
        if connection.execute(same.values(state="queued", attempt=following, holder=None, **values)).rowcount:
            self._queue.enqueue(connection, job.queue, job.run.id, following)

    def resume_if_decided(self, connection: sa.Connection, job: Job) -> bool:
        """Enqueue a locked job again if none of its approvals is pending."""
        if connection.scalar(sa.select(sa.exists().where(_PENDING)), {"the_run": job.run.id}):
            return False
        mark_resumed(connection, job.run.id)
        self.requeue(connection, job)
        return True

    def park(self, connection: sa.Connection, job: Job) -> None:
        """Release a job that waits, or enqueue it again if it was decided or cancelled meanwhile."""
        now = self.lock(connection, job.run.id)
        if now is None or now.holder != job.holder:
            return
        if now.cancelled_by:
            self.requeue(connection, now)
        elif not self.resume_if_decided(connection, now):
            self.change(connection, job, state="waiting", holder=None, crashes=0)

    def cancel(self, connection: sa.Connection, job: Job, by: str) -> None:
        """End a locked job, or ask its holder to. One more attempt calls its hooks."""
        if job.state == "running":
            self.change(connection, job, cancelled_by=by)
            connection.execute(_CLOSE_APPROVALS, {"the_run": job.run.id})
        else:
            self.end(connection, job, "incomplete", f"Cancelled by {by}.")
            self.requeue(connection, job, cancelled_by=by)

    def remove(self, connection: sa.Connection, job: Job) -> None:
        """Delete an ended run's job and steps."""
        if connection.scalar(_DELETE_JOB, _held(job)):
            connection.execute(_DELETE_STEPS, {"the_run": job.run.id})
            connection.execute(_CLOSE_APPROVALS, {"the_run": job.run.id})

    def end(self, connection: sa.Connection, job: Job, status: Status, error: str, partial: str = "") -> None:
        """End a run that no process is running, unless it has ended. `partial` is a reply that was cut short."""
        if self.lock(connection, job.run.id) and not has_ended(connection, job.run.id):
            end_run(connection, job.run.id, status, error, partial)
            connection.execute(_CLOSE_APPROVALS, {"the_run": job.run.id})


def _held(job: Job) -> dict[str, Any]:
    return {"the_run": job.run.id, "the_holder": job.holder}
