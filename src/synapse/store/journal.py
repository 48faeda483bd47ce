"""Batches the small writes of all runs into few commits."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from synapse.errors import StoreError
from synapse.store.database import Database

_DELAY_SECONDS = 0.1

_Write = tuple[sa.Executable, dict[str, Any]] | Callable[[sa.Connection], object]


class Journal:
    """Writes that may wait a moment. They commit in order: on `flush`, or a tenth of a second later."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._pending: list[_Write] = []
        self._inserts: dict[sa.Table, sa.Executable] = {}
        self._lock = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._flushes: set[asyncio.Task[None]] = set()

    def add(self, table: sa.Table, row: dict[str, Any]) -> None:
        """Inserts a row unless its key is there, so that a resumed run may add its rows again."""
        if table not in self._inserts:
            self._inserts[table] = self.db.insert(table).on_conflict_do_nothing()
        self.execute(self._inserts[table], row)

    def execute(self, statement: sa.Executable, parameters: dict[str, Any]) -> None:
        """Queues a statement."""
        self._queue((statement, parameters))

    def defer(self, work: Callable[[sa.Connection], object]) -> None:
        """Queues work that needs the connection."""
        self._queue(work)

    def _queue(self, write: _Write) -> None:
        self._pending.append(write)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._flush_soon)

    def _flush_soon(self) -> None:
        async def flush() -> None:
            with contextlib.suppress(StoreError):  # The writes stay queued, and the next `flush` reports it.
                await self.flush()

        task = asyncio.create_task(flush())
        self._flushes.add(task)
        task.add_done_callback(self._flushes.discard)

    async def flush(self) -> None:
        """Returns once everything queued so far is committed. After a failure it all stays queued."""
        await asyncio.shield(self._flush())

    async def _flush(self) -> None:
        async with self._lock:
            if self._timer is not None:
                self._timer.cancel()
                self._timer = None
            batch, self._pending = self._pending, []
            if not batch:
                return
            try:
                await self.db.write(lambda connection: _commit(connection, batch))
            except StoreError:
                self._pending[:0] = batch
                raise


def _commit(connection: sa.Connection, batch: list[_Write]) -> None:
    def kind(write: _Write) -> object:
        return (id(write[0]), tuple(write[1])) if isinstance(write, tuple) else write

    for _, group in itertools.groupby(batch, kind):
        statements = []
        for write in group:
            if isinstance(write, tuple):
                statements.append(write)
            else:
                write(connection)
        if statements:
            connection.execute(statements[0][0], [parameters for _, parameters in statements])
