"""Workers' heartbeats. Each worker renews its own row, and removes the rows that have expired."""

from __future__ import annotations

import logging
import math
import os
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import psutil
import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core.run import new_id
from synapse.errors import StoreError
from synapse.server.queue import host_queue
from synapse.server.settings import ServerSettings
from synapse.store.tables.server import workers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerRecord:
    """A process that takes runs."""

    id: str
    host: str
    workspace: str
    queues: list[str]
    pid: int
    started_at: float


class WorkerRegistry:
    """Lists the workers, and keeps this process's own entry."""

    def __init__(self, synapse: Synapse) -> None:
        self.id = new_id()
        self.timeout = synapse.settings.section(ServerSettings).worker_timeout
        #: Why the last beat failed, if it did.
        self.fault = ""
        self._db = synapse.db
        self._place = synapse.scope.workspace
        self._machine = _machine()
        self._started_at = time.time()
        self._last_beat = self._steady_since = -self.timeout
        self._hosts: tuple[float, list[str]] = (-math.inf, [])

    async def beat(self, queues: Sequence[str]) -> None:
        """Record a heartbeat of this worker."""
        until = {"alive_until": self._db.clock() + self.timeout}
        row = WorkerRecord(
            self.id, self._place.host, self._place.id, list(queues), os.getpid(), self._started_at
        )
        insert = self._db.insert(workers).values(**vars(row), machine=self._machine, **until)
        try:
            await self._db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=until))
        except StoreError as error:
            if not self.fault:
                log.error("%s Runs are kept, and go on when it is back.", error)
            self.fault = str(error)
            raise
        if self.fault:
            log.warning("The database is back.")
        self.fault = ""
        now = time.monotonic()
        if now - self._last_beat > self.timeout / 2:
            self._steady_since = now
        self._last_beat = now

    async def leave(self) -> None:
        await self._db.execute(workers.delete().where(workers.c.id == self.id))

    async def reap(self) -> bool:
        """Remove dead workers, and return whether there were any."""
        # After an outage of the database every row has expired, so the others get time to renew theirs.
        now = time.monotonic()
        steady = now - self._steady_since > self.timeout / 2 > now - self._last_beat
        rows = await self._db.rows(sa.select(workers, self._db.clock().label("now")))
        dead = [r for r in rows if r.id != self.id and (self._gone(r) or (steady and r.alive_until < r.now))]
        for row in dead:
            same = workers.delete().where(workers.c.id == row.id, workers.c.alive_until == row.alive_until)
            if await self._db.execute(same):
                log.warning("Worker %s on %s is gone. Its runs are taken over.", row.id, row.host)
        return bool(dead)

    async def registered(self) -> list[WorkerRecord]:
        """Return every worker that has not been removed."""
        query = sa.select(*(workers.c[item.name] for item in fields(WorkerRecord))).order_by(workers.c.id)
        return [WorkerRecord(*row) for row in await self._db.rows(query)]

    async def live(self) -> list[WorkerRecord]:
        """Return the workers that are known to be alive."""
        query = sa.select(workers).where(workers.c.alive_until > self._db.clock())
        rows = await self._db.rows(query.order_by(workers.c.host, workers.c.started_at))
        return [
            WorkerRecord(*(getattr(r, item.name) for item in fields(WorkerRecord)))
            for r in rows
            if not self._gone(r)
        ]

    async def hosts(self, max_age: float = 0) -> list[str]:
        """Return the machines whose runs a live worker takes, as of at most `max_age` seconds ago."""
        if time.monotonic() - self._hosts[0] >= max_age:
            served = {worker.host for worker in await self.live() if host_queue(worker.host) in worker.queues}
            self._hosts = (time.monotonic(), sorted(served))
        return self._hosts[1]

    def _gone(self, row: sa.Row[tuple[object, ...]]) -> bool:
        """Return whether a worker on this machine has exited, which is known before its row expires."""
        try:
            return row.machine == self._machine and psutil.Process(row.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True
        except psutil.AccessDenied:
            return False


def _machine() -> str:
    """Identify the PID namespace: the result is equal only for processes that can see each other's PIDs."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')} {os.getuid()}"
    except OSError:
        return f"{socket.gethostname()} {psutil.boot_time()}"
