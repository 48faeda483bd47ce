"""Stored requests. Every function takes an open connection, and so runs off the event loop."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from synapse.cartridges.media.parts import FILM
from synapse.cartridges.media.titles import Kind, Title, TitleRef, label, service_name
from synapse.core import Caller
from synapse.store.tables.media import requesters, requests

State = Literal[
    "pending",
    "approved",
    "downloading",
    "partly available",
    "available",
    "failed",
    "denied",
    "removed",
    "expired",
    "cancelled",
]

#: The states in which somebody is still waiting.
OPEN = ("pending", "approved", "downloading", "partly available", "failed")
#: The requests whose state follows Plex, Radarr and Sonarr.
LIVE = requests.c.tracked | requests.c.status.in_(OPEN)
#: The requests that are approved, and have yet to be given to Radarr or Sonarr.
UNSENT = (requests.c.status == "approved") & ~requests.c.tracked

_POSTGRES_LOCK = 0x53594D


@dataclass(frozen=True)
class Request:
    """A row of `media_requests`, with the people who want it."""

    id: int
    kind: Kind
    media_id: int
    #: The name of an extra Radarr or Sonarr. It is empty for the main one.
    instance: str
    title: str
    year: int | None
    overview: str
    poster: str | None
    seasons: list[int]
    #: The seasons whose arrival has been announced.
    delivered: list[int]
    #: Each season's number of episodes, when Sonarr last listed them.
    totals: dict[str, int]
    status: State
    #: More about the state, such as a count of episodes or the reason for a denial.
    detail: str | None
    #: Radarr or Sonarr has been given it.
    tracked: bool
    #: The id of the title's last history event before that. Earlier failures are not this request's.
    history_from: int | None
    #: The id of the last download whose failure was announced.
    failure: str | None
    created_at: float
    #: The durable run that holds its approval.
    run_id: str | None
    decided_by: str | None
    quality_profile: str | None
    root_folder: str | None
    #: The names that a moderator must still choose from, by parameter.
    choices: dict[str, list[str]]
    #: Why it could not be added, or why its download failed.
    trouble: str | None
    #: When to try adding it next.
    due_at: float | None
    revision: int
    shown: int
    message_id: str | None
    #: Each requester's name by caller id, in the order in which they asked.
    wanted_by: dict[str, str]

    @property
    def ref(self) -> TitleRef:
        return TitleRef(self.kind, self.media_id, self.title, self.year)

    @property
    def label(self) -> str:
        return self.label_of(self.seasons)

    def label_of(self, seasons: Sequence[int]) -> str:
        return label(self.title, self.year, seasons if self.kind == "series" else (), self.instance)

    @property
    def service(self) -> str:
        return service_name(self.kind, self.instance)

    @property
    def numbers(self) -> set[int]:
        """The seasons, or `FILM`."""
        return set(self.seasons or [FILM])

    @property
    def summary(self) -> str:
        """The state, in words for the person who asked."""
        if self.status == "pending":
            return "waiting for a moderator"
        if self.status == "approved" and not self.tracked:
            waits_for = "a moderator's choice of profile or folder" if self.choices else self.service
            return f"approved, waiting for {waits_for}"
        detail = self.detail or ("on its way" if self.status == "approved" else None)
        trouble = self.trouble if self.tracked else None
        if trouble and self.status != "failed":
            trouble = f"a download failed: {trouble}"
        return ", ".join(filter(None, [self.status, detail, trouble]))


def find(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[Request]:
    """Return the requests that meet the conditions, oldest first. `limit` keeps the newest."""
    query = sa.select(requests).where(*conditions).order_by(requests.c.id.desc()).limit(limit)
    rows = connection.execute(query).all()
    wanted_by: dict[int, dict[str, str]] = {row.id: {} for row in rows}
    ids = list(wanted_by)
    for start in range(0, len(ids), 5000):  # A statement's parameters are limited.
        people = sa.select(requesters).where(requesters.c.request_id.in_(ids[start : start + 5000]))
        for person in connection.execute(people.order_by(requesters.c.at)):
            wanted_by[person.request_id][person.caller] = person.name
    return [Request(**row._mapping, wanted_by=wanted_by[row.id]) for row in reversed(rows)]


def get(connection: sa.Connection, request_id: int) -> Request | None:
    return next(iter(find(connection, requests.c.id == request_id)), None) if 0 < request_id < 2**31 else None


def of_title(kind: Kind, media_id: int, instance: str) -> sa.ColumnElement[bool]:
    return (requests.c.kind == kind) & (requests.c.media_id == media_id) & (requests.c.instance == instance)


def of_caller(caller: Caller) -> sa.ColumnElement[bool]:
    return requests.c.id.in_(sa.select(requesters.c.request_id).where(requesters.c.caller == caller.id))


def with_stale_cards(connection: sa.Connection) -> list[Request]:
    """Return the requests that have changed since their Discord cards were drawn."""
    return find(connection, requests.c.revision != requests.c.shown)


def mark_drawn(request: Request, message_id: str | None, connection: sa.Connection) -> None:
    """Record which message shows this revision of a request."""
    drawn = {"shown": request.revision, "message_id": message_id}
    connection.execute(requests.update().where(requests.c.id == request.id).values(drawn))


def lock(connection: sa.Connection) -> None:
    """Make this the only transaction that changes requests. On SQLite every writer already is."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))


def create(
    connection: sa.Connection, wanted: Title, instance: str, seasons: Sequence[int], **values: Any
) -> int:
    """Store a request that has no requester yet. It is pending unless `values` say otherwise."""
    row: dict[str, Any] = {key: wanted[key] for key in ("kind", "title", "year", "overview", "poster")}
    row |= {"media_id": wanted["id"], "instance": instance, "seasons": list(seasons)}
    row |= {"delivered": [], "totals": {}, "choices": {}, "tracked": False}
    row |= {"status": "pending", "created_at": time.time(), "revision": 0, "shown": 0, **values}
    return int(connection.execute(requests.insert().returning(requests.c.id), row).scalar_one())


def join(connection: sa.Connection, request_id: int, caller: Caller, *, charged: bool = False) -> None:
    """Add a requester. `charged` counts the request against their quota."""
    person = {"caller": caller.id, "name": caller.name or caller.id, "charged": charged, "at": time.time()}
    connection.execute(requesters.insert(), {"request_id": request_id, **person})
    change(connection, request_id, OPEN)


def leave(connection: sa.Connection, request_id: int, caller: Caller) -> None:
    connection.execute(requesters.delete().filter_by(request_id=request_id, caller=caller.id))
    change(connection, request_id, OPEN)


def change(connection: sa.Connection, request_id: int, only_if: Sequence[str], **values: Any) -> bool:
    """Change a request whose state is one of `only_if`. Return False if it is not."""
    update = requests.update().where(requests.c.id == request_id, requests.c.status.in_(only_if))
    return bool(connection.execute(update.values(revision=requests.c.revision + 1, **values)).rowcount)


def charged_times(connection: sa.Connection, caller: Caller, since: float) -> list[float]:
    """Return the time of each film and season that counts against the caller's quota, oldest first."""
    query = sa.select(requesters.c.at, requests.c.seasons).join(requests).order_by(requesters.c.at)
    query = query.where(requesters.c.caller == caller.id, requesters.c.charged, requesters.c.at > since)
    rows = connection.execute(query.where(requests.c.status.not_in(("denied", "expired", "cancelled"))))
    return [row.at for row in rows for _ in row.seasons or [FILM]]
