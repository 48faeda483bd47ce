"""The bot: a Discord client with its own durable runtime."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import discord
from discord import app_commands

from synapse.app import Synapse
from synapse.apps.media.processor import RequestProcessor
from synapse.apps.runtime import create_runtime
from synapse.cartridges.media.cartridge import find_media_cartridge
from synapse.cartridges.media.titles import MAX_NOTE_CHARS
from synapse.errors import ConfigError, SynapseError
from synapse.frontends.discord import text
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.buttons import Buttons
from synapse.frontends.discord.chat import DiscordChat, explain
from synapse.frontends.discord.client import FAILURES, DiscordClient, entered_values, explained, form
from synapse.frontends.discord.commands import add_commands
from synapse.frontends.discord.menus import Menus
from synapse.frontends.discord.questions import Questions
from synapse.frontends.discord.settings import DiscordSettings
from synapse.frontends.discord.sync import ChannelSync
from synapse.telemetry.logs import start_logging

log = logging.getLogger(__name__)

QUEUE = "discord"


class Bot(DiscordClient):
    def __init__(self, synapse: Synapse) -> None:
        super().__init__(synapse.settings.section(DiscordSettings))
        self._secrets = synapse.secrets
        self.runtime = runtime = create_runtime(synapse, queue=QUEUE)
        media = find_media_cartridge(synapse.registry.cartridges)
        self._access = access = DiscordAccess(self, synapse)
        self._chat = DiscordChat(self, runtime, access)
        self._sync = ChannelSync(self, runtime)
        buttons = Buttons(runtime, access, RequestProcessor(runtime, media) if media else None)
        #: By the second part of a `custom_id`. Each takes the interaction, the entered values and the other parts.
        self._actions: dict[str, Callable[..., Awaitable[None]]] = {
            "request": buttons.on_request,
            "problem": buttons.on_problem,
            "call": buttons.on_call,
            "question": Questions(runtime, access).on_press,
        }
        self._tree = app_commands.CommandTree(self)
        if media:
            menus = Menus(synapse, access, media)
            self._actions |= {"title": menus.pick_title, "seasons": menus.pick_seasons}
            self._actions |= {"show": menus.switch_instance, "file": menus.confirm}
            add_commands(self._tree, self._answering, synapse, access, menus, self._chat)

    async def serve(self, stop: asyncio.Event) -> None:
        """Run until `stop` is set, or Discord refuses the bot for good."""
        async with self:
            await self.sign_in()
            await self._chat.warm_up()
            async with self.runtime:
                work = (self.connect(), self._sync.run(), stop.wait())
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
        if owner != "synapse":
            return
        if name == "form":
            # A dialog has to be the first response. The role is checked when it is submitted.
            await interaction.response.send_modal(_form(*parts))
        elif name in self._actions:
            async with self._answering(interaction):
                await self._actions[name](interaction, entered_values(data), *parts)

    @contextlib.asynccontextmanager
    async def _answering(self, interaction: discord.Interaction) -> AsyncIterator[None]:
        """Acknowledge at once, since Discord allows three seconds. Report any error to that user alone."""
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
            self._sync.wake()


def _form(purpose: str, subject: str) -> discord.ui.Modal:
    if purpose == "answer":
        return form("Answer the question", "Your answer", text.MESSAGE_CHARS, "question", subject, "typed")
    return form(f"Deny request #{subject}", "Reason", MAX_NOTE_CHARS, "request", subject, purpose)


async def run_bot(synapse: Synapse) -> None:
    """Run the bot until the process is interrupted or terminated."""
    start_logging(synapse)
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with synapse:
        await Bot(synapse).serve(stop)
