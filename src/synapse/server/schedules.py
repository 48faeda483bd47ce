"""Requests that are asked on a cron schedule, and what their answers send to a webhook."""

from __future__ import annotations

import asyncio
import os
import time
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from synapse.agent.prompts import prompt_file
from synapse.core import LOCAL, Approval, Caller, Result, Role, RunRequest
from synapse.core.run import new_id
from synapse.errors import ConfigError, Denied, NotFound, RequestError
from synapse.server.check_conditions import CLEAR, FAILING, HOLDS, condition, kind_of
from synapse.server.jobs import Job, JobKind
from synapse.server.webhooks import check_url
from synapse.store.tables.server import jobs, schedules

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

KIND = "schedule"
MAX_SCHEDULES = 1000

_PROMPTS = Path(__file__).parent / "prompts"
# A run that is only slow is no failure until it has missed a tick and taken this long.
_STUCK_SECONDS = 600


@dataclass(frozen=True)
class Schedule:
    """A request on a cron schedule. `state` classifies its last answer: holds, clear, failing or answered."""

    id: str
    cron: str
    timezone: str
    request: str
    kind: Literal["check", "report"]
    caller: str
    role: Role
    host: str
    #: Whether it has a webhook of its own. The address is a secret.
    webhook: bool
    paused: bool
    next_at: float
    last_run_id: str | None
    state: str | None
    created_at: float


def next_time(cron: str, timezone: str, after: float) -> float:
    """Return when a schedule is next due."""
    from croniter import croniter

    try:
        zone = ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise RequestError(f"There is no time zone {timezone!r}. Use a name like Europe/Paris.") from None
    try:
        return float(croniter(cron, datetime.fromtimestamp(after, zone)).get_next(float))
    except Exception:  # croniter lets several kinds through for odd input.
        raise RequestError(
            f"{cron!r} is not a cron schedule that comes due. Give minute, hour, day, month and weekday, "
            'in quotes: "*/5 * * * *".'
        ) from None


def local_timezone() -> str:
    for name in (os.environ.get("TZ", "").lstrip(":"), os.path.realpath("/etc/localtime")):
        try:
            return ZoneInfo(name.rpartition("zoneinfo/")[2]).key
        except (KeyError, ValueError, OSError):
            continue
    return "UTC"


