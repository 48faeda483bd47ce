"""Records the decision on a request, and gives an approved one to Radarr or Sonarr.

An addition is tried from the request's own row until it works, so neither an outage nor a restart loses it.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from typing import Any

import sqlalchemy as sa

from synapse.cartridges.media import request_store
from synapse.cartridges.media.announcements import Announcement, Announcements
from synapse.cartridges.media.arr import NeedsChoice
from synapse.cartridges.media.parts import read_activity
from synapse.cartridges.media.request_store import UNSENT, Request, State
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.titles import sentence
from synapse.errors import BadArguments, ConfigError, NotFound, ToolError, Unavailable
from synapse.store import Database
from synapse.store.tables.media import requests as table

#: Calls the add tool of a request's service with these arguments, or raises `ToolError`.
AddTitle = Callable[[Request, dict[str, Any]], Awaitable[object]]

_OUTAGE_RETRY_SECONDS = 15
_REFUSAL_RETRY_SECONDS = 600
#: An attempt that has not ended after this long died with its process.
_LEASE_SECONDS = 150


class Fulfilment:
    """Decides requests and adds the approved ones. Several processes may use it; each change is made once."""

    def __init__(self, services: MediaServices, db: Database, announcements: Announcements) -> None:
        self._services = services
        self._db = db
        self._announcements = announcements

    async def get(self, request_id: int) -> Request:
        if request := await self._db.read(lambda connection: request_store.get(connection, request_id)):
            return request
        raise NotFound(f"There is no request #{request_id}.")

    def decide(
        self,
        connection: sa.Connection,
        request: Request,
        state: State,
        by: str | None,
        reason: str | None = None,
    ) -> None:
        """Approve or end a request, and tell its requesters of an ending. The caller holds the lock."""
        values = {"status": state, "decided_by": by, "detail": reason, "due_at": 0.0, "trouble": None}
        request_store.change(connection, request.id, [request.status], **values)
        key, because = f"request:{request.id}:{state}", f" The reason: {sentence(reason)}" if reason else ""
        text = f"Request #{request.id}, {request.label}: {state}"
        text += f" ({reason})" if reason else ""
        audit = Announcement(f"{key}:audit", "audit", text + (" by" if by else "."), [by] if by else [])
        self._announcements.add(connection, audit)
        if state != "approved":
            fate = "expired before a moderator saw it. Ask again" if state == "expired" else f"was {state}"
            text = f"Your request for {request.label} {fate}.{because}"
            self._announcements.notify(connection, key, text, request.wanted_by, default="dm")

    def reset(self, connection: sa.Connection, request: Request, by: str) -> None:
        """Have a request whose download failed searched for again."""
        values = {"status": "approved", "tracked": False, "history_from": None, "decided_by": by}
        request_store.change(
            connection, request.id, [request.status], **values, detail=None, trouble=None, due_at=0.0
        )

    async def due(self) -> list[int]:
        """Return the ids of a few approved requests that are due to be added."""
        query = sa.select(table.c.id).where(UNSENT, table.c.due_at <= time.time())
        return [row.id for row in await self._db.rows(query.order_by(table.c.due_at).limit(8))]

    async def send(self, request_id: int, add: AddTitle | None = None) -> Request:
        """Try to add an approved request, if it is due and nobody else is trying.

        Without `add` the service is called directly, which suits a tool call that is itself audited.
        """
        now = time.time()
        lease = table.update().where(table.c.id == request_id, UNSENT, table.c.due_at <= now)
        if await self._db.execute(lease.values(due_at=now + _LEASE_SECONDS)):
            request = await self.get(request_id)
            changes = await self._attempt(request, add or self._add_directly)
            await self._db.write(lambda connection: self._record(connection, request, changes))
        return await self.get(request_id)

    async def _add_directly(self, request: Request, arguments: dict[str, Any]) -> None:
        await self._services.arr(request.kind, request.instance).add_tool()(**arguments)

    async def _attempt(self, request: Request, add: AddTitle) -> dict[str, Any]:
        placed = {"quality_profile": request.quality_profile, "root_folder": request.root_folder}
        try:
            # Reading first keeps an outage out of the audit log, and tells a choice from a fault.
            arr = self._services.arr(request.kind, request.instance)
            if not (stored := await arr.stored(request.media_id)):
                await arr.placement(**placed)
            if request.history_from is None:
                last = read_activity([], await arr.title_history(stored)).last_event if stored else 0
                await self._db.execute(table.update().filter_by(id=request.id).values(history_from=last))
        except NeedsChoice as choice:
            return {"choices": choice.choices, "trouble": None, "due_at": None}
        except (ToolError, ConfigError) as error:
            # A choice that the service no longer knows is put to the moderator again.
            forgotten = dict.fromkeys(placed) if isinstance(error, BadArguments) else {}
            return {**self._postpone(error, _OUTAGE_RETRY_SECONDS), **forgotten}
        arguments = add_arguments(request) | {name: value for name, value in placed.items() if value}
        if stored and request.kind == "movie":
            arguments["search_again"] = True
        try:
            await add(request, arguments)
        except (ToolError, ConfigError) as error:
            passing = isinstance(error, Unavailable) and not request.trouble
            return self._postpone(error, _OUTAGE_RETRY_SECONDS if passing else _REFUSAL_RETRY_SECONDS)
        return {"tracked": True, "choices": {}, "trouble": None, "due_at": None}

    def _postpone(self, error: Exception, seconds: float) -> dict[str, Any]:
        return {"trouble": self._services.mask(str(error)), "due_at": time.time() + seconds}

    def _record(self, connection: sa.Connection, request: Request, changes: dict[str, Any]) -> None:
        request_store.lock(connection)
        if not (found := request_store.find(connection, table.c.id == request.id, UNSENT)):
            return
        if changes["trouble"] and changes["trouble"] == request.trouble:  # Its card needs no redrawing.
            connection.execute(table.update().where(table.c.id == request.id).values(changes))
            return
        request_store.change(connection, request.id, ["approved"], **changes)
        key, name = f"request:{request.id}", f"Request #{request.id}, {request.label}"
        announcements = self._announcements
        if changes.get("tracked"):
            text = f"Approved: {request.label} is on its way."
            announcements.notify(connection, f"{key}:added", text, found[0].wanted_by, poster=request.poster)
            text = f"{name}: added to {request.service}."
            announcements.add(connection, Announcement(f"{key}:added:audit", "audit", text))
        elif changes["trouble"]:
            text = f"{name}, is kept and will be tried again. {changes['trouble']}"
            announcements.add(connection, Announcement(f"{key}:trouble", "audit", text))


def add_arguments(request: Request) -> dict[str, Any]:
    """Return the arguments that a moderator approves. A waiting approval's id is a digest of them."""
    arguments: dict[str, Any] = {"title": request.title, "year": request.year}
    if request.kind == "movie":
        return {**arguments, "tmdb_id": request.media_id}
    return {**arguments, "tvdb_id": request.media_id, "seasons": request.seasons}
