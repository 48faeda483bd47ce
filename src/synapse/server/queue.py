"""The queue, which is DBOS's. Each attempt at a run is one workflow. No other module imports DBOS."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from synapse.core.threads import in_thread
from synapse.errors import ConfigError
from synapse.store.database import IDLE_LIMIT, Database, postgres_engine

SHARED_QUEUE = "shared"
#: Holds the jobs that a `LocalWorker` carries out. DBOS never sees them.
LOCAL_QUEUE = "local"

_APPLICATION = "synapse"
# The name and version are stored, and fixed, so that any release takes up any other's workflows.
_WORKFLOW = "leg"
_VERSION = "1"
# For work that other processes enqueue. A process wakes its own queues at once.
_POLL_SECONDS = 0.25
_PAGE = 500


def host_queue(host: str) -> str:
    return f"host:{host}"


def workspace_queue(workspace: str) -> str:
    return f"workspace:{workspace}"


def _workflow_id(run_id: str, attempt: int) -> str:
    return f"{run_id}.{attempt}"


class WorkQueue:
    """DBOS's queues. Any process may enqueue; `start`, which DBOS allows once in a process, also dequeues."""

    _started = False

    def __init__(self, db: Database) -> None:
        self._db = db
        self._migrated = False
        self._queues: Sequence[str] = ()
        self._pool: sa.Engine | None = None

    @cached_property
    def _client(self) -> Any:
        from dbos import DBOSClient, DBOSPortableJSONSerializer

        return DBOSClient(
            system_database_engine=self._db.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    async def prepare(self) -> None:
        """Create DBOS's tables if they are missing."""
        if not self._migrated and not await self._db.read(self._has_tables):
            await self._migrate()

    def _has_tables(self, connection: sa.Connection) -> bool:
        schema = "dbos" if self._db.postgres else None
        self._migrated = self._migrated or connection.dialect.has_table(connection, "workflow_status", schema)
        return self._migrated

    async def _migrate(self) -> None:
        from dbos import DBOS

        await self._call(DBOS.migrate, self._db.url.render_as_string(hide_password=False))
        self._migrated = True

    def enqueue(self, connection: sa.Connection, queue: str, run_id: str, attempt: int) -> None:
        """Enqueue an attempt in the caller's transaction. In a store just restored, the first worker does so."""
        if queue != LOCAL_QUEUE and self._has_tables(connection):
            options = {"workflow_name": _WORKFLOW, "queue_name": queue, "app_version": _VERSION}
            options["workflow_id"] = _workflow_id(run_id, attempt)
            self._client.enqueue_in_transaction(connection, options, run_id, attempt)

    def wake(self, only: str | None = None) -> None:
        """Make this process poll its queues now, or only one of them."""
        for queue in (queue for queue in self._queues if only in (None, queue)):
            from dbos import DBOS

            DBOS.wake_queue(queue)

    async def start(
        self, worker: str, queues: Sequence[str], concurrency: int, run: Callable[[str, int], Awaitable[None]]
    ) -> None:
        """Call `run(run_id, attempt)` on this event loop for each attempt that this process dequeues."""
        from dbos import DBOS, DBOSPortableJSONSerializer

        if WorkQueue._started:
            raise ConfigError("This process is already a worker. Start a second one in its own process.")
        WorkQueue._started = True
        self._pool = self._connect()
        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_engine": self._pool,
                "application_version": _VERSION,
                "executor_id": worker,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "log_level": "ERROR",
            }
        )
        logging.getLogger("dbos").handlers.clear()
        logging.getLogger("dbos").propagate = True

        # DBOS's limit would count every restart, and every run that shared the worker. `Attempt` has its own.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        async def attempt(run_id: str, number: int) -> None:
            await run(run_id, number)

        def register() -> None:
            # Before the launch, which would otherwise notice them only a second later.
            for queue in queues:
                self._client.register_queue(
                    queue, worker_concurrency=concurrency, polling_interval_sec=_POLL_SECONDS
                )

        DBOS.listen_queues(queues)
        await self._migrate()
        await self._call(register)
        DBOS.launch()  # Here, so that it adopts this event loop.
        self._queues = queues

    async def stop(self) -> None:
        """Stop dequeuing. The workflows in progress stay pending, for another worker to recover."""
        from dbos import DBOS

        if self._pool is not None:
            self._queues = ()
            await in_thread(DBOS.destroy, destroy_registry=True)
            self._pool.dispose()
            self._pool, WorkQueue._started = None, False

    def _connect(self) -> sa.Engine:
        if self._db.postgres:
            pool = postgres_engine(self._db.url, max_overflow=0)

            @sa.event.listens_for(pool, "connect")
            def limit(connection: Any, _record: object) -> None:
                connection.execute(f"SET {IDLE_LIMIT}")
                connection.commit()

            return pool
        # SQLite has one writer, and waiting for the pool is far cheaper than its sleeping busy handler.
        pool = sa.create_engine(self._db.url, pool_size=1, max_overflow=0, connect_args={"timeout": 60})

        @sa.event.listens_for(pool, "connect")
        def configure(connection: sqlite3.Connection, _record: object) -> None:
            connection.isolation_level = "IMMEDIATE"
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA foreign_keys = ON")

        return pool

    async def missing(self, attempts: list[Any]) -> list[Any]:
        """Return those `(run_id, attempt)` pairs that are neither enqueued nor running."""
        wanted = {_workflow_id(*pair): pair for pair in attempts}
        ids = list(wanted)
        for start in range(0, len(ids), _PAGE):
            for found in await self._list(
                workflow_ids=ids[start : start + _PAGE], status=["ENQUEUED", "PENDING"]
            ):
                del wanted[found.workflow_id]
        return list(wanted.values())

    async def busy_workers(self) -> set[str]:
        """Return the ids of the workers that have dequeued an attempt and not finished it."""
        return {each.executor_id for each in await self._list(status="PENDING")}

    async def recover(self, dead: Collection[str]) -> None:
        """Enqueue again what these workers had dequeued."""
        from dbos import DBOS

        if dead:
            await self._call(DBOS.recover_workflows, list(dead))
            self.wake()

    async def prune(self, before: float) -> None:
        """Delete the workflows that ended before a time. The runs themselves are kept."""
        ended = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        until = datetime.fromtimestamp(before, UTC).isoformat()
        while found := await self._list(status=ended, completed_before=until, limit=_PAGE):
            await self._call(self._client.delete_workflows, [each.workflow_id for each in found])

    async def _list(self, **filters: Any) -> Any:
        return await self._call(self._client.list_workflows, load_input=False, load_output=False, **filters)

    async def _call(self, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return await in_thread(work, *arguments, **options)
        except sa.exc.DBAPIError as error:
            raise self._db.failure(error) from error
