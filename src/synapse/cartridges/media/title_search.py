"""The `find_title` tool: search results, each with what is already here."""

from __future__ import annotations

import asyncio
from itertools import chain, zip_longest

from typing_extensions import TypedDict

from synapse.cartridges.media import request_store
from synapse.cartridges.media.api import Limit
from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.availability import Availability, Completeness, read_availability
from synapse.cartridges.media.plex.inventory import PlexIndex
from synapse.cartridges.media.request_store import OPEN, Request
from synapse.cartridges.media.services import MediaServices, ask_each
from synapse.cartridges.media.titles import Kind, Title, TitleRef, exact_matches, narrow, spans
from synapse.cartridges.media.tracker import Tracker
from synapse.errors import ConfigError, ToolError, Unavailable
from synapse.store import Database
from synapse.store.tables.media import requests as table


class SeasonStatus(TypedDict):
    season: int
    have: Completeness
    detail: str


class FoundTitle(Title):
    #: Whether it has exactly the name that was searched for.
    exact: bool
    instance: str
    have: Completeness
    status: str
    season_status: list[SeasonStatus]


class FoundTitles(TypedDict):
    total: int
    items: list[FoundTitle]
    faults: list[str]


class TitleSearch:
    def __init__(self, services: MediaServices, db: Database, tracker: Tracker) -> None:
        self._tracker = tracker
        self._services = services
        self._db = db

    async def find_title(
        self,
        title: str,
        kind: Kind | None = None,
        year: int | None = None,
        instance: str | None = None,
        limit: Limit = 5,
    ) -> FoundTitles:
        """Look up any film or series, and say how much of it can be watched and whether it is requested."""
        arrs = {arr.kind: arr for arr in self._services.arrs_for(kind, instance, title)}
        lists, faults = await ask_each(list(arrs.values()), lambda arr: arr.candidates(title, year, None))
        if not lists:
            raise Unavailable(" ".join(faults))
        meant = narrow([item for item in chain(*zip_longest(*lists)) if item], title, year)
        try:
            plex = await self._services.plex_index()
        except (ToolError, ConfigError) as error:
            plex = None
            faults.append(f"{error} What is here was judged by the downloaded files.")
        wanted = table.c.media_id.in_([item["id"] for item in meant[:limit]]) & table.c.status.in_(OPEN)
        await self._tracker.refresh(wanted)
        requests = await self._db.read(lambda connection: request_store.find(connection, wanted))
        exact = exact_matches(meant, title, year)
        items = await asyncio.gather(
            *(_describe(arrs[item["kind"]], plex, item, requests, item in exact) for item in meant[:limit])
        )
        return FoundTitles(total=len(meant), items=list(items), faults=faults)


async def _describe(
    arr: Arr, plex: PlexIndex | None, title: Title, requests: list[Request], exact: bool
) -> FoundTitle:
    availability = await read_availability(arr, plex, TitleRef.of(title), in_library=title["added"])
    requests = [
        r for r in requests if (r.kind, r.media_id, r.instance) == (arr.kind, title["id"], arr.instance)
    ]
    seasons = [_season(availability, number, requests) for number in title["seasons"]]
    have: Completeness
    if title["kind"] == "movie":
        film = availability.film()
        have, words = film.completeness, ["ready to watch" if film.whole else "not here"]
        if not requests and any(part.monitored or part.file for part in film.missing):
            words.append(
                f"but {arr.name} {'has downloaded' if film.missing[0].file else 'is looking for'} it"
            )
    else:
        groups = {
            c: [s["season"] for s in seasons if s["have"] == c] for c in ("complete", "partial", "absent")
        }
        present = groups["complete"] + groups["partial"]
        have = "absent" if not present else "partial" if groups["partial"] + groups["absent"] else "complete"
        words = [f"{_seasons(numbers)} {name}" for name, numbers in groups.items() if numbers and present]
    status = "; ".join([", ".join(words) or "not here", *filter(None, map(_requested, requests))])
    return FoundTitle(
        **title, exact=exact, instance=arr.instance, have=have, status=status, season_status=seasons
    )


def _season(availability: Availability, number: int, requests: list[Request]) -> SeasonStatus:
    season = availability.season(number)
    words = [str(season)] if season.completeness == "partial" else []
    if not season.whole and any(number in request.seasons for request in requests):
        words.append("requested")
    return SeasonStatus(season=number, have=season.completeness, detail="; ".join(words))


def _requested(request: Request) -> str:
    return f"{_seasons(request.seasons)} requested (#{request.id}): {request.summary}".strip()


def _seasons(numbers: list[int]) -> str:
    return f"season{'s' * (len(numbers) > 1)} {spans(numbers)}" if numbers else ""
