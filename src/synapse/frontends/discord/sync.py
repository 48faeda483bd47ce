"""Posts what the store holds for Discord: cards, announcements and a copy of the audit log."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import discord

from synapse.apps.media.processor import RUN_PREFIX
from synapse.cartridges.media import problem_store, request_store
from synapse.cartridges.media.announcements import Announcement, Announcements, Destination
from synapse.core.approvals import show_call
from synapse.errors import StoreError
from synapse.frontends.discord import cards, text
from synapse.frontends.discord.client import FAILURES, DiscordClient, mention, nonce, snowflake, user_id
from synapse.policy.audit import AuditEntry
from synapse.server.runtime import Runtime

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 60
_UNKNOWN_MESSAGE = 10008
#: Calls of these tools are copied to the audit channel without their arguments.
_PERSONAL = ("rate_title", "remember_preference", "forget_preferences")


class ChannelSync:
    """Posts to each channel in a loop of its own, so that a slow or forbidden one holds up no other."""

    def __init__(self, client: DiscordClient, runtime: Runtime) -> None:
        self._client = client
        self._options = client.options
        self._runtime = runtime
        self._db = runtime.synapse.db
        self._announcements = Announcements(self._db)
        self._wakers: list[asyncio.Event] = []
        runtime.synapse.audit.listeners.append(self._mirror)

    def wake(self) -> None:
        """Have the loops check now. They also poll, for what other processes store."""
        for waker in self._wakers:
            waker.set()

    async def run(self) -> None:
        options = self._options
        moderators = options.approval_channel or options.audit_channel
        await asyncio.gather(
            self._repeat("the approval channel", self._draw_cards),
            self._repeat("the moderators", partial(self._announce, "moderators", moderators)),
            self._repeat("the public channel", partial(self._announce, "public", options.public_channel)),
            self._repeat("the audit channel", partial(self._announce, "audit", options.audit_channel)),
            self._repeat("a direct message", partial(self._announce, "private", None)),
        )

    async def _repeat(self, place: str, post: Callable[[], Awaitable[None]]) -> None:
        self._wakers.append(waker := asyncio.Event())
        seconds = _POLL_SECONDS
        while True:
            waker.clear()
            try:
                await post()
                seconds = _POLL_SECONDS
            except Exception as error:
                if seconds == _POLL_SECONDS:
                    expected = isinstance(error, (*FAILURES, StoreError))
                    log.error(
                        "Cannot post to %s, and will try again: %s", place, error, exc_info=not expected
                    )
                seconds = min(seconds * 2, _LONGEST_WAIT_SECONDS)
                await asyncio.sleep(seconds)
            # Not `wait_for`: in Python 3.11 it swallows a cancellation that comes with the wake-up.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await waker.wait()

    async def _draw_cards(self) -> None:
        if self._options.approval_channel:
            channel = self._client.get_partial_messageable(self._options.approval_channel)
            for request in await self._db.read(request_store.with_stale_cards):
                key = f"card:{request.id}:{request.created_at}"
                embed, view = cards.request_embed(request), cards.request_view(request)
                message_id = await self._draw(channel, key, request.message_id, embed, view)
                await self._db.write(partial(request_store.mark_drawn, request, message_id))
            for problem in await self._db.read(problem_store.with_stale_cards):
                key = f"problem:{problem.id}:{problem.created_at}"
                embed, view = cards.problem_embed(problem), cards.problem_view(problem)
                message_id = await self._draw(channel, key, problem.message_id, embed, view)
                await self._db.write(partial(problem_store.mark_drawn, problem, message_id))

    async def _draw(
        self,
        channel: discord.PartialMessageable,
        key: str,
        message_id: str | None,
        embed: discord.Embed,
        view: discord.ui.View | None,
    ) -> str | None:
        """Edit a card, or post it if it has controls and no message. Return its message's id."""
        if message_id:
            try:
                await channel.get_partial_message(int(message_id)).edit(embed=embed, view=view)
                return message_id
            except discord.NotFound as error:
                if error.code != _UNKNOWN_MESSAGE:
                    raise
        if view is None:
            return None
        return str((await channel.send(embed=embed, view=view, nonce=nonce(f"{key}:{message_id}"))).id)

    async def _announce(self, destination: Destination, channel: int | None) -> None:
        for message in await self._announcements.unsent(destination):
            users = [user for caller in message.mentions if (user := user_id(caller))]
            try:
                if channel:
                    await self._post(channel, message, users)
                elif destination != "audit":
                    for user in users:
                        await self._tell(user, message)
            except discord.HTTPException as error:
                if error.status != 400:
                    raise
                log.error("Discord refused the message %r: %s", message.text, error)
            await self._announcements.mark_sent(message)

    async def _post(self, channel: int, message: Announcement, users: list[int]) -> None:
        picture = cards.poster(message.poster)
        named = [
            mention(caller)
            for caller in message.mentions
            if message.destination == "audit" or user_id(caller)
        ]
        await self._client.say(
            channel,
            " ".join([text.escape(message.text), *named]),
            key=f"{message.key}:{channel}",
            users=[] if message.destination == "audit" else users,
            embed=discord.Embed().set_thumbnail(url=picture) if picture else None,
        )

    async def _tell(self, user: int, message: Announcement) -> None:
        """Send a direct message. For someone who accepts none, post in the public channel."""
        try:
            direct = await self._client.create_dm(snowflake(user))
            await self._client.say(direct.id, text.escape(message.text), key=f"{message.key}:{user}")
        except (discord.Forbidden, discord.NotFound):
            if self._options.public_channel:
                await self._post(self._options.public_channel, message, [user])

    def _mirror(self, entry: AuditEntry) -> None:
        """Copy an audit entry to the audit channel. Other processes' entries may be private, and are left out."""
        wrote = entry.phase == "outcome" and entry.effect != "read" and entry.status != "invalid"
        # A request's runs make their own announcements.
        if not self._options.audit_channel or entry.run_id.startswith(RUN_PREFIX):
            return
        if not wrote and entry.phase not in ("refusal", "decision"):
            return
        call = (
            entry.tool if entry.tool in _PERSONAL else text.cut(show_call(entry.tool, entry.arguments), 500)
        )
        error = text.cut((entry.detail or {}).get("error", ""), 500)
        heading = {"refusal": "Refused", "decision": "Decision", "outcome": "Write"}[entry.phase]
        words = f"{heading}: {call}: {error or entry.status + '.'} Asked by"
        message = Announcement(f"{entry.run_id}:{entry.key}:{entry.phase}", "audit", words, [entry.caller])
        self._runtime.synapse.writer.defer(lambda connection: self._announcements.add(connection, message))
