"""Stores sessions and their runs, and reads them back."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, fields, replace
from typing import Any

import sqlalchemy as sa

from synapse.core.callers import LOCAL, Caller
from synapse.core.events import Event, Result, Status
from synapse.core.run import RunRequest
from synapse.core.workspace import Workspace
from synapse.errors import NotFound
from synapse.models.messages import Message
from synapse.runs.conversations import CHANNEL_SESSIONS, MAX_TITLE_CHARS, Conversations, SessionSummary
from synapse.store.batch_writer import BatchWriter
from synapse.store.cache import Cache
from synapse.store.history import cached_messages
from synapse.store.tables.runs import audit, events, messages, runs, sessions

ENDED = ("done", "incomplete", "error")

_STATUS = sa.select(runs.c.status).where(runs.c.id == sa.bindparam("run"))
_RESULT_COLUMNS = [item.name for item in fields(Result) if item.name in runs.c]
_UPDATE_RUN = runs.update().where(runs.c.id == sa.bindparam("run"))
_RAISE_USAGE = _UPDATE_RUN.where(sa.func.coalesce(runs.c.model_calls, 0) < sa.bindparam("calls"))
_OWNER = sa.select(sessions.c.caller).where(sessions.c.id == sa.bindparam("session"))
_EVENTS = (
    sa.select(events.c.body)
    .where(events.c.run_id == sa.bindparam("run"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
)
_LAST_MESSAGES = (
    sa.select(messages.c.body)
    .where(messages.c.session_id == sa.bindparam("session"), messages.c.run_id != sa.bindparam("run"))
    .order_by(messages.c.id.desc())
    .limit(sa.bindparam("most"))
)


@dataclass(frozen=True)
class RunSummary:
    """A run's request and its current state. `status` is a result's, or "running"."""

    id: str
    session_id: str
    caller: str
    role: str
    host: str
    workspace: str
    request: str
    status: str
    answer: str | None
    source: str | None
    function: str | None
    arguments: dict[str, Any] | None
    model_calls: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    elapsed_ms: float | None
    error: str | None
    created_at: float
    #: The further fields of `POST /api/ask` that would ask the same again, such as `plan`.
    options: dict[str, Any] | None
    marked_wrong: bool


class Sessions:
    """Reads and writes sessions and runs."""

    def __init__(self, writer: BatchWriter, workspace: Workspace, cache: Cache) -> None:
        self._cache = cache
        self.writer = writer
        self._db = writer.db
        self._insert_run = self._db.insert(runs).on_conflict_do_nothing().returning(runs.c.id)
        opening = self._db.insert(sessions)
        # A session that was set up before its first run has no title yet.
        title = sa.case((sessions.c.title == "", opening.excluded.title), else_=sessions.c.title)
        self._use_session = opening.on_conflict_do_update(
            index_elements=["id"], set_={"updated_at": opening.excluded.updated_at, "title": title}
        )
        self.conversations = Conversations(writer, workspace.id)
        self._workspace = workspace

    async def check_owner(self, run: RunRequest) -> None:
        """Raise `NotFound` if the run's session is somebody else's."""
        if run.shared_session:
            return
        owners = await self._db.rows(_OWNER, {"session": run.session_id})
        if run.session_id.startswith(CHANNEL_SESSIONS) or (owners and owners[0].caller != run.caller.id):
            raise NotFound(f"There is no session {run.session_id} of yours.")

    def begin(self, run: RunRequest, request: str, *, turn: bool) -> None:
        """Queue the rows of a new run. `request` has its secrets masked. Only a `turn` opens a session."""
        session_row, run_row = _new_rows(run, request, self._workspace.host, self._workspace.id)
        if turn:
            self.writer.insert(self._use_session, session_row)
        self.writer.add(runs, run_row)

    def insert(self, connection: sa.Connection, run: RunRequest, host: str, workspace: str) -> bool:
        """Store a run that a worker will start, in the caller's transaction. Return False if its id is taken."""
        session_row, run_row = _new_rows(run, run.request, host, workspace)
        if added := bool(connection.scalar(self._insert_run, run_row)):
            connection.execute(self._use_session, session_row)
        return added

    async def resume(self, run: RunRequest) -> list[Event]:
        """Mark a stored run as running here, and return its events so far."""
        await self.writer.flush()
        self._update(run.id, status="running", host=self._workspace.host, workspace=self._workspace.id)
        return await self.events(run.id)

    def add_usage(self, run_id: str, usage: dict[str, Any]) -> None:
        """Queue a run's model usage so far. A worker that was taken over cannot lower it."""
        self.writer.execute(_RAISE_USAGE, {"run": run_id, "calls": usage["model_calls"], **usage})

    def _update(self, run_id: str, **columns: Any) -> None:
        self.writer.execute(_UPDATE_RUN, {"run": run_id, **columns})

    def finish(self, result: Result) -> None:
        """Queue a run's result."""
        self._update(result.run_id, **{name: getattr(result, name) for name in _RESULT_COLUMNS})

    async def last_messages(self, run: RunRequest, most: int) -> list[dict[str, Any]]:
        """Return the end of the conversation before this run, oldest first."""
        if self._cache.enabled:
            return await cached_messages(self._db, self._cache, run.session_id, run.id, most)
        rows = await self._db.rows(_LAST_MESSAGES, {"session": run.session_id, "run": run.id, "most": most})
        return [row.body for row in reversed(rows)]

    async def latest(self, caller: Caller = LOCAL) -> str | None:
        """Return the session of the caller's last run in this workspace."""
        query = (
            sa.select(runs.c.session_id)
            .join(sessions, sessions.c.id == runs.c.session_id)
            .where(runs.c.caller == caller.id, runs.c.workspace == self._workspace.id)
        )
        rows = await self._db.rows(query.order_by(runs.c.created_at.desc()).limit(1))
        return rows[0].session_id if rows else None

    async def list_sessions(
        self, caller: Caller = LOCAL, limit: int = 50, *, here: bool = False
    ) -> list[SessionSummary]:
        """Return the caller's own sessions, the most recently used first. `here` keeps this workspace's."""
        return await self.conversations.search(caller, limit, here=here)

    async def list_runs(
        self, limit: int = 50, before: float | None = None, **equal: str | None
    ) -> list[RunSummary]:
        """Return the newest runs first. Keywords filter by column: `caller=`, `session_id=`, `status=`, `id=`."""
        query = sa.select(*(runs.c[item.name] for item in fields(RunSummary))).order_by(
            runs.c.created_at.desc()
        )
        query = query.where(*(runs.c[name] == value for name, value in equal.items() if value is not None))
        if before is not None:
            query = query.where(runs.c.created_at < before)
        return [RunSummary(*row) for row in await self._db.rows(query.limit(limit))]

    async def result(self, run_id: str) -> Result:
        """Return a run's result so far. Until it ends, its status is "running"."""
        rows = await self._db.rows(sa.select(runs).where(runs.c.id == run_id))
        if not rows:
            raise NotFound(f"There is no run {run_id}.")
        return _result_of(rows[0])

    async def events(self, run_id: str, after: int = 0) -> list[Event]:
        """Return a run's stored events with a number above `after`."""
        rows = await self._db.rows(_EVENTS, {"run": run_id, "after": after})
        return [Event.from_json(row.body) for row in rows]


