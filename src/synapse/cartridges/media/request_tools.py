"""The tools with which people ask for films and series, and follow what they asked for."""

from __future__ import annotations

import contextlib
import datetime
import time
from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from synapse.cartridges.media import request_store
from synapse.cartridges.media.api import Limit
from synapse.cartridges.media.request_store import Request
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.sonarr import chosen_seasons, covered_seasons
from synapse.cartridges.media.titles import Kind, Title, label
from synapse.core import Caller, Context
from synapse.errors import BadArguments, ConfigError, ToolError
from synapse.store import Database
from synapse.store.tables.media import requests as table

_MAX_CHOICES = 25

ReceiptStatus = Literal["filed", "joined", "already_there", "ambiguous", "not_found", "over_quota"]


class Receipt(TypedDict):
    status: ReceiptStatus
    message: str
    request_id: int | None
    choices: list[Title]


class RequestStatus(TypedDict):
    id: int
    title: str
    status: str
    requested: str
    requested_by: list[str]


class Requesting:
    def __init__(self, stack: MediaServices, db: Database) -> None:
        self._stack = stack
        self._db = db

    async def request_movie(
        self, context: Context, title: str, year: int | None = None, tmdb_id: int | None = None
    ) -> Receipt:
        """Ask the moderators for a film. It checks Plex and Radarr itself. Pass on the result's `message`."""
        return await self._request(context.caller, "movie", title, year, tmdb_id, None)

    async def request_series(
        self,
        context: Context,
        title: str,
        year: int | None = None,
        tvdb_id: int | None = None,
        seasons: list[int] | None = None,
    ) -> Receipt:
        """Ask the moderators for seasons of a series; no `seasons` means all. Pass on the result's `message`."""
        return await self._request(context.caller, "series", title, year, tvdb_id, seasons)

    async def _request(
        self,
        caller: Caller,
        kind: Kind,
        title: str,
        year: int | None,
        media_id: int | None,
        seasons: list[int] | None,
    ) -> Receipt:
        found = await self._stack.arr(kind).candidates(title, year, media_id)
        if not found:
            return _receipt("not_found", f"No {kind} called {label(title, year)} was found.")
        if len(found) > 1:
            listed = "; ".join(label(item["title"], item["year"]) for item in found[:8])
            return _receipt("ambiguous", f"Which one? {listed}", choices=found[:_MAX_CHOICES])
        wanted = found[0]
        seasons = chosen_seasons(wanted, seasons) if kind == "series" else []
        place, held = await self._held(wanted)
        return await self._db.write(
            lambda connection: self._file(connection, caller, wanted, seasons, place, held)
        )

    async def _held(self, wanted: Title) -> tuple[str | None, set[int]]:
        """Where the title already is, if anywhere, and which of its seasons."""
        arr = self._stack.arr(wanted["kind"])
        if stored := await arr.stored(wanted["id"]):
            if wanted["kind"] == "series":
                return "in Sonarr", covered_seasons(stored)
            if stored.get("hasFile"):
                return "in Radarr, and downloaded", set()
            state = (
                "which will fetch it when it can"
                if stored.get("monitored")
                else "but a moderator must monitor it"
            )
            return f"in Radarr, {state}", set()
        if self._stack.plex:
            with contextlib.suppress(ToolError, ConfigError):  # Plex being down is no reason to refuse.
                if (seasons := await self._stack.plex.library.holding(wanted)) is not None:
                    return "in Plex", set(seasons)
        return None, set()

    def _file(
        self,
        connection: sa.Connection,
        caller: Caller,
        wanted: Title,
        seasons: Sequence[int],
        place: str | None,
        held: set[int],
    ) -> Receipt:
        def name(numbers: Sequence[int] | set[int]) -> str:
            return label(wanted["title"], wanted["year"], numbers)

        request_store.lock(connection)
        notes, lacking = [], set(seasons) - held
        if place and (not seasons or lacking != set(seasons)):
            notes.append(f"{name(held & set(seasons))} is already {place}.")
        joined = []
        for other in request_store.open_for(connection, wanted["kind"], wanted["id"]):
            if seasons and not set(other.seasons) & set(seasons):
                continue
            if other.status == "added" and (not place or set(other.seasons) & lacking):
                # Somebody has since removed it from Radarr or Sonarr, so it will never arrive.
                request_store.change(connection, other.id, ["added"], status="cancelled")
                continue
            joined.append(other)
            lacking -= set(other.seasons)
            if caller.id in other.wanted_by:
                notes.append(f"You have already requested {other.label} (#{other.id}): {other.standing}.")
            else:
                request_store.join(connection, other.id, caller)
                notes.append(f"{other.label} is already requested (#{other.id}). You will be told too.")
        if not (lacking if seasons else not (place or joined)):
            waiting = [other for other in joined if other.status != "added"]
            return _receipt(
                "joined" if waiting else "already_there", " ".join(notes), *[o.id for o in joined[:1]]
            )
        if refusal := self._over_quota(connection, caller):
            return _receipt("over_quota", " ".join([*notes, refusal]))
        request_id = request_store.create(connection, wanted, sorted(lacking), caller)
        notes.append(
            f"Requested {name(lacking)} (#{request_id}). A moderator will decide, and you will be told."
        )
        return _receipt("filed", " ".join(notes), request_id)

    def _over_quota(self, connection: sa.Connection, caller: Caller) -> str | None:
        quota, days = self._stack.options.quota, self._stack.options.quota_days
        if not quota or caller.has("moderator"):
            return None
        times = request_store.charged_times(connection, caller, time.time() - days * 86400)
        if len(times) < quota:
            return None
        again = datetime.datetime.fromtimestamp(times[-quota] + days * 86400).astimezone()
        return f"You have used your quota of {quota} in {days:g} days. Ask again after {again:%a %d %b %H:%M %Z}."

    async def my_requests(self, context: Context, limit: Limit = 30) -> list[RequestStatus]:
        """The caller's own requests, newest first, and how each stands."""
        found = await self._db.read(
            lambda c: request_store.find(c, request_store.of_caller(context.caller), limit=limit)
        )
        return [_standing(request) for request in reversed(found)]

    async def open_requests(self) -> list[RequestStatus]:
        """Everyone's requests that have not arrived yet, oldest first."""
        found = await self._db.read(lambda c: request_store.find(c, table.c.status.in_(request_store.OPEN)))
        return [_standing(request) for request in found]

    async def cancel_request(self, context: Context, request_id: int) -> str:
        """Withdraw one of the caller's own requests that is still waiting for a moderator."""
        caller = context.caller

        def cancel(connection: sa.Connection) -> str:
            request_store.lock(connection)
            request = request_store.get(connection, request_id)
            if request is None or caller.id not in request.wanted_by:
                raise BadArguments(f"You have no request #{request_id}.")
            if request.status != "pending":
                raise BadArguments(f"It is too late: {request.label} is {request.standing}.")
            if len(request.wanted_by) > 1:
                request_store.leave(connection, request_id, caller)
                return f"You are off the request for {request.label}. Others still want it."
            request_store.change(
                connection, request_id, ["pending"], status="cancelled", decided_by=caller.id
            )
            return f"Withdrew the request for {request.label}."

        return await self._db.write(cancel)

    async def place_request(
        self, request_id: int, quality_profile: str | None = None, root_folder: str | None = None
    ) -> str:
        """Choose the quality profile or root folder of a request, which is needed where there are several."""
        given = {"quality_profile": quality_profile, "root_folder": root_folder}
        chosen = {name: value for name, value in given.items() if value}

        def place(connection: sa.Connection) -> str:
            request_store.lock(connection)
            request = request_store.get(connection, request_id)
            if request is None or request.status not in ("pending", "approved"):
                raise BadArguments(f"There is no request #{request_id} that is still to be added.")
            choices = {name: names for name, names in request.choices.items() if name not in chosen}
            # One that is being added at this moment has neither, and keeps its hold.
            idle = request.status == "approved" and (request.choices or request.trouble)
            due = {"due_at": None if choices else 0.0} if idle else {}
            request_store.change(connection, request_id, [request.status], choices=choices, **due, **chosen)
            return f"Noted for {request.label}."

        return await self._db.write(place)


def _receipt(
    status: ReceiptStatus, message: str, request_id: int | None = None, *, choices: Sequence[Title] = ()
) -> Receipt:
    return Receipt(status=status, message=message, request_id=request_id, choices=list(choices))


def _standing(request: Request) -> RequestStatus:
    return RequestStatus(
        id=request.id,
        title=request.label,
        status=request.standing,
        requested=f"{datetime.datetime.fromtimestamp(request.created_at):%Y-%m-%d}",
        requested_by=list(request.wanted_by.values()),
    )
