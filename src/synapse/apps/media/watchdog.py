"""Checks the services and the requests, and reports each fault once, when it begins."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from synapse.apps.media import imports
from synapse.cartridges.media.announcements import Announcement
from synapse.cartridges.media.api import MALFORMED
from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.cartridge import MediaCartridge
from synapse.cartridges.media.plex import Plex
from synapse.cartridges.media.plex.playback import Stream
from synapse.cartridges.media.sabnzbd import Sabnzbd
from synapse.errors import ConfigError, ToolError
from synapse.store import Database
from synapse.store.tables.media import watch


class Watchdog:
    """Checks the services. Its state is stored with its messages, so a restart neither repeats nor loses one."""

    def __init__(self, media: MediaCartridge, db: Database) -> None:
        self._media = media
        self._services = media.services
        self._db = db

    async def check(self) -> None:
        stored = dict(await self._db.rows(sa.select(watch)))
        await asyncio.gather(
            self._media.tracker.refresh(),
            self._media.problems.refresh(),
            *(self._check(service, stored.get(service.name, {})) for service in self._services.services),
        )

    async def _check(self, service: Plex | Arr | Sabnzbd, before: dict[str, Any]) -> None:
        now = {**before, "down": False}
        alerts: list[str] = []
        arrivals: list[tuple[imports.Arrival, bool]] = []
        try:
            if isinstance(service, Plex):
                streams = await service.playback.sessions()
                now["troubles"], alerts = self._streams(streams, before.get("troubles", []))
            elif isinstance(service, Arr):
                try:
                    now["imports"], arrivals = await imports.read_imports(
                        self._services, service, before.get("imports")
                    )
                except MALFORMED:
                    raise service.address.misplaced("answered history in an unknown form") from None
            else:
                await service.version()
            if before.get("down"):
                alerts.insert(0, f"{service.name} is back.")
        except (ToolError, ConfigError) as error:
            now["down"] = True
            alerts = (
                [] if before.get("down") else [f"{service.name} is down. {self._services.mask(str(error))}"]
            )

        def store(connection: sa.Connection) -> None:
            upsert = self._db.insert(watch).on_conflict_do_update(
                index_elements=["name"], set_={"value": now}
            )
            connection.execute(upsert, {"name": service.name, "value": now})
            messages: list[Announcement | None] = [
                Announcement(f"{service.name}:{time.time()}:{n}", "audit", text)
                for n, text in enumerate(alerts)
            ]
            if isinstance(service, Arr):
                messages += [imports.announcement(connection, service, *arrival) for arrival in arrivals]
            for message in filter(None, messages):
                self._media.announcements.add(connection, message)

        if now != before or arrivals:
            await self._db.write(store)

    def _streams(self, streams: Sequence[Stream], known: list[str]) -> tuple[list[str], list[str]]:
        """Return the keys of the current playback faults, and a message for each that is new."""
        options = self._services.options
        transcodes = sum(stream["transcoding"] for stream in streams)
        troubles: dict[str, str] = {}
        for stream in streams:
            who = f"{stream['user']} is watching {stream['title']} on {stream['player']}"
            for trouble, seen, text in (
                ("transcode", stream["transcoding"] and 0 < options.transcodes <= transcodes, "Transcoding"),
                ("buffer", stream["state"] == "buffering", "Buffering"),
            ):
                key = f"{trouble}:{stream['session']}:{stream['title']}"
                # A fault stays open until its stream ends, because buffering is intermittent.
                if seen or key in known:
                    troubles[key] = f"{text}: {who}."
        if 0 < options.max_streams < len(streams):
            troubles["streams"] = (
                f"Too many streams: Plex has {len(streams)}, and the limit is {options.max_streams}."
            )
        return sorted(troubles), [text for key, text in troubles.items() if key not in known]
