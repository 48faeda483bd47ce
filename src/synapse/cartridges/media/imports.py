"""Finished imports: finds them in Radarr's and Sonarr's history, and ties them to requests."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from synapse.cartridges.media import request_store
from synapse.cartridges.media.announcements import Announcement
from synapse.cartridges.media.arr import Arr, Record
from synapse.cartridges.media.titles import Title, label, spans

_IMPORTS = ("downloadFolderImported", "movieFolderImported", "seriesFolderImported")
_DELETIONS = ("movieFileDeleted", "episodeFileDeleted")
#: How long one stuck episode may hold back the rest of its season.
_HOLD_SECONDS = 6 * 3600
_REMEMBERED_UPGRADES = 200


@dataclass(frozen=True)
class Arrival:
    """A film, or the episodes of one season."""

    title: Title
    #: Its id in Radarr or Sonarr, which is new if it is removed and added again.
    library_id: int
    season: int | None = None
    episodes: list[int] = field(default_factory=list)
    since: float = 0.0


async def new_arrivals(arr: Arr, before: dict[str, Any] | None) -> tuple[dict[str, Any], list[Arrival]]:
    """What to remember, and what to announce. With nothing remembered, the history so far is passed over."""
    history: list[Record] = []
    async for record in arr.records("history", sortKey="date", sortDirection="descending", **arr.includes):
        # Records of one second come in any order, so the first that was seen before is not yet the end.
        earlier = history and record.get("date") != history[-1].get("date")
        if earlier and (before is None or history[-1]["id"] <= before["last"]):
            break
        history.append(record)
    last = max((record["id"] for record in history), default=0)
    if before is None:
        return {"last": last, "held": {}, "upgrades": []}, []

    fresh = sorted((record for record in history if record["id"] > before["last"]), key=itemgetter("id"))
    upgrades = list(before["upgrades"])
    held = {key: Arrival(**saved) for key, saved in before["held"].items()}
    arrivals, moving = [], set()
    for record in fresh:
        # The old file is deleted before the new one is imported, so an import before that is still news.
        if _is_upgrade(record):
            upgrades.append(_subject(record))
        about = record.get(arr.resource)
        if record.get("eventType") not in _IMPORTS or not about or _subject(record) in upgrades:
            continue
        if arr.kind == "movie":
            arrivals.append(Arrival(arr.summary(about), record["movieId"]))
        elif episode := record.get("episode"):
            season = episode["seasonNumber"]
            moving.add(key := f"{record['seriesId']}:{season}")
            group = held.setdefault(
                key, Arrival(arr.summary(about), record["seriesId"], season, [], time.time())
            )
            group.episodes[:] = sorted({*group.episodes, episode["episodeNumber"]})
    if held:
        # A season is announced once a look finds no new episode of it, and none in the queue.
        async for queued in arr.records("queue", includeEpisode=True):
            season = (queued.get("episode") or queued).get("seasonNumber")
            moving.add(f"{queued.get('seriesId')}:{season}")
        ready = [
            key
            for key, group in held.items()
            if key not in moving or time.time() - group.since > _HOLD_SECONDS
        ]
        arrivals += [held.pop(key) for key in ready]
    now = {"last": last, "held": {key: vars(group) for key, group in held.items()}}
    return {**now, "upgrades": upgrades[-_REMEMBERED_UPGRADES:]}, arrivals


def _subject(record: Record) -> int:
    return int(record.get("episodeId") or record.get("movieId") or 0)


def _is_upgrade(record: Record) -> bool:
    reason = (record.get("data") or {}).get("reason") or ""
    return record.get("eventType") in _DELETIONS and reason.lower() == "upgrade"


def deliver(connection: sa.Connection, arrival: Arrival) -> Announcement:
    """Marks the requests that an arrival answers, and words it with their requesters."""
    title, season = arrival.title, arrival.season
    request_store.lock(connection)
    mentions: list[str] = []
    for request in request_store.open_for(connection, title["kind"], title["id"]):
        if season in request.delivered or (request.seasons and season not in request.seasons):
            continue
        delivered = [] if season is None else [*request.delivered, season]
        status = "available" if set(delivered) >= set(request.seasons) else request.status
        request_store.change(connection, request.id, request_store.OPEN, status=status, delivered=delivered)
        mentions += request.wanted_by
    name = label(title["title"], title["year"], [] if season is None else [season])
    if arrival.episodes:
        name += f", episode{'s' * (len(arrival.episodes) > 1)} {spans(arrival.episodes)}"
    key = f"import:{title['kind']}:{title['id']}:{arrival.library_id}:{season}:{spans(arrival.episodes)}"
    return Announcement(
        key, "public", f"Ready to watch: {name}.", list(dict.fromkeys(mentions)), title["poster"]
    )
