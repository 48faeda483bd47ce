"""Stand-ins for Radarr and Sonarr. They reject what their specs reject, and what the real ones validate."""

import asyncio
import datetime
import re

from aiohttp import web

from tests.fakes.standin import StandIn, spec


def film(tmdb_id, title, year):
    poster = {
        "coverType": "poster",
        "url": "/MediaCover/1.jpg",
        "remoteUrl": f"https://posters.example/{tmdb_id}.jpg",
    }
    return {"tmdbId": tmdb_id, "title": title, "year": year, "imdbId": f"tt{tmdb_id:07}", "images": [poster]}


def show(tvdb_id, title, year, seasons):
    listed = [{"seasonNumber": number, "monitored": number > 0} for number in range(seasons + 1)]
    return {"tvdbId": tvdb_id, "title": title, "year": year, "seasons": listed}


FILMS = [
    film(348, "Alien", 1979),
    film(679, "Aliens", 1986),
    film(438631, "Dune", 2021),
    film(841, "Dune", 1984),
    film(693134, "Dune: Part Two", 2024),
    film(329865, "Arrival", 2016),
    film(78, "Blade Runner", 1982),
    film(335984, "Blade Runner 2049", 2017),
    film(194, "Amélie", 2001),
    film(666, "@everyone **Look** <@&1> [here](https://x.example)", 2020),
]
SHOWS = [
    show(371980, "Severance", 2022, 3),
    show(76733, "Survivor", 2000, 41),
    show(73244, "The Office (US)", 2005, 9),
    show(78107, "The Office", 2001, 2),
    {**show(360893, "Chernobyl", 2019, 1), "tmdbId": 679},
]


