"""Stores schedules, starts their runs when they are due, and reports the results to a webhook."""

from __future__ import annotations

import asyncio
import builtins
import functools
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.core import LOCAL, Approval, Caller, Result, RunRequest
from synapse.core.run import new_id
from synapse.errors import Denied, NotFound, RequestError
from synapse.server import ticks
from synapse.server.check_conditions import FAILING, Kind, kind_of
from synapse.server.cron import check_cron, local_timezone, next_time
from synapse.server.jobs import Job, JobKind
from synapse.server.schedule_views import Schedule, describe, public_state, status_of
from synapse.server.ticks import Tick
from synapse.server.webhooks import checked_address
from synapse.store.tables.server import jobs, schedules

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

KIND = "schedule"
MAX_SCHEDULES = 1000

# A run that is only slow is no failure until it has missed a tick and taken this long.
_STUCK_SECONDS = 600
# Workers' clocks may differ by this much without a tick being planned a second time.
_CLOCK_SKEW_SECONDS = 120
_REPLAN_SECONDS = 10


class Schedules:
    """Adds, changes and runs schedules. A caller reaches their own, and an admin everyone's."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._synapse = synapse = runtime.synapse
        self._db = synapse.db
        self._replan_at = 0.0
        ticks.add_tools(synapse)
        runtime.kinds[KIND] = JobKind(
            work=lambda context, job: ticks.answer(synapse, context, Tick(**job.data)),
            on_result=self._on_result,
            on_approval=self._on_approval,
        )

    async def add(
        self,
        cron: str,
        request: str,
        caller: Caller = LOCAL,
        *,
        kind: Kind | None = None,
        webhook: str | None = None,
        host: str | None = None,
        timezone: str | None = None,
        pinned: dict[str, Any] | None = None,
    ) -> Schedule:
        """Run a request once with the caller's rights, and store it with that outcome.

        Raise `RequestError`, and store nothing, if those rights are not enough for it.
        """
        request = RunRequest(request).request.strip()
        if self._synapse.secrets.mask(request) != request:
            raise RequestError(
                "The request holds a secret, which a schedule would store and post. Put it in a cartridge's config."
            )
        cron, timezone = check_cron(cron), timezone or local_timezone()
        await asyncio.to_thread(next_time, cron, timezone, time.time())
        await self._db.read(_check_room)
        kind, host = kind or kind_of(request), host or self._synapse.settings.host
        tick = Tick(new_id()[:8], kind, ticks.watches(kind, request, pinned), None, pinned, first=True)
        row: dict[str, Any] = {"id": tick.schedule, "cron": cron, "timezone": timezone, "request": request}
        row |= {"kind": kind, "caller": caller.id, "role": caller.role, "host": host, "pinned": pinned}
        row |= {"paused": False, "webhook": _own_webhook(webhook, caller), "created_at": time.time()}
        result = await self._first_run(tick, request, caller, host)

        def add(connection: sa.Connection) -> None:
            _check_room(connection)
            due = {"next_at": next_time(cron, timezone, time.time()), "last_run_id": result and result.run_id}
            connection.execute(schedules.insert(), {**row, **due})
            if result:
                self._record(connection, tick, result, f"tick:{result.run_id}")

        await self._db.write(add)
        await self._audit(caller, "add", tick.schedule, request, cron=cron, timezone=timezone)
        return await self.get(tick.schedule, caller)

    async def _first_run(self, tick: Tick, request: str, caller: Caller, host: str) -> Result | None:
        """Run a new schedule on its host's worker, or else here. Return None if its host is out of reach."""
        runtime, synapse = self._runtime, self._synapse
        # A request such as "clean up the cache" is meant for its hour, so this run stops before any change.
        run = replace(_run_of(tick, request, _acting(caller)), confirm_writes=tick.kind == "report")
        if host in await runtime.workers.hosts():
            await runtime.submit(run, KIND, vars(tick), about=host)
            result = await runtime.wait(run.id)
        elif host == synapse.settings.host:
            result = await synapse.runner.run(run, lambda context: ticks.answer(synapse, context, tick))
        else:
            return None
        if status_of(ticks.outcome_of(tick, None, result).state) != "unknown":
            return result
        entries = await synapse.audit.entries(limit=1000, run_id=run.id)
        if asked := next((entry for entry in entries if entry.status == "unanswered"), None):
            error = f"The first run stopped before {asked.tool}, which can change things. Later runs go on, or ask."
            return replace(result, error=error)
        refusal = next((entry.detail["error"] for entry in entries if entry.phase == "refusal"), None)
        is_down = any(entry.status in ("unavailable", "timeout") for entry in entries)
        if refusal or (tick.kind == "check" and not caller.has("admin") and not is_down):
            reason = refusal or result.error or f"Its answer says neither yes nor no: {result.answer[:300]}"
            raise RequestError(
                f"The schedule was not added: its first run failed with a {caller.role}'s rights. {reason}"
            )
        return result

    async def list(self, caller: Caller = LOCAL) -> builtins.list[Schedule]:
        """Return the schedules, oldest first."""
        return await describe(self._runtime, _theirs(caller))

    async def get(self, schedule_id: str, caller: Caller = LOCAL) -> Schedule:
        """Return one schedule, or raise `NotFound`."""
        for schedule in await describe(self._runtime, _one(schedule_id, caller)):
            return schedule
        raise _missing(schedule_id)

    async def remove(self, schedule_id: str, caller: Caller = LOCAL) -> None:
        """Delete a schedule, and cancel its unfinished run, which withdraws any approval that it waits for."""

        def remove(connection: sa.Connection) -> str:
            row = _lock(connection, schedule_id, caller)
            connection.execute(schedules.delete().where(schedules.c.id == row.id))
            if job := self._runtime.jobs.lock(connection, row.last_run_id or ""):
                self._runtime.jobs.cancel(connection, job, f"{caller.id}, who removed its schedule")
            return str(row.request)

        request = await self._db.write(remove, sync=True)
        self._runtime.queue.wake()
        await self._audit(caller, "remove", schedule_id, request)

    async def pause(self, schedule_id: str, paused: bool, caller: Caller = LOCAL) -> Schedule:
        """Pause a schedule, or resume it from its next tick."""
        row = await self._db.write(lambda connection: _lock(connection, schedule_id, caller))
        due = next_time(row.cron, row.timezone, time.time())
        return await self._change(row, caller, "pause" if paused else "resume", paused=paused, next_at=due)

    async def set_webhook(self, schedule_id: str, url: str | None, caller: Caller = LOCAL) -> Schedule:
        """Give a schedule its own webhook, or with None the default one. This takes an admin."""
        if not caller.has("admin"):
            raise Denied("Only an admin may change a schedule's webhook.")
        row = await self._db.write(lambda connection: _lock(connection, schedule_id, caller))
        return await self._change(row, caller, "webhook", webhook=_own_webhook(url, caller))

    async def test_webhook(self, schedule_id: str, caller: Caller = LOCAL) -> str | None:
        """Post a test message to where a schedule reports. Return why it did not arrive, or None."""
        row = await self._db.write(lambda connection: _lock(connection, schedule_id, caller))
        return await self._runtime.webhooks.test(
            f"Test: messages about “{row.request}” arrive here.", row.webhook
        )

    async def _change(self, row: Any, caller: Caller, action: str, **values: Any) -> Schedule:
        await self._db.execute(schedules.update().where(schedules.c.id == row.id).values(values))
        await self._audit(caller, action, row.id, row.request)
        return await self.get(row.id, caller)

    async def _audit(self, caller: Caller, action: str, schedule_id: str, request: str, **more: str) -> None:
        await self._synapse.audit.record_change(
            caller,
            self._synapse.settings.host,
            f"schedule.{action}",
            schedule=schedule_id,
            request=request,
            **more,
        )

    async def start_due(self) -> None:
        """Start each tick that is due. Any number of missed ticks result in one run."""
        if time.monotonic() >= self._replan_at:
            self._replan_at = time.monotonic() + _REPLAN_SECONDS
            await self._replan()
        busy = sa.exists().where(jobs.c.run_id == schedules.c.last_run_id).label("busy")
        due = sa.select(schedules, busy).where(schedules.c.next_at <= time.time(), ~schedules.c.paused)
        for row in await self._db.rows(due):
            await self._start(row)

    async def _replan(self) -> None:
        """Bring forward each tick that was planned by a clock that has since been set back."""
        now, soonest = time.time(), functools.cache(next_time)
        columns = schedules.c["id", "cron", "timezone", "next_at"]
        rows = await self._db.rows(sa.select(*columns).where(schedules.c.next_at > now + _CLOCK_SKEW_SECONDS))
        late = await asyncio.to_thread(
            lambda: [
                row
                for row in rows
                if row.next_at > soonest(row.cron, row.timezone, now + _CLOCK_SKEW_SECONDS)
            ]
        )
        for row in late:
            await self._db.execute(_unmoved(row).values(next_at=next_time(row.cron, row.timezone, now)))

    async def _start(self, row: Any) -> None:
        # Of all the workers that see this tick, the one that moves `next_at` starts it.
        take = _unmoved(row).values(next_at=next_time(row.cron, row.timezone, time.time()))
        tick = Tick(
            row.id, row.kind, ticks.watches(row.kind, row.request, row.pinned), row.answer, row.pinned
        )
        caller = await self._runtime.tokens.present(_acting(Caller(row.caller, row.role)))
        if caller is None or row.busy:
            trouble = await self._stuck(row) if caller else f"{row.caller} is revoked or has expired."

            def skip(connection: sa.Connection) -> None:
                if connection.execute(take).rowcount and trouble:
                    failure = Result(
                        status="error", error=trouble, run_id=row.last_run_id or "", host=row.host
                    )
                    self._record(connection, tick, failure, key=None)

            await self._db.write(skip)
            return
        run = _run_of(tick, row.request, caller)
        await self._runtime.submit(
            run,
            KIND,
            vars(tick),
            about=row.host,
            also=lambda connection: connection.execute(take.values(last_run_id=run.id)).rowcount == 1,
            checked=True,
        )

    async def _stuck(self, row: Any) -> str | None:
        for run in await self._synapse.sessions.list_runs(id=row.last_run_id, status="running"):
            served = row.host in await self._runtime.workers.hosts()
            if time.time() - run.created_at > (_STUCK_SECONDS if served else self._runtime.workers.timeout):
                return f"Run {run.id} has not ended." + (
                    "" if served else f" No worker is running on {row.host}."
                )
        return None

    async def _on_result(self, job: Job, result: Result) -> None:
        if (tick := Tick(**job.data)).first:
            return
        read = await self._synapse.audit.entries(
            limit=1, run_id=job.run.id, tool=ticks.previous_result.__name__
        )
        await self._db.write(
            lambda c: self._record(c, tick, result, f"tick:{job.run.id}", remembers=bool(read))
        )

    def _record(
        self,
        connection: sa.Connection,
        tick: Tick,
        result: Result,
        key: str | None,
        *,
        remembers: bool = False,
    ) -> None:
        """Store a result on its schedule, and queue any notice. `key` is None for a tick that could not start."""
        this = schedules.c.id == tick.schedule
        if (row := connection.execute(sa.select(schedules).where(this).with_for_update()).first()) is None:
            return
        outcome = ticks.outcome_of(
            replace(tick, kind=row.kind), row.state, result, remembers=remembers, skipped=key is None
        )
        now = time.time()
        values: dict[str, Any] = {"state": outcome.state, "checked_at": now, "error": result.error}
        if outcome.state != FAILING:
            values |= {"answer": result.answer, "answered_at": now}
        if outcome.difference:
            values |= {"difference": outcome.difference, "changed_at": now}
        connection.execute(schedules.update().where(this).values(values))
        if outcome.heading and not (tick.first and row.kind == "report"):
            data = {"schedule": row.id, "request": row.request, "status": status_of(outcome.state)}
            data |= {"state": public_state(outcome.state), "previous": tick.previous}
            data |= {"difference": outcome.difference or None, "result": result.to_json()}
            text = ticks.notice_text(row.request, outcome, result)
            self._runtime.webhooks.add(connection, text, key, data, row.webhook)

    async def _on_approval(self, job: Job, approval: Approval) -> None:
        text = (
            f"Needs approval: {job.run.request}\n{approval}\n"
            f"Decide with `synapse approvals approve {approval.id}` or `synapse approvals deny {approval.id}`."
        )
        query = sa.select(schedules.c.webhook).where(schedules.c.id == job.data["schedule"])

        def add(connection: sa.Connection) -> None:
            if row := connection.execute(query).first():
                data = {"approval": approval.to_json()}
                self._runtime.webhooks.add(connection, text, f"approval:{approval.id}", data, row.webhook)

        await self._db.write(add)


