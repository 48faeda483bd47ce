"""A stand-in for a Plex server, for the real `plexapi`. It names no address but its own."""

import re
from xml.etree import ElementTree

from aiohttp import web

from tests.fakes.standin import StandIn, spec

#: Real servers have these, and the community's spec lacks them.
_UNLISTED = re.compile(
    r"/(clients|player/.*|library(/sections|/recentlyAdded|/onDeck|/metadata/\d+/children"
    r"|/sections/\d/(genre|actor|director|collections))?)"
)
_TAGS = {"genre": "Genre", "actor": "Role", "director": "Director"}
_SECTIONS = {"1": "movie", "2": "show"}
#: The keys of scanned titles begin here.
_SCANNED = 100_000


def title(kind, name, year, rating, guid, genre, actor, director=(), files=None):
    """Return a title. `files` has a path and a size for each (season, episode); a film's are in season 0."""
    files = files or {(0, 0): (f"/media/{name}.mkv", 1)}
    return {**locals(), "section": "1" if kind == "movie" else "2"}


TITLES = [
    title(
        "movie",
        "Alien",
        1979,
        8.5,
        "tmdb://348",
        ["Horror", "Science Fiction"],
        ["Sigourney Weaver"],
        ["Ridley Scott"],
    ),
    title("movie", "Gladiator", 2000, 8.7, "tmdb://98", ["Action"], ["Russell Crowe"], ["Ridley Scott"]),
    title(
        "movie", "Galaxy Quest", 1999, 7.4, "tmdb://926", ["Comedy", "Science Fiction"], ["Sigourney Weaver"]
    ),
    title("movie", "Groundhog Day", 1993, 8.0, "tmdb://137", ["Comedy"], ["Bill Murray"]),
    title("movie", "1917", 2019, 8.2, "tmdb://530915", ["War"], ["George MacKay"]),
    title(
        "show",
        "The Office",
        2001,
        8.4,
        "tvdb://78107",
        ["Comedy"],
        ["Ricky Gervais"],
        files={(1, n): (f"/media/office{n}.mkv", 1) for n in range(1, 7)},
    ),
]


def node(tag, /, *children, **attributes):
    element = ElementTree.Element(tag, {k: str(v) for k, v in attributes.items() if v is not None})
    element.extend(children)
    return element