class Arr(StandIn):
    """`library`, `queue`, `history` and the rest are its state; `writes` has each POST and PUT."""

    def __init__(self, name, base="", version=None):
        super().__init__()
        self.name, self.base, self.key = name, base, f"{name.lower()}-key-0123456789"
        self.version = version or {"Radarr": "5.14.0.9383", "Sonarr": "4.0.11.2680"}[name]
        self.resource, self.id_key = ("movie", "tmdbId") if name == "Radarr" else ("series", "tvdbId")
        self.catalogue = FILMS if name == "Radarr" else SHOWS
        self.env = {f"{name.upper()}_BASE_URL": f"{self.url}{base}/", f"{name.upper()}_API_KEY": self.key}
        self.profiles, self.folders = [{"id": 4, "name": "HD-1080p"}], [{"id": 1, "path": "/media"}]
        self.library, self.queue, self.history, self.calendar, self.missing = [], [], [], [], []
        self.health, self.writes = [], []
        #: While it is set to a `threading.Event`, a POST waits for that.
        self.gate = None
        #: A status with which to answer everything.
        self.failure = None

    def hold(self, media_id, **fields):
        """Puts a title of the catalogue in the library."""
        entry = next(item for item in self.catalogue if item[self.id_key] == media_id)
        self.library.append({**entry, "id": len(self.library) + 1, "monitored": True, **fields})
        return self.library[-1]

    def event(self, media_id, season=None, episode=None, kind="downloadFolderImported", **data):
        """Adds to the history: by default, a finished import."""
        stored = next((item for item in self.library if item[self.id_key] == media_id), None) or self.hold(
            media_id
        )
        number = len(self.history) + 1
        date = datetime.datetime(2026, 1, 1) + datetime.timedelta(seconds=number // 3)
        record = {
            "id": number,
            "date": f"{date.isoformat()}Z",
            "eventType": kind,
            "data": data,
            "sourceTitle": "x",
        }
        record |= {f"{self.resource}Id": stored["id"], self.resource: stored}
        if episode:
            record["episodeId"] = stored["id"] * 10_000 + season * 100 + episode
            record["episode"] = {"seasonNumber": season, "episodeNumber": episode}
        self.history.append(record)

    async def handle(self, request):
        if not request.path.startswith(f"{self.base}/"):
            raise web.HTTPTemporaryRedirect(self.base + request.path_qs)
        path = request.path.removeprefix(self.base)
        if self.failure:
            return web.Response(status=self.failure, text="<html>Bad gateway</html>")
        if not path.startswith("/api/v3/"):
            return web.Response(text="<html>The web interface</html>", content_type="text/html")
        if request.headers.get("X-Api-Key") != self.key:
            raise web.HTTPUnauthorized
        body = await request.json() if request.body_exists else None
        # The specs leave out the fields that each command adds.
        checked = {"name": body["name"]} if path.endswith("/command") else body
        if faults := spec(f"apis/{self.name.lower()}/openapi.json").faults(
            request.method, path, request.query, checked
        ):
            self.faults += faults
            return _invalid(faults[0])
        path = path.removeprefix("/api/v3/")
        if body is None:
            return web.json_response(self._get(path, request.query))
        while self.gate and not self.gate.is_set():
            await asyncio.sleep(0.02)
        return self._write(path, body)

    def _get(self, path, query):
        if path == f"{self.resource}/lookup":
            return self._lookup(query["term"])
        if path == self.resource:
            return [item for item in self.library if query.get(self.id_key) in (None, str(item[self.id_key]))]
        if path == "calendar":
            return [self._trimmed(record, query) for record in self.calendar]
        if path in ("queue", "history", "wanted/missing"):
            history = sorted(
                self.history, key=lambda r: r["date"], reverse=query.get("sortDirection") == "descending"
            )
            records = {"queue": self.queue, "history": history, "wanted/missing": self.missing}[path]
            page, size = int(query.get("page", 1)), int(query.get("pageSize", 10))
            shown = [self._trimmed(record, query) for record in records[(page - 1) * size : page * size]]
            return {"page": page, "pageSize": size, "totalRecords": len(records), "records": shown}
        if path == "languageprofile" and not self.version.startswith("3."):
            raise web.HTTPNotFound
        return {
            "system/status": {"appName": self.name, "version": self.version},
            "qualityprofile": self.profiles,
            "rootfolder": self.folders,
            "languageprofile": [{"id": 7, "name": "English"}, {"id": 8, "name": "French"}],
            "health": self.health,
        }[path]

    def _trimmed(self, record, query):
        left_out = [
            key for key in ("movie", "series", "episode") if query.get(f"include{key.title()}") != "true"
        ]
        return {key: value for key, value in record.items() if key not in left_out}

    def _lookup(self, term):
        source, _, wanted = term.partition(":")
        if source in ("tmdb", "tvdb", "imdb"):
            found = [item for item in self.catalogue if str(item.get(f"{source}Id")) == wanted]
        else:
            words = [w for w in re.findall(r"\w+", term.lower()) if not w.isdigit()]
            found = [
                i for i in self.catalogue if all(w in i["title"].lower().replace("é", "e") for w in words)
            ]
        stored = {item[self.id_key]: item for item in self.library}
        return [stored.get(item[self.id_key], item) for item in found]

    def _write(self, path, body):
        if path == self.resource:
            if any(item[self.id_key] == body[self.id_key] for item in self.library):
                return _invalid(f"This {self.resource} has already been added")
            if body.get("qualityProfileId") not in [profile["id"] for profile in self.profiles]:
                return _invalid("Quality Profile does not exist")
            if body.get("rootFolderPath") not in [folder["path"] for folder in self.folders]:
                return _invalid("Root folder does not exist")
            if self.version.startswith("3.") and not body.get("languageProfileId"):
                return _invalid("'Language Profile Id' must be greater than '0'.")
            self.hold(body[self.id_key], **body)
        elif path != "command":
            self.library[body["id"] - 1] = body
        self.writes.append((path, body))
        return web.json_response(body, status=201)


def _invalid(message):
    return web.json_response([{"propertyName": "", "errorMessage": message, "severity": "error"}], status=400)
