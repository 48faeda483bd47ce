"""The checks of `synapse doctor` that need `discord.py`."""

from __future__ import annotations

import discord

from synapse.core.health import Check
from synapse.frontends.discord.client import NO_INTENT, PERMISSIONS, DiscordClient, explained
from synapse.frontends.discord.settings import DiscordSettings, same_role

_TO_POST = discord.Permissions(
    view_channel=True, send_messages=True, embed_links=True, read_message_history=True
)


async def inspect(options: DiscordSettings) -> list[Check]:
    async with DiscordClient(options) as client:
        await client.sign_in()
        with explained():
            return await _inspect(client, options)


async def _inspect(client: DiscordClient, options: DiscordSettings) -> list[Check]:
    assert client.user and client.application
    flags = client.application.flags
    checks = [Check("discord", "ok", f"Signed in as {client.user}.")]
    if flags.gateway_message_content or flags.gateway_message_content_limited:
        checks.append(Check("discord intent", "ok", "Message Content is on."))
    else:
        checks.append(Check("discord intent", "fail", NO_INTENT))
    if client.application.interactions_endpoint_url:
        advice = "Clear the application's Interactions Endpoint URL, or no button press reaches the bot."
        checks.append(Check("discord buttons", "fail", advice))

    channels = {name: await _channel(client, number) for name, number in options.channels.items() if number}
    joined = [guild.id async for guild in client.fetch_guilds()]
    homes = [options.guild, *(channel.guild.id for channel in channels.values() if channel)]
    home = next(filter(None, homes), joined[0] if len(joined) == 1 else None)
    if home is None or home not in joined:
        advice = "Set DISCORD_GUILD_ID to one that it is in, or invite it" if joined else "Invite it"
        return [
            *checks,
            Check("discord server", "fail", f"The bot has no server. {advice}: {client.invitation}"),
        ]
    guild = await client.fetch_guild(home)
    me = await guild.fetch_member(client.user.id)
    if lacking := _lacking(PERMISSIONS, me.guild_permissions):
        checks.append(
            Check("discord server", "warn", f"In {guild.name} it lacks {lacking}: {client.invitation}")
        )
    else:
        checks.append(Check("discord server", "ok", guild.name))

    for role, name in options.roles.items():
        if any(same_role(given.name, name) for given in guild.roles):
            checks.append(Check(f"discord {role} role", "ok", name))
        else:
            advice = f'{guild.name} has no role "{name}". Create it, or set DISCORD_{role.upper()}_ROLE.'
            checks.append(Check(f"discord {role} role", "fail", advice))

    for name in options.channels:
        title, channel = name.removesuffix("_ID").replace("_", " ").lower(), channels.get(name)
        if name not in channels:
            checks.append(Check(title, "warn", f"{name} is not set, so nothing is posted there."))
        elif channel is None:
            checks.append(
                Check(title, "fail", f"{name} is no text channel that the bot can see. Give it access.")
            )
        elif channel.guild.id != home:
            checks.append(Check(title, "warn", f"#{channel.name} is in another server than {guild.name}."))
        else:
            channel.guild = guild  # With its roles, which a fetched channel's lacks.
            lacking = _lacking(_TO_POST, channel.permissions_for(me))
            detail = f"In #{channel.name} the bot lacks {lacking}." if lacking else f"#{channel.name}"
            checks.append(Check(title, "fail" if lacking else "ok", detail))
    return checks


async def _channel(client: DiscordClient, number: int) -> discord.TextChannel | None:
    try:
        channel = await client.fetch_channel(number)
    except discord.HTTPException as error:
        if error.status >= 500:
            raise
        return None
    return channel if isinstance(channel, discord.TextChannel) else None


def _lacking(needed: discord.Permissions, held: discord.Permissions) -> str:
    names = (name for name, lacks in needed & ~held if lacks)
    return ", ".join(
        name.replace("read_messages", "view_channel").replace("_", " ").title() for name in names
    )
