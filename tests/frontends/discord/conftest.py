import asyncio
import contextlib

import pytest

from synapse import Synapse
from synapse.frontends.discord.bot import Bot
from tests.fakes.discord import Discord
from tests.fakes.media import _configured, plex, radarr, radarr_4k, sabnzbd, sabnzbd_server, sonarr  # noqa: F401
from tests.fakes.runtimes import until


@pytest.fixture
def discord(workspace, monkeypatch):
    with Discord() as service:
        yield _configured(service, monkeypatch)
        assert not [
            m for m in service.messages.values() if m["author"].get("bot") and _pings_many(m, service)
        ]


def _pings_many(message, service):
    return set(message["pings"]) & {"everyone", "here", *service.roles}


@pytest.fixture
def running(discord, model, caplog):
    """The bot in this process, for `async with`, with the services that are set up by then."""

    @contextlib.asynccontextmanager
    async def running():
        stop = asyncio.Event()
        async with Synapse() as synapse:
            bot = Bot(synapse)
            serving = asyncio.create_task(bot.serve(stop))
            try:
                await until(lambda: serving.done() or (bot.is_ready() and discord.commands is not None))
                yield bot
            finally:
                stop.set()
                await serving
        assert not [record.getMessage() for record in caplog.records if record.exc_info]

    return running