def has_ended(connection: sa.Connection, run_id: str) -> bool:
    """Return whether a run has its final result."""
    return connection.scalar(_STATUS, {"run": run_id}) in ENDED


def mark_resumed(connection: sa.Connection, run_id: str) -> None:
    """Change a waiting run back to running."""
    waiting = runs.update().where(runs.c.id == run_id, runs.c.status == "waiting")
    connection.execute(waiting.values(status="running", answer=None))


def set_marked_wrong(connection: sa.Connection, which: sa.ColumnElement[bool], *, marked: bool) -> None:
    """Record whether a user has marked the answers of some runs wrong."""
    connection.execute(runs.update().where(which).values(marked_wrong=marked))


def end_run(connection: sa.Connection, run_id: str, status: Status, error: str, partial: str = "") -> None:
    """End a run that no process is running. Its error names any write that was cut off.

    `partial` is the reply so far. It becomes the run's answer, and the session's next message.
    """
    entries = connection.execute(sa.select(audit).where(audit.c.run_id == run_id)).all()
    finished = {entry.key for entry in entries if entry.phase == "outcome"}
    if cut_off := [entry.tool for entry in entries if entry.phase == "intent" and entry.key not in finished]:
        error += f" The outcome of {', '.join(cut_off)} is unknown: it was under way."
    ending = {"run": run_id, "status": status, "answer": partial, "error": error}
    run = connection.execute(_UPDATE_RUN.returning(runs), ending).one()
    append_event(connection, run_id, _result_of(run))
    last = connection.scalar(sa.select(sa.func.max(messages.c.position)).where(messages.c.run_id == run_id))
    if partial and last:
        body = Message("assistant", f"{partial}\n[The user cancelled the reply here.]").to_json()
        where = {"session_id": run.session_id, "run_id": run_id, "position": last + 1}
        connection.execute(messages.insert(), {**where, "body": body})


def append_event(connection: sa.Connection, run_id: str, event: Event) -> None:
    """Append an event to a run that no process is running."""
    last = connection.scalar(sa.select(sa.func.max(events.c.seq)).where(events.c.run_id == run_id))
    event = replace(event, run_id=run_id, seq=(last or 0) + 1)
    connection.execute(events.insert(), {"run_id": run_id, "seq": event.seq, "body": event.to_json()})


def _new_rows(
    run: RunRequest, request: str, host: str, workspace: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the session's row and the run's row."""
    owner = {"caller": run.caller.id, "workspace": workspace, "created_at": time.time()}
    row = {"id": run.id, "session_id": run.session_id, "role": run.caller.role, "host": host, **owner}
    session = {"id": run.session_id, "title": request[:MAX_TITLE_CHARS], "updated_at": owner["created_at"]}
    return {**session, **owner}, {**row, "request": request, "status": "running", "options": _options(run)}


def _options(run: RunRequest) -> dict[str, Any] | None:
    if run.strategy == "function":
        return dict(json.loads(run.context))
    return {name: True for name, on in (("fresh", run.fresh), ("plan", run.strategy == "plan")) if on} or None


def _result_of(row: Any) -> Result:
    given = {name: value for name in _RESULT_COLUMNS if (value := row._mapping[name]) is not None}
    return Result(run_id=row.id, **given)
