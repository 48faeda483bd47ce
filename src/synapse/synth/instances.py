"""Stored instances, and the hold that keeps two triggers on one from interleaving."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import os
import socket
import time
from dataclasses import dataclass
from typing import Any

import psutil
import sqlalchemy as sa

from synapse.core import Caller, Context
from synapse.errors import NotFound
from synapse.store.batch_writer import BatchWriter
from synapse.store.tables.runs import runs
from synapse.store.tables.synths import synth_instances as table
from synapse.synth.errors import InstanceBusy, OutputError
from synapse.synth.memory import as_json

MAX_MEMORY_BYTES = 16_000_000
#: How long a trigger waits for the one before it.
WAIT_SECONDS = 600
#: Another process's release is seen only by looking.
_POLL_SECONDS = 0.2
#: Transitions that may be ahead of the database.
_MAX_QUEUED = 50

_FREE = {"held_run": None, "held_key": None, "held_process": None}
_ONE = table.c.id == sa.bindparam("instance")
_WITH_HOLDER = table.outerjoin(runs, runs.c.id == table.c.held_run)
_GET = sa.select(table, runs.c.status).select_from(_WITH_HOLDER).where(_ONE)
_TAKE = table.update().where(_ONE)
_HELD = _TAKE.where(table.c.held_run == sa.bindparam("run"), table.c.held_key == sa.bindparam("key"))
# A worker that was given up for dead may still be going through the same run.
_ADVANCE = _HELD.where(table.c.version < sa.bindparam("reached"))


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


class Instances:
    """Reads and writes instances. Any number of processes may share them."""

    def __init__(self, writer: BatchWriter) -> None:
        self._writer, self._db = writer, writer.db
        self._released = asyncio.Event()

    async def create(self, instance_id: str, synth: str, caller: Caller, state: str, memory: Any) -> None:
        """Stores a new instance."""
        now = time.time()
        row = {"id": instance_id, "synth": synth, "caller": caller.id, "state": state, "version": 0}
        self._writer.add(table, {**row, "memory": _stored(memory), "created_at": now, "updated_at": now})
        await self._writer.flush()

    async def get(self, instance_id: str, caller: Caller) -> Instance:
        """An instance of the caller's. An admin may have anyone's."""
        return _instance(await self._db.read(lambda connection: _row(connection, instance_id, caller)))

    async def newest(self, synth: str, caller: Caller, limit: int, before: float | None) -> list[Instance]:
        """The latest instances that the caller may see, without their memory."""
        columns = [column for column in table.c if column.name != "memory"]
        query = sa.select(*columns, sa.literal("{}").label("memory"), runs.c.status).select_from(_WITH_HOLDER)
        query = query.where(table.c.synth == synth).order_by(table.c.created_at.desc()).limit(limit)
        if not caller.has("admin"):
            query = query.where(table.c.caller == caller.id)
        if before is not None:
            query = query.where(table.c.created_at < before)
        return [_instance(row) for row in await self._db.rows(query)]

    async def delete(self, instance_id: str, caller: Caller) -> None:
        """Removes an instance that no trigger holds."""

        def delete(connection: sa.Connection) -> None:
            if _is_held(row := self._locked(connection, instance_id, caller)):
                raise InstanceBusy(f"Run {row.held_run} holds this instance. Let it end, or cancel it.")
            connection.execute(table.delete().where(_ONE), {"instance": instance_id})

        await self._db.write(delete)

    def _locked(self, connection: sa.Connection, instance_id: str, caller: Caller) -> Any:
        if self._db.postgres:  # SQLite's transaction has the whole database already.
            connection.execute(sa.select(table.c.id).where(_ONE).with_for_update(), {"instance": instance_id})
        return _row(connection, instance_id, caller)

    async def hold(self, instance_id: str, context: Context) -> Instance:
        """Waits until no other trigger is under way, and takes the instance for this context."""
        # A durable run outlives its process, so only the run's own end frees what it holds.
        process = None if context.steps.durable else _own_process(os.getpid())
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

    async def save(self, instance_id: str, context: Context, state: str, memory: Any, version: int) -> None:
        """Stores a finished transition.

        A durable run does not wait for the commit: it could rebuild the transition from its steps, and the
        next step's own commit takes this one with it.
        """
        durable = context.steps.durable
        if durable and version % _MAX_QUEUED == 0:
            await self._writer.flush()
        values = {"state": state, "memory": _stored(memory), "version": version, "updated_at": time.time()}
        self._writer.execute(_ADVANCE, {**_holder(instance_id, context), **values, "reached": version})
        if not durable:
            await self._writer.flush()

    def release(self, instance_id: str, context: Context) -> None:
        """Lets the next trigger in. It commits with the run's result, if not before."""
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


def _instance(row: Any) -> Instance:
    holder = row.held_run if _is_held(row) else None
    memory = json.loads(row.memory, parse_constant=lambda _name: None)
    return Instance(
        row.id, row.synth, row.caller, row.state, memory, row.version, holder, row.created_at, row.updated_at
    )


def _is_held(row: Any) -> bool:
    """A run that has ended holds nothing, nor does one whose process on this machine is gone."""
    if row.held_run is None or row.status in ("done", "incomplete", "error"):
        return False
    if row.held_process is None:
        return True
    pid, _, host = row.held_process.split(" ", 2)
    return bool(host != socket.gethostname() or row.held_process == _process(int(pid)))


def _process(pid: int) -> str | None:
    """With its start time, since ids are used again."""
    try:
        return f"{pid} {psutil.Process(pid).create_time():.0f} {socket.gethostname()}"
    except psutil.Error:
        return None


_own_process = functools.cache(_process)


def _stored(memory: Any) -> str:
    if len(text := as_json(memory)) > MAX_MEMORY_BYTES:
        raise OutputError(f"Memory is larger than a stored instance's limit of {MAX_MEMORY_BYTES:,} bytes.")
    return text
