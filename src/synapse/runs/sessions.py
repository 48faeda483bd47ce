"""Sessions and their runs, as they are stored."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import sqlalchemy as sa

from synapse.core.callers import LOCAL, Caller
from synapse.core.events import ApprovalAsked, Event, FunctionMatched, Result, Text, ToolStarted
from synapse.core.run import RunRequest
from synapse.core.workspace import Workspace
from synapse.errors import NotFound
from synapse.store.batch_writer import BatchWriter
from synapse.store.cache import Cache
from synapse.store.history import cached_messages
from synapse.store.tables.runs import events, messages, runs, sessions

_RESULT_COLUMNS = [item.name for item in fields(Result) if item.name in runs.c]
_UPDATE_RUN = runs.update().where(runs.c.id == sa.bindparam("run"))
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
class SessionSummary:
    """A conversation, titled by its first request."""

    id: str
    title: str
    created_at: float
    updated_at: float
    runs: int


@dataclass(frozen=True)
class RunSummary:
    """A run's request and how it stands. `status` is a result's, or "running"."""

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


class RunRecorder:
    """Numbers and stores one run's events and messages. `earlier` are the events from before a resume."""

    def __init__(
        self,
        writer: BatchWriter,
        run: RunRequest,
        listener: Callable[[Event], None] | None,
        earlier: Sequence[Event] = (),
    ) -> None:
        self._writer = writer
        self._run = run
        self._listener = listener
        self._seq = earlier[-1].seq if earlier else 0
        self._shown = {opening for event in earlier if (opening := _opening(event))}
        self._position = 0
        #: Whether a function was matched to the request.
        self.matched = any(isinstance(event, FunctionMatched) for event in earlier)

    def emit(self, event: Event) -> None:
        if self._shown and _opening(event) in self._shown:
            return
        self.matched |= isinstance(event, FunctionMatched)
        stored = self.store(event)
        if self._listener:
            self._listener(stored)

    def store(self, event: Event) -> Event:
        """The event with its run and number, queued for the store unless it is streamed text."""
        if isinstance(event, Text):
            return replace(event, run_id=self._run.id, seq=self._seq)
        self._seq += 1
        event = replace(event, run_id=self._run.id, seq=self._seq)
        self._writer.add(events, {"run_id": self._run.id, "seq": self._seq, "body": event.to_json()})
        return event

    def add_message(self, body: dict[str, Any]) -> None:
        self._position += 1
        row = {"session_id": self._run.session_id, "run_id": self._run.id, "position": self._position}
        self._writer.add(messages, {**row, "body": body})

    @property
    def has_messages(self) -> bool:
        return self._position > 0


def _opening(event: Event) -> str | None:
    """What an event begins, for those that a resumed run emits again because their step had not ended."""
    if isinstance(event, ToolStarted):
        return event.call_id
    return event.id if isinstance(event, ApprovalAsked) else None


class Sessions:
    """Reads and writes sessions and runs."""

    def __init__(self, writer: BatchWriter, workspace: Workspace, cache: Cache) -> None:
        self._cache = cache
        self._writer = writer
        self._db = writer.db
        self._workspace = workspace

    async def check_owner(self, run: RunRequest) -> None:
        """Refuses a run in somebody else's session."""
        owners = await self._db.rows(_OWNER, {"session": run.session_id})
        if owners and owners[0].caller != run.caller.id and not run.shared_session:
            raise NotFound(f"There is no session {run.session_id} of yours.")

    def begin(self, run: RunRequest, request: str, status: str = "running") -> None:
        """Queues the rows of a run that has started. `request` is its text with secrets masked."""
        who = {"caller": run.caller.id, "workspace": self._workspace.id, "created_at": time.time()}
        self._writer.add(sessions, {"id": run.session_id, "title": request[:200], **who})
        place = {"session_id": run.session_id, "role": run.caller.role, "host": self._workspace.host}
        self._writer.add(runs, {"id": run.id, "request": request, "status": status, **who, **place})

    async def resume(self, run: RunRequest) -> list[Event]:
        """Marks a run that may have begun before as running here, and returns its events so far."""
        await self._writer.flush()
        here = {"status": "running", "host": self._workspace.host, "workspace": self._workspace.id}
        self._writer.execute(_UPDATE_RUN, {"run": run.id, **here})
        return await self.events(run.id)

    def finish(self, result: Result) -> None:
        """Queues a run's result."""
        self._writer.execute(
            _UPDATE_RUN, {"run": result.run_id, **{n: getattr(result, n) for n in _RESULT_COLUMNS}}
        )

    async def last_messages(self, run: RunRequest, most: int) -> list[dict[str, Any]]:
        """The end of the conversation before this run, oldest first."""
        if self._cache.enabled:
            return await cached_messages(self._db, self._cache, run.session_id, run.id, most)
        rows = await self._db.rows(_LAST_MESSAGES, {"session": run.session_id, "run": run.id, "most": most})
        return [row.body for row in reversed(rows)]

    async def latest(self, caller: Caller = LOCAL) -> str | None:
        """The session of the caller's last run in this workspace."""
        query = sa.select(runs.c.session_id).where(
            runs.c.caller == caller.id, runs.c.workspace == self._workspace.id
        )
        rows = await self._db.rows(query.order_by(runs.c.created_at.desc()).limit(1))
        return rows[0].session_id if rows else None

    async def list_sessions(self, caller: Caller = LOCAL, limit: int = 50) -> list[SessionSummary]:
        """The caller's own sessions, the most recently used first."""
        used = sa.func.max(runs.c.created_at)
        columns = (sessions.c.id, sessions.c.title, sessions.c.created_at)
        query = sa.select(*columns, used, sa.func.count()).join(runs, runs.c.session_id == sessions.c.id)
        query = (
            query.where(sessions.c.caller == caller.id).group_by(*columns).order_by(used.desc()).limit(limit)
        )
        return [SessionSummary(*row) for row in await self._db.rows(query)]

    async def list_runs(
        self, limit: int = 50, before: float | None = None, **equal: str | None
    ) -> list[RunSummary]:
        """The newest runs first. Keywords filter by column: `caller=`, `session_id=`, `status=`, `id=`."""
        query = sa.select(*(runs.c[item.name] for item in fields(RunSummary))).order_by(
            runs.c.created_at.desc()
        )
        query = query.where(*(runs.c[name] == value for name, value in equal.items() if value is not None))
        if before is not None:
            query = query.where(runs.c.created_at < before)
        return [RunSummary(*row) for row in await self._db.rows(query.limit(limit))]

    async def result(self, run_id: str) -> Result:
        """A run's result so far. Until it ends, its status is "running"."""
        rows = await self._db.rows(sa.select(runs).where(runs.c.id == run_id))
        if not rows:
            raise NotFound(f"There is no run {run_id}.")
        given = {name: value for name in _RESULT_COLUMNS if (value := rows[0]._mapping[name]) is not None}
        return Result(run_id=run_id, **given)

    async def events(self, run_id: str, after: int = 0) -> list[Event]:
        """A run's stored events with a number above `after`."""
        rows = await self._db.rows(_EVENTS, {"run": run_id, "after": after})
        return [Event.from_json(row.body) for row in rows]
