"""Batches the small writes of all runs into few commits."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from synapse.errors import StoreError
from synapse.store.database import Database

log = logging.getLogger(__name__)

T = TypeVar("T")

_DELAY_SECONDS = 0.1


@dataclass
class _Write:
    """A statement with its parameters, or work that needs the connection."""

    work: Any
    parameters: dict[str, Any] | None = None
    #: Set if a caller is waiting for the result.
    reply: asyncio.Future[Any] | None = None
    sync: bool = False
    #: A plain insert, which may go ahead of other kinds of write.
    adds: bool = False
    value: Any = None

    def settle(self, error: Exception | None = None) -> None:
        if self.reply is None or self.reply.done():
            return
        if error:
            self.reply.set_exception(error)
        else:
            self.reply.set_result(self.value)


class BatchWriter:
    """Queues writes, which commit on `flush`, or a tenth of a second later.

    They commit in order, but within a transaction what is given to `add` and `insert` goes first, in bulk.
    """

    def __init__(self, db: Database) -> None:
        self.db = db
        self._pending: list[_Write] = []
        self._inserts: dict[sa.Table, sa.Executable] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._writer: asyncio.Task[None] | None = None

    def add(self, table: sa.Table, row: dict[str, Any]) -> None:
        """Insert a row unless its key is there, so that a resumed run may add its rows again."""
        if table not in self._inserts:
            self._inserts[table] = self.db.insert(table).on_conflict_do_nothing()
        self.insert(self._inserts[table], row)

    def insert(self, statement: sa.Executable, parameters: dict[str, Any]) -> None:
        """Queue an insert that depends on no write that is still queued."""
        self._queue(_Write(statement, parameters, adds=True))

    def execute(self, statement: sa.Executable, parameters: dict[str, Any]) -> None:
        """Queue a statement."""
        self._queue(_Write(statement, parameters))

    def defer(self, work: Callable[[sa.Connection], object]) -> None:
        """Queue work that needs the connection."""
        self._queue(_Write(work))

    async def commit(self, work: Callable[[sa.Connection], T], *, sync: bool = False) -> T:
        """Commit `work` now, after all that is queued, and return its value. If this raises, it is dropped.

        It shares a transaction with other writes, and is run again if one of those is at fault.
        `sync` is as for `Database.writing`.
        """
        reply: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._pending.append(_Write(work, reply=reply, sync=sync))
        self._start()
        return await reply

    async def flush(self) -> None:
        """Return once everything queued so far is committed. After a failure it all stays queued."""
        if self._pending or self._writer:
            await self.commit(_nothing)

    def _queue(self, write: _Write) -> None:
        self._pending.append(write)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._start)

    def _start(self) -> None:
        self._stop_timer()
        if self._writer is None and self._pending:
            self._writer = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        try:
            with contextlib.suppress(StoreError):  # Each waiter has been given the error.
                while self._pending:
                    batch, self._pending = self._pending, []
                    await self._write(batch)
                    if self._timer is not None and not any(write.reply for write in self._pending):
                        break
        finally:
            self._writer = None

    async def _write(self, batch: list[_Write]) -> None:
        try:
            if any(write.work is not _nothing for write in batch):
                sync = any(write.sync for write in batch)
                await self.db.write(lambda connection: _commit(connection, batch), sync=sync)
        except StoreError as error:
            left = [*batch, *self._pending]
            self._pending = [write for write in left if write.reply is None]
            for write in left:
                write.settle(error)
            raise
        except Exception as error:
            await self._isolate(batch, error)
        else:
            for write in batch:
                write.settle()

    async def _isolate(self, batch: list[_Write], error: Exception) -> None:
        """Bisect a failed batch to find the faulty write, so that the others still commit."""
        if len(batch) > 1:
            half = len(batch) // 2
            self._pending[:0] = batch[half:]
            await self._write(batch[:half])
            self._stop_timer()
        elif batch[0].reply:
            batch[0].settle(error)
        else:
            log.error("A write was dropped: %s", getattr(error, "orig", error))

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None


def _nothing(_connection: sa.Connection) -> None:
    """Do nothing. `flush` commits this to wait for earlier writes."""


def _commit(connection: sa.Connection, batch: list[_Write]) -> None:
    def kind(write: _Write) -> object:
        return id(write) if write.parameters is None else (id(write.work), tuple(write.parameters))

    tables = list(dict.fromkeys(write.work for write in batch if write.adds))
    ordered = sorted(batch, key=lambda write: tables.index(write.work) if write.adds else len(tables))
    for _, group in itertools.groupby(ordered, kind):
        first, *rest = group
        if first.parameters is None:
            first.value = first.work(connection)
        else:
            connection.execute(first.work, [write.parameters or {} for write in (first, *rest)])
