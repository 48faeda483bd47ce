"""`synapse discord` as its own process, set up by a `.env` as in docs/media.md."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from synapse import Synapse
from synapse.errors import ConfigError
from synapse.frontends.discord import doctor
from synapse.frontends.discord.bot import Bot
from synapse.settings import Settings
from tests.fakes.discord import ANN, APPROVALS, AUDIT, BOT, GENERAL, MOD, MODERATOR_ROLE, PUBLIC
from tests.fakes.model import call
from tests.fakes.servers import _Process, eventually


class BotProcess(_Process):
    def start(self):
        before = self.log.count("is ready in Home") if self.process else 0
        command = [sys.executable, "-m", "synapse", "discord"]
        self._spawn(command, lambda: self.log.count("is ready in Home") > before)


def test_from_a_mention_to_the_announcement_across_a_crash(
    discord, plex, radarr, sonarr, sabnzbd, model, cli, monkeypatch
):
    values = {**discord.env, **plex.env, **radarr.env, **sonarr.env, "SYNAPSE_WATCHDOG_SECONDS": "0.5"}
    for name in (*values, *sabnzbd.env):
        monkeypatch.delenv(name, raising=False)
    values["SYNAPSE_WORKER_TIMEOUT"] = "4"
    Path(".env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
    downloader = {"command": sys.executable, "args": ["-m", "synapse", "mcp", "serve", "sabnzbd"]}
    downloader |= {"env": sabnzbd.env, "tools": {"sabnzbd_queue": {"role": "requester"}}}
    Path("mcp_config.json").write_text(json.dumps({"mcpServers": {"nzb": downloader}}))
    assert cli("trust").returncode == 0
    radarr.download(78)

    with BotProcess() as bot:

        def wait(condition):
            return eventually(condition, what=lambda: bot.log)

        model.script(call("request_movie", title="Arrival"), "I have asked the moderators.")
        thread = discord.say(ANN, GENERAL, f"<@{BOT}> can we get Arrival?")["id"]
        assert wait(lambda: discord.text(thread)) == "I have asked the moderators."
        [card] = wait(lambda: discord.sent(APPROVALS))
        [embed] = card["embeds"]
        assert (embed["title"], embed["thumbnail"]["url"]) == (
            "Arrival",
            "https://posters.example/329865.jpg",
        )
        assert [field["value"] for field in embed["fields"][:4]] == ["Movie", "2016", f"<@{ANN}>", "329865"]

        bot.kill()
        bot.start()
        discord.press(MOD, card, "Approve")
        wait(lambda: "Approved: Arrival (2016)" in discord.text(PUBLIC) and card["components"] == [])
        assert f"Approved by <@{MOD}>" in card["embeds"][0]["fields"][-1]["value"]

        sabnzbd.enqueue("Arrival.2016.1080p")
        model.script(call("nzb__sabnzbd_queue"), lambda body: body["messages"][-1]["content"])
        discord.say(ANN, thread, "what does the downloader say?")
        wait(lambda: "Arrival.2016.1080p" in discord.text(thread))
        download = radarr.grab(329865)
        discord.say(ANN, thread, "What's downloading?")
        wait(lambda: "Arrival (2016): 75%" in discord.text(thread))

        radarr.finish(download)
        plex.scan(radarr)
        plex.play("bob", video="transcode")
        wait(lambda: "Ready to watch" in discord.text(PUBLIC) and "Transcoding: bob" in discord.text(AUDIT))
        assert bot.stop() == 0
        assert "Traceback" not in bot.log and discord.token not in bot.log
    assert [(message["content"], message["pings"]) for message in discord.sent(PUBLIC)] == [
        (f"Approved: Arrival (2016) is on its way. <@{ANN}>", [ANN]),
        (f"Ready to watch: Arrival (2016). <@{ANN}>", [ANN]),
    ]
    assert (len(radarr.writes), len(discord.sent(APPROVALS)), len(model.requests)) == (1, 1, 4)


@pytest.mark.parametrize(
    ("token", "words"),
    [("", "Set DISCORD_TOKEN"), ("a-wrong-token", "refused the token"), (None, "Message Content intent")],
)
async def test_a_bot_that_cannot_start_says_why(discord, monkeypatch, token, words):
    monkeypatch.setenv("DISCORD_TOKEN", discord.token if token is None else token)
    discord.has_intent = False
    async with Synapse(builtins=False) as synapse:
        with pytest.raises(ConfigError, match=words):
            await Bot(synapse).serve(asyncio.Event())


async def test_doctor_checks_the_intent_each_role_and_each_channel(discord, monkeypatch):
    async def faults():
        checks = await doctor.check(Settings())
        assert len(checks) == 9
        return {check.name: check.detail for check in checks if check.status != "ok"}

    assert await faults() == {}
    discord.has_intent, discord.roles[MODERATOR_ROLE] = False, "Mods"
    discord.closed.add(AUDIT)
    no_embeds = {"id": BOT, "type": 1, "allow": "0", "deny": str(1 << 14)}
    discord.channels[APPROVALS]["permission_overwrites"] = [no_embeds]
    found = await faults()
    assert found.pop("discord approval channel") == "In #approvals the bot lacks Embed Links."
    assert list(found) == ["discord intent", "discord moderator role", "discord audit log channel"]
    monkeypatch.setenv("DISCORD_MODERATOR_ROLE", "@mods")
    assert "discord moderator role" not in await faults()
    del discord.members[BOT]
    assert f"oauth2/authorize?client_id={BOT}" in (await doctor.check(Settings()))[-1].detail
    assert discord.messages == {}
