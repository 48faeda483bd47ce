"""The Radarr client."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from synapse.cartridges.media.api import reads_reply
from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.listings import Added, Dated, DatedListing
from synapse.cartridges.media.parts import FILM, MediaFile, Part, Record
from synapse.cartridges.media.titles import Title, label
from synapse.errors import ToolError

_RELEASES = {"inCinemas": "in cinemas", "digitalRelease": "digital release", "physicalRelease": "on disc"}


class Radarr(Arr):
    kind = "movie"
    resource = "movie"
    id_key = "tmdbId"
    file_resource = "moviefile"
    includes: ClassVar[dict[str, bool]] = {"includeMovie": True}

    def describe(self, record: Record) -> str:
        if movie := record.get("movie"):
            return _name(movie)
        return str(record.get("title") or record.get("sourceTitle") or "Unknown")

    async def _wanted(self, limit: int) -> DatedListing:
        version = await self.version()
        if re.match(r"[0-4]\.|5\.[0-5]\.", version):
            raise ToolError(f"Radarr lists what is missing only from version 5.6, and this is {version}.")
        total, records = await self._page("wanted/missing", 1, limit, monitored=True)
        return DatedListing(total=total, items=[_missing(movie) for movie in records])

    async def _releases(self, start: str, end: str) -> list[Dated]:
        return [
            Dated(title=_name(movie), date=movie[key][:10], event=event)
            for movie in await self.get_list("calendar", start=start, end=end)
            for key, event in _RELEASES.items()
            if movie.get(key)
        ]

    @reads_reply
    async def parts(self, stored: Record) -> list[Part]:
        file = MediaFile.from_record(stored.get("movieFile") or {}) if _has_file(stored) else None
        released = bool(stored.get("isAvailable", True))
        return [Part(stored["id"], FILM, FILM, bool(stored["monitored"]), released, file)]

    async def monitor_and_search(self, stored: Record, parts: Sequence[Part] = ()) -> None:
        current = await self.get_object(f"movie/{stored['id']}")
        if not current.get("monitored"):
            await self.send("PUT", f"movie/{stored['id']}", {**current, "monitored": True})
        # A search through the API ignores the film's minimum availability, and could grab a cinema recording.
        if current.get("isAvailable", True):
            await self.send("POST", "command", {"name": "MoviesSearch", "movieIds": [stored["id"]]})

    async def unmonitor(self, stored: Record, seasons: Sequence[int]) -> None:
        await self.send("PUT", f"movie/{stored['id']}", {**stored, "monitored": False})

    @reads_reply
    async def recommendations(self) -> list[tuple[Title, list[str], float | None]]:
        """Return the films that Radarr recommends and does not have, each with its genres and rating."""
        return [
            (
                self.summary(record) | {"added": False},
                [str(genre) for genre in record.get("genres") or []],
                float(((record.get("ratings") or {}).get("tmdb") or {}).get("value") or 0) or None,
            )
            for record in await self.get_list("importlist/movie", includeRecommendations=True)
            if record["tmdbId"] and record.get("isRecommendation")
            if not (record.get("isExisting") or record.get("isExcluded"))
        ]

    def add_tool(self) -> Callable[..., Awaitable[Added]]:
        return self.add_movie

    @reads_reply
    async def add_movie(
        self,
        title: str,
        year: int | None = None,
        tmdb_id: int | None = None,
        quality_profile: str | None = None,
        root_folder: str | None = None,
        search_again: bool = False,
    ) -> Added:
        """Add a film to Radarr and search for it. `tmdb_id`, the id from radarr_lookup, settles which one."""
        stored = await self.stored(tmdb_id) if tmdb_id else None
        if stored is None:
            movie = await self.only(title, year, tmdb_id)
            if (stored := await self.stored(movie["id"])) is None:
                body = {
                    "title": movie["title"],
                    "tmdbId": movie["id"],
                    "year": movie["year"] or 0,
                    "monitored": True,
                    "minimumAvailability": "released",
                    "addOptions": {"searchForMovie": True},
                    **await self.placement(quality_profile, root_folder),
                }
                await self.send("POST", "movie", body)
                return Added(status="added", title=label(movie["title"], movie["year"]))
        if not _has_file(stored) and (search_again or not stored.get("monitored")):
            await self.monitor_and_search(stored)
        known = stored.get("monitored") or _has_file(stored)
        return Added(status="already_there" if known else "monitored", title=_name(stored))


def _has_file(movie: Record) -> bool:
    # Radarr sets `hasFile` only where it adds the film's statistics.
    return bool(movie.get("hasFile") or movie.get("movieFile"))


def _missing(movie: Record) -> Dated:
    date = movie.get("digitalRelease") or movie.get("physicalRelease") or movie.get("inCinemas") or ""
    return Dated(title=_name(movie), date=date[:10], event=movie.get("status") or "")


def _name(movie: Record) -> str:
    return label(movie.get("title") or "Untitled", movie.get("year"))
