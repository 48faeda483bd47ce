"""`python -m tests.released.record VERSION` uses Synapse a little, and keeps its home and workspace."""

import asyncio
import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from synapse import Caller, Synapse
from synapse.apps.oncall import Investigations
from synapse.apps.oncall.alerts import Notification
from synapse.apps.runtime import create_runtime
from synapse.core import LOCAL, RunRequest
from tests.fakes import ledger as ledgers
from tests.fakes.arr import Arr
from tests.fakes.model import ScriptedModel, call, define
from tests.synth.machines import machine, step

VIEW = 'def view(item: str) -> str:\n    """Views an item."""\n    return look(item=item)'
GREETER = machine(
    step("greet", "a", "b", {"key": "text", "jinja": "Hi {{ name }}"}, inputs=["name"]),
    step("part", "b", "c", {"key": "last", "jinja": "{{ text }}, and goodbye"}, inputs=["text"]),
)
ERRAND = 'def errand() -> str:\n    """Runs the errand."""\n    return book(item="c") + ", " + pay(item="d")'
INVESTIGATE = '''
def investigate_bill() -> str:
    """Why a bill is due."""
    propose_action(tool="pay", arguments={"item": "g"}, reason="It is due.")
    return look(item="bill")
'''
BILL = machine(
    step(
        "settle",
        "due",
        "settled",
        {"key": "booked", "tool": "book", "input_name_map": {"item": "e"}},
        {"key": "paid", "tool": "pay", "input_name_map": {"item": "f"}},
    )
)
RUNBOOK = "# Replica lag\n\nWhen the standby falls behind, look for a long transaction.\n"
REQUESTER = Caller("discord:1", "requester")
ENV = {
    "SYNAPSE_HOST_NAME": "released",
    "SYNAPSE_EMBEDDER": "none",
    "SYNAPSE_TRUST": "true",
    "SYNAPSE_ALERT_TOOLS": "ledger",
    "SYNAPSE_GENERATE_HINTS": "false",
    # So that nothing in an archive expires as it ages.
    "SYNAPSE_APPROVAL_HOURS": "1000000",
    "SYNAPSE_RETENTION_DAYS": "0",
}


async def use(model):
    """Stores one of each thing that users store, and returns the ids by which to find them."""
    Path("greeter.json").write_text(json.dumps(GREETER))
    Path("bill.json").write_text(json.dumps(BILL))
    Path(".synapserc").write_text(json.dumps({"synths": {"greeter": "greeter.json", "bill": "bill.json"}}))
    Path("lag.md").write_text(RUNBOOK)
    async with Synapse([ledgers.cartridge]) as synapse:
        model.script(define(VIEW, item="sky"), call("write_file", path="note.txt", content="é"), "Written.")
        taught = await synapse.ask("view sky")
        await synapse.ask("view sea")
        written = await synapse.ask("write a note")
        await synapse.knowledge.ingest("lag.md")
        instance = await synapse.synths.create("greeter", {})
        await synapse.execute(await synapse.synths.trigger_run(instance, "greet", {"name": "you"}))
        async with synapse.runner.open(RunRequest("rate and request", REQUESTER)) as active:
            assert (await active.context.call("rate_title", {"title": "Alien", "score": 9})).ok
            assert (await active.context.call("request_movie", {"title": "Arrival"})).ok
    del os.environ["RADARR_BASE_URL"], os.environ["RADARR_API_KEY"]
    async with Synapse([ledgers.cartridge, "alerts"]) as synapse:
        runtime = create_runtime(synapse)
        async with runtime:
            waiting = await leave_waiting(runtime, model)
            schedule = await runtime.schedules.add("0 9 * * 1", "view sky", timezone="UTC")
            await runtime.schedules.pause(schedule.id, True, LOCAL)
            token = await runtime.tokens.create("ops", "moderator")
        await runtime.submit(queued := RunRequest("book q", fresh=True))
    ids = {"taught": taught.run_id, "session": written.session_id, "instance": instance.id, "token": token}
    return {**ids, **waiting, "queued": queued.id}


async def leave_waiting(runtime, model):
    """Leave one run of each kind waiting for approval to pay, and return their ids."""
    synths = runtime.synapse.synths
    loop = await runtime.ask(RunRequest("book a, pay b"))
    model.script(define(ERRAND))
    function = await runtime.ask(RunRequest("run the errand"))
    synth = await runtime.ask(await synths.trigger_run(await synths.create("bill", {}), "settle", {}))
    model.script(define(INVESTIGATE))
    alert = {"status": "firing", "labels": {"alertname": "BillDue"}, "startsAt": "2025-01-01T10:00:00Z"}
    [investigation] = (await Investigations(runtime).receive(Notification(alerts=[alert]))).started
    assert (await runtime.wait(investigation)).status == "waiting"
    while (await Investigations(runtime).get(investigation)).status != "waiting":
        await asyncio.sleep(0.05)
    assert {loop.status, function.status, synth.status} == {"waiting"}
    return {"loop": loop.run_id, "function": function.run_id, "synth": synth.run_id, "alert": investigation}


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(version):
    archive = Path(__file__).resolve().with_name(f"{version}.tar.xz")
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(otherwise=ledgers.obey) as model,
        Arr("Radarr") as radarr,
    ):
        root = Path(folder)
        (root / "work").mkdir()
        os.chdir(root / "work")
        os.environ.update({**ENV, **model.env, **radarr.env, **ledgers.Ledger(root / "ledger").env})
        os.environ["SYNAPSE_HOME"] = str(root / "home")
        (root / "ids.json").write_text(json.dumps(asyncio.run(use(model))))
        with tarfile.open(archive, "x:xz") as tar:
            for name in ("home", "work", "ids.json"):
                tar.add(root / name, name, filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
