"""Carries media requests from their filing to Radarr or Sonarr, and runs the watchdog.

Each request has a durable run, which holds its approval. The adding is no part of that run: it is tried from
the request's own row until it works, so neither an outage nor a restart loses it.
"""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.cartridges.media import request_store
from synapse.cartridges.media.announcements import Announcement
from synapse.cartridges.media.arr import NeedsChoice
from synapse.cartridges.media.cartridge import MediaCartridge, household_of
from synapse.cartridges.media.request_store import Request
from synapse.cartridges.media.watchdog import Watchdog
from synapse.core import Caller, Context, Grant, Result, RunRequest
from synapse.core.run import HandlerResult, new_id
from synapse.errors import BadArguments, ConfigError, NotFound, ToolError
from synapse.server.approvals import SYSTEM
from synapse.server.jobs import Conflict, Job, JobKind
from synapse.store.tables.media import requests as table
from synapse.store.tables.server import approvals

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

KIND = "media-request"
#: Begins the id of every run that is about a request.
RUN_PREFIX = "request-"

_ENDINGS = {"approved": "approved", "declined": "denied", "expired": "expired", "cancelled": "cancelled"}
_OUTAGE_RETRY_SECONDS = 15
_REFUSAL_RETRY_SECONDS = 600
#: A try that has not ended after this long died with its process.
_HOLD_SECONDS = 150


def install(runtime: Runtime) -> None:
    household = household_of(runtime.synapse.registry.cartridges)
    if household is None:
        return
    desk = RequestProcessor(runtime, household)
    runtime.kinds[KIND] = JobKind(desk.hold_approval, on_result=desk.run_ended)
    runtime.worker.repeat(1, desk.sweep)
    runtime.worker.repeat(2, desk.add_due)
    runtime.worker.every("media-pruning", 86400, household.announcements.prune)
    if seconds := household.stack.options.watchdog_seconds:
        runtime.worker.every(
            "media-watchdog", seconds, Watchdog(household, runtime.synapse.db, desk.say).look
        )


