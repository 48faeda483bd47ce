"""A durable run's row. What takes an open transaction runs off the event loop.

A job is carried out in legs. A leg ends when the run does, when it must wait for an approval, or when it
must move to another machine. Only the newest leg can be claimed, and only its holder can store a step.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from synapse.core import Result, RunRequest
from synapse.core.events import Event, Status
from synapse.errors import RequestError
from synapse.server.engine import Engine
from synapse.store import Database
from synapse.store.batch_writer import BatchWriter
from synapse.store.tables.runs import audit, events, runs, sessions
from synapse.store.tables.server import approvals, jobs, steps

SHARED_QUEUE = "shared"
ENDED = ("done", "incomplete", "error")

_RUN = sa.bindparam("the_run", type_=sa.Text)
_THIS = jobs.c.run_id == _RUN
_HELD = _THIS & (jobs.c.holder == sa.bindparam("the_holder"))
_LOCK = sa.select(jobs).where(_THIS).with_for_update()
_CLAIM = (
    jobs.update()
    .where(_THIS, jobs.c.leg == sa.bindparam("the_leg"), jobs.c.state != "waiting")
    .values(state="running")
    .returning(jobs)
)
_STEPS = sa.select(steps.c.key, steps.c.value).where(steps.c.run_id == _RUN)
_STATUS = sa.select(runs.c.status).where(runs.c.id == _RUN)
_CHANGE = jobs.update().where(_HELD)
_DELETE_JOB = jobs.delete().where(_HELD).returning(jobs.c.run_id)
_DELETE_STEPS = steps.delete().where(steps.c.run_id == _RUN)
_PENDING = (approvals.c.run_id == _RUN) & (approvals.c.status == "pending") & ~approvals.c.standalone
_CLOSE_APPROVALS = approvals.update().where(_PENDING).values(status="cancelled")


class Conflict(RequestError):
    """It is too late: the approval is already decided, or the run has ended."""


def host_queue(host: str) -> str:
    return f"host:{host}"


def workspace_queue(workspace: str) -> str:
    return f"workspace:{workspace}"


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
    #: It stays in its queue even while no worker serves that.
    pinned: bool = False
    state: str = "queued"
    leg: int = 1
    holder: str | None = None
    cancelled_by: str | None = None

    @staticmethod
    def from_row(row: Any) -> Job:
        given = {name: value for name, value in row._mapping.items() if name != "run_id"}
        return Job(**{**given, "run": RunRequest.from_json(row.run)})


@dataclass(frozen=True)
class Claim:
    """A job as its new holder finds it."""

    job: Job
    steps: dict[str, Any]
    #: The run has its result, and only its hooks are left.
    ended: bool


class Jobs:
    """Moves jobs from state to state."""

    def __init__(self, db: Database, engine: Engine) -> None:
        self._engine = engine
        self._add_session = db.insert(sessions).on_conflict_do_nothing()
        self._add_run = db.insert(runs).on_conflict_do_nothing().returning(runs.c.id)
        key, value = (sa.bindparam(column.name, type_=column.type) for column in (steps.c.key, steps.c.value))
        held = sa.select(jobs.c.run_id, key, value).where(_HELD).with_for_update(read=True)
        save = db.insert(steps).from_select(["run_id", "key", "value"], held)
        self._save_later = save.on_conflict_do_nothing()
        self._save = self._save_later.returning(steps.c.run_id)

    def add(self, connection: sa.Connection, job: Job) -> bool:
        """Stores and queues a new run. False if its id is taken."""
        run = job.run
        who = {"caller": run.caller.id, "workspace": job.workspace or job.host, "created_at": time.time()}
        row = {"id": run.id, "session_id": run.session_id, "request": run.request, "status": "running"}
        if not connection.scalar(self._add_run, {**row, **who, "role": run.caller.role, "host": job.host}):
            return False
        connection.execute(self._add_session, {"id": run.session_id, "title": run.request[:200], **who})
        connection.execute(jobs.insert(), {**vars(job), "run_id": run.id, "run": run.to_json()})
        self._engine.enqueue(connection, job.queue, run.id, job.leg)
        return True

    def lock(self, connection: sa.Connection, run_id: str) -> Job | None:
        """A job, which nobody else can change until the transaction ends."""
        row = connection.execute(_LOCK, {"the_run": run_id}).first()
        return Job.from_row(row) if row else None

    def claim(self, connection: sa.Connection, run_id: str, leg: int, holder: str) -> Claim | None:
        """Takes a leg from whoever held it. None if the job has moved on."""
        row = connection.execute(_CLAIM, {"the_run": run_id, "the_leg": leg, "holder": holder}).first()
        if row is None:
            return None
        done = {row.key: row.value for row in connection.execute(_STEPS, {"the_run": run_id})}
        return Claim(Job.from_row(row), done, self.has_ended(connection, run_id))

    def has_ended(self, connection: sa.Connection, run_id: str) -> bool:
        return connection.scalar(_STATUS, {"the_run": run_id}) in ENDED

    def save_step(self, connection: sa.Connection, job: Job, key: str, value: Any) -> bool:
        """Stores a step's result. False if the job has another holder now."""
        return bool(connection.scalar(self._save, {**_held(job), "key": key, "value": value}))

    def save_step_later(self, writer: BatchWriter, job: Job, key: str, value: Any) -> None:
        """Stores a step's result with the next commit, unless the job has another holder by then."""
        writer.insert(self._save_later, {**_held(job), "key": key, "value": value})

    def change(self, connection: sa.Connection, job: Job, **values: Any) -> None:
        """Changes a job, unless it has another holder now."""
        connection.execute(_CHANGE, {**values, **_held(job)})

    def requeue(self, connection: sa.Connection, job: Job, **values: Any) -> None:
        """Queues a job's next leg, unless it has moved on since it was read."""
        job = replace(job, **values)
        same = jobs.update().where(jobs.c.run_id == job.run.id, jobs.c.leg == job.leg)
        if connection.execute(same.values(state="queued", leg=job.leg + 1, holder=None, **values)).rowcount:
            self._engine.enqueue(connection, job.queue, job.run.id, job.leg + 1)

    def resume_if_decided(self, connection: sa.Connection, job: Job) -> bool:
        """Queues a locked job again if none of its approvals is pending."""
        if connection.scalar(sa.select(sa.exists().where(_PENDING)), {"the_run": job.run.id}):
            return False
        waiting = runs.update().where(runs.c.id == job.run.id, runs.c.status == "waiting")
        connection.execute(waiting.values(status="running", answer=None))
        self.requeue(connection, job)
        return True

    def park(self, connection: sa.Connection, job: Job) -> None:
        """Lets go of a job that waits. A decision or a cancellation may have come while it was held."""
        now = self.lock(connection, job.run.id)
        if now is None or now.holder != job.holder:
            return
        if now.cancelled_by:
            self.requeue(connection, now)
        elif not self.resume_if_decided(connection, now):
            self.change(connection, job, state="waiting", holder=None)

    def cancel(self, connection: sa.Connection, job: Job, by: str) -> None:
        """Ends a locked job, or asks its holder to. Its hooks still get a leg."""
        if job.state == "running":
            self.change(connection, job, cancelled_by=by)
            connection.execute(_CLOSE_APPROVALS, {"the_run": job.run.id})
        else:
            self.end(connection, job, "incomplete", f"Cancelled by {by}.")
            self.requeue(connection, job, cancelled_by=by)

    def remove(self, connection: sa.Connection, job: Job) -> None:
        """Deletes what an ended run no longer needs."""
        if connection.scalar(_DELETE_JOB, _held(job)):
            connection.execute(_DELETE_STEPS, {"the_run": job.run.id})
            connection.execute(_CLOSE_APPROVALS, {"the_run": job.run.id})

    def end(self, connection: sa.Connection, job: Job, status: Status, error: str) -> None:
        """Gives a result to a run that is not being carried out, unless it has one."""
        run = job.run
        if self.lock(connection, run.id) is None or self.has_ended(connection, run.id):
            return
        trace = connection.scalars(sa.select(events.c.body).where(events.c.run_id == run.id)).all()
        replies = [event for event in trace if event["type"] == "model_replied"]
        spent = {
            name: sum(r[name] for r in replies) for name in ("input_tokens", "output_tokens", "cost_usd")
        }
        ending: dict[str, Any] = {"status": status, "answer": "", "model_calls": len(replies), **spent}
        ending["error"] = error + _in_doubt(connection, run.id)
        connection.execute(runs.update().where(runs.c.id == run.id).values(ending))
        connection.execute(_CLOSE_APPROVALS, {"the_run": run.id})
        self.add_event(connection, run.id, Result(session_id=run.session_id, host=job.host, **ending))

    def add_event(self, connection: sa.Connection, run_id: str, event: Event) -> None:
        """Appends to the trace of a run that is not being carried out."""
        seq = (
            connection.scalar(sa.select(sa.func.max(events.c.seq)).where(events.c.run_id == run_id)) or 0
        ) + 1
        body = replace(event, run_id=run_id, seq=seq).to_json()
        connection.execute(events.insert(), {"run_id": run_id, "seq": seq, "body": body})


def _held(job: Job) -> dict[str, Any]:
    return {"the_run": job.run.id, "the_holder": job.holder}


def _in_doubt(connection: sa.Connection, run_id: str) -> str:
    query = sa.select(audit.c.key, audit.c.phase, audit.c.tool).where(audit.c.run_id == run_id)
    rows = connection.execute(query).all()
    ended = {row.key for row in rows if row.phase == "outcome"}
    tools = [row.tool for row in rows if row.phase == "intent" and row.key not in ended]
    return f" The outcome of {', '.join(tools)} is unknown: it was under way." if tools else ""
