"""Sonarr, v3 and v4: series."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from synapse.cartridges.media.api import Address
from synapse.cartridges.media.arr import Added, Arr, Dated, Listing, Record, local_time
from synapse.cartridges.media.titles import Title, label, spans
from synapse.errors import BadArguments, ConfigError


class Sonarr(Arr):
    kind = "series"
    resource = "series"
    id_key = "tvdbId"
    includes: ClassVar[dict[str, bool]] = {"includeSeries": True, "includeEpisode": True}

    def __init__(
        self, address: Address, profile: str | None, folder: str | None, language: str | None
    ) -> None:
        super().__init__(address, profile, folder)
        self._language = language

    def describe(self, record: Record) -> str:
        if record.get("series") and record.get("episode"):
            return _episode_name({**record["episode"], "series": record["series"]})
        return str(record.get("title") or record.get("sourceTitle") or "Unknown")

    async def _wanted(self, limit: int) -> Listing:
        total, records = await self._first(
            "wanted/missing", limit, includeSeries=True, sortKey="airDateUtc", sortDirection="descending"
        )
        items = [
            Dated(title=_episode_name(r), date=local_time(r.get("airDateUtc")), event="aired")
            for r in records
        ]
        return Listing(total=total, items=items)

    async def _releases(self, start: str, end: str) -> list[Dated]:
        return [
            Dated(
                title=_episode_name(episode),
                date=local_time(episode.get("airDateUtc")),
                event="downloaded" if episode.get("hasFile") else "airs",
            )
            for episode in await self.get_list("calendar", start=start, end=end, includeSeries=True)
        ]

    def _add_tool(self) -> Callable[..., Any]:
        return self.add_series

    async def add_series(
        self,
        title: str,
        year: int | None = None,
        tvdb_id: int | None = None,
        seasons: list[int] | None = None,
        quality_profile: str | None = None,
        root_folder: str | None = None,
    ) -> Added:
        """Add a series to Sonarr, or more seasons of one that it has, and search for them.

        No `seasons` means all. `tvdb_id`, the id from sonarr_lookup, settles which series.
        """
        series = await self.only(title, year, tvdb_id)
        wanted = chosen_seasons(series, seasons)
        name = label(series["title"], series["year"], wanted)
        if stored := await self.stored(series["id"]):
            changed = await self._extend(stored, wanted)
            return Added(status="monitored" if changed else "already_there", title=name)
        body = {
            "title": series["title"],
            "tvdbId": series["id"],
            "monitored": True,
            "seasonFolder": True,
            "seasons": [{"seasonNumber": n, "monitored": n in wanted} for n in (0, *series["seasons"])],
            # With no `monitor` option, Sonarr follows the flags of the seasons.
            "addOptions": {"searchForMissingEpisodes": True, "ignoreEpisodesWithFiles": True},
            **await self.placement(quality_profile, root_folder),
        }
        if (await self.version()).startswith("3."):
            body["languageProfileId"] = await self._language_profile()
        else:
            body["monitorNewItems"] = "all" if set(wanted) >= set(series["seasons"]) else "none"
        await self.send("POST", "series", body)
        return Added(status="added", title=name)

    async def _extend(self, stored: Record, wanted: Sequence[int]) -> bool:
        listed = {season["seasonNumber"]: season for season in stored.get("seasons") or []}
        new = set(wanted) - covered_seasons(stored)
        if new:
            # Monitoring a series again must not wake the seasons that nobody asked for.
            kept = {n for n, season in listed.items() if season.get("monitored") and stored.get("monitored")}
            seasons = [
                {**listed.get(n, {"seasonNumber": n}), "monitored": n in kept or n in wanted}
                for n in sorted({*listed, *wanted})
            ]
            await self.send(
                "PUT", f"series/{stored['id']}", {**stored, "monitored": True, "seasons": seasons}
            )
        # Not only the new ones: an earlier try may have failed between the two calls.
        for number in wanted:
            if not _complete(listed.get(number, {})):
                command = {"name": "SeasonSearch", "seriesId": stored["id"], "seasonNumber": number}
                await self.send("POST", "command", command)
        return bool(new)

    async def _language_profile(self) -> int:
        profiles = await self.get_list("languageprofile")
        if self._language:
            return int(
                self.named("language_profile", profiles, "name", self._language, configured=True)["id"]
            )
        if not profiles:
            raise ConfigError("Sonarr has no language profile. Add one in its settings.")
        return int(profiles[0]["id"])


def chosen_seasons(series: Title, seasons: Sequence[int] | None) -> list[int]:
    """The seasons that were named, or all but the specials."""
    if unknown := set(seasons or ()) - {0, *series["seasons"]}:
        have = spans(series["seasons"]) or "none yet"
        raise BadArguments(f"{series['title']} has no season {spans(unknown)[:100]}. Its seasons: {have}.")
    return sorted(set(seasons or series["seasons"]))


def covered_seasons(stored: Record) -> set[int]:
    """The seasons that Sonarr has in full, or is looking for."""
    return {
        season["seasonNumber"]
        for season in stored.get("seasons") or []
        if _complete(season) or (season.get("monitored") and stored.get("monitored"))
    }


def _complete(season: Record) -> bool:
    counts = season.get("statistics") or {}
    return bool(0 < counts.get("totalEpisodeCount", 0) <= counts.get("episodeFileCount", 0))


def _episode_name(episode: Record) -> str:
    series = (episode.get("series") or {}).get("title") or episode.get("title") or "Unknown"
    return f"{series} S{episode.get('seasonNumber', 0):02}E{episode.get('episodeNumber', 0):02}"
