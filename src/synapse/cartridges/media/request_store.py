"""Requests as they are stored. Everything here takes an open connection, and so runs off the event loop.

A request is `pending`, then `approved` until Radarr or Sonarr has taken it, `added` until it is imported, and
at last `available`; or it ends `denied`, `expired` or `cancelled`.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from synapse.cartridges.media.titles import Kind, Title, label
from synapse.core import Caller
from synapse.store.tables.media import requesters, requests

Status = Literal["pending", "approved", "added", "available", "denied", "expired", "cancelled"]

OPEN = ("pending", "approved", "added")

_POSTGRES_LOCK = 0x53594D


@dataclass(frozen=True)
class Request:
    id: int
    kind: Kind
    media_id: int
    title: str
    year: int | None
    overview: str
    poster: str | None
    seasons: list[int]
    #: The seasons that have been announced.
    delivered: list[int]
    status: Status
    created_at: float
    #: The durable run that holds its approval.
    run_id: str | None
    decided_by: str | None
    quality_profile: str | None
    root_folder: str | None
    #: What a moderator must still choose from, by parameter.
    choices: dict[str, list[str]]
    #: Why it could not be added yet.
    trouble: str | None
    #: When to try adding it next.
    due_at: float | None
    revision: int
    shown: int
    message_id: str | None
    #: Each one's name by caller's id, the first to ask first.
    wanted_by: dict[str, str]

    @property
    def label(self) -> str:
        return label(self.title, self.year, self.seasons)

    @property
    def service(self) -> str:
        return "Radarr" if self.kind == "movie" else "Sonarr"

    @property
    def standing(self) -> str:
        """The status, in words for the person who asked."""
        if self.status == "approved":
            waits_for = "a moderator's choice of profile or folder" if self.choices else self.service
            return f"approved, waiting for {waits_for}"
        return {"pending": "waiting for a moderator", "added": "approved, on its way"}.get(
            self.status, self.status
        )


def find(connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int = 200) -> list[Request]:
    """The newest requests that meet the conditions, oldest first."""
    query = sa.select(requests).where(*conditions).order_by(requests.c.id.desc()).limit(limit)
    rows = connection.execute(query).all()
    wanted_by: dict[int, dict[str, str]] = {row.id: {} for row in rows}
    if rows:
        people = sa.select(requesters).where(requesters.c.request_id.in_(wanted_by)).order_by(requesters.c.at)
        for person in connection.execute(people):
            wanted_by[person.request_id][person.caller] = person.name
    return [Request(**row._mapping, wanted_by=wanted_by[row.id]) for row in reversed(rows)]


def get(connection: sa.Connection, request_id: int) -> Request | None:
    return next(iter(find(connection, requests.c.id == request_id)), None) if 0 < request_id < 2**31 else None


def with_stale_cards(connection: sa.Connection) -> list[Request]:
    """Return the requests that have changed since their Discord cards were drawn."""
    return find(connection, requests.c.revision != requests.c.shown)


def mark_drawn(request: Request, message_id: str | None, connection: sa.Connection) -> None:
    """Record which message shows this revision of a request."""
    drawn = {"shown": request.revision, "message_id": message_id}
    connection.execute(requests.update().where(requests.c.id == request.id).values(drawn))


def open_for(connection: sa.Connection, kind: Kind, media_id: int) -> list[Request]:
    return find(
        connection, requests.c.kind == kind, requests.c.media_id == media_id, requests.c.status.in_(OPEN)
    )


def of_caller(caller: Caller) -> sa.ColumnElement[bool]:
    return requests.c.id.in_(sa.select(requesters.c.request_id).where(requesters.c.caller == caller.id))


def lock(connection: sa.Connection) -> None:
    """Makes this the one transaction that changes requests. On SQLite every writer already is."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))


def create(connection: sa.Connection, wanted: Title, seasons: Sequence[int], caller: Caller) -> int:
    row: dict[str, Any] = {key: wanted[key] for key in ("kind", "title", "year", "overview", "poster")}
    row |= {"media_id": wanted["id"], "seasons": list(seasons), "delivered": [], "choices": {}}
    row |= {"status": "pending", "created_at": time.time(), "revision": 0, "shown": 0}
    request_id = int(connection.execute(requests.insert().returning(requests.c.id), row).scalar_one())
    join(connection, request_id, caller, charged=True)
    return request_id


def join(connection: sa.Connection, request_id: int, caller: Caller, *, charged: bool = False) -> None:
    person = {"caller": caller.id, "name": caller.name or caller.id, "charged": charged, "at": time.time()}
    connection.execute(requesters.insert(), {"request_id": request_id, **person})
    change(connection, request_id, OPEN)


def leave(connection: sa.Connection, request_id: int, caller: Caller) -> None:
    connection.execute(requesters.delete().filter_by(request_id=request_id, caller=caller.id))
    change(connection, request_id, OPEN)


def change(connection: sa.Connection, request_id: int, only_if: Sequence[str], **values: Any) -> bool:
    """Changes a request whose status is one of `only_if`. False if it is not."""
    update = requests.update().where(requests.c.id == request_id, requests.c.status.in_(only_if))
    return bool(connection.execute(update.values(revision=requests.c.revision + 1, **values)).rowcount)


def charged_times(connection: sa.Connection, caller: Caller, since: float) -> list[float]:
    """When the caller made each request that counts against their quota, oldest first."""
    query = sa.select(requesters.c.at).join(requests).order_by(requesters.c.at)
    query = query.where(requesters.c.caller == caller.id, requesters.c.charged, requesters.c.at > since)
    return list(connection.scalars(query.where(requests.c.status.not_in(("denied", "expired")))))
