"""Stores instances, and locks each so that two triggers on it cannot interleave."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller, Context
from synapse.core.run import new_id
from synapse.errors import NotFound
from synapse.store.batch_writer import BatchWriter
from synapse.store.prepared import PreparedStatement
from synapse.store.tables.runs import runs
from synapse.store.tables.synths import synth_history
from synapse.store.tables.synths import synth_instances as table
from synapse.synth.definition import Transition
from synapse.synth.errors import InstanceBusy
from synapse.synth.history import Checkpoint, MemoryEncoder, decode, replay
from synapse.synth.process_ids import is_alive, this_process

#: How long a trigger waits for the one before it.
WAIT_SECONDS = 600
#: How often a waiting trigger looks for another process's release.
_POLL_SECONDS = 0.2
#: How many transitions a run's queued writes may be ahead of the database.
_MAX_QUEUED = 50

_FREE = {"held_run": None, "held_key": None, "held_process": None}
_ONE = table.c.id == sa.bindparam("instance")
_WITH_HOLDER = table.outerjoin(runs, runs.c.id == table.c.held_run)
_GET = sa.select(table, runs.c.status).select_from(_WITH_HOLDER).where(_ONE)
_TAKE = table.update().where(_ONE)
_HOLDS = (_ONE, table.c.held_run == sa.bindparam("run"), table.c.held_key == sa.bindparam("key"))
_HELD = table.update().where(*_HOLDS)
# A worker that was presumed dead may still be going through the same run.
_ADVANCE = _HELD.where(table.c.version < sa.bindparam("reached"))
_HISTORY = (
    sa.select(synth_history)
    .where(synth_history.c.instance_id == sa.bindparam("instance"))
    .order_by(synth_history.c.version)
)


@dataclass(frozen=True)
class Instance:
    """A synth's state and memory as of its last finished transition. `run_id` is the run that holds it."""

    id: str
    synth: str
    caller: str
    state: str
    memory: dict[str, Any]
    version: int
    run_id: str | None
    created_at: float
    updated_at: float
    #: How to load its synth, if no config names that.
    source: dict[str, Any] | None = None
    forked_from: str | None = None

    @staticmethod
    def unsaved(synth: str, state: str) -> Instance:
        """Make an instance with no memory that is not in the store."""
        return Instance("", synth, "", state, {}, 0, None, 0, 0)

    def summary(self) -> dict[str, Any]:
        """Return the published fields, less memory."""
        return {name: value for name, value in vars(self).items() if name not in ("memory", "source")}