class RequestProcessor:
    """Any number of processes may work at it: each change of status is made by only one."""

    def __init__(self, runtime: Runtime, household: MediaCartridge) -> None:
        self._runtime = runtime
        self._synapse = runtime.synapse
        self._db = runtime.synapse.db
        self._household = household

    def say(self, connection: sa.Connection, said: Announcement) -> None:
        """Queues an announcement for Discord; where there is no bot, for the webhook too."""
        self._household.announcements.add(connection, said)
        if said.audience != "private" and not self._synapse.settings.get("DISCORD_TOKEN"):
            self._runtime.webhooks.add(connection, said.text, f"media:{said.key}", None)

    async def get(self, request_id: int) -> Request:
        if request := await self._db.read(lambda connection: request_store.get(connection, request_id)):
            return request
        raise NotFound(f"There is no request #{request_id}.")

    async def sweep(self) -> None:
        """Files the approvals of new requests, and follows those that were decided or overtaken."""
        query = sa.select(table.c.id, table.c.run_id, table.c.status, approvals.c.status.label("decision"))
        query = query.outerjoin(approvals, approvals.c.run_id == table.c.run_id)
        unfiled = (table.c.status == "pending") & table.c.run_id.is_(None)
        decided = (table.c.status == "pending") & (approvals.c.status != "pending")
        overtaken = table.c.status.in_(["cancelled", "available"]) & (approvals.c.status == "pending")
        for row in await self._db.rows(query.where(unfiled | decided | overtaken).order_by(table.c.id)):
            if row.run_id is None:
                await self._file(await self.get(row.id))
            elif row.status == "pending":
                await self._follow_decision(row.id)
            else:
                try:
                    await self._runtime.cancel(row.run_id, SYSTEM)
                except Conflict:
                    continue

    async def _file(self, request: Request) -> None:
        caller, name = next(iter(request.wanted_by.items()))
        run = RunRequest(
            f"Request #{request.id}: {request.label}", Caller(caller, "requester", name), _run_id(request)
        )
        claim = table.update().where(table.c.id == request.id, table.c.run_id.is_(None)).values(run_id=run.id)
        await self._runtime.submit(run, KIND, request.id, also=lambda c: bool(c.execute(claim).rowcount))

    async def hold_approval(self, context: Context, job: Job) -> HandlerResult:
        request = await self.get(job.data)
        tool, arguments = _call(request)
        reason = f"Request #{request.id}: {context.caller.name} asks for {request.label}."
        asking = context.child("confirm")
        await asking.step(
            "ask", lambda: context.gate.confirm(asking, tool, arguments, "write", "moderator", reason)
        )
        await self._follow_decision(request.id)
        request = await self.add(request.id)
        return HandlerResult(
            f"{request.label}: {request.standing}. {request.trouble or ''}".strip(), source="function"
        )

    async def run_ended(self, job: Job, _result: Result) -> None:
        """A run may be cancelled before its approval is filed."""
        await self._follow_decision(job.data)
        await self._db.write(lambda c: request_store.change(c, job.data, ["pending"], status="cancelled"))

    async def decide(self, request_id: int, approve: bool, caller: Caller) -> Request:
        """Decides a request's approval, and adds it. `Denied` and `Conflict` are the approval's own."""
        request = await self.get(request_id)
        if request.status == "pending":
            if request.run_id is None:
                await self._file(request)
                request = await self.get(request_id)
            assert request.run_id
            if not (filed := await self._runtime.approvals.pending(run_id=request.run_id)):
                await self._runtime.wait(request.run_id)
                filed = await self._runtime.approvals.pending(run_id=request.run_id)
            if filed:
                await self._runtime.approvals.decide(filed[0].id, approve, caller)
                await self._follow_decision(request_id)
                return await self.add(request_id)
            await self._follow_decision(request_id)
        raise Conflict(f"Request #{request_id} is already {(await self.get(request_id)).status}.")

    async def drop(self, request_id: int, caller: Caller) -> None:
        """Gives up on an approved request that could not be added."""

        def drop(connection: sa.Connection) -> None:
            request = request_store.get(connection, request_id)
            if not request or not self._end(connection, request, "approved", "cancelled", caller.id):
                raise Conflict(f"Request #{request_id} is no longer waiting to be added.")

        await self._db.write(drop)

    async def _follow_decision(self, request_id: int) -> None:
        def follow(connection: sa.Connection) -> None:
            request_store.lock(connection)
            if request := request_store.get(connection, request_id):
                query = sa.select(approvals.c.status, approvals.c.decided_by).filter_by(run_id=request.run_id)
                if (filed := connection.execute(query).first()) and filed.status in _ENDINGS:
                    self._end(connection, request, "pending", _ENDINGS[filed.status], filed.decided_by)

        await self._db.write(follow)

    def _end(
        self, connection: sa.Connection, request: Request, was: str, status: str, by: str | None
    ) -> bool:
        if not request_store.change(connection, request.id, [was], status=status, decided_by=by, due_at=0.0):
            return False
        key, whom = f"request:{request.id}:{status}", [by] if by and by != SYSTEM.id else []
        text = f"Request #{request.id}, {request.label}: {status}{' by' if whom else '.'}"
        self.say(connection, Announcement(f"{key}:audit", "audit", text, whom))
        if status != "approved":
            fate = "expired before a moderator saw it. Ask again" if status == "expired" else f"was {status}"
            for caller in request.wanted_by:
                text = f"Your request for {request.label} {fate}."
                self.say(connection, Announcement(f"{key}:{caller}", "private", text, [caller]))
        return True

    async def add_due(self) -> None:
        due = sa.select(table.c.id).where(table.c.status == "approved", table.c.due_at <= time.time())
        await asyncio.gather(
            *(self.add(row.id) for row in await self._db.rows(due.order_by(table.c.due_at).limit(8)))
        )

    async def add(self, request_id: int) -> Request:
        """Tries to add an approved request, if it is due and nobody else is trying."""
        now = time.time()
        hold = table.update().where(
            table.c.id == request_id, table.c.status == "approved", table.c.due_at <= now
        )
        if await self._db.execute(hold.values(due_at=now + _HOLD_SECONDS)):
            request = await self.get(request_id)
            changes = await self._try(request)
            await self._db.write(lambda connection: self._record(connection, request, changes))
        return await self.get(request_id)

    async def _try(self, request: Request) -> dict[str, Any]:
        placed = {"quality_profile": request.quality_profile, "root_folder": request.root_folder}
        try:
            # Reading first keeps an outage out of the audit log, and tells a choice from a fault.
            arr = self._household.stack.arr(request.kind)
            if not await arr.stored(request.media_id):
                await arr.placement(**placed)
        except NeedsChoice as choice:
            return {"choices": choice.choices, "trouble": None, "due_at": None}
        except (ToolError, ConfigError) as error:
            # A choice that the service no longer knows is put to the moderator again.
            forgotten = dict.fromkeys(placed) if isinstance(error, BadArguments) else {}
            trouble = self._synapse.secrets.mask(str(error))
            return {"trouble": trouble, "due_at": time.time() + _OUTAGE_RETRY_SECONDS, **forgotten}
        tool, arguments = _call(request)
        run = RunRequest(
            f"Add {request.label}", Caller(request.decided_by or "", "moderator"), _run_id(request)
        )
        arguments |= {name: value for name, value in placed.items() if value}
        outcome = await self._synapse.runner.call(run, tool, arguments, grants=(Grant("admin", tool=tool),))
        if outcome.ok:
            return {"status": "added", "choices": {}, "trouble": None, "due_at": None}
        passing = outcome.status in ("unavailable", "timeout") and not request.trouble
        delay = _OUTAGE_RETRY_SECONDS if passing else _REFUSAL_RETRY_SECONDS
        return {"trouble": outcome.error, "due_at": time.time() + delay}

    def _record(self, connection: sa.Connection, request: Request, changes: dict[str, Any]) -> None:
        key = f"request:{request.id}"
        if changes.get("trouble") and changes["trouble"] == request.trouble:  # Its card stays as it is.
            connection.execute(table.update().where(table.c.id == request.id).values(changes))
        elif not request_store.change(connection, request.id, ["approved"], **changes):
            return
        elif changes.get("status") == "added":
            text = f"Approved: {request.label} is on its way."
            self.say(
                connection,
                Announcement(f"{key}:added", "public", text, list(request.wanted_by), request.poster),
            )
            text = f"Request #{request.id}, {request.label}: added to {request.service}."
            self.say(connection, Announcement(f"{key}:added:audit", "audit", text))
        elif changes.get("trouble"):
            text = f"Request #{request.id}, {request.label}, is kept and will be tried again. {changes['trouble']}"
            self.say(connection, Announcement(f"{key}:trouble", "audit", text))


def _run_id(request: Request) -> str:
    return f"{RUN_PREFIX}{request.id}-{new_id()[:8]}"


def _call(request: Request) -> tuple[str, dict[str, Any]]:
    """The tool call that a moderator approves."""
    arguments: dict[str, Any] = {"title": request.title, "year": request.year}
    if request.kind == "movie":
        return "radarr_add_movie", {**arguments, "tmdb_id": request.media_id}
    return "sonarr_add_series", {**arguments, "tvdb_id": request.media_id, "seasons": request.seasons}
