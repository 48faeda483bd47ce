"""The connection to Discord, and the parts that messages are built from."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket

from synapse.errors import ConfigError, Unavailable
from synapse.frontends.discord import text
from synapse.frontends.discord.settings import DiscordSettings

PREFIX = "discord:"
#: Discord's limit on the options of one menu.
MENU_OPTIONS = 25
#: Everything that a call to Discord can raise.
FAILURES = (discord.HTTPException, aiohttp.ClientError, OSError)

NO_INTENT = (
    "The bot lacks the Message Content intent, which it needs to read its threads. Switch that on under Bot, "
    "Privileged Gateway Intents, at https://discord.com/developers/applications."
)

PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    embed_links=True,
    read_message_history=True,
    create_public_threads=True,
    send_messages_in_threads=True,
)


class DiscordClient(discord.Client):
    """Sends nothing that can ping, unless a message names the users that it may."""

    def __init__(self, options: DiscordSettings) -> None:
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        super().__init__(
            intents=discord.Intents(guilds=True, messages=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            guild_ready_timeout=0.5,
        )
        self.options = options

    async def sign_in(self) -> None:
        """Log in to the REST API."""
        token = (self.options.token or "").removeprefix("Bot ")
        if not re.fullmatch(r"[!-~]+", token):
            raise ConfigError("Set DISCORD_TOKEN to the bot's token. docs/media.md shows where to get one.")
        if self.options.api_url:
            discord.http.Route.BASE = self.options.api_url.rstrip("/")
        with explained():
            await self.login(token)
            if self.options.api_url:
                DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL((await self.http.get_bot_gateway())[1])

    @property
    def invitation(self) -> str:
        """The link that adds the bot to a server."""
        return discord.utils.oauth_url(self.application_id or 0, permissions=PERMISSIONS)

    async def say(
        self,
        channel_id: int,
        markdown: str,
        *,
        key: str,
        reply_to: int | None = None,
        users: Sequence[int] = (),
        most: int = text.MAX_MESSAGES,
        **last: Any,
    ) -> None:
        """Send text in as many messages as it takes. The last of them gets `last`: a view or embeds."""
        channel, parts = self.get_partial_messageable(channel_id), text.split(markdown, most) or ["Done."]
        allowed = discord.AllowedMentions.none()
        allowed.users = [snowflake(user) for user in users[:100]] or False
        for number, part in enumerate(parts, 1):
            more = {name: item for name, item in last.items() if item is not None and number == len(parts)}
            if reply_to and number == 1:
                more["reference"] = discord.MessageReference(
                    message_id=snowflake(reply_to).id,
                    channel_id=snowflake(channel_id).id,
                    fail_if_not_exists=False,
                )
            await channel.send(part, nonce=nonce(f"{key}:{number}"), allowed_mentions=allowed, **more)


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn a failure to connect into a `SynapseError`."""
    try:
        yield
    except discord.LoginFailure:
        raise ConfigError("Discord refused the token. Check DISCORD_TOKEN: it is on the Bot page.") from None
    except discord.PrivilegedIntentsRequired:
        raise ConfigError(NO_INTENT) from None
    except (*FAILURES, discord.ConnectionClosed, discord.GatewayNotFound) as error:
        raise Unavailable(f"Discord cannot be reached: {str(error) or type(error).__name__}") from None


def snowflake(number: int) -> Any:
    """Wrap an id as text. Discord's spec asks for that, and `discord.py` would send a number."""
    return SimpleNamespace(id=str(number))


def nonce(key: str) -> str:
    """Derive a message's nonce from its key, so that Discord drops a copy that is sent again after a crash."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:25]


def user_id(caller_id: str) -> int | None:
    """Return the Discord user id of a caller, if there is one."""
    number = caller_id.removeprefix(PREFIX)
    return int(number) if caller_id.startswith(PREFIX) and number.isdecimal() else None


def mention(caller_id: str) -> str:
    return f"<@{number}>" if (number := user_id(caller_id)) else text.escape(caller_id)


def controls(*items: discord.ui.Item[Any]) -> discord.ui.View:
    """Build a view. All that a press needs is in its `custom_id`, so the controls work after a restart."""
    view = discord.ui.View(timeout=None)
    for item in items:
        view.add_item(item)
    view.stop()  # Or the library would keep it in memory.
    return view


def button(
    label: str, *action: object, style: str = "secondary", disabled: bool = False
) -> discord.ui.Item[Any]:
    return discord.ui.Button(
        label=label, custom_id=_custom_id(action), style=discord.ButtonStyle[style], disabled=disabled
    )


def menu(
    prompt: str, options: list[discord.SelectOption], *action: object, several: bool = False
) -> discord.ui.Item[Any]:
    return discord.ui.Select(
        placeholder=prompt,
        options=options,
        custom_id=_custom_id(action),
        min_values=0 if several else 1,
        max_values=len(options) if several else 1,
    )


def form(title: str, prompt: str, limit: int, *action: object) -> discord.ui.Modal:
    """Build a dialog with one text field."""
    modal = discord.ui.Modal(title=title, custom_id=_custom_id(action), timeout=None)
    field: Any = discord.ui.TextInput(custom_id="text", style=discord.TextStyle.paragraph, max_length=limit)
    modal.add_item(discord.ui.Label(text=prompt, component=field))
    modal.stop()
    return modal


def entered_values(data: dict[str, Any]) -> list[str]:
    """Return what was chosen in a menu, or typed in a dialog."""
    fields = [item.get("component") or item["components"][0] for item in data.get("components", [])]
    return list(data.get("values", [])) + [field["value"] for field in fields]


def _custom_id(action: Sequence[object]) -> str:
    return ":".join(map(str, ("synapse", *action)))
