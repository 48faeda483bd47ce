"""The library, queue and history of the Radarr and Sonarr stand-ins, which follow those programs' source."""

import datetime
import itertools

AIRED, UNAIRED = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"


def film(tmdb_id, title, year, **more):
    poster = {
        "coverType": "poster",
        "url": "/MediaCover/1.jpg",
        "remoteUrl": f"https://posters.example/{tmdb_id}.jpg",
    }
    ids = {"tmdbId": tmdb_id, "imdbId": f"tt{tmdb_id:07}"}
    return {**ids, "title": title, "year": year, "images": [poster], "isAvailable": True, **more}


def show(tvdb_id, title, year, seasons, episodes=3, **more):
    """Return a catalogue entry. As in Sonarr, a search result does not show the number of episodes."""
    listed = [{"seasonNumber": number, "monitored": number > 0} for number in range(seasons + 1)]
    about = {
        "title": title,
        "year": year,
        "seasons": listed,
        "seriesType": "standard",
        "status": "continuing",
    }
    return {
        "tvdbId": tvdb_id,
        **about,
        "remotePoster": f"https://posters.example/{tvdb_id}.jpg",
        "_episodes": episodes,
        **more,
    }


FILMS = [
    film(348, "Alien", 1979),
    film(679, "Aliens", 1986),
    film(438631, "Dune", 2021),
    film(841, "Dune", 1984),
    film(693134, "Dune: Part Two", 2024),
    film(329865, "Arrival", 2016),
    film(78, "Blade Runner", 1982, genres=["Science Fiction"]),
    film(335984, "Blade Runner 2049", 2017),
    film(194, "Amélie", 2001, genres=["Comedy"], ratings={"tmdb": {"value": 7.9}}),
    film(666, "@everyone **Look** <@&1> [here](https://x.example)", 2020),
]
SHOWS = [
    show(371980, "Severance", 2022, 3),
    show(76733, "Survivor", 2000, 41),
    show(73244, "The Office (US)", 2005, 9, episodes=22),
    show(78107, "The Office", 2001, 2, episodes=6),
    show(360893, "Chernobyl", 2019, 1, tmdbId=679),
    show(71256, "The Daily Show", 1996, 2, seriesType="daily"),
    show(76885, "Cowboy Bebop", 1998, 1, genres=["Animation", "Anime"]),
]


