"""The Sonarr client, for versions 3 and 4."""

from __future__ import annotations

import datetime
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, Literal

from synapse.cartridges.media.api import Address, reads_reply
from synapse.cartridges.media.arr import Arr, local_time
from synapse.cartridges.media.listings import Added, Dated, DatedListing
from synapse.cartridges.media.parts import MediaFile, Part, Record
from synapse.cartridges.media.titles import Title, label, spans
from synapse.errors import BadArguments, ConfigError

SeriesType = Literal["standard", "daily", "anime"]


class Sonarr(Arr):
    kind = "series"
    resource = "series"
    id_key = "tvdbId"
    file_resource = "episodefile"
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

    async def _wanted(self, limit: int) -> DatedListing:
        total, records = await self._page(
            "wanted/missing", 1, limit, includeSeries=True, sortKey="airDateUtc", sortDirection="descending"
        )
        items = [
            Dated(title=_episode_name(r), date=local_time(r.get("airDateUtc")), event="aired")
            for r in records
        ]
        return DatedListing(total=total, items=items)

    async def _releases(self, start: str, end: str) -> list[Dated]:
        return [
            Dated(
                title=_episode_name(episode),
                date=local_time(episode.get("airDateUtc")),
                event="downloaded" if episode.get("hasFile") else "airs",
            )
            for episode in await self.get_list("calendar", start=start, end=end, includeSeries=True)
        ]

    @reads_reply
    async def parts(self, stored: Record) -> list[Part]:
        episodes = await self.get_list("episode", seriesId=stored["id"], includeEpisodeFile=True)
        now = datetime.datetime.now(datetime.UTC)
        latest = max((episode["seasonNumber"] for episode in episodes if _has_aired(episode, now)), default=0)
        parts = []
        for episode in episodes:
            season, number = int(episode["seasonNumber"]), int(episode["episodeNumber"])
            record = {"id": episode.get("episodeFileId"), **(episode.get("episodeFile") or {})}
            file = MediaFile.from_record(record) if episode.get("hasFile") else None
            # TVDB lists episodes that were never broadcast. Counting them would keep a season incomplete for ever.
            over = stored.get("status") == "ended" or 0 < season < latest
            if file or (number and (episode.get("airDateUtc") or not over)):
                monitored = bool(stored["monitored"] and episode["monitored"])
                parts.append(
                    Part(int(episode["id"]), season, number, monitored, _has_aired(episode, now), file)
                )
        return parts

    async def _parts_as_flagged(self, stored: Record) -> list[Part]:
        """Return the episodes with their own monitored flags, whether or not the series is monitored."""
        return await self.parts({**stored, "monitored": True})

    async def monitor_and_search(self, stored: Record, parts: Sequence[Part]) -> None:
        if not stored.get("monitored"):
            await self._monitor_seasons(stored, [], await self._parts_as_flagged(stored))
        await self._set_monitored([part.id for part in parts], True)
        await self.send(
            "POST", "command", {"name": "EpisodeSearch", "episodeIds": [part.id for part in parts]}
        )

    async def unmonitor(self, stored: Record, seasons: Sequence[int]) -> None:
        if not seasons:
            await self.send("PUT", f"series/{stored['id']}", {**stored, "monitored": False})
            return
        flags = [s | {"monitored": False} if s["seasonNumber"] in seasons else s for s in stored["seasons"]]
        await self.send("PUT", f"series/{stored['id']}", {**stored, "seasons": flags})
        await self._set_monitored([p.id for p in await self.parts(stored) if p.season in seasons], False)

    def add_tool(self) -> Callable[..., Awaitable[Added]]:
        return self.add_series

    @reads_reply
    async def add_series(
        self,
        title: str,
        year: int | None = None,
        tvdb_id: int | None = None,
        seasons: list[int] | None = None,
        quality_profile: str | None = None,
        root_folder: str | None = None,
        series_type: SeriesType | None = None,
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
            "seriesType": series_type or _series_type((await self.search(f"tvdb:{series['id']}"))[0]),
            "seasons": [{"seasonNumber": n, "monitored": n in wanted} for n in (0, *series["seasons"])],
            # With no `monitor` option, Sonarr follows the flags of the seasons.
            "addOptions": {"searchForMissingEpisodes": True},
            **await self.placement(quality_profile, root_folder),
        }
        if (await self.version()).startswith("3."):
            body["languageProfileId"] = await self._language_profile()
        else:
            body["monitorNewItems"] = "all" if set(wanted) >= set(series["seasons"]) else "none"
        await self.send("POST", "series", body)
        return Added(status="added", title=name)

    async def _extend(self, stored: Record, wanted: Sequence[int]) -> bool:
        """Monitor and search for what the seasons lack. Return whether any of it was unmonitored."""
        parts = await self._parts_as_flagged(stored)
        changed = await self._monitor_seasons(stored, wanted, parts)
        # A season's flag says nothing of its episodes, each of which has its own.
        missing = [part for part in parts if part.season in wanted and not part.file]
        unmonitored = [part.id for part in missing if not part.monitored]
        await self._set_monitored(unmonitored, True)
        # All that is missing is searched for, since an earlier attempt may have failed before its search.
        for number in wanted:
            aired = [part.id for part in missing if part.season == number and part.released]
            if not any(part.file for part in parts if part.season == number):
                command = {"name": "SeasonSearch", "seriesId": stored["id"], "seasonNumber": number}
                await self.send("POST", "command", command)
            elif aired:
                await self.send("POST", "command", {"name": "EpisodeSearch", "episodeIds": aired})
        return changed or bool(unmonitored)

    async def _monitor_seasons(self, stored: Record, wanted: Sequence[int], parts: Sequence[Part]) -> bool:
        """Monitor the series and those of the seasons that are incomplete. Return whether anything changed."""
        listed = {season["seasonNumber"]: season for season in stored.get("seasons") or []}
        complete = {part.season for part in parts} - {part.season for part in parts if not part.file}
        # Monitoring a series again must not start fetching the seasons that nobody asked for.
        kept = {n for n, season in listed.items() if season.get("monitored") and stored.get("monitored")}
        new = set(wanted) - kept - complete
        if not new and (stored.get("monitored") or (wanted and complete >= set(wanted))):
            return False
        seasons = [
            {**listed.get(n, {"seasonNumber": n}), "monitored": n in kept | new}
            for n in sorted({*listed, *wanted})
        ]
        await self.send("PUT", f"series/{stored['id']}", {**stored, "monitored": True, "seasons": seasons})
        # Sonarr copies a changed season flag to every episode. Those on disk are put back as they were.
        dropped = {n for n, season in listed.items() if season.get("monitored")} - kept - new
        await self._set_monitored(
            [p.id for p in parts if p.file and p.season in new and not p.monitored], False
        )
        await self._set_monitored(
            [p.id for p in parts if p.file and p.season in dropped and p.monitored], True
        )
        return True

    async def _set_monitored(self, episode_ids: list[int], monitored: bool) -> None:
        if episode_ids:
            await self.send("PUT", "episode/monitor", {"episodeIds": episode_ids, "monitored": monitored})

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
    """Return the seasons that were named, or else all but the specials."""
    if unknown := set(seasons or ()) - {0, *series["seasons"]}:
        have = spans(series["seasons"]) or "none yet"
        raise BadArguments(f"{series['title']} has no season {spans(unknown)[:100]}. Its seasons: {have}.")
    return sorted(set(seasons or series["seasons"]))


def _series_type(found: Record) -> str:
    """Return a search result's type. Sonarr marks daily shows itself, but knows anime only as a genre."""
    given = str(found.get("seriesType") or "standard")
    return "anime" if given == "standard" and "Anime" in (found.get("genres") or []) else given


def _has_aired(episode: Record, now: datetime.datetime) -> bool:
    return (
        bool(date := episode.get("airDateUtc"))
        and datetime.datetime.fromisoformat(str(date)).astimezone() <= now
    )


def _episode_name(episode: Record) -> str:
    series = (episode.get("series") or {}).get("title") or episode.get("title") or "Unknown"
    return f"{series} S{episode.get('seasonNumber', 0):02}E{episode.get('episodeNumber', 0):02}"
