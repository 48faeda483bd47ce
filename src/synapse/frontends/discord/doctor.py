"""`synapse doctor`: the bot's token, intent, server, roles and channels. It posts nothing."""

from __future__ import annotations

from synapse.core.health import Check
from synapse.errors import MissingExtra
from synapse.frontends.discord.settings import DiscordSettings
from synapse.settings import Settings


async def check(settings: Settings) -> list[Check]:
    options = settings.section(DiscordSettings)
    if not options.token and not any(options.channels.values()):
        return []
    try:
        from synapse.frontends.discord.inspection import inspect
    except ModuleNotFoundError:
        raise MissingExtra("The Discord bot", "media") from None
    return await inspect(options)
