"""DBOS: the queues that workers share. Each leg of a run is one workflow."""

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

#: A leg whose worker has died this often is taken to be the cause.
MAX_CRASHES = 50

_APPLICATION = "synapse"
_WORKFLOW = "leg"
# Fixed, so that any release takes up any other's workflows. They hold only a run's id and a number.
_VERSION = "1"
# DBOS's own look at a queue is a costly transaction, so it is rare: `wake` asks for one when there is work.
_POLL_SECONDS = 2.0
_DELETED_AT_ONCE = 500


def workflow_id(run_id: str, leg: int) -> str:
    return f"{run_id}.{leg}"


class Engine:
    """Any process may enqueue. One that has called `start` also works; DBOS allows one such to a process."""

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

    def enqueue(self, connection: sa.Connection, queue: str, run_id: str, leg: int) -> None:
        """Queues a leg in the caller's transaction. Until a worker has made DBOS's tables, that is left to it."""
        schema = "dbos" if self._db.postgres else None
        self._migrated = self._migrated or connection.dialect.has_table(connection, "workflow_status", schema)
        if self._migrated:
            options = {"workflow_name": _WORKFLOW, "queue_name": queue, "app_version": _VERSION}
            options["workflow_id"] = workflow_id(run_id, leg)
            self._client.enqueue_in_transaction(connection, options, run_id, leg)

    def wake(self, only: str | None = None) -> None:
        """Has this process look at its queues now, or at one of them."""
        for queue in (queue for queue in self._queues if only in (None, queue)):
            from dbos import DBOS

            DBOS.wake_queue(queue)

    async def start(
        self, worker: str, queues: Sequence[str], concurrency: int, run: Callable[[str, int], Awaitable[None]]
    ) -> None:
        """Calls `run(run_id, leg)` on this event loop for each leg that this process takes."""
        from dbos import DBOS, DBOSPortableJSONSerializer

        if Engine._started:
            raise ConfigError("This process is already a worker. Start a second one in its own process.")
        Engine._started = True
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

        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=MAX_CRASHES)
        async def leg(run_id: str, number: int) -> None:
            await run(run_id, number)

        def register() -> None:
            # Before the launch, which would otherwise notice them only a second later.
            for queue in queues:
                self._client.register_queue(
                    queue, worker_concurrency=concurrency, polling_interval_sec=_POLL_SECONDS
                )

        DBOS.listen_queues(queues)
        await self._call(DBOS.migrate, self._db.url.render_as_string(hide_password=False))
        await self._call(register)
        DBOS.launch()  # Here, so that it adopts this event loop.
        self._queues = queues

    async def stop(self) -> None:
        """Takes no more legs. The workflows of those under way stay pending, for another worker to recover."""
        from dbos import DBOS

        if self._pool is not None:
            self._queues = ()
            await in_thread(DBOS.destroy, destroy_registry=True)
            self._pool.dispose()
            self._pool, Engine._started = None, False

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

    async def statuses(self, ids: Sequence[str]) -> dict[str, str]:
        """The status of each of these workflows that exists."""
        found = []
        for start in range(0, len(ids), 1000):
            found += await self._list(workflow_ids=list(ids[start : start + 1000]))
        return {each.workflow_id: each.status for each in found}

    async def recover(self, dead: Collection[str]) -> None:
        """Puts what dead workers had taken back in its queues."""
        from dbos import DBOS

        await self._call(DBOS.recover_workflows, list(dead))
        self.wake()

    async def holders(self) -> dict[str, str]:
        """The worker of each workflow that is taken."""
        return {each.workflow_id: each.executor_id for each in await self._list(status="PENDING")}

    async def prune(self, before: float) -> None:
        """Deletes workflows that have ended. Runs keep their own record."""
        ended = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        until = datetime.fromtimestamp(before, UTC).isoformat()
        while found := await self._list(status=ended, completed_before=until, limit=_DELETED_AT_ONCE):
            await self._call(self._client.delete_workflows, [each.workflow_id for each in found])

    async def _list(self, **filters: Any) -> Any:
        return await self._call(self._client.list_workflows, load_input=False, load_output=False, **filters)

    async def _call(self, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return await in_thread(work, *arguments, **options)
        except sa.exc.DBAPIError as error:
            raise self._db.failure(error) from error