class Instances:
    """Reads and writes instances. Any number of processes may share them."""

    def __init__(self, writer: BatchWriter) -> None:
        self._writer, self._db = writer, writer.db
        self._released = asyncio.Event()
        columns = [column for column in synth_history.c if column.name != "instance_id"]
        held = sa.select(table.c.id, *(sa.bindparam(f"new_{c.name}", type_=c.type) for c in columns)).where(
            *_HOLDS
        )
        insert = self._db.insert(synth_history).from_select(["instance_id", *columns], held)
        self._record = insert.on_conflict_do_nothing()
        self._prepared: list[PreparedStatement] = []

    async def create(
        self, synth: str, caller: Caller, state: str, memory: Mapping[str, Any], source: Any = None
    ) -> Instance:
        """Store a new instance."""
        row, stored = _new_row(synth, caller, source), MemoryEncoder().encode(memory)["memory"]
        first = {
            "instance_id": row["id"],
            "version": 0,
            "state": state,
            "changes": stored,
            "at": row["created_at"],
        }

        def create(connection: sa.Connection) -> Instance:
            connection.execute(table.insert(), {**row, "state": state, "memory": stored, "version": 0})
            connection.execute(synth_history.insert(), first)
            return _instance(_row(connection, row["id"], caller))

        return await self._writer.commit(create)

    async def history(self, instance_id: str, limit: int, before: int | None = None) -> list[Checkpoint]:
        """Return the last checkpoints below version `before`, oldest first."""
        await self._writer.flush()
        return await self._db.read(lambda connection: _checkpoints(connection, instance_id, limit, before))

    async def fork(
        self, parent: Instance, version: int, edits: Mapping[str, Any], caller: Caller
    ) -> Instance:
        """Store a copy of an instance and its history as of a version. Any `edits` make one more version."""
        row = _new_row(parent.synth, caller, parent.source) | {"forked_from": f"{parent.id}@{version}"}
        columns = [column for column in synth_history.c if column.name != "instance_id"]
        earlier = sa.select(sa.literal(row["id"]), *columns).where(
            synth_history.c.instance_id == parent.id, synth_history.c.version <= version
        )

        def fork(connection: sa.Connection) -> Instance:
            found = (
                _checkpoints(connection, parent.id, 1, version + 1) if 0 <= version <= parent.version else []
            )
            if not found or found[0].version != version:
                raise NotFound(f"Instance {parent.id} has no version {version}. Its history lists them.")
            state, encoded = (
                found[0].state,
                MemoryEncoder(found[0].memory).encode({**found[0].memory, **edits}),
            )
            now = {"state": state, "version": version + bool(edits)}
            connection.execute(table.insert(), {**row, **now, "memory": encoded["memory"]})
            connection.execute(synth_history.insert().from_select(["instance_id", *columns], earlier))
            if edits:
                edited = {"instance_id": row["id"], "changes": encoded["changes"], "at": row["created_at"]}
                connection.execute(synth_history.insert(), {**now, **edited})
            return _instance(_row(connection, row["id"], caller))

        return await self._writer.commit(fork)

    async def sources(self, synth: str | None = None) -> dict[str, Any]:
        """Return the newest source of each synth that was run from a file, or of one."""
        from_files = [table.c.source.is_not(None), *([table.c.synth == synth] if synth else [])]
        newest = sa.select(sa.func.max(table.c.created_at)).where(*from_files).group_by(table.c.synth)
        query = sa.select(table.c.synth, table.c.source).where(*from_files, table.c.created_at.in_(newest))
        return {
            row.synth: json.loads(row.source) for row in await self._db.rows(query.order_by(table.c.synth))
        }

    async def get(self, instance_id: str, caller: Caller) -> Instance:
        """Return an instance of the caller's. An admin may get anyone's."""
        return _instance(await self._db.read(lambda connection: _row(connection, instance_id, caller)))

    async def newest(
        self, synth: str | None, caller: Caller, limit: int, before: float | None = None
    ) -> list[Instance]:
        """Return the latest instances that the caller may see, of one synth or of all, without their memory."""
        columns = [column for column in table.c if column.name != "memory"]
        query = sa.select(*columns, sa.literal("{}").label("memory"), runs.c.status).select_from(_WITH_HOLDER)
        query = query.order_by(table.c.created_at.desc()).limit(limit)
        if synth is not None:
            query = query.where(table.c.synth == synth)
        if not caller.has("admin"):
            query = query.where(table.c.caller == caller.id)
        if before is not None:
            query = query.where(table.c.created_at < before)
        return [_instance(row) for row in await self._db.rows(query)]

    async def delete(self, instance_id: str, caller: Caller) -> None:
        """Delete an instance that no trigger holds, with its history."""

        def delete(connection: sa.Connection) -> None:
            if _is_held(row := self._locked(connection, instance_id, caller)):
                raise InstanceBusy(f"Run {row.held_run} holds this instance. Let it end, or cancel it.")
            connection.execute(table.delete().where(_ONE), {"instance": instance_id})
            connection.execute(synth_history.delete().where(synth_history.c.instance_id == instance_id))

        await self._db.write(delete)

    def _locked(self, connection: sa.Connection, instance_id: str, caller: Caller) -> Any:
        if self._db.postgres:  # SQLite's transaction has the whole database already.
            connection.execute(sa.select(table.c.id).where(_ONE).with_for_update(), {"instance": instance_id})
        return _row(connection, instance_id, caller)

    async def hold(self, instance_id: str, context: Context) -> Instance:
        """Wait until no other trigger is under way, and take the instance for this context."""
        # A durable run outlives its process, so only the run's own end frees what it holds.
        process = None if context.steps.durable else this_process()
        mine = {"held_run": context.run.id, "held_key": context.key, "held_process": process}

        def take(connection: sa.Connection) -> tuple[Any, bool]:
            row = self._locked(connection, instance_id, context.caller)
            if _is_held(row) and (row.held_run, row.held_key) != (context.run.id, context.key):
                return row, False
            connection.execute(_TAKE, {"instance": instance_id, **mine})
            return row, True

        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            released = self._released
            row, taken = await self._writer.commit(take)
            if taken:
                return _instance(row)
            if row.status == "waiting":
                raise InstanceBusy(f"This instance is waiting for an approval in run {row.held_run}.")
            if time.monotonic() > deadline:
                raise InstanceBusy(f"Run {row.held_run} has held this instance for {WAIT_SECONDS} s.")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await released.wait()

    async def save(
        self, instance_id: str, context: Context, taken: Transition, encoded: Mapping[str, Any], version: int
    ) -> None:
        """Store a finished transition, with its memory from a `MemoryEncoder`.

        A durable run does not wait for the commit: it could rebuild the transition from its steps, and the
        next step's own commit takes this one with it.
        """
        durable, holder, now = context.steps.durable, _holder(instance_id, context), time.time()
        # What a call has left in the audit log is stored before the transition that made it.
        if version % _MAX_QUEUED == 0 or (taken.has_calls and not durable):
            await self._writer.flush()
        record = {"version": version, "trigger": taken.trigger, "state": taken.dest, "run_id": context.run.id}
        record |= {"changes": encoded["changes"], "removed": encoded["removed"], "at": now}
        record = {**holder, **{f"new_{name}": value for name, value in record.items()}}
        values = {"state": taken.dest, "memory": encoded["memory"], "version": version, "updated_at": now}
        values |= {**holder, "reached": version}
        if durable:
            self._writer.insert(self._record, record)
            self._writer.execute(_ADVANCE, values)
            return
        dialect = self._db.engine.dialect
        self._prepared = self._prepared or [
            PreparedStatement(self._record, record, dialect),
            PreparedStatement(_ADVANCE, values, dialect),
        ]
        await self._db.execute_prepared(list(zip(self._prepared, (record, values), strict=True)))

    def release(self, instance_id: str, context: Context) -> None:
        """Free an instance for the next trigger. This commits with the run's result, if not before."""
        self._writer.execute(_HELD, {**_holder(instance_id, context), **_FREE})
        released, self._released = self._released, asyncio.Event()
        released.set()


