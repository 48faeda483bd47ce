import contextlib
import json
import sqlite3

import pytest

from synapse.core import LOCAL, RunRequest
from synapse.errors import RequestError
from synapse.store.backup import back_up, is_damaged, restore
from tests.fakes.model import define
from tests.fakes.runtimes import client, ledger, until, working  # noqa: F401

VIEW = 'def view(item: str) -> str:\n    """Views."""\n    return look(item=item)'


async def test_a_store_moves_to_postgres_and_back(ledger, model, postgres, monkeypatch, tmp_path):  # noqa: F811
    model.script(define(VIEW, item="sky"))
    ledger.hold("slow")
    async with working() as runtime:
        await runtime.ask(RunRequest("view sky"))
        waiting = await runtime.ask(RunRequest("book é, pay b"))
        await runtime.submit(under_way := RunRequest("look slow, book late"))
        await until(lambda: "look slow" in ledger.lines)
        secret = await runtime.tokens.create("ann", "moderator")
        counts = await back_up(runtime.synapse.settings, runtime.synapse.db, tmp_path / "one.db")
        ledger.release("slow")
        await runtime.wait(under_way.id)

    monkeypatch.setenv("SYNAPSE_DATABASE_URL", postgres.new_database())
    async with client() as runtime:
        settings, db = runtime.synapse.settings, runtime.synapse.db
        assert await restore(settings, db, tmp_path / "one.db") == counts
        with pytest.raises(RequestError, match="--force"):
            await restore(settings, db, tmp_path / "one.db")
        assert await back_up(settings, db, tmp_path / "two.db") == {**counts, "workers": 0}
        assert (await runtime.tokens.holder(secret)).role == "moderator"
        await runtime.approvals.decide((await runtime.approvals.pending())[0].id, True, LOCAL)
        async with runtime:
            assert (await runtime.ask(RunRequest("view sky"))).source == "function"
            assert (await runtime.wait(waiting.run_id)).answer == "booked é; paid b"
            assert "restore" in (await runtime.wait(under_way.id)).error
    assert [line for line in ledger.lines if "look" not in line] == ["book é", "book late", "pay b"]


def test_the_command_overwrites_nothing_unasked_and_refuses_other_files(cli, workspace):
    cli("token", "create", "ann")
    (workspace / "notes.db").write_text("not a database, but long enough to have a header")
    assert "--force" in cli("backup", "notes.db").stderr
    assert "cannot be restored" in cli("backup", "restore", "notes.db", "--force").stderr
    assert "There is no folder nightly" in cli("backup", "nightly/").stderr
    file = json.loads(cli("backup", "--json").stdout)["file"]
    assert (workspace / file).stat().st_mode & 0o077 == 0
    cli("token", "revoke", "ann")
    assert cli("backup", "restore", file).returncode == 0
    assert "ann" in cli("token", "list").stdout
    assert "backup.restore" in cli("audit").stdout
    assert sorted(path.name for path in workspace.iterdir()) == ["notes.db", file]


def test_a_backup_is_restored_over_a_damaged_store_which_is_kept(cli, workspace):
    store = workspace.parent / "home" / "synapse.db"
    cli("token", "create", "ann")
    cli("backup", "good.db")
    store.write_bytes(damaged := store.read_bytes()[:10_000])
    assert "is damaged. Add --force" in cli("backup", "restore", "good.db").stderr
    assert cli("backup", "restore", "good.db", "--force").returncode == 0
    assert [file.read_bytes() for file in store.parent.glob("*.damaged-*[0-9]")] == [damaged]
    assert "backup.restore" in cli("audit").stdout
    assert "ann" in cli("token", "list").stdout


@pytest.mark.parametrize("statement", ["DROP TABLE tokens", "DROP TABLE alembic_version"])
async def test_a_store_that_has_lost_a_table_is_damaged(ledger, statement):  # noqa: F811
    async with client() as runtime:
        db = runtime.synapse.db
    assert not is_damaged(db)
    with contextlib.closing(sqlite3.connect(db.name)) as connection:
        connection.execute(statement)
    assert is_damaged(db)


async def test_a_damaged_backup_is_refused_and_the_store_is_kept(ledger, tmp_path):  # noqa: F811
    async with client() as runtime:
        settings, db, file = runtime.synapse.settings, runtime.synapse.db, tmp_path / "one.db"
        await back_up(settings, db, file)
        with contextlib.closing(sqlite3.connect(file)) as connection:
            [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'tokens'")
        with file.open("r+b") as stream:
            stream.seek((page - 1) * 4096)
            stream.write(bytes(4096))
        secret = await runtime.tokens.create("ann", "moderator")
        with pytest.raises(RequestError, match=r"one\.db (is damaged|cannot be restored)"):
            await restore(settings, db, file, force=True)
        assert await runtime.tokens.holder(secret)


async def test_an_approval_decided_since_the_backup_cannot_be_given_again(ledger, tmp_path):  # noqa: F811
    async with working() as runtime:
        settings, db = runtime.synapse.settings, runtime.synapse.db
        waiting = await runtime.ask(RunRequest("pay b"))
        await back_up(settings, db, tmp_path / "one.db")
        await runtime.approvals.decide((await runtime.approvals.pending())[0].id, True, LOCAL)
        await runtime.wait(waiting.run_id)
    async with client() as runtime:
        await restore(settings, runtime.synapse.db, tmp_path / "one.db", force=True)
        assert await runtime.approvals.pending() == []
