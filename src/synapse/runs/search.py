"""Searches stored runs."""

from __future__ import annotations

from dataclasses import fields

import sqlalchemy as sa

from synapse.runs.conversations import BOARD_SESSIONS
from synapse.runs.sessions import RunSummary
from synapse.store import Database
from synapse.store.search import contains, has_words
from synapse.store.tables.runs import runs

_NEWEST = sa.select(*(runs.c[item.name] for item in fields(RunSummary))).order_by(runs.c.created_at.desc())


async def search_runs(
    db: Database, text: str, asker: str, limit: int, before: float | None, **equal: str | None
) -> list[RunSummary]:
    """Return the newest runs that have each word of `text`, from callers whose id contains `asker`.

    Keywords filter by column. The board's refreshes are left out, unless `id` or `session_id` names them.
    """
    by_model = equal.get("source") == "model"
    if by_model:
        del equal["source"]
    query = _NEWEST.where(*(runs.c[name] == value for name, value in equal.items() if value is not None))
    query = query.where(has_words(text, *runs.c["request", "answer", "error", "function", "caller", "host"]))
    if by_model:  # A cancelled run has no source, and one that failed before any call has the default.
        query = query.where(runs.c.model_calls > 0, runs.c.source.is_distinct_from("function"))
    if asker.strip():
        query = query.where(contains(runs.c.caller, asker))
    if not equal.get("id") and not equal.get("session_id"):
        is_refresh = runs.c.session_id.startswith(BOARD_SESSIONS) & (
            sa.func.coalesce(runs.c.model_calls, 0) == 0
        )
        query = query.where(~is_refresh)
    if before is not None:
        query = query.where(runs.c.created_at < before)
    return [RunSummary(*row) for row in await db.rows(query.limit(limit))]
