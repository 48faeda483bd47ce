"""Deletes old runs. One that is unfinished or waiting is kept, however old."""

from __future__ import annotations

import time

import sqlalchemy as sa

from synapse.server.settings import ServerSettings
from synapse.store import Database
from synapse.store.tables.runs import audit, events, messages, runs, sessions
from synapse.store.tables.server import approvals, jobs, notices

_DAY = 86400
# Small transactions, so that runs can write in between.
_AT_ONCE = 500


async def prune(db: Database, options: ServerSettings) -> None:
    unfinished = sa.select(jobs.c.run_id)
    if options.retention_days:
        before = time.time() - options.retention_days * _DAY
        old = sa.select(runs.c.id, runs.c.session_id).where(runs.c.created_at < before)

        def delete_some(connection: sa.Connection) -> bool:
            rows = connection.execute(old.where(runs.c.id.not_in(unfinished)).limit(_AT_ONCE)).all()
            for column in (events.c.run_id, messages.c.run_id, approvals.c.run_id, runs.c.id):
                connection.execute(column.table.delete().where(column.in_([row.id for row in rows])))
            emptied = sessions.c.id.in_([row.session_id for row in rows])
            connection.execute(
                sessions.delete().where(emptied, ~sa.exists().where(runs.c.session_id == sessions.c.id))
            )
            return bool(rows)

        while await db.write(delete_some):
            pass
        await db.execute(notices.delete().where(notices.c.created_at < before, notices.c.due_at.is_(None)))
    if options.audit_retention_days:
        # An unfinished run's intents are what stops it from writing twice.
        stale = (audit.c.at < time.time() - options.audit_retention_days * _DAY) & audit.c.run_id.not_in(
            unfinished
        )
        while await db.execute(
            audit.delete().where(audit.c.id.in_(sa.select(audit.c.id).where(stale).limit(5000)))
        ):
            pass
