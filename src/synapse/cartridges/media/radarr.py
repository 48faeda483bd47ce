"""Radarr: films."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, ClassVar

from synapse.cartridges.media.arr import Added, Arr, Dated, Listing, Record
from synapse.cartridges.media.titles import label
from synapse.errors import ToolError

_RELEASES = {"inCinemas": "in cinemas", "digitalRelease": "digital release", "physicalRelease": "on disc"}


class Radarr(Arr):
    kind = "movie"
    resource = "movie"
    id_key = "tmdbId"
    includes: ClassVar[dict[str, bool]] = {"includeMovie": True}

    def describe(self, record: Record) -> str:
        if movie := record.get("movie"):
            return _name(movie)
        return str(record.get("title") or record.get("sourceTitle") or "Unknown")

    async def _wanted(self, limit: int) -> Listing:
        version = await self.version()
        if re.match(r"[0-4]\.|5\.[0-5]\.", version):
            raise ToolError(f"Radarr lists what is missing only from version 5.6, and this is {version}.")
        total, records = await self._first("wanted/missing", limit, monitored=True)
        return Listing(total=total, items=[_missing(movie) for movie in records])

    async def _releases(self, start: str, end: str) -> list[Dated]:
        return [
            Dated(title=_name(movie), date=movie[key][:10], event=event)
            for movie in await self.get_list("calendar", start=start, end=end)
            for key, event in _RELEASES.items()
            if movie.get(key)
        ]

    def _add_tool(self) -> Callable[..., Any]:
        return self.add_movie

    async def add_movie(
        self,
        title: str,
        year: int | None = None,
        tmdb_id: int | None = None,
        quality_profile: str | None = None,
        root_folder: str | None = None,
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
        if stored.get("monitored") or stored.get("hasFile"):
            return Added(status="already_there", title=_name(stored))
        await self.send("PUT", f"movie/{stored['id']}", {**stored, "monitored": True})
        await self.send("POST", "command", {"name": "MoviesSearch", "movieIds": [stored["id"]]})
        return Added(status="monitored", title=_name(stored))


def _missing(movie: Record) -> Dated:
    date = movie.get("digitalRelease") or movie.get("physicalRelease") or movie.get("inCinemas") or ""
    return Dated(title=_name(movie), date=date[:10], event=movie.get("status") or "")


def _name(movie: Record) -> str:
    return label(movie.get("title") or "Untitled", movie.get("year"))
