"""Brings Discord into step with the store: requests' cards, announcements and the mirror of the audit log."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import discord

from synapse.apps.media.processor import RUN_PREFIX
from synapse.cartridges.media import request_store
from synapse.cartridges.media.announcements import Announcement, Announcements
from synapse.cartridges.media.request_store import Request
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
#: That these were used is mirrored, but not what with.
_PERSONAL = ("rate_title", "remember_preference", "forget_preferences")


class Posting:
    """Each channel has a loop of its own, so one that is slow or forbidden holds up no other."""

    def __init__(self, client: DiscordClient, runtime: Runtime) -> None:
        self._client = client
        self._options = client.options
        self._runtime = runtime
        self._db = runtime.synapse.db
        self._board = Announcements(self._db)
        self._wakers: list[asyncio.Event] = []
        runtime.synapse.audit.listeners.append(self._mirror)

    def wake(self) -> None:
        """Has the loops look now. They also poll, for what other processes do."""
        for waker in self._wakers:
            waker.set()

    async def run(self) -> None:
        await asyncio.gather(
            self._keep_up("the approval channel", self._draw_cards),
            self._keep_up(
                "the public channel", partial(self._announce, "public", self._options.public_channel)
            ),
            self._keep_up("the audit channel", partial(self._announce, "audit", self._options.audit_channel)),
            self._keep_up("a direct message", partial(self._announce, "private", None)),
        )

    async def _keep_up(self, place: str, post: Callable[[], Awaitable[None]]) -> None:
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
                await self._db.write(
                    partial(request_store.mark_drawn, request, await self._draw(channel, request))
                )

    async def _draw(self, channel: discord.PartialMessageable, request: Request) -> str | None:
        embed, view = cards.embed(request), cards.view(request)
        if request.message_id:
            try:
                await channel.get_partial_message(int(request.message_id)).edit(embed=embed, view=view)
                return request.message_id
            except discord.NotFound as error:
                if error.code != _UNKNOWN_MESSAGE:
                    raise
        if view is None:  # There is nothing to decide, so it needs no new card.
            return None
        key = f"card:{request.id}:{request.created_at}:{request.message_id}"
        return str((await channel.send(embed=embed, view=view, nonce=nonce(key))).id)

    async def _announce(self, audience: str, channel: int | None) -> None:
        for said in await self._board.unsent(audience):
            users = [user for caller in said.mentions if (user := user_id(caller))]
            try:
                if channel:
                    await self._post(channel, said, users)
                elif audience != "audit":
                    for user in users:
                        await self._tell(user, said)
            except discord.HTTPException as error:
                if error.status != 400:
                    raise
                log.error("Discord refused the message %r: %s", said.text, error)
            await self._board.mark_sent(said)

    async def _post(self, channel: int, said: Announcement, users: list[int]) -> None:
        picture = cards.poster(said.poster)
        named = [mention(caller) for caller in said.mentions if said.audience == "audit" or user_id(caller)]
        await self._client.say(
            channel,
            " ".join([text.escape(said.text), *named]),
            key=f"{said.key}:{channel}",
            users=[] if said.audience == "audit" else users,
            embed=discord.Embed().set_thumbnail(url=picture) if picture else None,
        )

    async def _tell(self, user: int, said: Announcement) -> None:
        """By direct message; or in public, for someone who takes none."""
        try:
            direct = await self._client.create_dm(snowflake(user))
            await self._client.say(direct.id, text.escape(said.text), key=f"{said.key}:{user}")
        except (discord.Forbidden, discord.NotFound):
            if self._options.public_channel:
                await self._post(self._options.public_channel, said, [user])

    def _mirror(self, entry: AuditEntry) -> None:
        """Only this process's entries: the store may also hold its owner's private work."""
        wrote = entry.phase == "outcome" and entry.effect != "read" and entry.status != "invalid"
        if not self._options.audit_channel or entry.run_id.startswith(
            RUN_PREFIX
        ):  # The desk reports its own.
            return
        if not wrote and entry.phase not in ("refusal", "decision"):
            return
        call = (
            entry.tool if entry.tool in _PERSONAL else text.cut(show_call(entry.tool, entry.arguments), 500)
        )
        error = text.cut((entry.detail or {}).get("error", ""), 500)
        heading = {"refusal": "Refused", "decision": "Decision", "outcome": "Write"}[entry.phase]
        words = f"{heading}: {call}: {error or entry.status + '.'} Asked by"
        said = Announcement(f"{entry.run_id}:{entry.key}:{entry.phase}", "audit", words, [entry.caller])
        self._runtime.synapse.writer.defer(lambda connection: self._board.add(connection, said))