class Schedules:
    """Keeps schedules, starts their ticks and reports on them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.synapse.db
        runtime.kinds[KIND] = JobKind(on_result=self._report, on_approval=self._ask)

    async def add(
        self,
        cron: str,
        request: str,
        caller: Caller = LOCAL,
        *,
        kind: Literal["check", "report"] | None = None,
        webhook: str | None = None,
        host: str | None = None,
        timezone: str | None = None,
    ) -> Schedule:
        synapse, now = self._runtime.synapse, time.time()
        request = RunRequest(request).request.strip()
        if synapse.secrets.mask(request) != request:
            raise RequestError(
                "The request holds a secret, which a schedule would store and post. Put it in a cartridge's config."
            )
        cron, timezone = " ".join(cron.split()), timezone or local_timezone()
        if webhook is not None:
            if not caller.has("admin"):
                raise Denied("Only an admin may give a schedule its own webhook.")
            try:
                check_url(webhook, "The webhook")
            except ConfigError as error:
                raise RequestError(str(error)) from None
        row = {"id": new_id()[:8], "cron": cron, "timezone": timezone, "request": request, "paused": False}
        row |= {
            "kind": kind or kind_of(request),
            "caller": caller.id,
            "role": caller.role,
            "webhook": webhook,
        }
        row |= {"host": host or synapse.settings.host, "created_at": now}
        row["next_at"] = await asyncio.to_thread(next_time, cron, timezone, now)

        def add(connection: sa.Connection) -> Schedule:
            if connection.execute(sa.select(sa.func.count(schedules.c.id))).scalar_one() >= MAX_SCHEDULES:
                raise RequestError(f"The limit is {MAX_SCHEDULES:,} schedules. Remove one first.")
            return _shown(connection.execute(schedules.insert().returning(schedules), row).one())

        return await self._db.write(add)

    async def warnings(self, schedule: Schedule) -> list[str]:
        """Return warnings if a schedule has no worker or no webhook."""
        found = []
        if schedule.host not in await self._runtime.workers.hosts():
            found.append(
                f"Nothing is running on {schedule.host} to serve this schedule. "
                "Start `synapse serve` or `synapse worker` there."
            )
        if not schedule.webhook and not self._runtime.options.webhook_url:
            found.append("There is no webhook to notify. Give --webhook, or set SYNAPSE_WEBHOOK_URL.")
        return found

    async def list(self, caller: Caller = LOCAL) -> list[Schedule]:
        """Return the caller's schedules; for an admin, everyone's."""
        query = sa.select(schedules).where(_theirs(caller)).order_by(schedules.c.created_at)
        return [_shown(row) for row in await self._db.rows(query)]

    async def remove(self, schedule_id: str, caller: Caller = LOCAL) -> None:
        if not await self._db.execute(
            schedules.delete().where(schedules.c.id == schedule_id, _theirs(caller))
        ):
            raise _missing(schedule_id)

    async def pause(self, schedule_id: str, paused: bool, caller: Caller = LOCAL) -> Schedule:
        """Pause a schedule, or resume it from its next tick."""

        def change(connection: sa.Connection) -> Schedule:
            this = (schedules.c.id == schedule_id) & _theirs(caller)
            if (row := connection.execute(sa.select(schedules).where(this)).first()) is None:
                raise _missing(schedule_id)
            values = {"paused": paused, "next_at": next_time(row.cron, row.timezone, time.time())}
            return _shown(
                connection.execute(schedules.update().where(this).returning(schedules), values).one()
            )

        return await self._db.write(change)

    async def start_due(self) -> None:
        """Start each tick that is due. Any number of missed ticks result in one run."""
        busy = sa.exists().where(jobs.c.run_id == schedules.c.last_run_id).label("busy")
        due = sa.select(schedules, busy).where(schedules.c.next_at <= time.time(), ~schedules.c.paused)
        for row in await self._db.rows(due):
            await self._tick(row)

    async def _tick(self, row: Any) -> None:
        runtime = self._runtime
        later = next_time(row.cron, row.timezone, time.time())
        # Of all the workers that see this tick, the one that moves `next_at` starts it.
        take = schedules.update().where(schedules.c.id == row.id, schedules.c.next_at == row.next_at)
        take = take.values(next_at=later)
        # Under its own name, so that a tick is never the last run that `--continue` or `wrong` finds.
        creator = Caller("schedule" if row.caller == LOCAL.id else row.caller, row.role)
        caller = await runtime.tokens.present(creator)
        if caller is None or row.busy:
            trouble = await self._stuck(row) if caller else f"{row.caller} is revoked or has expired."

            def skip(connection: sa.Connection) -> None:
                if connection.execute(take).rowcount and trouble:
                    failure = Result(
                        status="error", error=trouble, run_id=row.last_run_id or "", host=row.host
                    )
                    self._record(connection, row.id, failure, key=None)

            await self._db.write(skip)
            return
        run = RunRequest(row.request, caller, instructions=prompt_file(_PROMPTS / f"{row.kind}.md"))
        await runtime.submit(
            run,
            KIND,
            {"schedule": row.id},
            about=row.host,
            also=lambda connection: connection.execute(take.values(last_run_id=run.id)).rowcount == 1,
        )

    async def _stuck(self, row: Any) -> str | None:
        for run in await self._runtime.synapse.sessions.list_runs(id=row.last_run_id, status="running"):
            served = row.host in await self._runtime.workers.hosts()
            if time.time() - run.created_at > (_STUCK_SECONDS if served else self._runtime.workers.timeout):
                return f"Run {run.id} has not ended." + (
                    "" if served else f" No worker is running on {row.host}."
                )
        return None

    async def _report(self, job: Job, result: Result) -> None:
        await self._db.write(lambda c: self._record(c, job.data["schedule"], result, f"tick:{job.run.id}"))

    def _record(self, connection: sa.Connection, schedule_id: str, result: Result, key: str | None) -> None:
        this = schedules.c.id == schedule_id
        row = connection.execute(sa.select(schedules).where(this).with_for_update()).first()
        if row is None:
            return
        state = (
            FAILING
            if result.status != "done"
            else condition(result.answer)
            if row.kind == "check"
            else "sent"
        )
        connection.execute(schedules.update().where(this).values(state=state))
        if state == (row.state or CLEAR) and (row.kind == "check" or key is None):
            return
        heading = _heading(row.kind, row.state, state)
        text = (
            f"{heading}: {row.request} ({result.host})\n{result.error if state == FAILING else result.answer}"
        )
        data = {
            "schedule": row.id,
            "request": row.request,
            "state": _state(state),
            "result": result.to_json(),
        }
        self._runtime.webhooks.add(connection, text, key, data, row.webhook)

    async def _ask(self, job: Job, approval: Approval) -> None:
        text = (
            f"Needs approval: {job.run.request}\n{approval}\n"
            f"Decide with `synapse approvals approve {approval.id}` or `synapse approvals deny {approval.id}`."
        )

        def add(connection: sa.Connection) -> None:
            url = connection.scalar(
                sa.select(schedules.c.webhook).where(schedules.c.id == job.data["schedule"])
            )
            self._runtime.webhooks.add(
                connection, text, f"approval:{approval.id}", {"approval": approval.to_json()}, url
            )

        await self._db.write(add)


def _heading(kind: str, before: str | None, state: str) -> str:
    if state == FAILING:
        return "Failed"
    if kind == "report":
        return "Report"
    if state == HOLDS:
        return "Alert"
    if before == FAILING:
        return "Working again"
    return "Resolved" if state == CLEAR else "Changed" if before else "First answer"


def _state(state: str | None) -> str | None:
    return state if state in (None, HOLDS, CLEAR, FAILING) else "answered"


def _shown(row: Any) -> Schedule:
    given = {item.name: getattr(row, item.name) for item in fields(Schedule)}
    return Schedule(**{**given, "webhook": bool(row.webhook), "state": _state(row.state)})


def _theirs(caller: Caller) -> sa.ColumnElement[bool]:
    return sa.true() if caller.has("admin") else schedules.c.caller == caller.id


def _missing(schedule_id: str) -> NotFound:
    return NotFound(f"There is no schedule {schedule_id}. See `synapse schedule list`.")
