"""Approvals that wait in the store. A waiting run is only rows: it holds no worker, and nothing polls for it."""

from __future__ import annotations

import time
from dataclasses import dataclass, fields
from typing import Any, Literal

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import Approval, Caller, Effect, Role
from synapse.core.approvals import show_call
from synapse.core.callers import ROLES
from synapse.errors import ApprovalPending, Denied, NotFound, RunStopped
from synapse.server.engine import Engine
from synapse.server.jobs import Conflict, Job, Jobs
from synapse.server.settings import ServerSettings
from synapse.store.tables.runs import audit
from synapse.store.tables.server import approvals

_CLOCK = Caller("synapse", "admin")


@dataclass(frozen=True)
class FiledApproval:
    """One call that was put to a person. `role` is the least that may decide, and `caller` is who asked."""

    id: str
    run_id: str
    tool: str
    arguments: dict[str, Any]
    effect: Effect
    role: Role
    caller: str
    host: str
    reason: str
    status: Literal["pending", "approved", "declined", "expired", "cancelled"]
    created_at: float
    expires_at: float
    decided_by: str | None = None
    decided_at: float | None = None

    def __str__(self) -> str:
        return f"{show_call(self.tool, self.arguments)} on {self.host}"


_FILED = sa.select(*(approvals.c[item.name] for item in fields(FiledApproval)))


class Approvals:
    """Files, lists and decides approvals."""

    def __init__(self, synapse: Synapse, jobs: Jobs, engine: Engine) -> None:
        self._db = synapse.db
        self._writer = synapse.writer
        self._jobs = jobs
        self._engine = engine
        self._lifetime = synapse.settings.section(ServerSettings).approval_hours * 3600
        self._insert = self._db.insert(approvals).on_conflict_do_nothing()

    async def ask(self, job: Job, approval: Approval) -> bool:
        """The decision on a call. Until there is one, it is filed and `ApprovalPending` is raised."""
        now = time.time()
        row = {**vars(approval), "caller": approval.caller.id, "host": job.host, "status": "pending"}

        def file(connection: sa.Connection) -> FiledApproval:
            connection.execute(self._insert, {**row, "created_at": now, "expires_at": now + self._lifetime})
            return _get(connection, approval.id)

        filed = await self._writer.commit(file, sync=True)
        if filed.status == "pending":
            raise ApprovalPending(f"{filed} waits for approval {filed.id}.")
        if filed.status in ("expired", "cancelled"):
            raise RunStopped(f"{filed} was not run: its approval has {filed.status}. Ask again.")
        return filed.status == "approved"

    async def get(self, approval_id: str) -> FiledApproval:
        """An approval in any state, or `NotFound`."""
        return await self._db.read(lambda connection: _get(connection, approval_id))

    async def pending(
        self, caller: Caller | None = None, run_id: str | None = None, limit: int | None = None
    ) -> list[FiledApproval]:
        """Pending approvals, oldest first: with a caller, their own and those that they may decide."""
        query = _FILED.where(approvals.c.status == "pending", approvals.c.expires_at > time.time())
        if caller:
            roles = [role for role in ROLES if caller.has(role)]
            query = query.where(approvals.c.role.in_(roles) | (approvals.c.caller == caller.id))
        if run_id is not None:
            query = query.where(approvals.c.run_id == run_id)
        rows = await self._db.rows(query.order_by(approvals.c.created_at).limit(limit))
        return [FiledApproval(*row) for row in rows]

    async def decide(self, approval_id: str, approve: bool, caller: Caller) -> FiledApproval:
        """Decides once, and resumes the run. Every later decision is a `Conflict`."""
        filed = await self.get(approval_id)
        if not caller.has(filed.role):
            raise Denied(
                f"Deciding on {filed.tool} needs the {filed.role} role, and you are a {caller.role}."
            )
        if filed.expires_at <= time.time():
            await self._close(filed, "expired", _CLOCK)
        elif await self._close(filed, "approved" if approve else "declined", caller):
            return await self.get(approval_id)
        filed = await self.get(approval_id)
        by = f" by {filed.decided_by}" if filed.status in ("approved", "declined") else ""
        raise Conflict(f"Approval {filed.id} is already {filed.status}{by}.")

    async def expire(self) -> None:
        """Ends the runs whose approvals nobody decided in time."""
        overdue = _FILED.where(approvals.c.status == "pending", approvals.c.expires_at <= time.time())
        for row in await self._db.rows(overdue.limit(500)):
            await self._close(FiledApproval(*row), "expired", _CLOCK)

    async def _close(self, filed: FiledApproval, status: str, decider: Caller) -> bool:
        def close(connection: sa.Connection) -> bool:
            job = self._jobs.lock(connection, filed.run_id)
            now = time.time()
            update = approvals.update().where(approvals.c.id == filed.id, approvals.c.status == "pending")
            update = update.values(status=status, decided_by=decider.id, decided_at=now)
            key = connection.scalar(update.returning(approvals.c.key))
            if key is None:
                return False
            # Under the gate's own key, so that the log holds one decision, and it names who made it.
            entry = {name: getattr(filed, name) for name in ("run_id", "host", "tool", "arguments", "effect")}
            entry |= {"at": now, "key": key, "phase": "decision", "caller": decider.id, "role": decider.role}
            entry |= {"status": status, "detail": {"approval": filed.id, "asked_by": filed.caller}}
            connection.execute(self._db.insert(audit).on_conflict_do_nothing(), entry)
            if job and job.state == "waiting":
                self._jobs.resume_if_decided(connection, job)
            return True

        closed = await self._db.write(close, sync=True)
        self._engine.wake()
        return closed


def _get(connection: sa.Connection, approval_id: str) -> FiledApproval:
    row = connection.execute(_FILED.where(approvals.c.id == approval_id)).first()
    if row is None:
        raise NotFound(f"There is no approval {approval_id}. See `synapse approvals`.")
    return FiledApproval(*row)
