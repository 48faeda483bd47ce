"""Whichever frontend makes a tool call, its run can be opened."""
# ruff: noqa: F401, F811

import asyncio
import json

from synapse import Synapse
from synapse.apps.oncall import Investigations
from synapse.apps.oncall.alerts import Notification
from synapse.apps.runtime import create_runtime
from synapse.core import RunRequest
from synapse.frontends import cli as command_line
from synapse.store.tables.runs import runs
from tests.fakes import ledger as ledgers
from tests.fakes.discord import ADMIN, ANN, GENERAL, MOD
from tests.fakes.media import radarr
from tests.fakes.model import call
from tests.fakes.runtimes import ledger, until
from tests.frontends.discord.conftest import discord, running
from tests.frontends.discord.test_requests import requested
from tests.frontends.mcp.test_server import client as mcp_client
from tests.synth.machines import machine, one, step

LOOK = {"key": "seen", "tool": "look", "input_name_map": {"item": "synth"}}


async def run_command(capsys, *words):
    """Run the command line in this process, and return what it prints."""
    capsys.readouterr()
    await asyncio.to_thread(command_line.build().main, list(words), "synapse", standalone_mode=False)
    return capsys.readouterr().out


async def use_discord(discord, radarr, running):
    async with running() as bot:
        card = await requested(discord)
        discord.press(ANN, card, "Approve")  # Refused, and audited.
        discord.press(MOD, card, "Approve")
        discord.say(ADMIN, GENERAL, f"!whitelist add <@{ANN}>")
        for tool, phase in (
            ("radarr_add_movie", "outcome"),
            ("!whitelist", "outcome"),
            ("approve", "refusal"),
        ):
            await until(lambda t=tool, p=phase: bot.runtime.synapse.audit.entries(tool=t, phase=p))


async def test_runs_show_opens_every_run_in_the_audit_log(
    discord,
    radarr,
    running,
    ledger,
    model,
    workspace,
    capsys,
):
    (workspace / "look.json").write_text(json.dumps(machine(step("go", "a", "b", LOOK))))
    await run_command(capsys, "ask", "--no-stdin", *ledger.arguments, "look cli")
    await run_command(capsys, "synth", "run", "look.json", "--trigger", "go", *ledger.arguments)
    async with mcp_client("radarr") as session:
        await session.call_tool("radarr_queue", {})
    async with mcp_client("functions", "--ready-made") as session:
        await session.call_tool("uptime", {})
    await use_discord(discord, radarr, running)
    async with Synapse([ledgers.cartridge, "alerts"]) as synapse:
        await synapse.ask("look python")
        await one(LOOK, host=synapse).trigger("go")
        async with create_runtime(synapse) as runtime:
            await runtime.ask(RunRequest("book queued"))
            await runtime.ask(RunRequest("how full is the disk?"))
            model.script(call("look", item="alert"))
            alert = {"status": "firing", "labels": {"alertname": "Down"}}
            [started] = (await Investigations(runtime).receive(Notification(alerts=[alert]))).started
            await runtime.wait(started)
        entries = await synapse.audit.entries(limit=1000)

    run_ids = {entry.run_id for entry in entries}
    assert len(run_ids) >= 15
    for run_id in run_ids:
        shown = json.loads(await run_command(capsys, "runs", "show", run_id, "--json"))
        assert (shown["type"], shown["run_id"]) == ("result", run_id)


async def test_runs_show_falls_back_to_the_audit_log_once_a_run_is_deleted(ledger, capsys):
    async with Synapse([ledgers.cartridge], builtins=False) as synapse:
        await synapse.runner.call(run := RunRequest("old"), "look", {"item": "a"})
        await synapse.db.execute(runs.delete())
    assert 'look(item="a")' in await run_command(capsys, "runs", "show", run.id)
