import stat

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from synapse import Settings, Synapse
from synapse.errors import StoreError
from synapse.store.tables import all_tables


async def test_the_migrations_make_the_tables_that_the_code_uses(either_database):
    metadata = all_tables()

    def differences(connection):
        # Full-text and vector indexes are made by SQL of each database's own.
        options = {
            "include_object": lambda _item, _name, _kind, reflected, other: not reflected or other is not None
        }
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    async with Synapse(builtins=False) as app:
        assert await app.db.read(differences) == []


async def test_a_database_from_a_newer_release_is_refused():
    async with Synapse(builtins=False) as app:
        await app.db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer Synapse"):
        await Synapse(builtins=False).__aenter__()


async def test_a_file_that_is_no_database_is_an_error_and_is_left_as_it_was(workspace):
    (file := workspace / "notes.db").write_text("my notes " * 200)
    with pytest.raises(StoreError, match="not a database"):
        await Synapse(builtins=False, settings=Settings({"DB_PATH": str(file)})).__aenter__()
    assert file.read_text() == "my notes " * 200


async def test_the_store_is_private_to_the_user():
    async with Synapse(builtins=False) as app:
        files = [app.settings.home, *app.settings.home.glob("synapse.db*")]
        assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o700, 0o600, 0o600, 0o600]