def _run_of(tick: Tick, request: str, caller: Caller) -> RunRequest:
    return RunRequest(request, caller, session_id=f"schedule-{tick.schedule}", instructions=tick.instructions)


def _acting(owner: Caller) -> Caller:
    """Return the caller that a tick runs as.

    The local user is renamed, so that a tick is never the last run that `--continue` or `wrong` finds.
    """
    return Caller("schedule", owner.role) if owner.id == LOCAL.id else owner


def _own_webhook(url: str | None, caller: Caller) -> str | None:
    if url is not None and not caller.has("admin"):
        raise Denied("Only an admin may give a schedule its own webhook.")
    return None if url is None else checked_address(url)


def _check_room(connection: sa.Connection) -> None:
    if connection.execute(sa.select(sa.func.count(schedules.c.id))).scalar_one() >= MAX_SCHEDULES:
        raise RequestError(f"The limit is {MAX_SCHEDULES:,} schedules. Remove one first.")


def _lock(connection: sa.Connection, schedule_id: str, caller: Caller) -> Any:
    row = connection.execute(sa.select(schedules).where(_one(schedule_id, caller)).with_for_update()).first()
    if row is None:
        raise _missing(schedule_id)
    return row


def _unmoved(row: Any) -> sa.Update:
    return schedules.update().where(schedules.c.id == row.id, schedules.c.next_at == row.next_at)


def _theirs(caller: Caller) -> sa.ColumnElement[bool]:
    return sa.true() if caller.has("admin") else schedules.c.caller == caller.id


def _one(schedule_id: str, caller: Caller) -> sa.ColumnElement[bool]:
    return (schedules.c.id == sa.literal(schedule_id, schedules.c.caller.type)) & _theirs(caller)


def _missing(schedule_id: str) -> NotFound:
    return NotFound(f"There is no schedule {schedule_id}. See `synapse schedule list`.")
