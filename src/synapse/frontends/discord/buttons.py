"""Handles the buttons and menus of requests, problems and approvals."""

from __future__ import annotations

from typing import Any

import discord

from synapse.apps.media.processor import RequestProcessor
from synapse.core import Caller, Grant
from synapse.errors import ConfigError
from synapse.frontends.discord import text
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.client import mention
from synapse.frontends.discord.menus import call_tool
from synapse.frontends.discord.questions import close_card
from synapse.server.jobs import Conflict
from synapse.server.runtime import Runtime


class Buttons:
    """Handles button presses. Cards are redrawn from the store, so they also show decisions made elsewhere."""

    def __init__(self, runtime: Runtime, access: DiscordAccess, processor: RequestProcessor | None) -> None:
        self._runtime = runtime
        self._access = access
        self._processor = processor

    async def _call(self, caller: Caller, tool: str, **arguments: Any) -> Any:
        """Call a tool. The press is the moderator's approval of it."""
        grant = Grant(caller.role, "destructive", tool, arguments)
        return await call_tool(self._runtime.synapse, caller, tool, arguments, grants=(grant,))

    async def on_request(
        self, interaction: discord.Interaction, values: list[str], number: str, action: str
    ) -> None:
        caller = await self._access.admit(interaction.user, "moderator", action, request=number)
        if (processor := self._processor) is None:
            raise ConfigError("Radarr and Sonarr are no longer set up here.")
        request_id = int(number)
        if action in ("approve", "deny"):
            await processor.decide(request_id, action == "approve", caller, *values[:1])
        elif action == "drop":
            await processor.give_up(request_id, caller)
        elif action == "retry":
            await self._call(caller, "retry_request", request_id=request_id)
        else:
            request = await processor.get(request_id)
            if int(values[0]) >= len(names := request.choices.get(action, [])):
                raise Conflict("That has already been chosen.")
            chosen = {action: names[int(values[0])]}
            reply = await self._call(caller, "place_request", request_id=request_id, **chosen)
            if interaction.message and str(interaction.message.id) != request.message_id:
                await interaction.edit_original_response(
                    content=text.cut(text.escape(reply), text.MESSAGE_CHARS)
                )

    async def on_problem(
        self, interaction: discord.Interaction, _: list[str], number: str, action: str
    ) -> None:
        caller = await self._access.admit(interaction.user, "moderator", action, problem=number)
        tool = "replace_release" if action == "replace" else "dismiss_problem"
        await self._call(caller, tool, problem_id=int(number))

    async def on_call(
        self, interaction: discord.Interaction, _: list[str], approval_id: str, answer: str
    ) -> None:
        approval = await self._runtime.approvals.get(approval_id)
        action = "confirm" if answer == "yes" else "cancel"
        caller = await self._access.admit(interaction.user, approval.role, action, tool=approval.tool)
        if caller.id != approval.caller.id and not caller.has("moderator"):
            raise self._access.refuse(
                interaction.user, caller, "That is somebody else's.", action, tool=approval.tool
            )
        try:
            approval = await self._runtime.approvals.decide(approval_id, answer == "yes", caller)
        except Conflict:
            approval = await self._runtime.approvals.get(approval_id)
        by = (
            f" by {mention(approval.decided_by or '')}" if approval.status in ("approved", "declined") else ""
        )
        await close_card(interaction, f"{approval.status.title()}{by}.")
