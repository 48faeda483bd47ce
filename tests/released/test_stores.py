"""What a release stored opens whole. The archives are never written again."""

import contextlib
import json
import sqlite3
import tarfile
from pathlib import Path

import pytest

from synapse import Synapse
from synapse.core import LOCAL, RunRequest
from synapse.server.runtime import Runtime
from synapse.store.tables import all_tables
from tests.fakes import ledger as ledgers
from tests.fakes.runtimes import ledger  # noqa: F401
from tests.released.record import ENV, REQUESTER

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def ids(request, tmp_path, ledger, monkeypatch):  # noqa: F811
    with tarfile.open(request.param) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python 3.11.2 has none.
        tar.extractall(tmp_path)
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    return json.loads((tmp_path / "ids.json").read_text())


def test_the_first_release_has_its_archive():
    assert "0.1.0.tar.xz" in [archive.name for archive in ARCHIVES]


async def test_opening_loses_no_row(ids, tmp_path):
    def counts():
        with contextlib.closing(sqlite3.connect(tmp_path / "home" / "synapse.db")) as store:
            names = {name for (name,) in store.execute("SELECT name FROM sqlite_master")}
            tables = names & set(all_tables().tables)
            return {name: store.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables}

    before = counts()
    async with Synapse([ledgers.cartridge]):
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
        context = synapse.context(RunRequest("what is mine?", REQUESTER))
        assert "Alien" in (await context.call("my_preferences", {})).text
        assert "Arrival" in (await context.call("my_requests", {})).text


async def test_tokens_and_schedules_hold_and_a_waiting_run_resumes_where_it_stopped(ids, ledger):  # noqa: F811
    async with Synapse([ledgers.cartridge]) as synapse, Runtime(synapse) as runtime:
        holder = await runtime.tokens.holder(ids["token"])
        assert [(each.cron, each.request) for each in await runtime.schedules.list()] == [
            ("0 9 * * 1", "view sky")
        ]
        [approval] = [each for each in await runtime.approvals.pending() if each.run_id == ids["waiting"]]
        await runtime.approvals.decide(approval.id, True, holder)
        assert (await runtime.wait(ids["waiting"])).answer == "booked a; paid b"
    assert ledger.lines == ["pay b"]
