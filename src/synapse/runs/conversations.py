"""Lists, searches, renames and deletes a caller's sessions."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller
from synapse.errors import Denied, NotFound, RequestError
from synapse.store.batch_writer import BatchWriter
from synapse.store.search import has_words
from synapse.store.tables.coding import file_reads
from synapse.store.tables.runs import events, messages, runs, sessions
from synapse.store.tables.server import approvals, jobs, steps

MAX_TITLE_CHARS = 200
#: The sessions of the board's own runs start with this.
BOARD_SESSIONS = "board:"
#: The conversations of Discord's channels and threads start with this. Only a shared run may use one.
CHANNEL_SESSIONS = "discord:"
#: How the ids of the sessions that nobody types in begin.
_AUTOMATIC = ("synth-", "schedule-", BOARD_SESSIONS)

#: A shared session also holds other callers' runs, which its owner may not see.
_ITS_RUNS = (runs.c.session_id == sessions.c.id) & (runs.c.caller == sessions.c.caller)
_SUMMARIES = sa.select(
    *sessions.c["id", "title", "created_at", "updated_at"],
    sa.select(sa.func.count()).where(_ITS_RUNS).scalar_subquery(),
    sessions.c.confirm_writes,
)


class SessionBusy(RequestError):
    """A session has a run that is under way or waiting."""


@dataclass(frozen=True)
class SessionSummary:
    """A conversation. Its title is its first request until it is renamed."""

    id: str
    title: str
    created_at: float
    #: When its last run began.
    updated_at: float
    runs: int
    #: Whether the server asks before every call that changes something, even an edit inside the scope.
    confirm_writes: bool


class Conversations:
    """Reads and changes sessions for their owners."""

    def __init__(self, writer: BatchWriter, workspace: str) -> None:
        self._writer = writer
        self._db = writer.db
        self._workspace = workspace

    async def search(
        self,
        caller: Caller,
        limit: int = 50,
        *,
        text: str = "",
        before: float | None = None,
        typed_only: bool = False,
        here: bool = False,
    ) -> list[SessionSummary]:
        """Return the caller's sessions that have runs, the most recently used first.

        `text` is sought in the title, and in each run's request and answer. `typed_only` leaves out the sessions
        of schedules, pins and synths, and `here` those with no run in this workspace.
        """
        in_workspace = [runs.c.workspace == self._workspace] if here else []
        query = _SUMMARIES.where(sessions.c.caller == caller.id, sa.exists().where(_ITS_RUNS, *in_workspace))
        if text.strip():
            in_a_run = sa.exists().where(_ITS_RUNS, has_words(text, runs.c.request, runs.c.answer))
            query = query.where(has_words(text, sessions.c.title) | in_a_run)
        if before is not None:
            query = query.where(sessions.c.updated_at < before)
        if typed_only:
            query = query.where(*(~sessions.c.id.startswith(prefix) for prefix in _AUTOMATIC))
        rows = await self._db.rows(query.order_by(sessions.c.updated_at.desc()).limit(limit))
        return [SessionSummary(*row) for row in rows]

    async def find(self, session_id: str, caller: Caller) -> SessionSummary | None:
        """Return one of the caller's sessions, even if it has no run yet."""
        rows = await self._db.rows(_SUMMARIES.where(_owned(session_id, caller)))
        return SessionSummary(*rows[0]) if rows else None

    async def update(
        self, session_id: str, caller: Caller, *, title: str | None = None, confirm_writes: bool | None = None
    ) -> SessionSummary:
        """Change a session's title or setting. An unused id opens a session, so its first run can be set up."""
        changes: dict[str, Any] = {} if confirm_writes is None else {"confirm_writes": confirm_writes}
        if title is not None:
            changes["title"] = " ".join(title.split())
            if not 0 < len(changes["title"]) <= MAX_TITLE_CHARS:
                raise RequestError(f"A title needs from 1 to {MAX_TITLE_CHARS} characters.")
        if not changes:
            raise RequestError("Give a title, or confirm_writes.")
        now = time.time()
        row = {"id": session_id, "caller": caller.id, "workspace": self._workspace, "title": ""}

        def update(connection: sa.Connection) -> SessionSummary:
            opening = self._db.insert(sessions).on_conflict_do_nothing()
            connection.execute(opening, {**row, "created_at": now, "updated_at": now})
            if not connection.execute(sessions.update().where(_owned(session_id, caller)), changes).rowcount:
                raise _not_found(session_id)
            stored: Any = connection.execute(_SUMMARIES.where(sessions.c.id == session_id)).one()
            return SessionSummary(*stored)

        await self._writer.flush()
        return await self._db.write(update)

    async def delete(self, session_id: str, caller: Caller) -> None:
        """Delete a session with its runs, messages and events. The audit log and learned functions stay."""
        its_runs = sa.select(runs.c.id).where(runs.c.session_id == session_id)
        unfinished = its_runs.join(jobs, jobs.c.run_id == runs.c.id).where(
            runs.c.status.in_(["running", "waiting"])
        )

        def delete(connection: sa.Connection) -> None:
            if not connection.execute(sessions.delete().where(_owned(session_id, caller))).rowcount:
                raise _not_found(session_id)
            if not caller.has("admin") and connection.scalar(
                its_runs.where(runs.c.caller != caller.id).limit(1)
            ):
                raise Denied("This session also holds other callers' runs, so it cannot be deleted.")
            if connection.scalar(unfinished.limit(1)):
                raise SessionBusy("This session has a run that is under way or waiting. Cancel it first.")
            # A job whose run has just ended goes too, since no later attempt could read its result.
            for table in (events, approvals, steps, jobs):
                connection.execute(table.delete().where(table.c.run_id.in_(its_runs)))
            for table in (messages, file_reads, runs):
                connection.execute(table.delete().where(table.c.session_id == session_id))

        await self._writer.flush()
        await self._db.write(delete)


def _owned(session_id: str, caller: Caller) -> sa.ColumnElement[bool]:
    return (sessions.c.id == session_id) & (sessions.c.caller == caller.id)


def _not_found(session_id: str) -> NotFound:
    return NotFound(f"There is no session {session_id} of yours.")
