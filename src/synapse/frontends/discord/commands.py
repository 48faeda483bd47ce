"""The slash commands. None of them calls a model."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal

import discord
from discord import app_commands

from synapse.app import Synapse
from synapse.cartridges.media.problems import Fault
from synapse.cartridges.media.titles import Kind
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.chat import DiscordChat
from synapse.frontends.discord.menus import Menus, call_tool, show

#: Defers an interaction, and reports any error in the body to its user.
Answering = Callable[[discord.Interaction], AbstractAsyncContextManager[None]]

TitleText = app_commands.Range[str, 1, 300]
Year = app_commands.Range[int, 1870, 2200]
Number = app_commands.Range[int, 0, 9999]
Note = app_commands.Range[str, 1, 500]

_TITLE_OPTIONS = {"title": "Its title, or an IMDb link", "type": "Movie or series", "year": "Its year"}
_INSTANCE = "A further Radarr or Sonarr, such as 4k"


def add_commands(
    tree: app_commands.CommandTree[Any],
    answering: Answering,
    synapse: Synapse,
    access: DiscordAccess,
    menus: Menus,
    chat: DiscordChat,
) -> None:
    async def call(interaction: discord.Interaction, command: str, tool: str, **arguments: Any) -> Any:
        caller = await access.admit(interaction.user, "requester", command)
        return await call_tool(synapse, caller, tool, _given(arguments))

    @tree.command(description="Ask for a film or a series.")
    @app_commands.describe(**_TITLE_OPTIONS)
    async def request(
        interaction: discord.Interaction, title: TitleText, type: Kind | None = None, year: Year | None = None
    ) -> None:
        async with answering(interaction):
            await menus.request(interaction, title, type, year)

    @tree.command(description="See how your latest requests stand.")
    async def requests(interaction: discord.Interaction) -> None:
        async with answering(interaction):
            mine = await call(interaction, "/requests", "my_requests")
            faults = {f"These may be out of date. {item['fault']}" for item in mine if item["fault"]}
            lines = [f"#{item['id']} {item['title']}: {item['status']}" for item in mine]
            await show(interaction, "\n".join([*faults, *lines]) or "You have made no requests.")

    @tree.command(description="Choose where you hear of your requests.")
    @app_commands.describe(by="In the announcements channel, or by direct message")
    async def notify(interaction: discord.Interaction, by: Literal["channel", "dm"]) -> None:
        async with answering(interaction):
            await show(interaction, await call(interaction, "/notify", "notify_me", by=by))

    @tree.command(description="Report bad audio, video or subtitles.")
    @app_commands.describe(
        **_TITLE_OPTIONS, what="What is wrong", note="What happens, and when", instance=_INSTANCE
    )
    @app_commands.describe(season="For a series", episode="For a series")
    async def problem(
        interaction: discord.Interaction,
        title: TitleText,
        what: Fault,
        season: Number | None = None,
        episode: Number | None = None,
        note: Note | None = None,
        type: Kind | None = None,
        year: Year | None = None,
        instance: TitleText | None = None,
    ) -> None:
        async with answering(interaction):
            which = {"title": title, "kind": type, "year": year, "instance": instance}
            details = {"problem": what, "season": season, "episode": episode, "note": note}
            await show(interaction, await call(interaction, "/problem", "report_problem", **which, **details))

    @tree.command(description="Unmonitor or delete a film or a series. For admins.")
    @app_commands.describe(**_TITLE_OPTIONS, delete_files="Delete it from disk too", instance=_INSTANCE)
    @app_commands.describe(season="Only this season")
    async def remove(
        interaction: discord.Interaction,
        title: TitleText,
        delete_files: bool = False,
        season: Number | None = None,
        type: Kind | None = None,
        year: Year | None = None,
        instance: TitleText | None = None,
    ) -> None:
        async with answering(interaction):
            caller = await access.admit(interaction.user, "admin", "/remove", title=title[:200])
            arguments: dict[str, Any] = {
                "title": title,
                "delete_files": delete_files,
                "kind": type,
                "year": year,
            }
            arguments |= {"instance": instance, "seasons": None if season is None else [season]}
            await chat.submit_call(interaction, caller, "remove_title", _given(arguments))
            await show(interaction, "Nothing is removed until you confirm it below.")


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
