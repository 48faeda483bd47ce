"""The bot: a client, and a durable runtime of its own."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Literal

import discord
from discord import app_commands

from synapse.app import Synapse
from synapse.apps.media.processor import RequestProcessor
from synapse.apps.runtime import create_runtime
from synapse.cartridges.media.cartridge import household_of
from synapse.errors import ConfigError, SynapseError
from synapse.frontends.discord import text
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.buttons import Decisions
from synapse.frontends.discord.chat import DiscordChat, explain
from synapse.frontends.discord.client import FAILURES, DiscordClient, explained
from synapse.frontends.discord.menus import Menus
from synapse.frontends.discord.settings import DiscordSettings
from synapse.frontends.discord.sync import Posting
from synapse.telemetry.logs import start_logging

log = logging.getLogger(__name__)

QUEUE = "discord"


class Bot(DiscordClient):
    def __init__(self, synapse: Synapse) -> None:
        super().__init__(synapse.settings.section(DiscordSettings))
        self._secrets = synapse.secrets
        self.runtime = runtime = create_runtime(synapse, queue=QUEUE)
        household = household_of(synapse.registry.cartridges)
        self._access = access = DiscordAccess(self, synapse)
        self._chat = DiscordChat(self, runtime, access)
        self._posting = Posting(self, runtime)
        self._menus = Menus(synapse, access)
        decisions = Decisions(runtime, access, RequestProcessor(runtime, household) if household else None)
        #: By the second part of a `custom_id`. Each takes the interaction, the chosen values and the other parts.
        self._presses: dict[str, Callable[..., Awaitable[None]]] = {
            "request": decisions.on_request,
            "call": decisions.on_call,
            "title": self._menus.pick_title,
            "seasons": self._menus.pick_seasons,
        }
        self._tree = app_commands.CommandTree(self)
        if household:
            self._add_commands()

    def _add_commands(self) -> None:
        @self._tree.command(name="request", description="Ask for a film or a series.")
        @app_commands.describe(title="Its title, or an IMDb link", type="Movie or series", year="Its year")
        async def request(
            interaction: discord.Interaction,
            title: app_commands.Range[str, 1, 300],
            type: Literal["movie", "series"] | None = None,
            year: app_commands.Range[int, 1870, 2200] | None = None,
        ) -> None:
            async with self._answering(interaction):
                await self._menus.request(interaction, title, type, year)

        @self._tree.command(name="requests", description="See how your requests stand.")
        async def requests(interaction: discord.Interaction) -> None:
            async with self._answering(interaction):
                await self._menus.my_requests(interaction)

    async def serve(self, stop: asyncio.Event) -> None:
        """Runs until `stop` is set, or Discord turns the bot away for good."""
        async with self:
            await self.sign_in()
            await self._chat.warm_up()
            async with self.runtime:
                work = (self.connect(), self._posting.run(), stop.wait())
                tasks = [asyncio.create_task(each) for each in work]
                syncing = asyncio.create_task(self._sync_commands())
                try:
                    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                    with explained():
                        done.pop().result()
                finally:
                    for task in (*tasks, syncing):
                        task.cancel()
                    await asyncio.gather(*tasks, syncing, return_exceptions=True)

    async def _sync_commands(self) -> None:
        try:
            await self._tree.sync()
        except (*FAILURES, app_commands.AppCommandError) as error:
            log.error("The slash commands could not be registered: %s", error)

    async def on_ready(self) -> None:
        try:
            log.info("%s is ready in %s.", self.user, self._access.home().name)
        except ConfigError:
            log.error("The bot is not in the server of its settings. Invite it: %s", self.invitation)
        for name, channel in self.options.channels.items():
            if not channel or not self.get_channel(channel):
                log.warning("%s is %s.", name, "no channel that the bot can see" if channel else "not set")

    async def on_message(self, message: discord.Message) -> None:
        await self._chat.on_message(message)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        data: dict[str, Any] = dict(interaction.data or {})
        owner, _, action = str(data.get("custom_id", "")).partition(":")
        name, *parts = action.split(":")
        if owner == "synapse" and name in self._presses:
            async with self._answering(interaction):
                await self._presses[name](interaction, data.get("values", []), *parts)

    @contextlib.asynccontextmanager
    async def _answering(self, interaction: discord.Interaction) -> AsyncIterator[None]:
        """Acknowledges before anything else, as Discord allows three seconds. Errors go to the one user."""
        await interaction.response.defer(ephemeral=True)
        try:
            yield
        except Exception as error:
            if isinstance(error, SynapseError):
                words = explain(error)
            else:
                log.exception("An interaction failed.")
                words = "Something went wrong. The bot's log has the details."
            await interaction.followup.send(
                text.cut(self._secrets.mask(words), text.MESSAGE_CHARS), ephemeral=True
            )
        finally:
            self._posting.wake()


async def run_bot(synapse: Synapse) -> None:
    """Runs the bot until the process is interrupted or terminated."""
    start_logging(synapse)
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with synapse:
        await Bot(synapse).serve(stop)
