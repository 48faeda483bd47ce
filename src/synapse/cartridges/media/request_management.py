"""The tools that list, withdraw, deny and retry requests."""

from __future__ import annotations

import asyncio
import datetime
from collections.abc import Callable, Sequence

import sqlalchemy as sa
from typing_extensions import TypedDict

from synapse.cartridges.media import people, request_store
from synapse.cartridges.media.api import Limit
from synapse.cartridges.media.fulfilment import Fulfilment
from synapse.cartridges.media.request_store import OPEN, Request, State
from synapse.cartridges.media.request_tools import describe_addition
from synapse.cartridges.media.titles import checked_note
from synapse.cartridges.media.tracker import Tracker
from synapse.core import Context
from synapse.errors import BadArguments
from synapse.store import Database
from synapse.store.tables.media import requests as table

#: How long a listing waits for the services before it shows the stored states.
_REFRESH_SECONDS = 10


class RequestStatus(TypedDict):
    id: int
    title: str
    state: State
    status: str
    requested: str
    requested_by: list[str]
    #: Why the state could not be checked just now.
    fault: str | None


class RequestManagement:
    def __init__(self, db: Database, fulfilment: Fulfilment, tracker: Tracker) -> None:
        self._db = db
        self._fulfilment = fulfilment
        self._tracker = tracker

    async def my_requests(self, context: Context, limit: Limit = 30) -> list[RequestStatus]:
        """List the caller's own requests, newest first."""
        mine = request_store.of_caller(context.caller)
        return (await self._list(mine, mine, limit))[::-1]

    async def open_requests(self, state: State | None = None) -> list[RequestStatus]:
        """List everyone's requests in one `state`, or else all that have not arrived, oldest first."""
        unfinished = table.c.status.in_(OPEN)
        shown = table.c.status == state if state else unfinished
        return await self._list(shown if state == "pending" else shown | unfinished, shown, None)

    async def _list(
        self, checked: sa.ColumnElement[bool], shown: sa.ColumnElement[bool], limit: int | None
    ) -> list[RequestStatus]:
        faults, late = {}, None
        try:
            async with asyncio.timeout(_REFRESH_SECONDS):
                faults = await self._tracker.refresh(checked)
        except TimeoutError:
            late = "The services did not answer in time."
        found = await self._db.read(lambda connection: request_store.find(connection, shown, limit=limit))
        return [_status(request, faults.get(request.id, late)) for request in found]

    async def notify_me(self, context: Context, by: people.Delivery) -> str:
        """Choose whether the caller hears of their requests in the public channel or by direct message."""
        await people.save(self._db, context.caller.id, delivery=by)
        return f"You will be told {'by direct message' if by == 'dm' else 'in the announcements channel'}."

    async def _change(self, request_id: int, work: Callable[[sa.Connection, Request], str]) -> str:
        def change(connection: sa.Connection) -> str:
            request_store.lock(connection)
            if (request := request_store.get(connection, request_id)) is None:
                raise BadArguments(f"There is no request #{request_id}.")
            return work(connection, request)

        return await self._db.write(change)

    async def cancel_request(self, context: Context, request_id: int) -> str:
        """Withdraw one of the caller's own requests that is still waiting for a moderator."""
        caller = context.caller

        def cancel(connection: sa.Connection, request: Request) -> str:
            if caller.id not in request.wanted_by:
                raise BadArguments(f"You have no request #{request_id}.")
            _require(request, ["pending"])
            if len(request.wanted_by) > 1:
                request_store.leave(connection, request_id, caller)
                return f"You are off the request for {request.label}. Others still want it."
            request_store.change(
                connection, request_id, ["pending"], status="cancelled", decided_by=caller.id
            )
            return f"Withdrew the request for {request.label}."

        return await self._change(request_id, cancel)

    async def deny_request(self, context: Context, request_id: int, reason: str = "") -> str:
        """Deny a pending request. Everyone who asked for it is told the `reason`."""
        note = checked_note(reason)

        def deny(connection: sa.Connection, request: Request) -> str:
            _require(request, ["pending"])
            self._fulfilment.decide(connection, request, "denied", context.caller.id, note)
            return f"Denied {request.label}."

        return await self._change(request_id, deny)

    async def retry_request(self, context: Context, request_id: int) -> str:
        """Search again for a request whose download failed."""

        def retry(connection: sa.Connection, request: Request) -> str:
            if not (request.tracked and request.trouble):
                raise BadArguments(f"{request.label} has no failed download: it is {request.summary}.")
            self._fulfilment.reset(connection, request, context.caller.id)
            return f"{request.service} is searching again for {request.label}."

        done = await self._change(request_id, retry)
        request = await self._fulfilment.send(request_id)
        return done if request.tracked else describe_addition(request, context.caller)

    async def place_request(
        self,
        context: Context,
        request_id: int,
        quality_profile: str | None = None,
        root_folder: str | None = None,
    ) -> str:
        """Choose the quality profile or root folder of a request, which is needed where there are several."""
        given = {"quality_profile": quality_profile, "root_folder": root_folder}
        chosen = {name: value for name, value in given.items() if value}

        def place(connection: sa.Connection, request: Request) -> str:
            if request.tracked or request.status not in ("pending", "approved"):
                raise BadArguments(f"There is no request #{request_id} that is still to be added.")
            choices = {name: names for name, names in request.choices.items() if name not in chosen}
            # One that is being added at this moment has neither, and keeps its lease.
            idle = request.status == "approved" and (request.choices or request.trouble)
            due = {"due_at": None if choices else 0.0} if idle else {}
            request_store.change(connection, request_id, [request.status], choices=choices, **due, **chosen)
            return f"Noted for {request.label}."

        noted = await self._change(request_id, place)
        request = await self._fulfilment.send(request_id)
        return noted if request.status == "pending" else describe_addition(request, context.caller)


def _require(request: Request, states: Sequence[State]) -> None:
    if request.status not in states:
        raise BadArguments(f"It is too late: {request.label} is {request.summary}.")


def _status(request: Request, fault: str | None) -> RequestStatus:
    return RequestStatus(
        id=request.id,
        title=request.label,
        state=request.status,
        status=request.summary,
        requested=f"{datetime.datetime.fromtimestamp(request.created_at):%Y-%m-%d}",
        requested_by=list(request.wanted_by.values()),
        fault=fault if request.tracked else None,
    )
