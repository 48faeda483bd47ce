"""What is to be said in Discord. It is stored with the change that it reports, and said once."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from synapse.store import Database
from synapse.store.tables.media import announcements

#: News that could not be delivered for this long is no longer news.
_STALE_SECONDS = 3 * 86400
_KEEP_SECONDS = 400 * 86400


@dataclass(frozen=True)
class Announcement:
    """Plain text. `mentions` are callers' ids; a private one goes to them alone."""

    key: str
    audience: Literal["public", "audit", "private"]
    text: str
    mentions: Sequence[str] = ()
    poster: str | None = None


class Announcements:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, connection: sa.Connection, said: Announcement) -> None:
        """Queues an announcement, unless its key has been used."""
        row = {**vars(said), "mentions": list(said.mentions), "created_at": time.time(), "sent": False}
        connection.execute(self._db.insert(announcements).on_conflict_do_nothing(), row)

    async def unsent(self, audience: str, limit: int = 50) -> list[Announcement]:
        """The oldest first."""
        c = announcements.c
        query = sa.select(c.key, c.audience, c.text, c.mentions, c.poster).order_by(c.id).limit(limit)
        query = query.where(
            c.sent == sa.false(), c.audience == audience, c.created_at > time.time() - _STALE_SECONDS
        )
        return [Announcement(*row) for row in await self._db.rows(query)]

    async def mark_sent(self, said: Announcement) -> None:
        await self._db.execute(
            announcements.update().where(announcements.c.key == said.key).values(sent=True)
        )

    async def prune(self) -> None:
        c, now = announcements.c, time.time()
        spent = (c.sent == sa.false()) | (c.audience != "public")
        old = (c.created_at < now - _KEEP_SECONDS) | (spent & (c.created_at < now - _STALE_SECONDS))
        await self._db.execute(announcements.delete().where(old))
