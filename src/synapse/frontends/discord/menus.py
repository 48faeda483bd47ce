"""`/request`: the menus of titles and seasons, and the preview of a title. No model is called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import discord

from synapse.app import Synapse
from synapse.cartridges.media.cartridge import MediaCartridge
from synapse.cartridges.media.title_search import FoundTitle, FoundTitles
from synapse.cartridges.media.titles import Kind, label, spans
from synapse.core import Caller, RunRequest
from synapse.errors import BadArguments, ToolError
from synapse.frontends.discord import cards, text
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.client import MENU_OPTIONS, button, controls, menu

#: The seasons that are ticked are bits in a `custom_id`, which holds 100 characters.
_MAX_SEASONS = 100
_MAX_POSTERS = 5
_ID_SOURCES: dict[Kind, str] = {"movie": "tmdb", "series": "tvdb"}


def title_menu(user: int, choices: Sequence[Any], instance: str = "") -> dict[str, Any]:
    """Return the `view` and `embeds` of a message that offers titles, from any tool that lists them."""
    unique = {f"{item['kind']}:{item['id']}:{item.get('instance', instance)}": item for item in choices}
    options = [
        discord.SelectOption(
            label=text.cut(label(item["title"], item["year"]), 100),
            description=text.cut(
                f"{item['kind'].title()}. {cards.title_note(item) or item['overview']}", 100
            ),
            value=value,
        )
        for value, item in list(unique.items())[:MENU_OPTIONS]
    ]
    embeds = [cards.title_embed(item) for item in list(unique.values())[:_MAX_POSTERS]]
    return {"view": controls(menu("Choose a title", options, "title", user)), "embeds": embeds}


async def call_tool(
    synapse: Synapse, caller: Caller, tool: str, arguments: dict[str, Any], **overrides: Any
) -> Any:
    """Call a tool as a run of its own and return its value, or raise `ToolError`."""
    outcome = await synapse.runner.call(RunRequest(f"/{tool}", caller), tool, arguments, **overrides)
    if not outcome.ok:
        raise ToolError(outcome.error)
    return outcome.value


async def show(
    interaction: discord.Interaction,
    words: str,
    view: discord.ui.View | None = None,
    embeds: Sequence[discord.Embed] = (),
) -> None:
    """Replace the response to an interaction that is already deferred."""
    content = text.split(text.escape(words), most=1)[0]
    await interaction.edit_original_response(content=content, view=view, embeds=embeds)


class Menus:
    def __init__(self, synapse: Synapse, access: DiscordAccess, media: MediaCartridge) -> None:
        self._synapse = synapse
        self._access = access
        self._media = media

    async def request(
        self, interaction: discord.Interaction, title: str, kind: Kind | None, year: int | None
    ) -> None:
        caller = await self._access.admit(interaction.user, "requester", "/request", title=title[:200])
        arguments = {"title": title, "kind": kind, "year": year, "limit": MENU_OPTIONS}
        try:
            found: FoundTitles = await call_tool(self._synapse, caller, "find_title", arguments)
        except ToolError as error:
            raise ToolError(f"Nothing was requested. {error}") from None
        items, faults = found["items"], " ".join(found["faults"])
        if not items and faults:
            raise ToolError(f"Nothing was requested. {faults}")
        if not items:
            raise BadArguments(f"Nothing called {label(title, year)} was found.")
        if len(items) == 1:
            await self._preview(interaction, items[0], notice=faults)
            return
        more = (
            f" These are the first {len(items)} of {found['total']}." if found["total"] > len(items) else ""
        )
        await show(interaction, f"{faults} Which one?{more}", **title_menu(interaction.user.id, items))

    async def _reload(
        self, interaction: discord.Interaction, user: str, kind: str, media_id: str, instance: str
    ) -> tuple[Caller, FoundTitle, str]:
        """Return the owner of a menu, its title as it is now, and any faults in finding that out."""
        caller = await self._access.admit(interaction.user, "requester", "menu")
        if str(interaction.user.id) != user:
            raise BadArguments("That menu is somebody else's. Use /request for your own.")
        term = f"{_ID_SOURCES['movie' if kind == 'movie' else 'series']}:{media_id}"
        arguments = {"title": term, "kind": kind, "instance": instance or None}
        found: FoundTitles = await call_tool(self._synapse, caller, "find_title", arguments)
        if not found["items"]:
            raise BadArguments("That title can no longer be found.")
        return caller, found["items"][0], " ".join(found["faults"])

    async def pick_title(self, interaction: discord.Interaction, values: list[str], user: str) -> None:
        kind, media_id, instance, *_ = f"{values[0]}:".split(":")
        await self.switch_instance(interaction, [], user, kind, media_id, instance)

    async def switch_instance(
        self,
        interaction: discord.Interaction,
        _: list[str],
        user: str,
        kind: str,
        media_id: str,
        instance: str,
    ) -> None:
        _caller, title, faults = await self._reload(interaction, user, kind, media_id, instance)
        await self._preview(interaction, title, notice=faults)

    async def confirm(
        self,
        interaction: discord.Interaction,
        _: list[str],
        user: str,
        kind: str,
        media_id: str,
        instance: str,
    ) -> None:
        caller, title, _faults = await self._reload(interaction, user, kind, media_id, instance)
        await self._file(interaction, caller, title)

    async def pick_seasons(
        self,
        interaction: discord.Interaction,
        values: list[str],
        user: str,
        series: str,
        page: str,
        bits: str,
        action: str,
        instance: str = "",
    ) -> None:
        caller, title, _ = await self._reload(interaction, user, "series", series, instance)
        number, ticked = int(page) + {"next": 1, "back": -1}.get(action, 0), int(bits, 16)
        if action == "tick":
            for index in range(number * MENU_OPTIONS, (number + 1) * MENU_OPTIONS):
                ticked = ticked | 1 << index if str(index) in values else ticked & ~(1 << index)
        if action == "file" and (seasons := _ticked(title, ticked)):
            await self._file(interaction, caller, title, seasons=seasons)
        else:
            await self._preview(interaction, title, number, ticked)

    async def _preview(
        self,
        interaction: discord.Interaction,
        title: FoundTitle,
        page: int = 0,
        bits: int = 0,
        notice: str = "",
    ) -> None:
        """Show a title with its poster, and the controls that request it."""
        name, user = label(title["title"], title["year"], (), title["instance"]), interaction.user.id
        which = (user, title["kind"], title["id"])
        items: list[discord.ui.Item[Any]] = []
        if title["have"] == "complete":
            words = f"{name} is already here."
        elif len(title["seasons"]) > 1:
            chosen = _ticked(title, bits)
            words = f"{name}: which seasons?" + (f" So far: {spans(chosen)}." if chosen else "")
            items = _season_controls(user, title, page, bits)
            items.insert(2, button("All seasons", "file", *which, title["instance"]))
        else:
            words = f"Request {name}?"
            items = [button("Request", "file", *which, title["instance"], style="success")]
        for arr in self._media.services.arrs:
            if arr.kind == title["kind"] and arr.instance != title["instance"]:
                items.append(
                    button(f"{arr.instance.upper() or 'Standard'} version", "show", *which, arr.instance)
                )
        await show(interaction, f"{notice} {words}", controls(*items), [cards.title_embed(title, full=True)])

    async def _file(
        self, interaction: discord.Interaction, caller: Caller, title: FoundTitle, **seasons: list[int]
    ) -> None:
        arguments = {"title": title["title"], f"{_ID_SOURCES[title['kind']]}_id": title["id"], **seasons}
        arguments |= {"instance": title["instance"]} if title["instance"] else {}
        receipt = await call_tool(self._synapse, caller, f"request_{title['kind']}", arguments)
        if receipt["status"] == "over_quota" and len(title["seasons"]) > 1:  # Fewer seasons may fit.
            await self._preview(interaction, title, notice=receipt["message"])
            return
        view = None
        if receipt["status"] == "approved" and caller.has("moderator"):
            request = await self._media.fulfilment.get(receipt["request_id"])
            view = cards.request_view(request) if request.choices else None
        await show(interaction, receipt["message"], view, [cards.title_embed({**title, "status": ""})])


def _ticked(title: FoundTitle, bits: int) -> list[int]:
    return [season for index, season in enumerate(title["seasons"][-_MAX_SEASONS:]) if bits >> index & 1]


def _season_controls(user: int, title: FoundTitle, page: int, bits: int) -> list[discord.ui.Item[Any]]:
    seasons, chosen = title["season_status"][-_MAX_SEASONS:], _ticked(title, bits)
    last = (len(seasons) - 1) // MENU_OPTIONS
    page = max(0, min(page, last))
    shown = list(enumerate(seasons))[page * MENU_OPTIONS : (page + 1) * MENU_OPTIONS]
    options = [
        discord.SelectOption(
            label=f"Season {season['season']}",
            description=text.cut(": ".join(filter(None, [season["have"].title(), season["detail"]])), 100),
            value=str(index),
            default=season["season"] in chosen,
        )
        for index, season in shown
    ]
    state, instance = ("seasons", user, title["id"], page, f"{bits:x}"), title["instance"]
    prompt = f"Seasons {shown[0][1]['season']}–{shown[-1][1]['season']}"
    items = [
        menu(prompt, options, *state, "tick", instance, several=True),
        button("Request these", *state, "file", instance, style="success", disabled=not chosen),
    ]
    if last:
        items += [button("Earlier", *state, "back", instance, disabled=not page)]
        items += [button("Later", *state, "next", instance, disabled=page == last)]
    return items
