"""The audit log: every call's outcome, each write's intent before it, refusals, decisions and changes."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.core.callers import Caller
from synapse.core.run import new_id
from synapse.core.tool_result import ToolResult
from synapse.store.batch_writer import BatchWriter
from synapse.store.search import contains, has_words
from synapse.store.tables.runs import audit

if TYPE_CHECKING:
    from synapse.core.context import Context

_MAX_KEPT_CHARS = 20_000


@dataclass(frozen=True)
class AuditEntry:
    """One entry of the audit log. `phase` is intent, outcome, refusal, decision or change."""

    at: float
    run_id: str
    key: str
    phase: str
    caller: str
    role: str
    host: str
    tool: str
    arguments: dict[str, Any]
    effect: str
    status: str
    detail: Any = None
    id: int | None = None


class AuditLog:
    """Appends and reads entries."""

    def __init__(self, writer: BatchWriter) -> None:
        self._writer = writer
        self._db = writer.db
        self._claim = self._db.insert(audit).on_conflict_do_nothing().returning(audit.c.id)
        #: Called with every entry that this process adds. None may block.
        self.listeners: list[Callable[[AuditEntry], None]] = []

    def add(self, entry: AuditEntry) -> None:
        """Append an entry with the next commit."""
        self._writer.add(audit, _row(entry))
        self._tell(entry)

    def _tell(self, entry: AuditEntry) -> None:
        for listener in self.listeners:
            listener(entry)

    def record(self, context: Context, phase: str, outcome: ToolResult) -> None:
        """Append how a call ended. A write's value is kept, for a run that resumes just after it."""
        detail: dict[str, Any] = {"error": outcome.error} if outcome.error else {}
        if outcome.ok and outcome.effect != "read":
            small = len(json.dumps(outcome.value)) <= _MAX_KEPT_CHARS
            detail["value"] = outcome.value if small else outcome.text[:_MAX_KEPT_CHARS]
        self.add(entry_for(context, phase, outcome, outcome.status, detail or None))

    async def record_change(self, caller: Caller, host: str, action: str, **details: Any) -> None:
        """Commit an entry for a change that a caller made outside a run, such as `schedule.remove`."""
        who = (caller.id, caller.role, host)
        self.add(AuditEntry(time.time(), "", new_id(), "change", *who, action, details, "write", "ok"))
        await self.flush()

    async def claim(self, context: Context, intended: ToolResult) -> bool:
        """Commit the intent to write. Return False if this step has already claimed it."""
        entry = entry_for(context, "intent", intended, "started")
        claimed = await self._writer.commit(lambda c: bool(c.scalar(self._claim, _row(entry))), sync=True)
        if claimed:
            self._tell(entry)
        return claimed

    async def flush(self) -> None:
        await self._writer.flush()

    async def earlier(self, context: Context) -> ToolResult | None:
        """Return what became of this step's write in an earlier attempt at the run, if one began it."""
        query = sa.select(audit).where(audit.c.run_id == context.run.id, audit.c.key == context.key)
        rows = {row.phase: row for row in await self._db.rows(query)}
        if "intent" not in rows:
            return None
        if row := rows.get("outcome"):
            return ToolResult(row.tool, row.arguments, row.status, effect=row.effect, **(row.detail or {}))
        row = rows["intent"]
        error = f"The outcome of {row.tool} is unknown: Synapse stopped while it ran. It was not tried again."
        return ToolResult(row.tool, row.arguments, "unknown", error=error, effect=row.effect)

    async def entries(
        self,
        *,
        limit: int = 50,
        before: int | None = None,
        writes_only: bool = False,
        caller_prefix: str = "",
        skip_reads_of: str = "",
        text: str = "",
        containing: Mapping[str, str | None] | None = None,
        **equal: str | None,
    ) -> list[AuditEntry]:
        """Return the newest entries first. Further keywords filter by column: `caller=`, `run_id=`, `phase=`.

        `containing` filters columns by a part of their value, and `text` searches the call and its caller.
        `skip_reads_of` leaves out the allowed reads of the runs whose ids start with it.
        """
        await self._writer.flush()
        query = sa.select(audit).order_by(audit.c.id.desc()).limit(limit)
        query = query.where(*(audit.c[name] == value for name, value in equal.items() if value is not None))
        query = query.where(*(contains(audit.c[k], part) for k, part in (containing or {}).items() if part))
        searched = (audit.c.tool, audit.c.caller, audit.c.host, audit.c.status, audit.c.run_id)
        query = query.where(has_words(text, *searched, audit.c.arguments, audit.c.detail))
        if before is not None:
            query = query.where(audit.c.id < before)
        if caller_prefix:
            query = query.where(audit.c.caller.startswith(caller_prefix))
        not_a_read = (audit.c.effect != "read") | (audit.c.phase == "refusal")
        if writes_only:
            query = query.where(not_a_read)
        if skip_reads_of:
            query = query.where(not_a_read | ~audit.c.run_id.startswith(skip_reads_of))
        return [AuditEntry(**row._mapping) for row in await self._db.rows(query)]


def entry_for(context: Context, phase: str, call: ToolResult, status: str, detail: Any = None) -> AuditEntry:
    """Return an entry about one call of a run."""
    return AuditEntry(
        at=time.time(),
        run_id=context.run.id,
        key=context.key,
        phase=phase,
        caller=context.caller.id,
        role=context.caller.role,
        host=context.scope.workspace.host,
        tool=call.tool,
        arguments=call.arguments,
        effect=call.effect,
        status=status,
        detail=detail,
    )


def _row(entry: AuditEntry) -> dict[str, Any]:
    return {name: value for name, value in vars(entry).items() if name != "id"}
