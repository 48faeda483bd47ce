"""`python -m tests.released.record VERSION` uses Synapse a little, and keeps its home and workspace."""

import asyncio
import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from synapse import Caller, Synapse
from synapse.core import LOCAL, RunRequest
from synapse.server.runtime import Runtime
from tests.fakes import ledger as ledgers
from tests.fakes.arr import Arr
from tests.fakes.model import ScriptedModel, call, define
from tests.synth.machines import machine, step

VIEW = 'def view(item: str) -> str:\n    """Views an item."""\n    return look(item=item)'
GREETER = machine(
    step("greet", "a", "b", {"key": "text", "jinja": "Hi {{ name }}"}, inputs=["name"]),
    step("part", "b", "c", {"key": "last", "jinja": "{{ text }}, and goodbye"}, inputs=["text"]),
)
RUNBOOK = "# Replica lag\n\nWhen the standby falls behind, look for a long transaction.\n"
REQUESTER = Caller("discord:1", "requester")
ENV = {"SYNAPSE_HOST_NAME": "released", "SYNAPSE_EMBEDDER": "none", "SYNAPSE_TRUST": "true"}


async def use(model):
    """Stores one of each thing that users store, and returns the ids by which to find them."""
    Path("greeter.json").write_text(json.dumps(GREETER))
    Path(".synapserc").write_text(json.dumps({"synths": {"greeter": {"file": "greeter.json"}}}))
    Path("lag.md").write_text(RUNBOOK)
    async with Synapse([ledgers.cartridge]) as synapse:
        model.script(define(VIEW, item="sky"), call("write_file", path="note.txt", content="é"), "Written.")
        taught = await synapse.ask("view sky")
        await synapse.ask("view sea")
        written = await synapse.ask("write a note")
        await synapse.knowledge.ingest("lag.md")
        instance = await synapse.synths.create("greeter", {})
        await synapse.execute(await synapse.synths.trigger_run(instance, "greet", {"name": "you"}))
        context = synapse.context(RunRequest("rate and request", REQUESTER))
        assert (await context.call("rate_title", {"title": "Alien", "score": 9})).ok
        assert (await context.call("request_movie", {"title": "Arrival"})).ok
    del os.environ["RADARR_BASE_URL"], os.environ["RADARR_API_KEY"]
    async with Synapse([ledgers.cartridge]) as synapse, Runtime(synapse) as runtime:
        waiting = await runtime.ask(RunRequest("book a, pay b"))
        assert waiting.status == "waiting"
        schedule = await runtime.schedules.add("0 9 * * 1", "view sky", timezone="UTC")
        await runtime.schedules.pause(schedule.id, True, LOCAL)
        token = await runtime.tokens.create("ops", "moderator")
    return {
        "taught": taught.run_id,
        "session": written.session_id,
        "instance": instance.id,
        "waiting": waiting.run_id,
        "token": token,
    }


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
