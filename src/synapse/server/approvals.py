"""Stores approvals and questions. A run that waits for one holds no worker, and nothing polls for it."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import Approval, Caller
from synapse.core.approvals import Decision
from synapse.core.callers import ROLES
from synapse.errors import ApprovalPending, Denied, NotFound, RequestError, RunStopped
from synapse.policy.secrets import MASK
from synapse.server.auth import Tokens
from synapse.server.jobs import Conflict, Job, Jobs
from synapse.server.queue import WorkQueue
from synapse.server.settings import ServerSettings
from synapse.store.tables.runs import audit, runs
from synapse.store.tables.server import approvals

MAX_ANSWER_CHARS = 20_000
#: The caller recorded for actions that Synapse takes on its own.
SYSTEM = Caller("synapse", "admin")

_APPROVALS = sa.select(approvals, runs.c.role.label("caller_role")).join(
    runs, runs.c.id == approvals.c.run_id
)
_IS_PENDING = approvals.c.status == "pending"


class Approvals:
    """Stores, lists and decides approvals and questions."""

    def __init__(self, synapse: Synapse, jobs: Jobs, queue: WorkQueue, tokens: Tokens) -> None:
        self._db = synapse.db
        self._writer = synapse.writer
        self._secrets = synapse.secrets
        self._jobs = jobs
        self._queue = queue
        self._tokens = tokens
        self._lifetime = synapse.settings.section(ServerSettings).approval_hours * 3600
        self._insert = self._db.insert(approvals).on_conflict_do_nothing()

    async def ask(self, job: Job, approval: Approval) -> Decision:
        """Return the decision on a call. Until there is one, store the approval and raise `ApprovalPending`."""
        stored = await self._store(job, approval)
        if stored.status == "pending":
            raise ApprovalPending(f"{stored} waits for approval {stored.id}.")
        if stored.status in ("expired", "cancelled"):
            raise RunStopped(f"{stored} was not run: its approval has {stored.status}. Ask again.")
        return stored.status == "approved" and (stored.edits or True)

    async def ask_question(self, job: Job, question: Approval) -> str | None:
        """Return the answer, or None if it was skipped. Until then, store it and raise `ApprovalPending`."""
        stored = await self._store(job, question)
        if stored.status == "pending":
            raise ApprovalPending(f"The run waits for the answer to question {stored.id}: {stored}")
        if stored.status in ("expired", "cancelled"):
            raise RunStopped(f'The question "{stored}" has {stored.status} with no answer. Ask again.')
        return stored.answer

    async def _store(self, job: Job, approval: Approval) -> Approval:
        now = time.time()
        row = {**vars(approval), "caller": approval.caller.id, "host": job.host}

        def store(connection: sa.Connection) -> Approval:
            connection.execute(self._insert, {**row, "created_at": now, "expires_at": now + self._lifetime})
            return _get(connection, approval.id)

        return await self._writer.commit(store, sync=True)

    async def get(self, approval_id: str) -> Approval:
        """Return an approval in any state, or raise `NotFound`."""
        return await self._db.read(lambda connection: _get(connection, approval_id))

    async def pending(
        self, caller: Caller | None = None, run_id: str | None = None, limit: int | None = None
    ) -> list[Approval]:
        """Return pending approvals, oldest first. With a caller, only their own and those that they may decide."""
        query = _APPROVALS.where(_IS_PENDING, approvals.c.expires_at > time.time())
        if caller:
            roles = [role for role in ROLES if caller.has(role) and caller.has("moderator")]
            query = query.where(approvals.c.role.in_(roles) | (approvals.c.caller == caller.id))
        if run_id is not None:
            query = query.where(approvals.c.run_id == run_id)
        found = [
            _from_row(row) for row in await self._db.rows(query.order_by(approvals.c.created_at).limit(limit))
        ]
        revoked = await self._revoked({approval.caller.id for approval in found})
        return [approval for approval in found if approval.caller.id not in revoked]

    async def decide(
        self, approval_id: str, approve: bool, caller: Caller, edits: Mapping[str, Any] | None = None
    ) -> Approval:
        """Decide an approval and resume its run. On a question, either decision skips it.

        `edits` change the arguments of an `editable` call. Every later decision raises `Conflict`.
        """
        approval = await self.get(approval_id)
        status = "skipped" if approval.kind == "question" else "approved" if approve else "declined"
        if edits and status != "approved":
            raise RequestError("Arguments can be edited only in approving a call.")
        changed = approval.check_edits(edits or {}) if approval.may_decide(caller) else {}
        if changed and not caller.has(approval.caller.role):
            raise Denied(
                f"An edit needs the {approval.caller.role} role, because the run goes on with those rights. "
                "Approve or decline it as it is."
            )
        if self._secrets.mask(changed) != changed or MASK in json.dumps(changed):
            raise RequestError(
                "An edit cannot hold a secret or its mask, because approvals are shown and kept."
            )
        return await self._settle(replace(approval, edits=changed or None), status, caller)

    async def answer(self, approval_id: str, text: str, caller: Caller) -> Approval:
        """Answer a question and resume its run. Secrets in the answer are masked, as they are in a request."""
        question = await self.get(approval_id)
        if question.kind != "question":
            raise RequestError(f"{approval_id} is an approval, not a question. Approve or decline it.")
        if not text.strip() or len(text) > MAX_ANSWER_CHARS:
            raise RequestError(f"An answer needs from 1 to {MAX_ANSWER_CHARS:,} characters.")
        masked = self._secrets.mask_request(text.strip(), question.run_id)
        return await self._settle(question, "answered", caller, masked)

    async def _settle(
        self, approval: Approval, status: str, caller: Caller, answer: str | None = None
    ) -> Approval:
        if not approval.may_decide(caller):
            role = "moderator" if caller.has(approval.role) else approval.role
            raise Denied(
                "Only the person who was asked, or an admin, may answer this question."
                if approval.kind == "question"
                else f"Deciding on {approval.tool} needs the {role} role, and you are a {caller.role}."
            )
        if await self._revoked([approval.caller.id]):
            await self.cancel_revoked()
        elif (approval.expires_at or 0) <= time.time():
            await self._close(approval, "expired", SYSTEM)
        elif await self._close(approval, status, caller, answer):
            return await self.get(approval.id)
        approval = await self.get(approval.id)
        by = "" if approval.status in ("expired", "cancelled") else f" by {approval.decided_by}"
        raise Conflict(f"{approval.kind.capitalize()} {approval.id} is already {approval.status}{by}.")

    async def expire(self) -> None:
        """End the runs whose approvals nobody decided in time."""
        overdue = _APPROVALS.where(_IS_PENDING, approvals.c.expires_at <= time.time())
        for row in await self._db.rows(overdue.limit(500)):
            await self._close(_from_row(row), "expired", SYSTEM)

    async def cancel_revoked(self) -> None:
        """Cancel the waiting runs of callers whose tokens are revoked or have expired."""
        callers = await self._db.rows(sa.select(approvals.c.caller).where(_IS_PENDING).distinct())
        if not (revoked := await self._revoked(row.caller for row in callers)):
            return
        theirs = sa.select(approvals.c.run_id).where(_IS_PENDING, approvals.c.caller.in_(revoked))

        def cancel(connection: sa.Connection) -> None:
            for run_id in sorted(set(connection.scalars(theirs))):
                if job := self._jobs.lock(connection, run_id):
                    self._jobs.cancel(
                        connection, job, f"Synapse: {job.run.caller.id} is revoked or has expired"
                    )

        await self._db.write(cancel, sync=True)
        self._queue.wake()

    async def _revoked(self, caller_ids: Iterable[str]) -> list[str]:
        return [each for each in caller_ids if await self._tokens.present(Caller(each)) is None]

    async def _close(
        self, approval: Approval, status: str, decider: Caller, answer: str | None = None
    ) -> bool:
        def close(connection: sa.Connection) -> bool:
            job = self._jobs.lock(connection, approval.run_id)
            now = time.time()
            edits = approval.edits if status == "approved" else None
            update = approvals.update().where(approvals.c.id == approval.id, _IS_PENDING)
            if not connection.execute(
                update.values(
                    status=status, decided_by=decider.id, decided_at=now, answer=answer, edits=edits
                )
            ).rowcount:
                return False
            # The gate audits under the same key, so the log keeps only this entry, which names the decider.
            names = ("run_id", "key", "host", "tool", "arguments", "effect")
            entry = {name: getattr(approval, name) for name in names}
            entry |= {"at": now, "phase": "decision", "caller": decider.id, "role": decider.role}
            entry |= {"status": status, "detail": {"approval": approval.id, "asked_by": approval.caller.id}}
            entry["detail"] |= {"edits": edits} if edits else {}
            connection.execute(self._db.insert(audit).on_conflict_do_nothing(), entry)
            if job and job.state == "waiting":
                self._jobs.resume_if_decided(connection, job)
            return True

        closed = await self._db.write(close, sync=True)
        self._queue.wake()
        return closed


def _get(connection: sa.Connection, approval_id: str) -> Approval:
    row = connection.execute(_APPROVALS.where(approvals.c.id == approval_id)).first()
    if row is None:
        raise NotFound(f"There is no approval {approval_id}.")
    return _from_row(row)


def _from_row(row: Any) -> Approval:
    columns = dict(row._mapping)
    return Approval(caller=Caller(columns.pop("caller"), columns.pop("caller_role")), **columns)
