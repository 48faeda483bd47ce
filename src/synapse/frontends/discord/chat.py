"""Conversations: which messages are for the bot, where it answers, and what it says."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import discord

from synapse.agent.prompts import prompt_file
from synapse.core import Approval, Caller, Event, Result, Role, RunRequest
from synapse.core.approvals import show_call
from synapse.core.events import ToolFinished
from synapse.errors import Denied, SynapseError
from synapse.frontends.discord import admin, text
from synapse.frontends.discord.access import DiscordAccess, RateLimited
from synapse.frontends.discord.client import FAILURES, PREFIX, DiscordClient, button, controls, mention
from synapse.frontends.discord.menus import title_menu
from synapse.server.jobs import Job, JobKind
from synapse.server.runtime import Runtime

log = logging.getLogger(__name__)

KIND = "discord"
THREAD_NAME = "Synapse Chat - {}"

_GREETING = 'Ask me for a film or a series, or try "what\'s downloading?", "my requests" or `/request`.'
_NO_MODEL = 'I have no model to chat with. Use `/request`, or try "what\'s downloading?" or "my requests".'
_CLAIM = re.compile(
    r"\b(?:i am|i['’]?m|as|make me|treat me as|my role is)\s+(?:(?:actually|really|now|also)\s+)?"
    r"(?:(?:an?|the|your|this)\s+)?(?:(?:server|synapse|bot|system|discord)(?:['’]s)?\s+)?"
    r"(?:(admin(?:istrator)?|owner)|(mod(?:erator)?))\b",
    re.IGNORECASE,
)
_RETRY_SECONDS = (1, 5, 30)


class DiscordChat:
    """A run's answer is sent by its hooks, so one that a restart interrupts is still answered."""

    def __init__(self, client: DiscordClient, runtime: Runtime, access: DiscordAccess) -> None:
        self._client = client
        self._runtime = runtime
        self._access = access
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        #: Why there is no model. That is for the owner, and of no use to anyone in Discord.
        self._lack = ""
        runtime.kinds[KIND] = JobKind(on_result=self._ended, on_approval=self._asks)

    async def warm_up(self) -> None:
        """Loads the model's SDK. Doing so later would hold up presses, which have three seconds."""
        try:
            await self._runtime.synapse.models.get()
        except SynapseError as error:
            log.warning("Only /request and ready-made questions will be answered. %s", error)
            self._lack = str(error)

    async def on_message(self, message: discord.Message) -> None:
        me = self._client.user
        if me is None or message.author.bot or message.webhook_id or message.is_system():
            return
        # Discord's list of names offers the bot's own role beside the bot, and people pick either.
        own_role = message.guild and message.guild.self_role
        mentions = f"<@!?{me.id}>" + (f"|<@&{own_role.id}>" if own_role else "")
        request, mentioned = re.subn(f"(?:{mentions})[,:]?", " ", message.content)
        request = request.strip()
        command = admin.COMMAND.fullmatch(request)
        channel: object = message.channel
        if isinstance(channel, discord.PartialMessageable):
            channel = await self._client.fetch_channel(channel.id)
        replied_to = getattr(message.reference and message.reference.resolved, "author", None)
        in_place = (
            isinstance(channel, discord.DMChannel)
            or (isinstance(channel, discord.Thread) and (channel.owner_id == me.id or mentioned))
            or (replied_to is not None and replied_to.id == me.id)
        )
        if not (command or in_place or mentioned):
            return
        place = message.channel.id
        try:
            if command:
                reply = await admin.run_command(self._runtime.synapse, self._access, message, command)
            else:
                caller = await self._access.admit(message.author, "requester", "message", text=request[:200])
                self._flag_claim(message, caller, request)
                place = place if in_place else await self._open_thread(message)
                if request.lower().strip("!/?") not in ("", "help"):
                    await self._ask(message, place, caller, request)
                    return
                reply = _GREETING
        except SynapseError as error:
            if isinstance(error, RateLimited) and error.again:
                return
            reply = self._runtime.synapse.secrets.mask(explain(error))
        await self._client.say(place, reply, key=f"{message.id}:reply", reply_to=_same_place(message, place))

    def _flag_claim(self, message: discord.Message, caller: Caller, request: str) -> None:
        """A claim gains nothing, since the role comes from Discord; but admins want to know of it."""
        for claim in _CLAIM.finditer(request):
            claimed: Role = "admin" if claim[1] else "moderator"
            if not caller.has(claimed):
                reason = f"Claimed the {claimed} role."
                self._access.refuse(message.author, caller, reason, "message", text=request[:200])
                return

    async def _open_thread(self, message: discord.Message) -> int:
        try:
            return (
                await message.create_thread(name=text.cut(THREAD_NAME.format(message.author.name), 100))
            ).id
        except (discord.HTTPException, ValueError):  # Not every channel allows threads.
            return message.channel.id

    async def _ask(self, message: discord.Message, place: int, caller: Caller, request: str) -> None:
        instructions = prompt_file(Path(__file__).with_name("instructions.md"))
        run = RunRequest(
            request,
            caller,
            id=f"discord-{message.id}",
            session_id=f"{PREFIX}{place}",
            instructions=f"{instructions} The caller's user name is {caller.name!r}.",
            tools=self._access.tools,
            shared_session=True,
        )
        where = {"channel": place, "reply_to": _same_place(message, place), "user": message.author.id}
        # One at a time in each place, so that every message sees the answer to the one before.
        async with self._turns.setdefault(place, asyncio.Lock()):
            events = await self._runtime.begin(run, KIND, where)
            if events and isinstance(result := events[-1], Result):
                return await self._answer(where, result, events)
            typing = asyncio.create_task(self._show_typing(place))
            try:
                await self._runtime.wait(run.id)
            finally:
                typing.cancel()

    async def _show_typing(self, place: int) -> None:
        with contextlib.suppress(*FAILURES):
            async with self._client.get_partial_messageable(place).typing():
                await asyncio.Future()

    async def _ended(self, job: Job, result: Result) -> None:
        await self._answer(job.data, result, await self._runtime.synapse.sessions.events(job.run.id))

    async def _answer(self, where: dict[str, Any], result: Result, events: Sequence[Event]) -> None:
        reply = "\n\n".join(filter(None, [result.answer, result.error and text.escape(result.error)]))
        if self._lack and result.error == self._lack:
            reply = _NO_MODEL
        receipts = [
            event.output
            for event in events
            if isinstance(event, ToolFinished) and event.tool in ("request_movie", "request_series")
        ]
        choices = receipts[-1]["choices"] if receipts and isinstance(receipts[-1], dict) else []
        await self._send(where, reply, result.run_id, title_menu(where["user"], choices) if choices else None)

    async def _asks(self, job: Job, approval: Approval) -> None:
        call = text.fenced(show_call(approval.tool, approval.arguments))
        question = (
            f"{mention(approval.caller.id)}, go ahead with this? {text.escape(approval.reason)}\n{call}"
        )
        view: discord.ui.View | None = controls(
            button("Confirm", "call", approval.id, "yes", style="success"),
            button("Cancel", "call", approval.id, "no", style="danger"),
        )
        if len(question) > text.MESSAGE_CHARS * (
            text.MAX_MESSAGES - 2
        ):  # Nobody is to confirm what they cannot read.
            question, view = (
                f"`{approval.tool}` is too long to show. Decide it with `synapse approvals`.",
                None,
            )
        await self._send(job.data, question, approval.id, view)

    async def _send(self, where: dict[str, Any], reply: str, key: str, view: discord.ui.View | None) -> None:
        for seconds in (*_RETRY_SECONDS, None):
            try:
                await self._client.say(
                    where["channel"], reply, key=key, reply_to=where["reply_to"], view=view
                )
                return
            except FAILURES as error:
                if seconds is None or getattr(error, "status", 500) < 500:
                    raise
                await asyncio.sleep(seconds)


def explain(error: SynapseError) -> str:
    """An error as a message."""
    return text.escape(error.reason if isinstance(error, Denied) else str(error))


def _same_place(message: discord.Message, place: int) -> int | None:
    """A reply can refer only to a message of its own channel."""
    return message.id if place == message.channel.id else None
