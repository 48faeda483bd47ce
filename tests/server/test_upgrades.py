"""Runs that an earlier release left waiting go on. Each file in releases/ has one release's rows.

To add this release's: SYNAPSE_TEST_RECORD=1 pytest tests/server/test_upgrades.py
"""

import json
import os
from importlib.metadata import version
from pathlib import Path

import pytest

from synapse.core import LOCAL, Caller, RunRequest
from synapse.store.tables import all_tables
from tests.fakes.model import define
from tests.fakes.runtimes import client, rows, working

RELEASES = Path(__file__).with_name("releases")
TABLES = ("sessions", "runs", "events", "messages", "audit", "jobs", "steps", "approvals")
ERRAND = 'def errand() -> str:\n    """Runs the errand."""\n    return book(item="c") + ", " + pay(item="d")'


async def record(model, workspace, monkeypatch):
    monkeypatch.setenv("SYNAPSE_APPROVAL_HOURS", "1000000")
    async with working() as runtime:
        await runtime.ask(RunRequest("look a, book a, pay b", Caller("ann"), id="plain"))
        model.script(define(ERRAND))
        await runtime.ask(RunRequest("run the errand", Caller("ann"), id="function"))
    async with client() as runtime:
        stored = {
            name: [row._asdict() for row in await rows(runtime, all_tables().tables[name])] for name in TABLES
        }
    for row in stored["steps"]:
        if row["key"] == "prepare.1":
            row["value"]["system"] = "This release's system prompt."
    text = json.dumps(stored).replace(str(workspace), "/srv")
    (RELEASES / f"{version('synapse-agent')}.json").write_text(f"{text}\n")


@pytest.mark.parametrize("file", sorted(RELEASES.glob("*.json")), ids=lambda file: file.stem)
async def test_runs_left_waiting_by_a_release_repeat_nothing(file, ledger, model, workspace, monkeypatch):
    monkeypatch.setenv("SYNAPSE_HOST_NAME", "web")
    monkeypatch.setenv("SYNAPSE_RETENTION_DAYS", "0")
    if os.environ.get("SYNAPSE_TEST_RECORD"):
        await record(model, workspace, monkeypatch)
        pytest.skip("Recorded.")
    async with working() as runtime:
        for name, stored in json.loads(file.read_text()).items():
            await runtime.synapse.db.execute(all_tables().tables[name].insert(), stored)
        answers = []
        for approval in await runtime.approvals.pending():
            await runtime.approvals.decide(approval.id, True, LOCAL)
            answers.append((await runtime.wait(approval.run_id)).answer)
    assert answers == ["saw a; booked a; paid b", "booked c, paid d"]
    assert (ledger.lines, len(model.requests)) == (["pay b", "pay d"], 1)
