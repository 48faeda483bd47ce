"""Back up and restore the store. A backup is always a SQLite file, so it also moves data between databases."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sqlite3
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from synapse.errors import RequestError, StoreError
from synapse.settings import Settings
from synapse.store import migrations
from synapse.store.database import Database
from synapse.store.tables import all_tables
from synapse.store.tables.logins import logins
from synapse.store.tables.server import approvals, jobs, workers

_PAGE = 500
#: Rows here mean that somebody has used the store. The ready-made functions are in every one.
_IN_USE = ("runs", "tokens", "schedules", "knowledge_documents")
_STALE = "a restore, because it may have gone on after the backup was made"


async def back_up(settings: Settings, db: Database, file: Path) -> dict[str, int]:
    """Write the store as it is at one moment, while it is in use. Return each table's number of rows."""
    if not file.parent.is_dir():
        raise RequestError(f"There is no folder {file.parent}.")
    if await asyncio.to_thread(file.resolve) == Path(db.name):
        raise RequestError(f"{file} is the store itself. Name another file.")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".synapse-backup-") as folder:
        partial = Path(folder) / "store.db"
        async with _opened(settings, partial) as copy:
            counts = await copy.write(lambda target: _copy(db, target))
        await asyncio.to_thread(_make_one_file, partial)
        await asyncio.to_thread(partial.replace, file)
    return counts


async def restore(settings: Settings, db: Database, file: Path, *, force: bool = False) -> dict[str, int]:
    """Replace the store with a backup or another SQLite store, all or nothing. The file is not changed."""
    with tempfile.TemporaryDirectory(dir=settings.home, prefix="restore-") as folder:
        # A copy, since a backup of an older release is migrated first.
        await asyncio.to_thread(_snapshot, file, scratch := Path(folder) / "store.db")
        async with _opened(settings, scratch) as source:
            return await db.write(lambda target: _replace(source, target, force))


def is_damaged(db: Database) -> bool:
    """Return whether a SQLite store fails its integrity check or has lost a table. It is not changed. This blocks."""
    if db.postgres or not Path(db.name).is_file():
        return False
    try:
        with contextlib.closing(sqlite3.connect(f"{Path(db.name).as_uri()}?mode=ro", uri=True)) as connection:
            return _fault_in(connection) is not None
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _fault_in(connection: sqlite3.Connection) -> str | None:
    """Describe the first damage in a store of this release or an earlier one."""
    if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        return " ".join(verdict.split())
    present = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    expected = set(all_tables().tables)
    query = "SELECT version_num FROM alembic_version"
    versions = [version for (version,) in connection.execute(query)] if "alembic_version" in present else []
    if not versions:
        return "its version is missing" if present & expected else None
    if versions == [migrations.head()] and (missing := expected - present):
        return f"the table {min(missing)} is missing"
    return None