def _holder(instance_id: str, context: Context) -> dict[str, str]:
    return {"instance": instance_id, "run": context.run.id, "key": context.key}


def _row(connection: sa.Connection, instance_id: str, caller: Caller) -> Any:
    row = connection.execute(_GET, {"instance": instance_id}).first()
    if row is None or (row.caller != caller.id and not caller.has("admin")):
        raise NotFound(f"There is no instance {instance_id[:100]} of yours.")
    return row


def _new_row(synth: str, caller: Caller, source: Any) -> dict[str, Any]:
    now = time.time()
    row = {"id": new_id(), "synth": synth, "caller": caller.id, "source": source and json.dumps(source)}
    return {**row, "created_at": now, "updated_at": now}


def _checkpoints(
    connection: sa.Connection, instance_id: str, limit: int, before: int | None
) -> list[Checkpoint]:
    query = _HISTORY if before is None else _HISTORY.where(synth_history.c.version < before)
    return list(collections.deque(replay(connection.execute(query, {"instance": instance_id})), limit))


def _instance(row: Any) -> Instance:
    holder = row.held_run if _is_held(row) else None
    head = (row.id, row.synth, row.caller, row.state, decode(row.memory), row.version, holder)
    return Instance(*head, row.created_at, row.updated_at, row.source and decode(row.source), row.forked_from)


def _is_held(row: Any) -> bool:
    """Return whether a run holds an instance. One that has ended does not, nor one whose process is gone."""
    if row.held_run is None or row.status in ("done", "incomplete", "error"):
        return False
    return row.held_process is None or is_alive(row.held_process)
