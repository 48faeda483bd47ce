"""The Discord users who may make requests without having a role."""

from __future__ import annotations

import time

import sqlalchemy as sa

from synapse.store import Database
from synapse.store.tables.media import whitelist


async def contains(db: Database, user_id: str) -> bool:
    return bool(await db.rows(sa.select(whitelist).where(whitelist.c.user_id == user_id)))


async def members(db: Database) -> dict[str, str]:
    """Return who added each user, oldest first."""
    return dict(await db.rows(sa.select(whitelist.c.user_id, whitelist.c.added_by).order_by(whitelist.c.at)))


async def add(db: Database, user_id: str, added_by: str) -> bool:
    """Add a user. Return False if they were already there."""
    row = {"user_id": user_id, "added_by": added_by, "at": time.time()}
    return bool(await db.execute(db.insert(whitelist).on_conflict_do_nothing(), row))


async def remove(db: Database, user_id: str) -> bool:
    """Remove a user. Return False if they were not there."""
    return bool(await db.execute(whitelist.delete().where(whitelist.c.user_id == user_id)))
