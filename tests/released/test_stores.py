"""What a release stored opens whole. The archives are never written again."""

import json
import tarfile
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from synapse import Settings, Synapse
from synapse.apps.runtime import create_runtime
from synapse.core import LOCAL, RunRequest
from synapse.store import Database, migrations
from synapse.store.tables import all_tables
from tests.fakes import ledger as ledgers
from tests.fakes.runtimes import ledger  # noqa: F401
from tests.released.record import ENV, REQUESTER

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def ids(request, either_database, tmp_path, ledger, monkeypatch):  # noqa: F811
    """Unpack a release's store, on either database, and return the ids of what it holds."""
    with tarfile.open(request.param) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python 3.11.2 has none.
        tar.extractall(tmp_path)
    if either_database == "postgres":
        copy_to_postgres(tmp_path / "home" / "synapse.db")
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    return json.loads((tmp_path / "ids.json").read_text())


def connect():
    return sa.create_engine(Database(Settings()).url, poolclass=sa.NullPool).begin()


def tables(connection):
    """The tables as they now are in the database, without those of DBOS and Alembic."""
    found = sa.MetaData()
    found.reflect(connection, only=lambda name, _: name in all_tables().tables)
    return found.sorted_tables


def copy_to_postgres(file):
    """Build the schema with the release's own migrations, and fill it with the same rows."""
    with (
        sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool).connect() as source,
        connect() as target,
    ):
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, migrations.current(source))
        originals = {table.name: table for table in tables(source)}
        for table in tables(target):
            for row in source.execute(originals[table.name].select()).mappings():
                target.execute(
                    table.insert(), {name: value for name, value in row.items() if value is not None}
                )
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    file.unlink()


def test_the_first_release_has_its_archive():
    assert {"0.1.0.tar.xz", "0.2.0.tar.xz"} <= {archive.name for archive in ARCHIVES}


async def test_opening_loses_no_row(ids):
    def counts():
        with connect() as store:
            return {t.name: store.scalar(sa.select(sa.func.count()).select_from(t)) for t in tables(store)}

    before = counts()
    async with Synapse([ledgers.cartridge], builtins=False):
        after = counts()
    assert sum(map(bool, before.values())) >= 20
    assert {name: count for name, count in before.items() if after[name] < count} == {}


async def test_functions_sessions_knowledge_and_synths_go_on_working(ids, model):
    async with Synapse([ledgers.cartridge]) as synapse:
        repeat = await synapse.ask("view moon")
        assert (repeat.answer, repeat.function, repeat.model_calls) == ("saw moon", "view", 0)
        assert (await synapse.sessions.events(ids["taught"]))[-1].answer == "saw sky"
        assert [entry.status for entry in await synapse.audit.entries(tool="write_file")] == ["ok", "started"]

        await synapse.ask("what did you do?", session=ids["session"])
        assert "note.txt" in json.dumps(model.requests[-1]["messages"])

        found = await synapse.knowledge.search("standby falls behind")
        assert "Replica lag" in found.hits[0].citation

        instance = await synapse.synths.instances.get(ids["instance"], LOCAL)
        parted = await synapse.execute(await synapse.synths.trigger_run(instance, "part", {}))
        assert json.loads(parted.answer) == {"state": "c", "outputs": {"last": "Hi you, and goodbye"}}


async def test_a_requester_keeps_their_ratings_and_requests(ids, monkeypatch):
    monkeypatch.setenv("RADARR_BASE_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("RADARR_API_KEY", "unused")
    async with Synapse() as synapse:
        for tool, title in (("my_preferences", "Alien"), ("my_requests", "Arrival")):
            assert title in (await synapse.runner.call(RunRequest("mine", REQUESTER), tool, {})).text


async def test_tokens_and_schedules_are_kept(ids):
    async with Synapse(builtins=False) as synapse:
        runtime = create_runtime(synapse)
        assert (await runtime.tokens.holder(ids["token"])).role == "moderator"
        [schedule] = await runtime.schedules.list()
        assert (schedule.cron, schedule.request) == ("0 9 * * 1", "view sky")


async def test_unfinished_runs_go_on_and_make_each_write_once(ids, ledger, model):  # noqa: F811
    async with Synapse([ledgers.cartridge, "alerts"]) as synapse, create_runtime(synapse) as runtime:
        assert (await runtime.wait(ids["queued"])).answer == "booked q"
        model.requests.clear()
        answers = {}
        for kind in ("loop", "function", "synth", "alert"):
            [approval] = await runtime.approvals.pending(run_id=ids[kind])
            await runtime.approvals.decide(approval.id, True, LOCAL)
            answers[kind] = (await runtime.wait(ids[kind])).answer
    assert answers["loop"] == "booked a; paid b"
    assert answers["function"] == "booked c, paid d"
    assert json.loads(answers["synth"])["outputs"] == {"booked": "booked e", "paid": "paid f"}
    assert answers["alert"].startswith("saw bill")
    assert ledger.lines == ["book q", "pay b", "pay d", "pay f", "pay g"]
    assert len(model.requests) == 1  # The loop's answer. Every earlier reply is read back.
