"""Brings a database up to this release's schema. Migrations are append-only, and numbered by file name."""

from __future__ import annotations

from pathlib import Path

import sqlalchemy as sa

from synapse.errors import StoreError

_FOLDER = Path(__file__).parent
_POSTGRES_LOCK = 0x53594E


def head() -> str:
    """Return the newest revision. Read from file names, since importing Alembic would slow every start."""
    return max(file.name[:4] for file in (_FOLDER / "versions").glob("[0-9]*.py"))


def current(connection: sa.Connection) -> str | None:
    """Return the database's revision, or None if it is empty."""
    if not connection.dialect.has_table(connection, "alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def upgrade(connection: sa.Connection) -> None:
    """Run the missing migrations in the caller's transaction, one process at a time."""
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
    if (current(connection) or "") > head():
        raise StoreError("The database was written by a newer Synapse. Upgrade Synapse to open it.")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
