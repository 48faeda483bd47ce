"""`Schedule`: a stored schedule as its users see it, with whatever keeps it from working."""

from __future__ import annotations

import time
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa

from synapse.core import Caller, Role
from synapse.server.check_conditions import CLEAR, FAILING, HOLDS, Kind
from synapse.server.ticks import SENT, watches
from synapse.store.tables.server import jobs, schedules

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

ScheduleStatus = Literal["ok", "alerting", "unknown"]

_MAX_ANSWER_CHARS = 4000
_OVERDUE_SECONDS = 120
_STATUSES: dict[str | None, ScheduleStatus] = {CLEAR: "ok", SENT: "ok", HOLDS: "alerting"}


@dataclass(frozen=True)
class ScheduleProblem:
    """Something that keeps a schedule from running, or its messages from arriving."""

    code: Literal["revoked", "no_worker", "approval", "no_webhook", "delivery"]
    text: str


@dataclass(frozen=True)
class Schedule:
    """A request on a cron schedule."""

    id: str
    cron: str
    timezone: str
    request: str
    kind: Kind
    #: Whether it is a check that compares each answer with the last.
    watches: bool
    caller: str
    role: Role
    host: str
    #: Whether it has a webhook of its own. The address is a secret.
    webhook: bool
    paused: bool
    next_at: float
    last_run_id: str | None
    status: ScheduleStatus
    #: How the last answer read: holds, clear, failing or answered.
    state: str | None
    #: The last answer, which a failed run leaves as it was.
    answer: str | None
    answered_at: float | None
    #: When the last run ended, and why it gave no answer.
    checked_at: float | None
    error: str | None
    #: The last change that was notified, as lines after "- " and "+ ".
    difference: str | None
    changed_at: float | None
    problems: list[ScheduleProblem]
    created_at: float


def status_of(state: str | None) -> ScheduleStatus:
    """Map a stored state to ok, alerting or unknown."""
    return _STATUSES.get(state, "unknown")


def public_state(state: str | None) -> str | None:
    """Map a stored state to holds, clear, failing or answered."""
    return state if state in (None, HOLDS, CLEAR, FAILING) else "answered"


async def describe(runtime: Runtime, where: sa.ColumnElement[bool]) -> list[Schedule]:
    """Return the schedules that match, oldest first."""
    waits = sa.exists().where(jobs.c.run_id == schedules.c.last_run_id, jobs.c.state == "waiting")
    query = sa.select(schedules, waits.label("waits")).where(where).order_by(schedules.c.created_at)
    rows = await runtime.synapse.db.rows(query)
    hosts, failures = await runtime.workers.hosts(), await runtime.webhooks.failures()
    has_default = (await runtime.webhooks.default()).source is not None
    revoked = {
        name for name in {row.caller for row in rows} if not await runtime.tokens.present(Caller(name))
    }

    def problems(row: Any) -> list[ScheduleProblem]:
        found = []
        if row.caller in revoked:
            text = f"Its owner, {row.caller}, is revoked or has expired, so it does not run."
            found.append(ScheduleProblem("revoked", text))
        if row.host not in hosts:
            found.append(
                ScheduleProblem("no_worker", f"Nothing is running on {row.host} to serve this schedule.")
            )
        if row.waits:
            found.append(
                ScheduleProblem("approval", "Its last run waits for an approval, and holds later ones back.")
            )
        if not row.webhook and not has_default:
            found.append(ScheduleProblem("no_webhook", "There is no webhook, so nobody is told."))
        elif error := failures.get(row.webhook or ""):
            found.append(
                ScheduleProblem("delivery", f"The last message did not arrive: the webhook {error}.")
            )
        return found

    return [_from_row(row, problems(row)) for row in rows]


def _from_row(row: Any, problems: list[ScheduleProblem]) -> Schedule:
    stalled = any(problem.code in ("revoked", "approval") for problem in problems)
    overdue = not row.paused and row.next_at < time.time() - _OVERDUE_SECONDS
    state = FAILING if stalled or overdue else row.state
    answer = row.answer
    derived: dict[str, Any] = {
        "watches": watches(row.kind, row.request, row.pinned),
        "webhook": bool(row.webhook),
        "status": status_of(state),
        "state": public_state(state),
        "answer": f"{answer[:_MAX_ANSWER_CHARS]}…" if len(answer or "") > _MAX_ANSWER_CHARS else answer,
        "problems": problems,
    }
    stored = {item.name: getattr(row, item.name) for item in fields(Schedule) if item.name not in derived}
    return Schedule(**stored, **derived)
