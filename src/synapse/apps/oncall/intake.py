"""Receives alerts, queues their investigations, and sends the reports.

Alerts with the same name run one at a time, so that in an alert storm the rest reuse the function learned from
the first.
"""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import sqlalchemy as sa

from synapse.apps.oncall import alerts, permissions, repository
from synapse.apps.oncall.repository import BRIEF, Action, Investigation, Status
from synapse.apps.oncall.settings import AlertSettings
from synapse.core import Approval, Result
from synapse.server.jobs import Job
from synapse.store.search import has_words
from synapse.store.tables.oncall import investigations as table
from synapse.store.tables.server import jobs, notices

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

KIND = "investigation"

_POSTGRES_LOCK = 0x53594F41
_HOUR = 3600
_AT_ONCE = 500


@dataclass
class AlertReceipt:
    """What became of a notification's alerts. `started` holds the ids of the new investigations."""

    started: list[str] = field(default_factory=list)
    duplicates: int = 0
    resolved: int = 0
    ignored: int = 0
    over_limit: int = 0


class Investigations:
    """Stores and starts investigations. All state is in the store, so any worker can handle any of them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._synapse = runtime.synapse
        self._db = runtime.synapse.db
        self._options = runtime.synapse.settings.section(AlertSettings)

    async def get(self, run_id: str) -> Investigation:
        """Return one investigation, with its evidence."""
        return await self._db.read(lambda connection: repository.load(connection, run_id))

    async def latest(
        self,
        limit: int = 50,
        status: Status | None = None,
        *,
        text: str = "",
        firing: bool | None = None,
        after: str | None = None,
    ) -> list[Investigation]:
        """List investigations without their evidence, newest first, or those that follow the one with id `after`."""
        query = BRIEF.where(has_words(text, *table.c["name", "labels", "annotations", "finding", "error"]))
        if status:
            query = query.where(table.c.status == status)
        if firing is not None:
            query = query.where(table.c.resolved_at.is_(None) if firing else table.c.resolved_at.is_not(None))
        if after:  # The alerts of one notification have the same time.
            at = (await self.get(after)).created_at
            query = query.where(table.c.created_at <= at, (table.c.created_at < at) | (table.c.id > after))
        rows = await self._db.rows(query.order_by(table.c.created_at.desc(), table.c.id).limit(limit))
        return [Investigation(**row._mapping) for row in rows]

    async def receive(self, notification: alerts.Notification) -> AlertReceipt:
        """Store each new firing alert, within the limits, and start as many investigations as there is room for."""
        receipt = await self._db.write(lambda connection: self._admit(connection, notification))
        self._runtime.queue.wake()
        await self.start_due()
        return receipt

    def _lock(self, connection: sa.Connection) -> None:
        if self._db.postgres:  # SQLite has one writer anyway.
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))

    def _admit(self, connection: sa.Connection, notification: alerts.Notification) -> AlertReceipt:
        self._lock(connection)
        receipt, now = AlertReceipt(), time.time()
        recent = Counter(connection.scalars(sa.select(table.c.name).where(table.c.created_at > now - _HOUR)))
        given = sorted(
            ((alert.id, alert) for alert in notification.alerts), key=lambda a: alerts.urgency(a[1].labels)
        )
        known: set[str] = set()
        for start in range(0, len(given), _AT_ONCE):
            ids = [run_id for run_id, _ in given[start : start + _AT_ONCE]]
            known.update(connection.scalars(sa.select(table.c.id).where(table.c.id.in_(ids))))
        for run_id, alert in given:
            if (alert.status or notification.status) == "resolved":
                receipt.resolved += 1
                if run_id in known:
                    self._resolve(connection, run_id, now)
            elif run_id in known:
                receipt.duplicates += 1
            elif alert.labels.get("severity") == "none":  # Watchdog and its like fire always, by design.
                receipt.ignored += 1
            elif recent.total() >= self._options.per_hour or recent[alert.name] >= self._options.per_name:
                receipt.over_limit += 1
            else:
                connection.execute(table.insert(), self._synapse.gate.redacted_json(_new(run_id, alert, now)))
                known.add(run_id)
                recent[alert.name] += 1
                receipt.started.append(run_id)
        if receipt.over_limit:
            text = (
                f"Alerts that were not investigated: {receipt.over_limit}. The limits are {self._options.per_hour} "
                f"an hour (SYNAPSE_ALERTS_PER_HOUR) and {self._options.per_name} of one name "
                "(SYNAPSE_ALERTS_PER_NAME). This is said once an hour."
            )
            self._runtime.webhooks.add(
                connection, text, f"alert storm:{now // _HOUR:.0f}", {"type": "alert_storm"}
            )
        return receipt

    def _resolve(self, connection: sa.Connection, run_id: str, now: float) -> None:
        """Mark an alert resolved: skip its investigation if it is queued, and withdraw a fix that awaits approval."""
        this = table.update().where(table.c.id == run_id)
        connection.execute(this.where(table.c.resolved_at.is_(None)).values(resolved_at=now))
        connection.execute(this.where(table.c.status == "queued").values(status="skipped"))
        job = self._runtime.jobs.lock(connection, run_id)
        if job and connection.scalar(sa.select(table.c.status).where(table.c.id == run_id)) == "waiting":
            self._runtime.jobs.cancel(connection, job, "the alert's end")

    async def start_due(self) -> None:
        """Starts queued investigations while there is room, the most severe first."""
        rows = await self._db.rows(
            BRIEF.where(table.c.status.in_(("queued", "running"))).order_by(table.c.created_at)
        )
        busy = {row.name for row in rows if row.status == "running"}
        for row in sorted(rows, key=lambda row: alerts.urgency(row.labels)):
            if row.name not in busy and len(busy) < self._options.concurrency:
                busy.add(row.name)
                alert = Investigation(**row._mapping)
                workers = [worker.host for worker in await self._runtime.workers.live()]
                machine = permissions.machine_for(self._synapse, alert.host, workers)
                run = permissions.run_for(self._synapse, alert, machine)
                await self._runtime.submit(run, KIND, about=machine, also=partial(self._claim, alert))

    def _claim(self, alert: Investigation, connection: sa.Connection) -> bool:
        self._lock(connection)
        running = connection.scalars(sa.select(table.c.name).where(table.c.status == "running")).all()
        if alert.name in running or len(running) >= self._options.concurrency:
            return False
        queued = table.update().where(table.c.id == alert.id, table.c.status == "queued")
        return bool(connection.execute(queued.values(status="running")).rowcount)

    async def waits(self, job: Job, approval: Approval) -> None:
        """Send the report together with its pending approval."""
        spent = (await self._runtime.result(job.run.id)).model_calls

        def store(connection: sa.Connection) -> None:
            self._lock(connection)
            found = repository.load(connection, job.run.id)
            proposed = found.action["reason"] if found.action and found.action["status"] == "proposed" else ""
            action = Action(
                tool=approval.tool,
                arguments=approval.arguments,
                reason=f"{proposed} {approval.reason}".strip(),
                status="proposed",
                result="",
            )
            repository.change(connection, found.id, status="waiting", action=action, model_calls=spent)
            found = replace(found, status="waiting", action=action, model_calls=spent)
            # Where the model asked before it had a finding, the report is still to come.
            key = _report_key(found) if found.finding else f"approval:{approval.id}"
            data = {"type": "investigation", **asdict(found), "approval_id": approval.id}
            self._runtime.webhooks.add(connection, repository.report_text(found, approval.id), key, data)
            if found.resolved_at:
                self._resolve(connection, found.id, found.resolved_at)

        await self._db.write(store)
        await self.start_due()

    async def ended(self, job: Job, result: Result) -> None:
        """Send the report or, if it was already sent with an approval, the outcome of the fix."""

        def store(connection: sa.Connection) -> None:
            self._lock(connection)
            found = repository.load(connection, job.run.id)
            if found.status not in ("running", "waiting"):
                return
            found = _ended(found, result)
            changed = {name: getattr(found, name) for name in ("status", "action", "model_calls", "error")}
            repository.change(connection, found.id, **changed)
            text, key, kind = repository.report_text(found), _report_key(found), "investigation"
            if found.action and connection.scalar(sa.select(sa.exists().where(notices.c.key == key))):
                text, key, kind = (
                    f"**{found.title}**: {repository.action_text(found.action)}",
                    f"{key}:fix",
                    "action",
                )
            self._runtime.webhooks.add(connection, text, key, {"type": kind, **asdict(found)})

        await self._db.write(store)
        await self.start_due()

    async def maintain(self) -> None:
        """Free the slots of runs that are gone, delete old reports, and start what a crash left queued."""
        open_ones = table.c.status.in_(("running", "waiting")) & table.c.id.not_in(sa.select(jobs.c.run_id))
        if await self._db.rows(sa.select(table.c.id).where(open_ones).limit(1)):
            await self._db.execute(
                table.update().where(open_ones).values(status="error", error="Its run is gone.")
            )
        if days := self._runtime.options.retention_days:
            old = table.c.created_at < time.time() - days * 24 * _HOUR
            await self._db.execute(
                table.delete().where(old, table.c.status.not_in(("queued", "running", "waiting")))
            )
        await self.start_due()


def _new(run_id: str, alert: alerts.IncomingAlert, now: float) -> Investigation:
    labels = alerts.shortened(alert.labels, alerts.MAX_LABEL_CHARS)
    annotations = alerts.shortened(alert.annotations, alerts.MAX_ANNOTATION_CHARS)
    return Investigation(
        run_id, alert.name, labels, annotations, alerts.host_named(labels), alert.started, now
    )


def _ended(found: Investigation, result: Result) -> Investigation:
    status: Status = result.status if result.status in ("done", "incomplete") else "error"
    found = replace(found, status=status, model_calls=result.model_calls, error=result.error)
    if found.action and found.action["status"] == "proposed":
        outcome_unknown = "unknown" in (result.error or "")
        why = "The alert has resolved." if found.resolved_at and not outcome_unknown else result.error or ""
        found = replace(
            found,
            action={**found.action, "status": "unknown" if outcome_unknown else "withdrawn", "result": why},
        )
        if found.resolved_at and found.finding and not outcome_unknown:
            found = replace(found, status="done", error=None)
    return found


def _report_key(found: Investigation) -> str:
    return f"investigation:{found.id}"
