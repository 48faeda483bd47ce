"""An index of Plex's films and series by TMDB and TVDB id, which Plex's own search does not offer."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from synapse.cartridges.media.parts import FILM, file_name
from synapse.cartridges.media.plex.server import Server
from synapse.cartridges.media.titles import Kind, TitleRef, plain, split_year

_KINDS: dict[str, Kind] = {"movie": "movie", "show": "series"}
#: Current agents write "tmdb://348", and older ones "com.plexapp.agents.themoviedb://348?lang=en".
_GUIDS = {"movie": re.compile(r"(?:tmdb|themoviedb)://(\d+)"), "series": re.compile(r"tvdb://(\d+)")}
_PAGE = 1000
#: A library is listed again when Plex marks it as changed, and in any case after this long.
_MAX_AGE_SECONDS = 600


@dataclass(frozen=True)
class PlexCopy:
    """What Plex has of one title: its (season, episode) numbers, and its files' names and sizes."""

    episodes: frozenset[tuple[int, int]] = frozenset()
    files: frozenset[tuple[str, int]] = frozenset()


@dataclass(frozen=True)
class _Entry:
    key: str
    files: frozenset[tuple[str, int]]
    #: Changes when a series gains or loses an episode.
    version: tuple[str | None, ...]


_Entries = dict[tuple[object, ...], list[_Entry]]


class PlexIndex:
    """Plex's libraries at one moment."""

    def __init__(self, server: Server, sections: list[_Entries]) -> None:
        self._server = server
        self._sections = sections

    def entries(self, title: TitleRef) -> list[_Entry]:
        """Return a title's entries, with no call to Plex. One that has no id is matched by name and year."""
        keys = ((title.kind, title.id), _name_key(title.kind, title.name, title.year))
        return [entry for section in self._sections for key in keys for entry in section.get(key, [])]

    async def copy_of(self, title: TitleRef) -> PlexCopy:
        """Return what all the libraries together have of a title."""
        if not (entries := self.entries(title)):
            return PlexCopy()
        if title.kind == "movie":
            return PlexCopy(frozenset({(FILM, FILM)}), frozenset().union(*(e.files for e in entries)))

        def read(server: Any) -> PlexCopy:
            paths = [f"/library/metadata/{entry.key}/allLeaves" for entry in entries]
            leaves = [leaf for path in paths for leaf in _items(server, path)]
            numbered = [leaf for leaf in leaves if leaf.get("parentIndex") and leaf.get("index")]
            return PlexCopy(
                frozenset((int(leaf.get("parentIndex")), int(leaf.get("index"))) for leaf in numbered),
                frozenset().union(*map(_files, leaves)),
            )

        return await self._server.use(read)


class Inventory:
    """Builds the index, and caches each library's part of it."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._cache: dict[str, tuple[object, float, _Entries]] = {}

    async def read(self) -> PlexIndex:
        def read(server: Any) -> list[_Entries]:
            sections = [s for s in _items(server, "/library/sections") if s.get("type") in _KINDS]
            return [self._section(server, section) for section in sections]

        return PlexIndex(self._server, await self._server.use(read))

    def _section(self, server: Any, section: Any) -> _Entries:
        key, kind = section.get("key"), _KINDS[section.get("type")]
        version = [section.get(name) for name in ("contentChangedAt", "scannedAt", "updatedAt")]
        if version[0] and key in self._cache:
            cached_version, read_at, cached = self._cache[key]
            if cached_version == version and time.monotonic() - read_at < _MAX_AGE_SECONDS:
                return cached
        entries: _Entries = defaultdict(list)
        for item in _items(server, f"/library/sections/{key}/all?includeGuids=1"):
            guids = " ".join([item.get("guid", ""), *(guid.get("id", "") for guid in item.iter("Guid"))])
            entry = _Entry(
                item.get("ratingKey"), _files(item), (item.get("leafCount"), item.get("updatedAt"))
            )
            if match := _GUIDS[kind].search(guids):
                entries[kind, int(match[1])].append(entry)
            else:
                entries[_name_key(kind, item.get("title", ""), int(item.get("year") or 0))].append(entry)
        self._cache[key] = (version, time.monotonic(), entries)
        return entries


def _name_key(kind: Kind, name: str, year: int | None) -> tuple[object, ...]:
    return kind, plain(split_year(name)[0]), year or 0


def _items(server: Any, path: str) -> Iterator[Any]:
    """Yield every item of a paged listing, except those in Plex's trash."""
    from xml.etree.ElementTree import ParseError

    start = 0
    while True:
        headers = {"X-Plex-Container-Start": str(start), "X-Plex-Container-Size": str(_PAGE)}
        page = server.query(path, headers=headers)
        if page is None or page.tag != "MediaContainer":
            raise ParseError
        yield from (item for item in page if not item.get("deletedAt"))
        start += len(page)
        if not len(page) or start >= int(page.get("totalSize") or 0):
            return


def _files(item: Any) -> frozenset[tuple[str, int]]:
    parts = [
        part for media in item.iter("Media") if not media.get("deletedAt") for part in media.iter("Part")
    ]
    return frozenset((file_name(part.get("file", "")), int(part.get("size") or 0)) for part in parts)
