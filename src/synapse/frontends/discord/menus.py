"""`/request`, and the menus of titles and seasons. No model is called."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any

import discord

from synapse.app import Synapse
from synapse.cartridges.media.titles import Kind, Title, label, narrow, search_term, spans
from synapse.core import Caller, RunRequest
from synapse.errors import BadArguments, ConfigError, ToolError
from synapse.frontends.discord import text
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.client import button, controls, menu

#: Discord's limit on the options of one menu.
PAGE = 25
#: The seasons that are ticked are bits in a `custom_id`, which holds 100 characters.
_MAX_SEASONS = 175
_SERVICES: dict[Kind, tuple[str, str]] = {"movie": ("radarr", "tmdb"), "series": ("sonarr", "tvdb")}


def title_menu(user: int, choices: Sequence[Title]) -> discord.ui.View:
    options = [
        discord.SelectOption(
            label=text.cut(label(item["title"], item["year"]), 100),
            description=text.cut(f"{item['kind'].title()}. {item['overview']}".strip(), 100),
            value=value,
        )
        for value, item in {f"{item['kind']}:{item['id']}": item for item in choices[:PAGE]}.items()
    ]
    return controls(menu("Choose a title", options, "title", user))


class Menus:
    """Each handler edits the response of an interaction that is already deferred."""

    def __init__(self, synapse: Synapse, access: DiscordAccess) -> None:
        self._synapse = synapse
        self._access = access

    async def _call(self, caller: Caller, tool: str, **arguments: Any) -> Any:
        run = RunRequest(f"/{tool}", caller, tools=self._access.tools)
        outcome = await self._synapse.runner.call(run, tool, arguments)
        if not outcome.ok:
            raise ToolError(outcome.error)
        return outcome.value

    async def request(
        self, interaction: discord.Interaction, title: str, kind: Kind | None, year: int | None
    ) -> None:
        caller = await self._access.admit(interaction.user, "requester", "/request", title=title[:200])
        # Sonarr would take a film's TMDB id for that of some series.
        kind = "movie" if search_term(title).startswith("tmdb:") and not kind else kind
        lookups = [f"{name}_lookup" for each, (name, _) in _SERVICES.items() if kind in (None, each)]
        if not (lookups := [tool for tool in lookups if tool in self._synapse.registry.tools]):
            raise ConfigError(
                "That needs Radarr, for films, or Sonarr, for series, and it is not set up here."
            )
        endings = await asyncio.gather(
            *(self._call(caller, tool, title=title, limit=PAGE) for tool in lookups), return_exceptions=True
        )
        faults = [ending for ending in endings if isinstance(ending, BaseException)]
        lists = [ending for ending in endings if not isinstance(ending, BaseException)]
        ranked = sorted(
            ((rank, item) for found in lists for rank, item in enumerate(found)), key=lambda pair: pair[0]
        )
        meant = narrow([item for _, item in ranked], title, year)
        if not meant:
            raise faults[0] if faults else BadArguments(f"Nothing called {label(title, year)} was found.")
        if len(meant) == 1 and not faults:
            await self._chosen(interaction, caller, meant[0])
        else:
            question = " ".join([*map(str, faults), "Which one?"])
            await _show(interaction, question, title_menu(interaction.user.id, meant))

    async def my_requests(self, interaction: discord.Interaction) -> None:
        caller = await self._access.admit(interaction.user, "requester", "/requests")
        lines = [f"#{r['id']} {r['title']}: {r['status']}" for r in await self._call(caller, "my_requests")]
        await _show(interaction, "\n".join(lines) or "You have made no requests.")

    async def _owner(self, interaction: discord.Interaction, user: str) -> Caller:
        caller = await self._access.admit(interaction.user, "requester", "menu")
        if str(interaction.user.id) != user:
            raise BadArguments("That menu is somebody else's. Use /request for your own.")
        return caller

    async def _title(self, caller: Caller, kind: Kind, media_id: int) -> Title:
        service, source = _SERVICES[kind]
        found: list[Title] = await self._call(caller, f"{service}_lookup", title=f"{source}:{media_id}")
        if not found:
            raise BadArguments("That title can no longer be found.")
        return found[0]

    async def pick_title(self, interaction: discord.Interaction, values: list[str], user: str) -> None:
        caller = await self._owner(interaction, user)
        kind, _, media_id = values[0].partition(":")
        title = await self._title(caller, "movie" if kind == "movie" else "series", int(media_id))
        await self._chosen(interaction, caller, title)

    async def _chosen(self, interaction: discord.Interaction, caller: Caller, title: Title) -> None:
        if len(title["seasons"]) > 1:
            await _show_seasons(interaction, title, 0, 0)
        else:
            await self._file(interaction, caller, title)

    async def pick_seasons(
        self,
        interaction: discord.Interaction,
        values: list[str],
        user: str,
        series: str,
        page: str,
        bits: str,
        act: str,
    ) -> None:
        caller = await self._owner(interaction, user)
        title = await self._title(caller, "series", int(series))
        number, ticked = int(page) + {"next": 1, "back": -1}.get(act, 0), int(bits, 16)
        if act == "tick":
            for index in range(number * PAGE, (number + 1) * PAGE):
                ticked = ticked | 1 << index if str(index) in values else ticked & ~(1 << index)
        if act == "all":
            await self._file(interaction, caller, title)
        elif act == "file" and (seasons := _ticked(title, ticked)):
            await self._file(interaction, caller, title, seasons=seasons)
        else:
            await _show_seasons(interaction, title, number, ticked)

    async def _file(
        self, interaction: discord.Interaction, caller: Caller, title: Title, **seasons: list[int]
    ) -> None:
        which = {f"{_SERVICES[title['kind']][1]}_id": title["id"], **seasons}
        receipt = await self._call(caller, f"request_{title['kind']}", title=title["title"], **which)
        await _show(interaction, receipt["message"])


def _offered(title: Title) -> list[int]:
    return title["seasons"][-_MAX_SEASONS:]


def _ticked(title: Title, bits: int) -> list[int]:
    return [season for index, season in enumerate(_offered(title)) if bits >> index & 1]


async def _show_seasons(interaction: discord.Interaction, title: Title, page: int, bits: int) -> None:
    seasons, chosen = _offered(title), _ticked(title, bits)
    last = (len(seasons) - 1) // PAGE
    page = max(0, min(page, last))
    shown = list(enumerate(seasons))[page * PAGE : (page + 1) * PAGE]
    options = [discord.SelectOption(label=f"Season {n}", value=str(i), default=n in chosen) for i, n in shown]
    state = ("seasons", interaction.user.id, title["id"], page, f"{bits:x}")
    items = [
        menu(f"Seasons {shown[0][1]}–{shown[-1][1]}", options, *state, "tick", several=True),
        button("Request these", *state, "file", style="success", disabled=not chosen),
        button("All seasons", *state, "all"),
    ]
    if last:
        items += [button("Earlier", *state, "back", disabled=not page)]
        items += [button("Later", *state, "next", disabled=page == last)]
    question = f"{label(title['title'], title['year'])}: which seasons?"
    await _show(interaction, f"{question} So far: {spans(chosen)}." if chosen else question, controls(*items))


async def _show(interaction: discord.Interaction, words: str, view: discord.ui.View | None = None) -> None:
    await interaction.edit_original_response(
        content=text.cut(text.escape(words), text.MESSAGE_CHARS), view=view
    )
