"""Turns messages for the bot into runs, and posts their answers and approvals."""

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
from synapse.core import Approval, Caller, Context, Event, Result, Role, RunRequest
from synapse.core.approvals import show_call
from synapse.core.events import ToolFinished, ToolStarted
from synapse.core.run import HandlerResult
from synapse.errors import Denied, SynapseError, ToolError
from synapse.frontends.discord import admin, text
from synapse.frontends.discord.access import DiscordAccess, RateLimited
from synapse.frontends.discord.client import FAILURES, PREFIX, DiscordClient, button, controls, mention
from synapse.frontends.discord.menus import title_menu
from synapse.frontends.discord.questions import Questions, question_card
from synapse.server.jobs import Job, JobKind
from synapse.server.runtime import Runtime

log = logging.getLogger(__name__)

KIND = "discord"
#: A run that makes one tool call, for a slash command that needs an approval.
CALL_KIND = "discord-call"
THREAD_NAME = "Synapse Chat - {}"

_GREETING = 'Ask me for a film or a series, or try "what\'s downloading?", "my requests" or `/request`.'
_NO_MODEL = (
    "I have no ready answer to that for you, and no model to chat with. "
    'Use `/request` or `/problem`, or try "do we have Alien?", "what\'s downloading?" or "my requests".'
)
#: What stands before a function's own reason for not answering. It is of use only to the owner.
_UNANSWERED = re.compile(r"^\w+ could not answer, and no model is set up: ")
_CLAIM = re.compile(
    r"\b(?:i am|i['’]?m|as|make me|treat me as|my role is)\s+(?:(?:actually|really|now|also)\s+)?"
    r"(?:(?:an?|the|your|this)\s+)?(?:(?:server|synapse|bot|system|discord)(?:['’]s)?\s+)?"
    r"(?:(admin(?:istrator)?|owner)|(mod(?:erator)?))\b",
    re.IGNORECASE,
)
_RETRY_SECONDS = (1, 5, 30)


class DiscordChat:
    """Turns messages into runs. A run's hooks send its answer, so it is still sent after a restart."""

    def __init__(self, client: DiscordClient, runtime: Runtime, access: DiscordAccess) -> None:
        self._client = client
        self._runtime = runtime
        self._access = access
        self._questions = Questions(runtime, access)
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        #: Why there is no model. That is for the owner, and of no use to anyone in Discord.
        self._no_model_error = ""
        runtime.kinds[KIND] = JobKind(
            on_result=self._post_result, on_approval=self._post_approval, asks_questions=True
        )
        runtime.kinds[CALL_KIND] = JobKind(
            _make_call, on_result=self._post_result, on_approval=self._post_approval
        )

    async def warm_up(self) -> None:
        """Load the model's SDK. Doing so later would hold up presses, which have three seconds."""
        try:
            await self._runtime.synapse.models.get()
        except SynapseError as error:
            log.warning(
                "Only /request and ready-made questions will be answered, because others fail with: %s", error
            )
            self._no_model_error = str(error)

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
        """Flag a message that claims a higher role. The claim itself changes nothing."""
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
            resumed = await self._questions.answer_by_message(caller, run.session_id, request)
            events = [] if resumed else await self._runtime.begin(run, KIND, where)
            if events and isinstance(result := events[-1], Result):
                return await self._answer(where, result, events)
            typing = asyncio.create_task(self._show_typing(place))
            try:
                await self._runtime.wait(resumed or run.id)
            finally:
                typing.cancel()

    async def submit_call(
        self, interaction: discord.Interaction, caller: Caller, tool: str, arguments: dict[str, Any]
    ) -> None:
        """Queue one tool call. Its approval and its result are posted in the interaction's channel."""
        run = RunRequest(
            show_call(tool, arguments), caller, f"discord-{interaction.id}", tools=self._access.tools
        )
        where = {"channel": interaction.channel_id, "reply_to": None, "user": interaction.user.id}
        await self._runtime.submit(run, CALL_KIND, {**where, "tool": tool, "arguments": arguments})

    async def _show_typing(self, place: int) -> None:
        with contextlib.suppress(*FAILURES):
            async with self._client.get_partial_messageable(place).typing():
                await asyncio.Future()

    async def _post_result(self, job: Job, result: Result) -> None:
        await self._answer(job.data, result, await self._runtime.synapse.sessions.events(job.run.id))

    async def _answer(self, where: dict[str, Any], result: Result, events: Sequence[Event]) -> None:
        error = _UNANSWERED.sub("", result.error or "")
        reply = "\n\n".join(filter(None, [result.answer, text.escape(error)]))
        if self._no_model_error and result.error == self._no_model_error:
            reply = _NO_MODEL
        await self._send(where, reply, result.run_id, **_offer_titles(where["user"], events))

    async def _post_approval(self, job: Job, approval: Approval) -> None:
        if approval.kind == "question":
            words, card = question_card(approval)
            await self._send(job.data, words, approval.id, view=card)
            return
        call = text.fenced(show_call(approval.tool, approval.arguments))
        call += f"\n{text.fenced(approval.preview)}" if approval.preview else ""
        question = (
            f"{mention(approval.caller.id)}, go ahead with this? {text.escape(approval.reason)}\n{call}"
        )
        view: discord.ui.View | None = controls(
            button("Confirm", "call", approval.id, "yes", style="success"),
            button("Cancel", "call", approval.id, "no", style="danger"),
        )
        if len(question) > text.MESSAGE_CHARS * (
            text.MAX_MESSAGES - 2
        ):  # Nobody should approve a call that is too long to show.
            question, view = (
                f"`{approval.tool}` is too long to show. Decide it with `synapse approvals`.",
                None,
            )
        await self._send(job.data, question, approval.id, view=view)

    async def _send(self, where: dict[str, Any], reply: str, key: str, **attached: Any) -> None:
        for seconds in (*_RETRY_SECONDS, None):
            try:
                await self._client.say(
                    where["channel"], reply, key=key, reply_to=where["reply_to"], **attached
                )
                return
            except FAILURES as error:
                if seconds is None or getattr(error, "status", 500) < 500:
                    raise
                await asyncio.sleep(seconds)


async def _make_call(context: Context, job: Job) -> HandlerResult:
    outcome = await context.call(job.data["tool"], job.data["arguments"])
    if not outcome.ok and outcome.status != "declined":
        raise ToolError(outcome.error)
    return HandlerResult(
        text.escape(outcome.text) if outcome.ok else "Nothing was changed.", source="function"
    )


def _offer_titles(user: int, events: Sequence[Event]) -> dict[str, Any]:
    """Return a menu of the titles that the run's last request, search or recommendation left to choose from."""
    arguments = {event.call_id: event.arguments for event in events if isinstance(event, ToolStarted)}
    choices, instance = [], ""
    for event in events:
        if not isinstance(event, ToolFinished) or not isinstance(event.output, dict | list):
            continue
        output: Any = event.output
        if event.tool in ("request_movie", "request_series"):
            choices, instance = output["choices"], arguments.get(event.call_id, {}).get("instance") or ""
        elif event.tool == "find_title":
            choices = [item for item in output["items"] if item["have"] != "complete"]
        elif event.tool == "recommend_to_request":
            choices, instance = output, ""
    return title_menu(user, choices, instance) if choices else {}


def explain(error: SynapseError) -> str:
    """Format an error as a message."""
    return text.escape(error.reason if isinstance(error, Denied) else str(error))


def _same_place(message: discord.Message, place: int) -> int | None:
    """Return the id to reply to, or None. A reply can refer only to a message of its own channel."""
    return message.id if place == message.channel.id else None