class Plex(StandIn):
    """`streams` is what is playing, and `commands` what players were told."""

    def __init__(self):
        super().__init__()
        self.token = "plex-token-0123456789"
        self.env = {"PLEX_BASE_URL": self.url, "PLEX_TOKEN": self.token}
        self.titles = dict(enumerate(TITLES, 101))
        self.streams, self.commands, self.paths = [], [], []
        #: Replies by path, in place of its own: XML, or the status of a failure.
        self.canned = {}
        self._changes = 1

    def add(self, *arguments, **options):
        """Add a title that no Radarr or Sonarr has. It takes the arguments of `title`."""
        self.titles[max(self.titles) + 1] = title(*arguments, **options)
        self._changes += 1

    def scan(self, *arrs):
        """List exactly the files that these Radarr and Sonarr stand-ins have, beside its own titles."""
        titles = {key: t for key, t in self.titles.items() if key < _SCANNED}
        for number, arr in enumerate(arrs, 1):
            for stored in arr.library:
                files = {
                    (part.get("seasonNumber", 0), part.get("episodeNumber", 0)): (file["path"], file["size"])
                    for part in arr.parts(stored[arr.id_key])
                    if (file := part.get(arr.file_key))
                }
                kind, guid = "movie" if arr.is_radarr else "show", f"{arr.id_key[:4]}://{stored[arr.id_key]}"
                if files:
                    about = (stored["title"], stored["year"], 7.0, guid, stored.get("genres", []), [])
                    titles[number * _SCANNED + stored["id"]] = title(kind, *about, files=files)
        self.titles, self._changes = titles, self._changes + 1

    def play(self, user, key=101, state="playing", video="copy"):
        """Start a stream, and return it."""
        number = max((stream["number"] for stream in self.streams), default=0) + 1
        self.streams.append({"number": number, "user": user, "key": key, "state": state, "video": video})
        return self.streams[-1]

    async def handle(self, request):
        path, query = request.path.rstrip("/") or "/", request.query
        self.paths.append(path)
        if request.headers.get("X-Plex-Token") != self.token:
            raise web.HTTPUnauthorized
        # plexapi sends these as GET, and as other clients have always done.
        method = "POST" if path in ("/security/token", "/status/sessions/terminate") else request.method
        if not _UNLISTED.fullmatch(path):
            self.faults += spec("apis/plex/openapi.yaml").faults(method, path, query, None, any_query=True)
        if isinstance(status := self.canned.get(path), int):
            return web.Response(status=status, text="<html>No</html>", content_type="text/html")
        if path.startswith("/player/") or path.endswith("/terminate"):
            self.commands.append((path, request.headers.get("X-Plex-Target-Client-Identifier"), dict(query)))
            return web.Response(text="OK" if path.startswith("/player/") else "")
        if path in self.canned:
            return web.Response(text=self.canned[path], content_type="text/xml")
        items = self._items(path, query)
        start = int(request.headers.get("X-Plex-Container-Start", 0))
        page = items[start : start + int(request.headers.get("X-Plex-Container-Size", 1000))]
        about = {
            "machineIdentifier": "server-1",
            "version": "1.41.3",
            "identifier": "com.plexapp.plugins.library",
        }
        queue = {"playQueueID": 5, "playQueueSelectedItemOffset": 0, "token": "transient"}
        root = node("MediaContainer", *page, size=len(page), totalSize=len(items), **about, **queue)
        return web.Response(body=ElementTree.tostring(root), content_type="text/xml")

    def _items(self, path, query):
        steps = path.split("/")[1:]
        match steps:
            case [""] | ["library"] | ["security", "token"] | ["library", "sections", _, "collections"]:
                return []
            case ["library", "sections"]:
                return [
                    node("Directory", key=key, type=kind, title=kind.title(), contentChangedAt=self._changes)
                    for key, kind in _SECTIONS.items()
                ]
            case ["library", "sections", section, "all"]:
                return [_meta(section)] if "includeMeta" in query else self._filtered(section, query)
            case ["library", "sections", section, field]:
                names = {name for t in self.titles.values() if t["section"] == section for name in t[field]}
                return [node("Directory", key=_tag_id(name), title=name) for name in sorted(names)]
            case ["library", "metadata", key] if int(key) in self.titles:
                return [self._video(int(key), guids=True)]
            case ["library", "metadata", key, "allLeaves"] if int(key) in self.titles:
                return [
                    node("Video", _media(file), type="episode", parentIndex=season, index=number)
                    for (season, number), file in self.titles[int(key)]["files"].items()
                ]
            case ["library", "metadata", key, "children"]:
                seasons = sorted({season for season, _ in self.titles[int(key)]["files"]})
                return [
                    node(
                        "Directory",
                        type="season",
                        index=n,
                        ratingKey=900 + n,
                        key="/s",
                        leafCount=sum(season == n for season, _ in self.titles[int(key)]["files"]),
                        viewedLeafCount=0,
                    )
                    for n in seasons
                ]
            case ["library", "recentlyAdded"]:
                return [self._video(key) for key in reversed(self.titles)]
            case ["library", "onDeck"]:
                episode = {
                    "grandparentTitle": "The Office",
                    "parentIndex": 1,
                    "index": 2,
                    "title": "Work Experience",
                }
                return [
                    node(
                        "Video", type="episode", ratingKey=7, key="/e", duration=100, viewOffset=40, **episode
                    )
                ]
            case ["hubs", "search"]:
                hubs = self._hubs(query["query"].lower())
                for hub in hubs:
                    del hub[int(query.get("limit", 3)) :]
                return hubs
            case ["status", "sessions"]:
                return [self._stream(**stream) for stream in self.streams]
            case ["clients"]:
                return [
                    node(
                        "Server",
                        name="Living Room",
                        host="127.0.0.1",
                        machineIdentifier="tv-1",
                        product="Roku",
                    )
                ]
            case ["playQueues"]:
                return [self._video(int(query["uri"].rpartition("/")[2]))]
        raise web.HTTPNotFound

    def _video(self, key, *children, guids=False, **more):
        t = self.titles[key]
        tags = [node(tag, tag=name) for field, tag in _TAGS.items() for name in t[field]]
        more |= {"type": t["kind"], "title": t["name"], "year": t["year"], "audienceRating": t["rating"]}
        more |= {"ratingKey": key, "key": f"/library/metadata/{key}", "librarySectionID": t["section"]}
        more |= {
            "duration": 7_020_000,
            "addedAt": 1_700_000_000 + key,
            "summary": "A summary.",
            "leafCount": len(t["files"]),
            "childCount": len({season for season, _ in t["files"]}),
        }
        # An older agent's id is the item's own guid. A current one's is a child, and is listed only if asked for.
        if t["guid"].startswith("com."):
            more["guid"] = t["guid"]
        elif guids:
            tags.append(node("Guid", id=t["guid"]))
        if t["kind"] == "movie":
            tags += map(_media, t["files"].values())
        return node("Video" if t["kind"] == "movie" else "Directory", *tags, *children, **more)

    def _hubs(self, words):
        hubs = {kind: node("Hub", type=kind, title=kind) for kind in _SECTIONS.values()}
        for key, t in self.titles.items():
            if words in t["name"].lower():
                hubs[t["kind"]].append(self._video(key))
            elif any(words in name.lower() for name in t["actor"]):
                hubs[t["kind"]].append(self._video(key, reason="actor"))
        hubs["movie"].append(node("Video", type="movie", title=words, ratingKey="5d7768a", key="/elsewhere"))
        return list(hubs.values())

    def _filtered(self, section, query):
        def fits(t):
            tags = [set(query[f].split(",")) & set(map(_tag_id, t[f])) for f in _TAGS if f in query]
            named = query.get("title", "").lower() in t["name"].lower()
            return (
                t["section"] == section
                and all(tags)
                and named
                and query.get("year") in (None, str(t["year"]))
            )

        found = [key for key, t in self.titles.items() if fits(t)]
        found.sort(key=lambda key: -self.titles[key]["rating"])
        return [self._video(key, guids=query.get("includeGuids") == "1") for key in found]

    def _stream(self, number, user, key, state, video):
        player = node("Player", title=f"{user}'s phone", machineIdentifier=f"phone-{user}", state=state)
        parts = [
            player,
            *([node("User", id=number, title=user)] if user else []),
            node("Session", id=f"s{number}", bandwidth=8000),
        ]
        parts.append(node("TranscodeSession", videoDecision=video, audioDecision="copy"))
        return self._video(key, *parts, sessionKey=number, viewOffset=3_510_000)


def _media(file):
    return node("Media", node("Part", file=file[0], size=file[1]), videoResolution="1080")


def _tag_id(name):
    return str(int.from_bytes(name.encode()) % 99991)


def _meta(section):
    filters = [node("Filter", filter=field, key=f"/library/sections/{section}/{field}") for field in _TAGS]
    fields = [
        *(node("Field", key=field, type="tag") for field in _TAGS),
        node("Field", key="year", type="integer"),
    ]
    sorts = [node("Sort", key="audienceRating", defaultDirection="desc")]
    kind = node(
        "Type", *filters, *fields, *sorts, type=_SECTIONS[section], key=f"/library/sections/{section}/all"
    )
    return node(
        "Meta", kind, *(node("FieldType", node("Operator", key="="), type=t) for t in ("tag", "integer"))
    )