class Library:
    """A test acts through `hold`, `grab`, `finish`, `fail`, `download` and `delete`.

    A part is a film's record or an episode's. Each has `monitored`, `hasFile` and its file.
    """

    def __init__(self, service, quality="1080p"):
        self.is_radarr, self.quality = service == "Radarr", quality
        self.resource, self.id_key = ("movie", "tmdbId") if self.is_radarr else ("series", "tvdbId")
        self.part_key, self.file_key = (
            ("movieId", "movieFile") if self.is_radarr else ("episodeId", "episodeFile")
        )
        self.catalogue = list(FILMS if self.is_radarr else SHOWS)
        self.library, self.queue, self.history, self.blocklist = [], [], [], []
        #: Each series' episodes by its id, and the id of each part that has been searched for.
        self.episodes, self.searched = {}, []
        #: (TVDB id, season, episode) of the files that a series' folder holds before it is added.
        self.on_disk = set()
        #: The setting "Unmonitor Deleted Movies" or "Episodes".
        self.unmonitor_deleted = False
        self._ids = {name: itertools.count(1) for name in ("title", "episode", "file", "event", "download")}

    def stored(self, media_id):
        return next((item for item in self.library if item[self.id_key] == media_id), None)

    def parts(self, media_id, season=None, episodes=None):
        if not (stored := self.stored(media_id)) or self.is_radarr:
            return [stored] if stored else []
        return [
            part
            for part in self.episodes[stored["id"]]
            if season in (None, part["seasonNumber"])
            and (episodes is None or part["episodeNumber"] in episodes)
        ]

    def hold(self, media_id, **fields):
        """Put a title of the catalogue in the library. Its episodes are monitored as their seasons are."""
        entry = next(item for item in self.catalogue if item[self.id_key] == media_id)
        stored = {**entry, "monitored": True, **fields, "id": next(self._ids["title"])}
        stored["path"] = f"/media/{entry['title']} ({entry['year']})"
        self.library.append(stored)
        if self.is_radarr:
            stored["hasFile"] = False
            return stored
        stored["seasons"] = [dict(season) for season in stored["seasons"]]
        count = stored.pop("_episodes")
        self.episodes[stored["id"]] = [
            {
                "id": next(self._ids["episode"]),
                "seriesId": stored["id"],
                "hasFile": False,
                "airDateUtc": AIRED,
            }
            | {
                "seasonNumber": season["seasonNumber"],
                "episodeNumber": number,
                "monitored": season["monitored"],
            }
            for season in stored["seasons"]
            for number in range(1, count + 1)
            if season["seasonNumber"]
        ]
        for part in self.episodes[stored["id"]]:
            if (media_id, part["seasonNumber"], part["episodeNumber"]) in self.on_disk:
                self._attach_file(stored, part)
        return stored

    def add(self, body):
        """Add a title as AddSeriesService and EpisodeMonitoredService do when there is no `monitor` option."""
        options = body.pop("addOptions", {})
        assert "monitor" not in options, "The stand-in has only the options that follow the seasons' flags"
        stored = self.hold(body[self.id_key], **({} if self.is_radarr else {"seriesType": "standard"}) | body)
        for part in self.parts(body[self.id_key]):
            if options.get("ignoreEpisodesWithFiles" if part["hasFile"] else "ignoreEpisodesWithoutFiles"):
                part["monitored"] = False
            wanted = options.get("searchForMovie") or options.get("searchForMissingEpisodes")
            if wanted and part["monitored"] and not part["hasFile"]:
                self.searched.append(part["id"])
        return stored

    def update(self, stored, body):
        """As SeriesService.UpdateSeries: only a season whose flag changes has it copied to its episodes."""
        before = {season["seasonNumber"]: season["monitored"] for season in stored.get("seasons", [])}
        for season in body.get("seasons", []):
            if before.get(season["seasonNumber"], season["monitored"]) != season["monitored"]:
                for part in self.parts(stored[self.id_key], season["seasonNumber"]):
                    part["monitored"] = season["monitored"]
        stored.update({key: value for key, value in body.items() if key not in ("hasFile", "movieFile")})

    def remove(self, stored):
        """Remove a title, and with it its history and its downloads."""
        self.library.remove(stored)
        self.episodes.pop(stored["id"], None)
        for records in (self.history, self.queue):
            records[:] = [record for record in records if record[f"{self.resource}Id"] != stored["id"]]

    def grab(self, media_id, season=None, episodes=None):
        """Start one download of a film or some episodes, and return its id."""
        stored = self.stored(media_id) or self.hold(media_id)
        download = f"nzo_{next(self._ids['download'])}"
        name = f"{stored['title']}.{self.quality}-{download}".replace(" ", ".")
        for part in self.parts(media_id, season, episodes):
            self._log(stored, part, "grabbed", download, name)
            item = {
                "id": self.history[-1]["id"],
                "downloadId": download,
                "title": name,
                "size": 4,
                "sizeleft": 1,
            }
            state = {"status": "downloading", "trackedDownloadState": "downloading"}
            self.queue.append(item | state | self._about(stored, part))
        return download

    def finish(self, download):
        """Import a download. A file that it upgrades is deleted first."""
        for stored, part, name in self._dequeue(download):
            if part["hasFile"]:
                self.delete_file(stored, part, "Upgrade")
            file = self._attach_file(stored, part)
            self._log(stored, part, "downloadFolderImported", download, name, fileId=str(file["id"]))

    def fail(self, download, message="Aborted, cannot be completed"):
        """As FailedDownloadService: log a failure for each part that was grabbed, and block the release."""
        self._dequeue(download)
        for grab in [r for r in self.history if r["eventType"] == "grabbed" and r["downloadId"] == download]:
            stored, name = grab[self.resource], grab["sourceTitle"]
            self._log(stored, grab.get("episode", stored), "downloadFailed", download, name, message=message)
            self.blocklist += [name] * (name not in self.blocklist)

    def download(self, media_id, season=None, episodes=None):
        self.finish(self.grab(media_id, season, episodes))

    def delete(self, media_id, season=None, episodes=None):
        for part in self.parts(media_id, season, episodes):
            if part["hasFile"]:
                self.delete_file(self.stored(media_id), part)

    def delete_file(self, stored, part, reason="Manual"):
        del part[self.file_key]
        part["hasFile"] = False
        if self.unmonitor_deleted and reason != "Upgrade":
            part["monitored"] = False
        self._log(stored, part, f"{self.file_key}Deleted", None, "a file", reason=reason)

    def _attach_file(self, stored, part):
        number = next(self._ids["file"])
        episode = "" if self.is_radarr else f" S{part['seasonNumber']:02}E{part['episodeNumber']:02}"
        file = {"id": number, "path": f"{stored['path']}/{stored['title']}{episode} {self.quality}.mkv"}
        file |= {"size": 2**31 + number, f"{self.resource}Id": stored["id"]}
        part[self.file_key] = file if self.is_radarr else file | {"seasonNumber": part["seasonNumber"]}
        part["hasFile"] = True
        return file

    def _dequeue(self, download):
        items = [item for item in self.queue if item["downloadId"] == download]
        self.queue[:] = [item for item in self.queue if item["downloadId"] != download]
        return [
            (item[self.resource], item.get("episode", item[self.resource]), item["title"]) for item in items
        ]

    def _about(self, stored, part):
        about = {f"{self.resource}Id": stored["id"], self.resource: stored, self.part_key: part["id"]}
        return about if self.is_radarr else about | {"episode": part}

    def _log(self, stored, part, kind, download, name, **data):
        number = next(self._ids["event"])
        date = datetime.datetime(2026, 1, 1) + datetime.timedelta(seconds=number // 3)
        event = {"id": number, "date": f"{date.isoformat()}Z", "eventType": kind, "downloadId": download}
        self.history.append(event | {"sourceTitle": name, "data": data} | self._about(stored, part))
