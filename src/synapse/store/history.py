"""Reads a session's messages through the cache, so that each turn loads only the new ones from the database."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sa

from synapse.store.cache import Cache
from synapse.store.database import Database
from synapse.store.tables.runs import messages

_SECONDS = 3600


async def cached_messages(
    db: Database, cache: Cache, session_id: str, before_run: str, most: int
) -> list[dict[str, Any]]:
    """Return the last messages of other runs, oldest first. Only their ids need the database."""
    query = sa.select(messages.c.id, messages.c.run_id, messages.c.position).where(
        messages.c.session_id == session_id, messages.c.run_id != before_run
    )
    rows = await db.rows(query.order_by(messages.c.id.desc()).limit(most))
    keys = {row.id: f"{row.run_id}.{row.position}" for row in reversed(rows)}
    cached = await cache.get_many("session", list(keys.values()))
    bodies = {number: json.loads(body) for number, body in zip(keys, cached, strict=True) if body}
    if missing := keys.keys() - bodies.keys():
        read = dict(
            await db.rows(sa.select(messages.c.id, messages.c.body).where(messages.c.id.in_(missing)))
        )
        await cache.set_many(
            "session", {keys[n]: json.dumps(body).encode() for n, body in read.items()}, _SECONDS
        )
        bodies |= read
    return [bodies[number] for number in keys if number in bodies]
