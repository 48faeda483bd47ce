"""The outbox for Discord and the webhook. A message is stored with the change that it reports, and sent once."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from synapse.cartridges.media import people
from synapse.store import Database
from synapse.store.tables.media import announcements

Destination = Literal["public", "moderators", "audit", "private"]

#: An unsent message is dropped after this long, or after `_PERSONAL_SECONDS` if somebody is waiting for it.
_STALE_SECONDS = 3 * 86400
_PERSONAL_SECONDS = 30 * 86400
_KEEP_SECONDS = 400 * 86400

_C = announcements.c
_ALL = sa.select(_C.key, _C.audience, _C.text, _C.mentions, _C.poster).order_by(_C.id)


@dataclass(frozen=True)
class Announcement:
    """A message in plain text. `mentions` are caller ids, and a private message goes to them alone."""

    key: str
    destination: Destination
    text: str
    mentions: Sequence[str] = ()
    poster: str | None = None


class Announcements:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._insert = db.insert(announcements).on_conflict_do_nothing()

    def add(self, connection: sa.Connection, message: Announcement) -> None:
        """Queue a message, unless its key has been used."""
        row: dict[str, object] = {"key": message.key, "audience": message.destination, "text": message.text}
        row |= {"mentions": list(message.mentions), "poster": message.poster, "created_at": time.time()}
        connection.execute(self._insert, {**row, "sent": False, "forwarded": False})

    def notify(
        self,
        connection: sa.Connection,
        key: str,
        text: str,
        callers: Iterable[str],
        *,
        default: people.Delivery = "channel",
        poster: str | None = None,
        always_public: bool = False,
    ) -> None:
        """Tell each caller once, in the public channel or by direct message, as they have chosen."""
        if connection.scalar(sa.select(_C.id).where(_C.key == key)):
            return
        chosen = people.deliveries(connection, callers := list(callers))
        direct = [caller for caller in callers if chosen.get(caller, default) == "dm"]
        others = [caller for caller in callers if caller not in direct]
        self.add(connection, Announcement(key, "public", text, others, poster))
        if not others and not always_public:  # The row is kept only to mark the key as used.
            connection.execute(announcements.update().where(_C.key == key).values(sent=True, forwarded=True))
        for caller in direct:
            self.add(connection, Announcement(f"{key}:{caller}", "private", text, [caller], poster))

    async def unsent(self, destination: Destination, limit: int = 50) -> list[Announcement]:
        """Return the oldest messages that Discord has not been sent."""
        now = time.time()
        personal = (sa.cast(_C.mentions, sa.Text) != "[]") & (_C.audience != "audit")
        fresh = (_C.created_at > now - _STALE_SECONDS) | (
            personal & (_C.created_at > now - _PERSONAL_SECONDS)
        )
        query = _ALL.where(_C.sent == sa.false(), _C.audience == destination, fresh).limit(limit)
        return [Announcement(*row) for row in await self._db.rows(query)]

    async def mark_sent(self, message: Announcement) -> None:
        await self._db.execute(announcements.update().where(_C.key == message.key).values(sent=True))

    async def unforwarded(self) -> list[Announcement]:
        """Return the oldest messages that neither Discord nor the webhook has been given."""
        query = _ALL.where(_C.forwarded == sa.false(), _C.sent == sa.false()).limit(200)
        return [Announcement(*row) for row in await self._db.rows(query)]

    def mark_forwarded(self, connection: sa.Connection, message: Announcement) -> bool:
        """Return False if another process has just forwarded the message."""
        update = announcements.update().where(_C.key == message.key, _C.forwarded == sa.false())
        return bool(connection.execute(update.values(forwarded=True)).rowcount)

    async def prune(self) -> None:
        now = time.time()
        old_audit = (_C.audience == "audit") & (_C.created_at < now - _STALE_SECONDS)
        await self._db.execute(
            announcements.delete().where((_C.created_at < now - _KEEP_SECONDS) | old_audit)
        )
