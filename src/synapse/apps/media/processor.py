"""Holds each request's approval in a durable run, and runs the periodic media tasks."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.apps.media.watchdog import Watchdog
from synapse.cartridges.media import request_store
from synapse.cartridges.media.cartridge import MediaCartridge, find_media_cartridge
from synapse.cartridges.media.fulfilment import add_arguments
from synapse.cartridges.media.request_store import UNSENT, Request, State
from synapse.cartridges.media.titles import checked_note
from synapse.core import Caller, Context, Grant, Result, RunRequest
from synapse.core.run import HandlerResult, new_id
from synapse.errors import ToolError, Unavailable
from synapse.server.approvals import SYSTEM
from synapse.server.jobs import Conflict, Job, JobKind
from synapse.store.tables.media import requests as table
from synapse.store.tables.server import approvals

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

KIND = "media-request"
#: Begins the id of every run that is about a request.
RUN_PREFIX = "request-"

#: A request's state for each way in which its approval can end.
_STATES: dict[str, State] = {
    "approved": "approved",
    "declined": "denied",
    "expired": "expired",
    "cancelled": "cancelled",
}


def install(runtime: Runtime) -> None:
    """Register the kind of run and the periodic tasks, if any media service is set up."""
    media = find_media_cartridge(runtime.synapse.registry.cartridges)
    if media is None:
        return
    processor = RequestProcessor(runtime, media)
    runtime.kinds[KIND] = JobKind(processor.hold_approval, on_result=processor.run_ended)
    runtime.worker.repeat(1, processor.sync_approvals)
    runtime.worker.repeat(2, processor.add_due)
    if not runtime.synapse.settings.get("DISCORD_TOKEN"):
        runtime.worker.repeat(1, processor.forward_to_webhook)
    runtime.worker.every("media-pruning", 86400, media.announcements.prune)
    if seconds := media.services.options.watchdog_seconds:
        runtime.worker.every("media-watchdog", seconds, Watchdog(media, runtime.synapse.db).check)


class RequestProcessor:
    """Moves media requests through approval and adding. Several processes may run one; each change is made once."""

    def __init__(self, runtime: Runtime, media: MediaCartridge) -> None:
        self._runtime = runtime
        self._db = runtime.synapse.db
        self._fulfilment = media.fulfilment
        self._announcements = media.announcements
        self.get = media.fulfilment.get

    async def forward_to_webhook(self) -> None:
        """Give the webhook the announcements, where there is no Discord bot to post them."""

        def forward(connection: sa.Connection) -> None:
            for message in messages:
                if self._announcements.mark_forwarded(connection, message):
                    to = f"For {', '.join(message.mentions)}: " if message.destination == "private" else ""
                    self._runtime.webhooks.add(connection, to + message.text, f"media:{message.key}", None)

        if messages := await self._announcements.unforwarded():
            await self._db.write(forward)

    async def sync_approvals(self) -> None:
        """Start the runs of new requests, record decisions, and cancel the runs that need no decision any more."""
        query = sa.select(table.c.id, table.c.run_id, table.c.status)
        query = query.outerjoin(approvals, approvals.c.run_id == table.c.run_id)
        pending = table.c.status == "pending"
        unfiled = pending & table.c.run_id.is_(None)
        decided = pending & (approvals.c.status != "pending")
        overtaken = ~pending & (approvals.c.status == "pending")
        for row in await self._db.rows(query.where(unfiled | decided | overtaken).order_by(table.c.id)):
            if row.run_id is None:
                await self._start_run(await self.get(row.id))
            elif row.status == "pending":
                await self._record_decision(row.id)
            else:
                try:
                    await self._runtime.cancel(row.run_id, SYSTEM)
                except Conflict:
                    continue

    async def _start_run(self, request: Request) -> None:
        caller, name = next(iter(request.wanted_by.items()))
        run = RunRequest(
            f"Request #{request.id}: {request.label}", Caller(caller, "requester", name), _run_id(request)
        )
        claim = table.update().where(table.c.id == request.id, table.c.run_id.is_(None)).values(run_id=run.id)
        await self._runtime.submit(run, KIND, request.id, also=lambda c: bool(c.execute(claim).rowcount))

    async def hold_approval(self, context: Context, job: Job) -> HandlerResult:
        """Wait for a moderator's decision, and then add the request."""
        request = await self.get(job.data)
        tool, arguments = _add_tool(request), add_arguments(request)
        reason = f"Request #{request.id}: {context.caller.name} asks for {request.label}."
        asking = context.child("confirm")
        await asking.step(
            "ask", lambda: context.gate.confirm(asking, tool, arguments, "write", "moderator", reason)
        )
        await self._record_decision(request.id)
        request = await self.add(request.id)
        trouble = "" if request.tracked else request.trouble or ""
        return HandlerResult(f"{request.label}: {request.summary}. {trouble}".strip(), source="function")

    async def run_ended(self, job: Job, _result: Result) -> None:
        """Cancel a request whose run ended before its approval was stored."""
        await self._record_decision(job.data)
        await self._end(job.data, table.c.status == "pending", None)

    async def decide(self, request_id: int, approve: bool, caller: Caller, reason: str = "") -> Request:
        """Decide a request's approval, and add it. Raise `Conflict` if it is already decided."""
        request, note = await self.get(request_id), checked_note(reason)
        if request.status == "pending":
            if request.run_id is None:
                await self._start_run(request)
                request = await self.get(request_id)
            assert request.run_id
            if not (filed := await self._runtime.approvals.pending(run_id=request.run_id)):
                await self._runtime.wait(request.run_id)
                filed = await self._runtime.approvals.pending(run_id=request.run_id)
            if filed:
                # The reason is stored first, since any worker may be the one that records the decision.
                await self._db.execute(
                    table.update().filter_by(id=request_id, status="pending").values(detail=note)
                )
                await self._runtime.approvals.decide(filed[0].id, approve, caller)
                await self._record_decision(request_id)
                return await self.add(request_id)
            await self._record_decision(request_id)
        raise Conflict(f"Request #{request_id} is already {(await self.get(request_id)).status}.")

    async def give_up(self, request_id: int, caller: Caller) -> None:
        """Cancel an approved request that could not be added."""
        if not await self._end(request_id, UNSENT, caller.id):
            raise Conflict(f"Request #{request_id} is no longer waiting to be added.")

    async def _end(self, request_id: int, only_if: sa.ColumnElement[bool], by: str | None) -> bool:
        def end(connection: sa.Connection) -> bool:
            request_store.lock(connection)
            if found := request_store.find(connection, table.c.id == request_id, only_if):
                self._fulfilment.decide(connection, found[0], "cancelled", by)
            return bool(found)

        return await self._db.write(end)

    async def _record_decision(self, request_id: int) -> None:
        def record(connection: sa.Connection) -> None:
            request_store.lock(connection)
            request = request_store.get(connection, request_id)
            if request is None or request.status != "pending":
                return
            query = sa.select(approvals.c.status, approvals.c.decided_by).filter_by(run_id=request.run_id)
            if (filed := connection.execute(query).first()) and filed.status in _STATES:
                by = None if filed.decided_by == SYSTEM.id else filed.decided_by
                reason = request.detail if filed.status == "declined" else None
                self._fulfilment.decide(connection, request, _STATES[filed.status], by, reason)

        await self._db.write(record)

    async def add_due(self) -> None:
        await asyncio.gather(*map(self.add, await self._fulfilment.due()))

    async def add(self, request_id: int) -> Request:
        """Try to add an approved request, as an audited call in the name of whoever approved it."""
        return await self._fulfilment.send(request_id, self._call_add_tool)

    async def _call_add_tool(self, request: Request, arguments: dict[str, Any]) -> None:
        tool = _add_tool(request)
        run = RunRequest(
            f"Add {request.label}", Caller(request.decided_by or SYSTEM.id, "moderator"), _run_id(request)
        )
        outcome = await self._runtime.synapse.runner.call(
            run, tool, arguments, grants=(Grant("admin", tool=tool),)
        )
        if not outcome.ok:
            raise (Unavailable if outcome.status in ("unavailable", "timeout") else ToolError)(outcome.error)


def _run_id(request: Request) -> str:
    return f"{RUN_PREFIX}{request.id}-{new_id()[:8]}"


def _add_tool(request: Request) -> str:
    return f"{request.service.lower().replace(' ', '_')}_add_{request.kind}"
