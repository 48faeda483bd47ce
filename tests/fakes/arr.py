"""Stand-ins for Radarr and Sonarr. They reject what their specs reject, and what the real ones validate."""

import asyncio
import re

from aiohttp import web

from tests.fakes.arr_library import Library
from tests.fakes.standin import StandIn, spec


class Arr(StandIn, Library):
    """The HTTP API over a `Library`. `writes` has the path and body of each call that is not a GET."""

    def __init__(self, name, base="", version=None, instance=""):
        StandIn.__init__(self)
        Library.__init__(self, name, "2160p" if instance else "1080p")
        self.name, self.base, self.key = name, base, f"{name.lower()}{instance}-key-0123456789"
        self.version = version or {"Radarr": "5.14.0.9383", "Sonarr": "4.0.11.2680"}[name]
        prefix = f"{name}_{instance}".upper().strip("_")
        self.env = {f"{prefix}_BASE_URL": f"{self.url}{base}/", f"{prefix}_API_KEY": self.key}
        self.profiles, self.folders = [{"id": 4, "name": "HD-1080p"}], [{"id": 1, "path": "/media"}]
        self.calendar, self.missing, self.health, self.writes = [], [], [], []
        #: The TMDB ids that Radarr recommends.
        self.recommended = [78, 194, 348]
        #: While it is set to a `threading.Event`, a write waits for that.
        self.gate = None
        #: A status, or the text of a 200, with which to answer everything.
        self.failure = None
        #: Replies by path, in place of its own.
        self.canned = {}
        #: A function that changes each reply to a GET.
        self.alter = None

    async def handle(self, request):
        if not request.path.startswith(f"{self.base}/"):
            raise web.HTTPTemporaryRedirect(self.base + request.path_qs)
        path = request.path.removeprefix(self.base)
        if isinstance(self.failure, str):
            return web.Response(text=self.failure, content_type="application/json")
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
        if request.method == "GET":
            reply = self.canned[path] if path in self.canned else self._get(path, request.query)
            return web.json_response(self.alter(reply) if self.alter else reply)
        while self.gate and not self.gate.is_set():
            await asyncio.sleep(0.02)
        if request.method == "POST" and path == self.resource and (refusal := self._validate(body)):
            return _invalid(refusal)
        self.writes.append((path, body and dict(body)))
        return web.json_response(self._write(request.method, path.split("/"), request.query, body))

    def _by_id(self, number):
        for item in self.library:
            if item["id"] == int(number):
                return item
        raise web.HTTPNotFound

    def _get(self, path, query):
        owner = query.get(f"{self.resource}Id")
        match path.split("/"):
            case self.resource, "lookup":
                return self._lookup(query["term"])
            case [self.resource]:
                wanted = query.get(self.id_key)
                return [item for item in self.library if wanted in (None, str(item[self.id_key]))]
            case self.resource, number:
                return self._by_id(number)
            case ["episode"]:
                return [self._trimmed(episode, query) for episode in self.episodes.get(int(owner), [])]
            case ["moviefile" | "episodefile"]:
                parts = self.parts(self._by_id(owner)[self.id_key])
                return [part[self.file_key] for part in parts if part["hasFile"]]
            case "history", self.resource:
                events = [event for event in self.history if event[f"{self.resource}Id"] == int(owner)]
                return [self._trimmed(event, query) for event in reversed(events)]
            case "importlist", "movie":
                ids = self.recommended if query.get("includeRecommendations") == "true" else []
                flags = {"isRecommendation": True, "isExcluded": False}
                found = [item for item in self.catalogue if item["tmdbId"] in ids]
                return [item | flags | {"isExisting": bool(self.stored(item["tmdbId"]))} for item in found]
            case ["calendar"]:
                return [self._trimmed(record, query) for record in self.calendar]
            case ["queue"] | ["history"] | ["wanted", "missing"]:
                return self._page(path, query)
            case ["languageprofile"] if not self.version.startswith("3."):
                raise web.HTTPNotFound
        return {
            "system/status": {"appName": self.name, "version": self.version},
            "qualityprofile": self.profiles,
            "rootfolder": self.folders,
            "languageprofile": [{"id": 7, "name": "English"}, {"id": 8, "name": "French"}],
            "health": self.health,
        }[path]

    def _page(self, path, query):
        records = self.queue if path == "queue" else self.missing
        if path == "history":
            records = sorted(
                self.history, key=lambda r: r["date"], reverse=query["sortDirection"] == "descending"
            )
        page, size = int(query.get("page", 1)), int(query.get("pageSize", 10))
        shown = [self._trimmed(record, query) for record in records[(page - 1) * size : page * size]]
        return {"page": page, "pageSize": size, "totalRecords": len(records), "records": shown}

    def _trimmed(self, record, query):
        nested = ("movie", "series", "episode", "episodeFile")
        left_out = [key for key in nested if query.get(f"include{key[0].upper()}{key[1:]}") != "true"]
        return {key: value for key, value in record.items() if key not in left_out}

    def _lookup(self, term):
        source, _, wanted = term.partition(":")
        if source in ("tmdb", "tvdb", "imdb"):
            found = [item for item in self.catalogue if str(item.get(f"{source}Id")) == wanted]
        else:
            words = [w for w in re.findall(r"\w+", term.lower().replace("é", "e")) if not w.isdigit()]
            found = [
                i for i in self.catalogue if all(w in i["title"].lower().replace("é", "e") for w in words)
            ]
        found = [self.stored(item[self.id_key]) or item for item in found]
        return [{key: value for key, value in item.items() if key[0] != "_"} for item in found]

    def _validate(self, body):
        if self.stored(body[self.id_key]):
            return f"This {self.resource} has already been added"
        if body.get("qualityProfileId") not in [profile["id"] for profile in self.profiles]:
            return "Quality Profile does not exist"
        if body.get("rootFolderPath") not in [folder["path"] for folder in self.folders]:
            return "Root folder does not exist"
        if self.version.startswith("3.") and not body.get("languageProfileId"):
            return "'Language Profile Id' must be greater than '0'."
        return None

    def _write(self, method, steps, query, body):
        match method, *steps:
            case "POST", self.resource:
                return self.add(body)
            case "PUT", self.resource, number:
                self.update(self._by_id(number), body)
            case "DELETE", self.resource, number:
                assert query["deleteFiles"] == "true", "The stand-in keeps no files outside its library"
                self.remove(self._by_id(number))
            case "PUT", "episode", "monitor":
                for episode in (each for listed in self.episodes.values() for each in listed):
                    if episode["id"] in body["episodeIds"]:
                        episode["monitored"] = body["monitored"]
            case "DELETE", "moviefile" | "episodefile", number:
                for stored in self.library:
                    for part in self.parts(stored[self.id_key]):
                        if part["hasFile"] and part[self.file_key]["id"] == int(number):
                            self.delete_file(stored, part)
            case "POST", "history", "failed", number:
                [event] = [event for event in self.history if event["id"] == int(number)]
                self.fail(event["downloadId"], "Manually marked as failed")
            case "POST", "command" if body["name"] == "SeasonSearch":
                # As SeasonSearchService and MonitoredEpisodeSpecification: only what is monitored is fetched.
                series = self._by_id(body["seriesId"])
                parts = self.parts(series["tvdbId"], body["seasonNumber"])
                self.searched += [part["id"] for part in parts if part["monitored"] and series["monitored"]]
            case "POST", "command":
                self.searched += body[
                    {"MoviesSearch": "movieIds", "EpisodeSearch": "episodeIds"}[body["name"]]
                ]
            case _:
                raise NotImplementedError
        return body or {}


def _invalid(message):
    return web.json_response([{"propertyName": "", "errorMessage": message, "severity": "error"}], status=400)
