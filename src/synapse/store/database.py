"""The connection to the store. SQLAlchemy runs on threads of its own, never on the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from synapse.errors import ConfigError, StoreError
from synapse.settings import Settings
from synapse.store import migrations
from synapse.store.prepared import PreparedStatement

T = TypeVar("T")

_BUSY_SECONDS = 60
_TRUSTED_SECONDS = 1
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)
#: A Postgres that is cut off is noticed in half a minute, where TCP by itself would wait for hours.
_POSTGRES_OPTIONS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
#: A machine that freezes or loses power inside a transaction would otherwise keep its runs' rows locked.
IDLE_LIMIT = "idle_in_transaction_session_timeout = '30s'"


class Database:
    """SQLite in WAL mode, or Postgres. Any number of processes may have it open."""

    def __init__(self, settings: Settings, file: Path | None = None) -> None:
        self.url = sa.URL.create("sqlite", database=str(file)) if file else _url(settings)
        self.postgres = self.url.get_backend_name() == "postgresql"
        #: Safe to show: a path, or a URL without its password.
        self.name = (
            self.url.set(drivername="postgresql", query={}).render_as_string()
            if self.postgres
            else str(self.url.database)
        )
        self._home = settings.home
        if self.postgres:
            self.engine = postgres_engine(self.url, max_overflow=10)
        else:
            self.engine = sa.create_engine(self.url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        self._readers = ThreadPoolExecutor(4, "store-read")
        # SQLite has one writer; queueing here is far cheaper than its sleeping busy handler.
        self._writers = ThreadPoolExecutor(4 if self.postgres else 1, "store-write")
        #: The connection that SQLite's one writing thread keeps for `execute_prepared`.
        self._direct: sa.PoolProxiedConnection | None = None

    async def open(self) -> None:
        """Create the database if need be, and migrate it."""
        await asyncio.get_running_loop().run_in_executor(self._writers, self._open)

    def _open(self) -> None:
        try:
            self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing any descriptor of a file drops this process's SQLite locks on it, so only create.
            if not self.postgres and not (file := Path(self.name)).exists():
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                os.close(os.open(file, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            raise StoreError(
                f"Cannot create {error.filename}: {error.strerror}. Check SYNAPSE_HOME."
            ) from None
        with self.reading() as connection:
            if migrations.current(connection) == migrations.head():
                return
        with self.writing() as connection:
            migrations.upgrade(connection)

    async def close(self) -> None:
        """Wait for work in progress, then close every connection."""

        def close() -> None:
            self._readers.shutdown()
            if self._direct:
                self._direct.close()
            self.engine.dispose()

        await asyncio.get_running_loop().run_in_executor(self._writers, close)
        self._writers.shutdown(wait=False)

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Open a connection, for code that is already off the event loop."""
        with self._explained(), self._connect_to_read() as connection:
            yield connection
            if self.postgres:
                connection.commit()  # A rollback would make the driver forget its prepared statements.

    def _connect_to_read(self) -> sa.Connection:
        try:
            return self.engine.connect()
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) not in _NO_ROOM:
                raise
        # A full disk has no room for the WAL's shared index. With an exclusive lock, SQLite keeps it in memory.
        engine = sa.create_engine(self.url, connect_args={"timeout": _BUSY_SECONDS}, poolclass=sa.NullPool)
        sa.event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA locking_mode = EXCLUSIVE"))
        return engine.connect()

    @contextlib.contextmanager
    def writing(self, *, sync: bool = False) -> Iterator[sa.Connection]:
        """Open a transaction, for code that is already off the event loop. On SQLite it holds the write lock.

        Every commit outlasts a crash. With `sync`, it and all before it outlast a power cut on SQLite too.
        """
        with self._explained(), self.engine.begin() as connection:
            if not self.postgres and connection.info.get("sync", False) != sync:
                connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
                connection.info["sync"] = sync
            connection.exec_driver_sql(f"SET LOCAL {IDLE_LIMIT}" if self.postgres else "BEGIN IMMEDIATE")
            yield connection

    async def read(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` with a connection."""

        def run() -> T:
            with self.reading() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def write(self, work: Callable[[sa.Connection], T], *, sync: bool = False) -> T:
        """Run `work` in one transaction."""

        def run() -> T:
            with self.writing(sync=sync) as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._writers, run)

    async def rows(self, query: sa.Executable, parameters: dict[str, Any] | None = None) -> list[Any]:
        """Return a query's rows, whose columns are attributes."""

        def fetch(connection: sa.Connection) -> list[Any]:
            if self.postgres:  # One round trip, not three.
                connection.execution_options(isolation_level="AUTOCOMMIT")
            return list(connection.execute(query, parameters))

        return await self.read(fetch)

    async def execute(self, statement: sa.Executable, parameters: Any = None) -> int:
        """Run one statement in its own transaction, and return how many rows it changed."""
        options = {"preserve_rowcount": True}
        return await self.write(
            lambda c: c.execute(statement, parameters, execution_options=options).rowcount
        )

    async def execute_prepared(self, calls: Sequence[tuple[PreparedStatement, Mapping[str, Any]]]) -> None:
        """Run statements in one transaction. SQLite is called directly, as SQLAlchemy takes longer than it does."""
        if self.postgres:
            await self.write(lambda c: [c.execute(each.statement, values) for each, values in calls])
            return

        def run() -> None:
            with self._explained():
                pooled = self._direct = self._direct or self.engine.raw_connection()
            connection: Any = pooled.driver_connection
            try:
                if pooled.info.pop("sync", False):
                    connection.execute("PRAGMA synchronous = NORMAL")
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    for each, values in calls:
                        connection.execute(each.sql, each.positional(values))
            except sqlite3.Error as error:
                raise self.failure(error) from error

        await asyncio.get_running_loop().run_in_executor(self._writers, run)

    async def find_damage(self) -> str | None:
        """Return the first fault that SQLite's integrity check finds. Postgres has no such check."""
        verdict = "ok" if self.postgres else (await self.rows(sa.text("PRAGMA quick_check(1)")))[0][0]
        return None if verdict == "ok" else str(verdict)

    def insert(self, table: sa.Table) -> Any:
        """Return an INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update` on either database."""
        if self.postgres:
            from sqlalchemy.dialects import postgresql

            return postgresql.insert(table)
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)

    def clock(self) -> sa.ColumnElement[float]:
        """Return Unix time by the database's clock, which all machines that share it agree on."""
        if self.postgres:
            return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
        return sa.literal(time.time(), sa.Double)

    def failure(self, error: Exception) -> StoreError:
        """Convert a driver's error to a `StoreError` that says what to do."""
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
        if not self.postgres and ("malformed" in cause or "not a database" in cause):
            advice = (
                "It is damaged. `synapse backup restore FILE --force` replaces it, and keeps this file aside."
            )
        elif "disk" in cause.lower() or "space" in cause.lower():
            advice = "Check that its disk has room."
        elif self.postgres:
            advice = "Check Postgres and SYNAPSE_DATABASE_URL."
        elif not os.access(Path(self.name).parent, os.W_OK):
            advice = "Its folder is read-only. Set SYNAPSE_HOME to one that you can write to."
        else:
            advice = "Check the file and its folder."
        return StoreError(f"The database {self.name} failed: {cause}. {advice}")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError):
            raise  # The statement is at fault, and trying it again will not help.
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self.failure(error) from error


def postgres_engine(url: sa.URL, max_overflow: int) -> sa.Engine:
    """Create an engine whose pool pings a connection before use only if it has been idle."""
    engine = sa.create_engine(url, max_overflow=max_overflow, connect_args=_POSTGRES_OPTIONS)

    @sa.event.listens_for(engine, "checkout")
    def ping(connection: Any, record: Any, _proxy: object) -> None:
        now = time.monotonic()
        last, record.info["used"] = record.info.get("used", now), now
        if now - last > _TRUSTED_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise sa.exc.DisconnectionError from error

    return engine


def _url(settings: Settings) -> sa.URL:
    if not settings.data.database_url:
        return sa.URL.create("sqlite", database=str(settings.db_path))
    wrong = ConfigError("SYNAPSE_DATABASE_URL must look like postgresql://user:password@host/name.")
    try:
        url = sa.make_url(settings.data.database_url)
    except (sa.exc.ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return sa.URL.create("sqlite", database=str(settings.cwd / url.database))
    raise wrong


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `writing` begins transactions itself.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        # The switch to WAL does not wait for other processes that are opening a new file too.
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                connection.close()
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA foreign_keys = ON")
