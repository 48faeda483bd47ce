"""The board: each caller's pinned answers, refreshed by their functions with no model call."""

from __future__ import annotations

import asyncio
import builtins
import time
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.agent.prompts import prompt_file
from synapse.core import Caller, Context, Result, RunRequest
from synapse.core.run import HandlerResult, new_id
from synapse.errors import RequestError, SynapseError
from synapse.functions.types import Version
from synapse.runs.conversations import BOARD_SESSIONS
from synapse.server import pins
from synapse.server.check_conditions import has_verdict
from synapse.server.jobs import Job, JobKind
from synapse.server.pinned_calls import PinnedCall, Threshold, run_pinned
from synapse.server.pins import Pin
from synapse.server.schedule_views import Schedule
from synapse.server.ticks import PROMPTS

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

KIND = "pin"
#: How the id of a refresh's run starts.
REFRESH_RUNS = "pin-"

_AT_ONCE = 4
_REFRESH_SECONDS = 300


class Board:
    """Pins answers and refreshes them. A caller reaches only their own pins."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._synapse = runtime.synapse
        self._db = runtime.synapse.db
        self._refreshing: dict[str, asyncio.Task[None]] = {}
        runtime.kinds[KIND] = JobKind(work=self._answer_by_function)

    async def list(self, caller: Caller) -> builtins.list[Pin]:
        """Return the caller's pins, in their order."""
        return await self._db.read(lambda connection: pins.list_pins(connection, caller))

    async def get(self, pin_id: str, caller: Caller) -> Pin:
        """Return one pin, or raise `NotFound`."""
        return await self._db.read(lambda connection: pins.get(connection, pin_id, caller))

    async def history(self, pin_id: str, caller: Caller) -> builtins.list[tuple[float, float | None]]:
        """Return the charted figure at each refresh, oldest first. It is None where a refresh did not have it."""
        return await self._db.read(lambda connection: pins.history(connection, pin_id, caller))

    async def pin_request(self, request: str, caller: Caller, every: int = pins.DEFAULT_EVERY) -> Pin:
        """Answer a request with a function, which a model writes if there is none, and pin that answer."""
        await self._db.read(lambda connection: pins.check_room(connection, caller))
        run = RunRequest(request, caller, session_id=BOARD_SESSIONS + new_id(), confirm_writes=True)
        result = await self._runtime.ask(replace(run, instructions=prompt_file(PROMPTS / "pin.md")), KIND)
        if await self._synapse.audit.entries(limit=1, run_id=run.id, status="unanswered"):
            raise RequestError(
                "This request would change something, and only an answer that reads can be pinned."
            )
        if result.status != "done":
            raise RequestError(f"There is no answer to pin. {result.error or ''}".strip())
        stored = await self._runtime.find(run.id, caller)
        if not (found := await self._db.read(lambda connection: pins.call_of(connection, stored))):
            raise RequestError("The model answered without a function, so nothing could refresh this answer.")
        return await self._add(*found, stored.host, caller, every)

    async def _answer_by_function(self, context: Context, _: Job) -> HandlerResult:
        return await self._synapse.answer(replace(context, transcript=None, approve=None, ask_user=None))

    async def pin_run(self, run_id: str, caller: Caller, every: int = pins.DEFAULT_EVERY) -> Pin:
        """Pin a run's answer, if it changed nothing. Pinning the same call again returns the pin that there is."""
        run = await self._runtime.find(run_id, caller)
        if run.status != "done":
            raise RequestError("Only a run that is done has an answer to pin.")
        entries = await self._synapse.audit.entries(
            limit=1000, run_id=run.id, writes_only=True, phase="outcome"
        )
        if wrote := next((entry for entry in entries if entry.status != "invalid"), None):
            raise RequestError(
                f"This run called {wrote.tool}, and only an answer that just reads can be pinned."
            )
        if not (found := await self._db.read(lambda connection: pins.call_of(connection, run))):
            if not await self._db.read(lambda connection: pins.stands_alone(connection, run)):
                raise RequestError(
                    "This answer depends on earlier turns. Ask the whole question, and pin that."
                )
            return await self.pin_request(run.request, caller, every)
        return await self._add(*found, run.host, caller, every)

    async def _add(self, version: Version, call: PinnedCall, about: str, caller: Caller, every: int) -> Pin:
        if known := await self._db.read(lambda connection: pins.find_call(connection, call, about, caller)):
            return known
        pin_id, host = new_id()[:12], about if self._is_local(version) else None
        place = {"host": host, "workspace": version.workspace}
        first = await self._run(pin_id, call, caller) if self._is_here(host, version.workspace) else None
        if first and first.status != "done":
            raise RequestError(f"This answer cannot be refreshed, so it was not pinned. {first.error}")

        def add(connection: sa.Connection) -> None:
            pins.add(
                connection,
                pin_id,
                call,
                caller,
                every=every,
                next_at=time.time() + every if first else 0,
                **place,
            )
            if first:
                pins.record(connection, pin_id, first)

        await self._db.write(add)
        return await self.get(pin_id, caller)

    def _is_local(self, version: Version) -> bool:
        tools = map(self._synapse.registry.tools.get, version.tools)
        return any(tool.place != "anywhere" for tool in tools if tool)

    def _is_here(self, host: str | None, workspace: str | None) -> bool:
        here = self._synapse.scope.workspace
        return host in (None, here.host) and workspace in (None, here.id)

    async def change(self, pin_id: str, caller: Caller, **values: Any) -> Pin:
        """Set a pin's `title`, `every`, `figure` or `position`."""
        if "title" in values:
            values["title"] = self._synapse.secrets.mask(values["title"])
        await self._db.write(lambda connection: pins.change(connection, pin_id, caller, **values))
        return await self.get(pin_id, caller)

    async def remove(self, pin_id: str, caller: Caller) -> None:
        """Delete a pin and its history. A check that was made from it stays."""
        await self._db.write(lambda connection: pins.remove(connection, pin_id, caller))

    async def refresh(self, pin_id: str, caller: Caller) -> Pin:
        """Refresh a pin now. One that belongs to another machine is made due, for the worker there."""
        row = await self._db.read(lambda connection: pins.stored(connection, pin_id, caller))
        here = self._is_here(row.host, row.workspace)
        await self._db.execute(pins.set_due(row, time.time() + row.every if here else 0))
        if here:
            await asyncio.shield(self._start(row))
        return await self.get(pin_id, caller)

    async def refresh_due(self) -> None:
        """Start the refreshes that are due on this machine. Of several workers, one takes each."""
        for row in await self._db.rows(pins.due(self._synapse.scope.workspace)):
            has_room = row.id not in self._refreshing and len(self._refreshing) < _AT_ONCE
            if has_room and await self._db.execute(pins.set_due(row, time.time() + row.every)):
                self._start(row)

    async def close(self) -> None:
        """Cancel the refreshes that are under way."""
        tasks = list(self._refreshing.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, row: Any) -> asyncio.Task[None]:
        if row.id not in self._refreshing:
            task = self._refreshing[row.id] = asyncio.create_task(self._refresh(row))
            task.add_done_callback(lambda _: self._refreshing.pop(row.id))
        return self._refreshing[row.id]

    async def _refresh(self, row: Any) -> None:
        if caller := await self._runtime.tokens.present(Caller(row.caller, row.role)):
            result = await self._run(row.id, PinnedCall(**row.call), caller)
        else:
            result = Result(status="error", error=f"{row.caller} is revoked or has expired.")
        await self._db.write(lambda connection: pins.record(connection, row.id, result))

    async def _run(self, pin_id: str, call: PinnedCall, caller: Caller) -> Result:
        """Run a pinned call in this process, as a run that belongs to no conversation."""
        run = RunRequest(call.request, caller, id=REFRESH_RUNS + new_id(), session_id=BOARD_SESSIONS + pin_id)
        async with self._synapse.runner.open(run, verify_caller=self._runtime.tokens.present) as active:
            try:
                async with asyncio.timeout(_REFRESH_SECONDS):
                    active.ending = await run_pinned(self._synapse, active.context, call)
            except TimeoutError:
                active.ending = SynapseError(f"The refresh was stopped at its limit of {_REFRESH_SECONDS} s.")
            except SynapseError as error:
                active.ending = error
        assert active.result
        return active.result

    async def add_check(
        self,
        pin_id: str,
        caller: Caller,
        *,
        above: float | None = None,
        below: float | None = None,
        cron: str = "*/5 * * * *",
        timezone: str | None = None,
    ) -> Schedule:
        """Schedule a check of a pin's figure. With no limit, it alerts on a yes, or else on any change."""
        pin = await self.get(pin_id, caller)
        if pin.schedule_id:
            raise RequestError("This pin already has a check. Remove that schedule to make another.")
        if above is not None and below is not None:
            raise RequestError("Give a limit above or below, not both.")
        threshold, value = None, below if above is None else above
        if value is not None:
            if pin.figure is None:
                raise RequestError("This answer has no figure to set a limit on.")
            threshold = Threshold(replace(pin.figure, value=value), above is not None)
        watches = not threshold and not has_verdict(pin.answer or "")
        event = f"is {threshold}" if threshold else "changes" if watches else "says yes"
        row = await self._db.read(lambda connection: pins.stored(connection, pin_id, caller))
        pinned = {"call": row.call, "threshold": threshold and asdict(threshold), "watches": watches}
        request = f"tell me when “{pin.title}” {event}"
        schedule = await self._runtime.schedules.add(
            cron, request, caller, kind="check", host=pin.host, timezone=timezone, pinned=pinned
        )
        await self.change(pin_id, caller, schedule_id=schedule.id)
        return schedule