async def replace_damaged(settings: Settings, store: Path, file: Path) -> tuple[dict[str, int], Path]:
    """Restore a backup in the place of a damaged store. Return the row counts, and where the damaged file now is.

    The new store is built first, so a backup that cannot be read changes nothing.
    """
    if users := await asyncio.to_thread(_processes_using, store):
        raise RequestError(
            f"Stop the servers and workers first. These processes have the store open: {users}."
        )
    aside = store.with_name(f"{store.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    with tempfile.TemporaryDirectory(dir=store.parent, prefix="restore-") as folder:
        async with _opened(settings, fresh := Path(folder) / "store.db") as db:
            counts = await restore(settings, db, file, force=True)
        await asyncio.to_thread(_make_one_file, fresh)
        try:
            # The log goes first: left behind, it would be applied to the new file.
            for ending in ("-wal", "-shm", ""):
                with contextlib.suppress(FileNotFoundError):
                    os.rename(f"{store}{ending}", f"{aside}{ending}")
            os.rename(fresh, store)
        except OSError as error:
            raise StoreError(f"Cannot replace {store}: {error.strerror}.") from None
    return counts, aside


def _processes_using(file: Path) -> str:
    import psutil

    others = (process for process in psutil.process_iter(["open_files"]) if process.pid != os.getpid())
    return ", ".join(
        str(p.pid) for p in others if any(f.path == str(file) for f in p.info["open_files"] or ())
    )


@contextlib.asynccontextmanager
async def _opened(settings: Settings, file: Path) -> AsyncIterator[Database]:
    db = Database(settings, file)
    try:
        await db.open()
        yield db
    finally:
        await db.close()


def _make_one_file(file: Path) -> None:
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")


def _snapshot(file: Path, scratch: Path) -> None:
    if not file.is_file():
        raise RequestError(f"There is no file {file}.")
    try:
        with (
            contextlib.closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as source,
            contextlib.closing(sqlite3.connect(scratch)) as target,
        ):
            source.execute("SELECT 1 FROM alembic_version, audit LIMIT 1").fetchall()
            if fault := _fault_in(source):
                raise RequestError(
                    f"{file} is damaged ({fault}), so nothing was changed. Use another backup."
                )
            source.backup(target)
    except sqlite3.Error as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
            raise StoreError(
                f"There is no room in {scratch.parent.parent} to restore {file}. Free twice its size there."
            ) from None
        raise RequestError(
            f"{file} cannot be restored: {error}. Give a file from `synapse backup`, or a synapse.db, unpacked."
        ) from None


def _replace(source: Database, target: sa.Connection, force: bool) -> dict[str, int]:
    metadata = all_tables()
    if not force and any(
        target.scalar(sa.select(sa.exists().select_from(metadata.tables[n]))) for n in _IN_USE
    ):
        raise RequestError("The store already holds data, which a restore would replace. Add --force.")
    decided = set(target.scalars(sa.select(approvals.c.id).where(approvals.c.status != "pending")))
    for table in reversed(metadata.sorted_tables):
        target.execute(table.delete())
    counts = _copy(source, target)
    # Approving one of these again would repeat its write, or overrule its denial.
    for stale in decided.intersection(
        target.scalars(sa.select(approvals.c.id).where(approvals.c.status == "pending"))
    ):
        target.execute(approvals.update().where(approvals.c.id == stale).values(expires_at=0))
    target.execute(logins.delete())  # Some may have been ended since.
    # A backup made under a running server may lack writes that these runs went on to make.
    if target.execute(workers.delete()).rowcount:
        target.execute(jobs.update().where(jobs.c.state != "waiting").values(cancelled_by=_STALE))
    if target.dialect.name == "postgresql":
        for table in metadata.sorted_tables:
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return counts


def _copy(source: Database, target: sa.Connection) -> dict[str, int]:
    counts = {}
    with source.reading() as connection:
        if source.postgres:
            connection.execution_options(isolation_level="REPEATABLE READ", yield_per=_PAGE)
        else:
            connection.exec_driver_sql("BEGIN")
        for table in all_tables().sorted_tables:
            # JSON as its text, so that null and no value stay apart.
            stored = [sa.cast(c, sa.Text).label(c.name) if _is_json(c) else c for c in table.c]
            insert = table.insert().values({c.name: _json_text(c, target) for c in table.c if _is_json(c)})
            counts[table.name] = 0
            for page in connection.execute(sa.select(*stored)).partitions(_PAGE):
                target.execute(insert, [dict(row._mapping) for row in page])
                counts[table.name] += len(page)
    return counts


def _is_json(column: sa.ColumnElement[object]) -> bool:
    return isinstance(column.type, sa.JSON)


def _json_text(column: sa.ColumnElement[object], target: sa.Connection) -> sa.ColumnElement[Any]:
    text = sa.bindparam(column.name, type_=sa.Text)
    return sa.cast(text, sa.JSON) if target.dialect.name == "postgresql" else text
