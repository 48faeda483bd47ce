"""Presses of Approve, Deny, Confirm and Cancel, and a moderator's choice of profile and folder."""

from __future__ import annotations

import discord

from synapse.apps.media.processor import RequestProcessor
from synapse.core import Grant, RunRequest
from synapse.errors import ConfigError, ToolError
from synapse.frontends.discord import text
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.client import mention
from synapse.server.jobs import Conflict
from synapse.server.runtime import Runtime


class Decisions:
    """A request's card is redrawn from the store, not from here, so it also follows decisions made elsewhere."""

    def __init__(self, runtime: Runtime, access: DiscordAccess, desk: RequestProcessor | None) -> None:
        self._runtime = runtime
        self._access = access
        self._desk = desk

    async def on_request(
        self, interaction: discord.Interaction, values: list[str], number: str, action: str
    ) -> None:
        caller = await self._access.admit(interaction.user, "moderator", action, request=number)
        if (desk := self._desk) is None:
            raise ConfigError("Radarr and Sonarr are no longer set up here.")
        request_id = int(number)
        if action in ("approve", "deny"):
            await desk.decide(request_id, action == "approve", caller)
        elif action == "drop":
            await desk.drop(request_id, caller)
        else:
            names = (await desk.get(request_id)).choices.get(action, [])
            if int(values[0]) >= len(names):
                raise Conflict("That has already been chosen.")
            # The press is the moderator's approval of this call.
            outcome = await self._runtime.synapse.runner.call(
                RunRequest(f"Choose the {action} of request #{request_id}", caller),
                "place_request",
                {"request_id": request_id, action: names[int(values[0])]},
                grants=(Grant(caller.role, tool="place_request"),),
            )
            if not outcome.ok:
                raise ToolError(outcome.error)
            await desk.add(request_id)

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
        note = f"\n{approval.status.title()}{by}."
        shown = interaction.message.content if interaction.message else ""
        content = shown + note if len(shown + note) <= text.MESSAGE_CHARS else shown
        await interaction.edit_original_response(content=content, view=None)
