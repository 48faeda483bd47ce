"""Finds finished imports in Radarr's and Sonarr's history, and announces them once Plex has them."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from synapse.cartridges.media import request_store
from synapse.cartridges.media.announcements import Announcement
from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.availability import read_availability
from synapse.cartridges.media.parts import FILM, IMPORT_EVENTS, Record, part_id
from synapse.cartridges.media.request_store import LIVE
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.titles import Title, TitleRef, label, spans
from synapse.errors import ConfigError, ToolError

_DELETIONS = ("movieFileDeleted", "episodeFileDeleted")
#: How long one stuck episode may hold back the rest of its season.
_HOLD_SECONDS = 6 * 3600
#: An import that Plex has not listed after this long is not announced.
_GIVE_UP_SECONDS = 3 * 86400
_REMEMBERED_UPGRADES = 200


@dataclass(frozen=True)
class Arrival:
    """An imported film, or the imported episodes of one season."""

    title: Title
    #: Its id in Radarr or Sonarr, which is new if it is removed and added again.
    library_id: int
    season: int | None = None
    episodes: list[int] = field(default_factory=list)
    since: float = 0.0


async def read_imports(
    services: MediaServices, arr: Arr, before: dict[str, Any] | None
) -> tuple[dict[str, Any], list[tuple[Arrival, bool]]]:
    """Return the state to store, and each arrival that can be watched, with whether its season is whole.

    With no earlier state, the history so far is skipped.
    """
    history = await _recent_history(arr, before["last"] if before else None)
    last = max((record["id"] for record in history), default=0)
    if before is None:
        return {"last": last, "held": {}, "upgrades": []}, []

    upgrades, busy = list(before["upgrades"]), set()
    held = {key: Arrival(**saved) for key, saved in before["held"].items()}
    for record in sorted((r for r in history if r["id"] > before["last"]), key=itemgetter("id")):
        # An upgrade deletes the old file before it imports the new one, so an earlier import is still announced.
        if _is_upgrade(record):
            upgrades.append(part_id(record))
        about, episode = record.get(arr.resource), record.get("episode") or {}
        if record.get("eventType") not in IMPORT_EVENTS or not about or part_id(record) in upgrades:
            continue
        library_id, season = record[f"{arr.resource}Id"], episode.get("seasonNumber")
        key = f"{library_id}:{season}"
        arrival = held.setdefault(key, Arrival(arr.summary(about), library_id, season, [], time.time()))
        if episode:
            busy.add(key)
            arrival.episodes[:] = sorted({*arrival.episodes, episode["episodeNumber"]})
    if held and arr.kind == "series":
        # A season is announced once a check finds no new episode of it, and none in the queue.
        async for queued in arr.records("queue", includeEpisode=True):
            busy.add(f"{queued.get('seriesId')}:{(queued.get('episode') or queued).get('seasonNumber')}")
    due = [
        key for key, arrival in held.items() if key not in busy or time.time() - arrival.since > _HOLD_SECONDS
    ]
    ready = await _take_watchable(services, arr, held, due)
    now = {"last": last, "held": {key: vars(arrival) for key, arrival in held.items()}}
    return {**now, "upgrades": upgrades[-_REMEMBERED_UPGRADES:]}, ready


async def _recent_history(arr: Arr, last: int | None) -> list[Record]:
    """Return the history back to the event `last`, or with None only the newest events."""
    history: list[Record] = []
    async for record in arr.records("history", sortKey="date", sortDirection="descending", **arr.includes):
        # Records of one second come in any order, so the first that was seen before is not yet the end.
        earlier = history and record.get("date") != history[-1].get("date")
        if earlier and (last is None or history[-1]["id"] <= last):
            break
        history.append(record)
    return history


async def _take_watchable(
    services: MediaServices, arr: Arr, held: dict[str, Arrival], keys: list[str]
) -> list[tuple[Arrival, bool]]:
    """Remove from `held` the arrivals that Plex has, and return them. Those that have gone are dropped."""
    ready = []
    with contextlib.suppress(ToolError, ConfigError):  # During an outage they stay held.
        plex = await services.plex_index() if keys else None
        for key in keys:
            arrival = held[key]
            now, season = (
                await read_availability(arr, plex, TitleRef.of(arrival.title)),
                arrival.season or FILM,
            )
            numbers = arrival.episodes or [FILM]
            parts = [
                part for part in now.parts if part.season == season and part.number in numbers and part.file
            ]
            if parts and all(map(now.can_watch, parts)):
                ready.append((held.pop(key), now.season(season).whole))
            elif not parts or time.time() - arrival.since > _GIVE_UP_SECONDS:
                del held[key]
    return ready


def _is_upgrade(record: Record) -> bool:
    reason = (record.get("data") or {}).get("reason") or ""
    return record.get("eventType") in _DELETIONS and reason.lower() == "upgrade"


def announcement(connection: sa.Connection, arr: Arr, arrival: Arrival, whole: bool) -> Announcement | None:
    """Return an arrival's public message, or None if a request's own notice covers it."""
    title, season = arrival.title, arrival.season
    requests = request_store.find(
        connection, request_store.of_title(arr.kind, title["id"], arr.instance), LIVE
    )
    if whole and any((season or FILM) in request.numbers for request in requests):
        return None
    name = label(title["title"], title["year"], [] if season is None else [season], arr.instance)
    if arrival.episodes:
        name += f", episode{'s' * (len(arrival.episodes) > 1)} {spans(arrival.episodes)}"
    key = f"import:{arr.kind}{arr.instance}:{title['id']}:{arrival.library_id}:{season}:{spans(arrival.episodes)}"
    return Announcement(key, "public", f"Ready to watch: {name}.", poster=title["poster"])
