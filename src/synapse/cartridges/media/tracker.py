"""Keeps each request's state up to date, and announces arrivals and failures as it records them."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa

from synapse.cartridges.media import request_store
from synapse.cartridges.media.announcements import Announcement, Announcements
from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.availability import read_availability
from synapse.cartridges.media.parts import Record, read_activity
from synapse.cartridges.media.plex.inventory import PlexIndex
from synapse.cartridges.media.request_state import RequestProgress, derive
from synapse.cartridges.media.request_store import LIVE, OPEN, Request
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.titles import sentence, shorten, spans
from synapse.errors import ConfigError, ToolError
from synapse.store import Database

#: How many available or removed requests are checked in each pass, beside those with news in Plex or the history.
_SETTLED_PER_PASS = 20
_CONCURRENT_TITLES = 4
#: After this many errors in one pass, a service counts as down and its other titles wait.
_MAX_ERRORS = 4


class Tracker:
    def __init__(self, services: MediaServices, db: Database, announcements: Announcements) -> None:
        self._services = services
        self._db = db
        self._announcements = announcements
        #: Each request's Plex entries when it was last checked, by `_key`, the least recently checked first.
        self._checked: dict[tuple[str, int, int], object] = {}
        #: The id of the latest history event that each service was seen to have.
        self._last_event: dict[str, int] = {}

    async def refresh(self, *conditions: sa.ColumnElement[bool]) -> dict[int, str]:
        """Update the requests that meet the conditions. Return why, for each that could not be checked."""
        requests = await self._db.read(lambda connection: request_store.find(connection, LIVE, *conditions))
        if not requests:
            return {}
        try:
            plex = await self._services.plex_index()
        except (ToolError, ConfigError) as error:
            return {request.id: str(error) for request in requests}
        by_service: dict[tuple[Any, str], list[Request]] = defaultdict(list)
        for request in requests:
            by_service[request.kind, request.instance].append(request)
        faults: dict[int, str] = {}
        await asyncio.gather(*(self._refresh_service(group, plex, faults) for group in by_service.values()))
        return faults

    async def _due(self, arr: Arr, requests: list[Request], plex: PlexIndex | None) -> list[Request]:
        """Leave out all but a few of the available and removed requests of which there is no news."""
        settled = [request for request in requests if request.status not in OPEN]
        if len(settled) <= _SETTLED_PER_PASS:
            return requests
        last, changed = await arr.changed_titles(self._last_event.get(arr.name))
        self._last_event[arr.name] = last
        for key in list(self._checked):
            if key[0] == requests[0].service and (changed is None or key[1] in changed):
                del self._checked[key]
        unchanged = {_key(r) for r in settled if self._checked.get(_key(r)) == _entries(plex, r)}
        skipped = set([key for key in self._checked if key in unchanged][_SETTLED_PER_PASS:])
        return [request for request in requests if _key(request) not in skipped]

    async def _refresh_service(
        self, requests: list[Request], plex: PlexIndex | None, faults: dict[int, str]
    ) -> None:
        try:
            arr = self._services.arr(requests[0].kind, requests[0].instance)
            due = await self._due(arr, requests, plex)
            # The queue is read before the files, so a download that finishes in between is seen in one of them.
            queue = await arr.queue_by_title()
        except (ToolError, ConfigError) as error:
            faults.update({request.id: str(error) for request in requests})
            return
        by_title: dict[int, list[Request]] = defaultdict(list)
        for request in due:
            by_title[request.media_id].append(request)
        slots, errors = asyncio.Semaphore(_CONCURRENT_TITLES), list[str]()

        async def refresh(group: list[Request]) -> None:
            async with slots:
                if len(errors) < _MAX_ERRORS:
                    try:
                        await self._refresh_title(arr, plex, queue, group)
                        errors.clear()
                        return
                    except (ToolError, ConfigError) as error:
                        errors.append(str(error))
                faults.update({request.id: errors[-1] for request in group})

        await asyncio.gather(*map(refresh, by_title.values()))

    async def _refresh_title(
        self, arr: Arr, plex: PlexIndex | None, queue: dict[int, list[Record]], requests: Sequence[Request]
    ) -> None:
        availability = await read_availability(arr, plex, requests[0].ref)
        stored, queued, history = availability.stored, [], []
        if stored and any(request.tracked for request in requests):
            queued = queue.get(stored["id"], [])
            if not all(part.file or not part.monitored for part in availability.parts):
                history = await arr.title_history(stored)
        for request in requests:
            progress = derive(
                request, availability, read_activity(queued, history, request.history_from or 0)
            )
            # One that has not been added follows Plex only if it arrives in some other way.
            if request.tracked or progress.state == "available":
                changes = self._changes(request, progress)
                if changes and not await self._db.write(partial(self._record, request, progress, changes)):
                    continue
            self._checked.pop(_key(request), None)
            self._checked[_key(request)] = _entries(plex, request)

    def _changes(self, request: Request, progress: RequestProgress) -> dict[str, Any]:
        seasons, delivered = progress.seasons, set(request.delivered)
        if request.history_from is None:
            # Version 0.1.0 counted a season as delivered at its first episode.
            delivered -= {number for number, season in seasons.items() if season.completeness == "partial"}
        delivered |= {number for number, season in seasons.items() if season.whole}
        values: dict[str, Any] = {
            "status": progress.state,
            "detail": progress.detail,
            "tracked": True,
            "history_from": request.history_from or 0,
            "delivered": sorted(delivered),
            "totals": request.totals
            | {str(n): season.total for n, season in seasons.items() if season.total},
            "trouble": self._reason(progress) if progress.stalled else None,
        }
        # A failure that Radarr or Sonarr is already making up for is announced only the first time.
        if progress.failure and (progress.stalled or request.failure is None):
            values["failure"] = progress.failure.download_id
        return {name: value for name, value in values.items() if getattr(request, name) != value}

    def _reason(self, progress: RequestProgress) -> str:
        return shorten(self._services.mask(progress.failure.reason), 300) if progress.failure else ""

    def _record(
        self, request: Request, progress: RequestProgress, changes: dict[str, Any], connection: sa.Connection
    ) -> bool:
        """Store the changes with their notices. Return False if the request has changed since it was read."""
        request_store.lock(connection)
        current = request_store.get(connection, request.id)
        if current is None or current.revision != request.revision:
            return False
        request_store.change(connection, request.id, [request.status], **changes)
        key, people = f"request:{request.id}", request.wanted_by
        announcements = self._announcements
        if arrived := sorted(set(changes.get("delivered", ())) - set(request.delivered)):
            text = f"Ready to watch: {request.label_of(arrived)}."
            announcements.notify(
                connection,
                f"{key}:ready:{spans(arrived)}",
                text,
                people,
                poster=request.poster,
                always_public=True,
            )
        if "failure" in changes:
            key = f"{key}:failed:{changes['failure']}"
            text = f"A download of {request.label} failed: {sentence(self._reason(progress))}"
            then = (
                "The moderators know." if progress.stalled else f"{request.service} is still working on it."
            )
            announcements.notify(connection, key, f"{text} {then}", people)
            then = "Nothing else is being downloaded for it." if progress.stalled else then
            text = f"Request #{request.id}. {text} {then}"
            announcements.add(connection, Announcement(f"{key}:moderators", "moderators", text))
        if changes.get("status") == "removed" and not request.numbers <= set(request.delivered):
            text = f"{request.label} will not arrive: it was removed or unmonitored in {request.service}."
            announcements.notify(connection, f"request:{request.id}:removed", text, people, default="dm")
        return True


def _key(request: Request) -> tuple[str, int, int]:
    return request.service, request.media_id, request.id


def _entries(plex: PlexIndex | None, request: Request) -> object:
    return plex.entries(request.ref) if plex else []
