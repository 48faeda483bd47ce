"""Looks at the services, and reports each trouble once, when it begins."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from synapse.cartridges.media import imports
from synapse.cartridges.media.announcements import Announcement
from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.cartridge import MediaCartridge
from synapse.cartridges.media.plex import Plex
from synapse.cartridges.media.plex.playback import Stream
from synapse.cartridges.media.sabnzbd import Sabnzbd
from synapse.errors import ConfigError, ToolError
from synapse.store import Database
from synapse.store.tables.media import watch

Say = Callable[[sa.Connection, Announcement], None]


class Watchdog:
    """What it has seen is stored with what it says, so a restart neither repeats nor loses anything."""

    def __init__(self, household: MediaCartridge, db: Database, say: Say) -> None:
        self._stack = household.stack
        self._db = db
        self._say = say

    async def look(self) -> None:
        memory = dict(await self._db.rows(sa.select(watch)))
        await asyncio.gather(*(self._look_at(s, memory.get(s.name, {})) for s in self._stack.services))

    async def _look_at(self, service: Plex | Arr | Sabnzbd, before: dict[str, Any]) -> None:
        now = {**before, "down": False}
        alerts: list[str] = []
        arrivals: list[imports.Arrival] = []
        try:
            if isinstance(service, Plex):
                now["troubles"], alerts = self._streams(
                    await service.playback.sessions(), before.get("troubles", [])
                )
            elif isinstance(service, Arr):
                now["imports"], arrivals = await imports.new_arrivals(service, before.get("imports"))
            else:
                await service.version()
            if before.get("down"):
                alerts.insert(0, f"{service.name} is back.")
        except (ToolError, ConfigError) as error:
            now["down"] = True
            alerts = [] if before.get("down") else [f"{service.name} is down. {error}"]

        def store(connection: sa.Connection) -> None:
            upsert = self._db.insert(watch).on_conflict_do_update(
                index_elements=["name"], set_={"value": now}
            )
            connection.execute(upsert, {"name": service.name, "value": now})
            for number, text in enumerate(alerts):
                self._say(connection, Announcement(f"{service.name}:{time.time()}:{number}", "audit", text))
            for arrival in arrivals:
                self._say(connection, imports.deliver(connection, arrival))

        if now != before or arrivals:
            await self._db.write(store)

    def _streams(self, streams: Sequence[Stream], known: list[str]) -> tuple[list[str], list[str]]:
        """The troubles that are going on, and a line for each that is new."""
        options = self._stack.options
        transcodes = sum(stream["transcoding"] for stream in streams)
        troubles: dict[str, str] = {}
        for stream in streams:
            who = f"{stream['user']} is watching {stream['title']} on {stream['player']}"
            for trouble, seen, text in (
                ("transcode", stream["transcoding"] and 0 < options.transcodes <= transcodes, "Transcoding"),
                ("buffer", stream["state"] == "buffering", "Buffering"),
            ):
                key = f"{trouble}:{stream['session']}:{stream['title']}"
                # It lasts as long as its stream does: buffering comes and goes.
                if seen or key in known:
                    troubles[key] = f"{text}: {who}."
        if 0 < options.max_streams < len(streams):
            troubles["streams"] = (
                f"Too many streams: Plex has {len(streams)}, and the limit is {options.max_streams}."
            )
        return sorted(troubles), [text for key, text in troubles.items() if key not in known]
