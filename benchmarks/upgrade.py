"""Upgrades a 0.1.0 store of 50,000 runs on each database, with kills in the middle of the migration."""

import argparse
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import sqlalchemy as sa

from benchmarks.load import machine, store
from synapse import Settings
from synapse.store import Database, migrations
from tests.released.record import ENV
from tests.released.test_stores import ARCHIVES, connect, copy_to_postgres, tables


def grow(count):
    """Add copies of a finished run, each with a session, events, messages and audit entries of its own."""
    run_id = json.loads(Path("../ids.json").read_text())["taught"]
    with connect() as connection:
        named = {table.name: table for table in tables(connection)}
        run = connection.execute(named["runs"].select().filter_by(id=run_id)).mappings().one()
        keys = {"sessions": {"id": run["session_id"]}, "runs": {"id": run_id}}
        keys |= {name: {"run_id": run_id} for name in ("events", "messages", "audit")}
        for name, key in keys.items():
            table = named[name]
            serial = getattr(table.autoincrement_column, "name", None)
            for row in connection.execute(table.select().filter_by(**key)).mappings().all():
                kept = {
                    column: value for column, value in row.items() if column != serial and value is not None
                }
                ids = [column for column, value in kept.items() if value in (run_id, run["session_id"])]
                copies = [kept | {column: f"{kept[column]}-{n}" for column in ids} for n in range(count)]
                connection.execute(table.insert(), copies)


def state():
    """The revision, and each table's columns and number of rows."""
    with connect() as connection:
        sizes = {
            table.name: (
                table.columns.keys(),
                connection.scalar(sa.select(sa.func.count()).select_from(table)),
            )
            for table in tables(connection)
        }
        return migrations.current(connection), sizes


def migrate(die_after):
    """Migrate the store, and `kill -9` this process after that many schema changes."""
    db, changes = Database(Settings()), []

    @sa.event.listens_for(db.engine, "after_cursor_execute")
    def count(_connection, _cursor, statement, *_):
        if statement.lstrip().startswith(("CREATE", "ALTER", "DROP")):
            changes.append(statement)
            if len(changes) == die_after:
                os.kill(os.getpid(), signal.SIGKILL)

    with db.writing() as connection:
        migrations.upgrade(connection)


def measure(database, count):
    with store(database) as env:
        os.environ.update(env | ENV)
        with tarfile.open(ARCHIVES[0]) as tar:
            tar.extractall("..", filter="data")
        if database == "postgres":
            copy_to_postgres(Path("../home/synapse.db"))
        grow(count)
        before, kills = state(), (1, 5, 15)
        for die_after in kills:
            process = multiprocessing.get_context("spawn").Process(target=migrate, args=(die_after,))
            process.start()
            process.join()
            assert process.exitcode == -signal.SIGKILL
            assert state() == before, "A killed migration left its mark."
        started = time.perf_counter()
        migrate(die_after=None)
        seconds, (revision, after) = time.perf_counter() - started, state()
        subprocess.run([sys.executable, "-m", "synapse", "runs", "list"], check=True, capture_output=True)
    assert revision == migrations.head()
    lost = sum(max(0, rows - after[name][1]) for name, (_, rows) in before[1].items())
    print(
        f"{database}: {after['runs'][1]:,} runs in {sum(rows for _, rows in after.values()):,} rows. {len(kills)} "
        f"kills left the store as it was. The upgrade took {seconds:.1f} s and lost {lost} rows."
    )
    return not lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50_000)
    options = parser.parse_args()
    print(machine())
    sys.exit(sum(not measure(database, options.runs) for database in ("sqlite", "postgres")))


if __name__ == "__main__":
    main()
