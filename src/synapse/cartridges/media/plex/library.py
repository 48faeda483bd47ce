"""The tools that search and browse Plex's libraries."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Literal

from typing_extensions import TypedDict

from synapse.cartridges.media.api import Limit
from synapse.cartridges.media.plex.server import Server
from synapse.cartridges.media.titles import Kind, checked, label, plain, split_year
from synapse.errors import BadArguments

_TYPES: dict[Kind, str] = {"movie": "movie", "series": "show"}
#: The most hits of each type that a search of the whole server is asked for.
_HUB_SIZE = 200


class PlexItem(TypedDict):
    id: int
    kind: str
    title: str
    year: int | None
    rating: float | None
    genres: list[str]
    added: str | None


class EpisodeCount(TypedDict):
    season: int
    count: int


class Details(PlexItem):
    summary: str
    minutes: int | None
    content_rating: str | None
    directors: list[str]
    actors: list[str]
    resolution: str | None
    seasons: list[int]
    #: How many episodes Plex has of each season, which may be fewer than the season has.
    episodes: list[EpisodeCount]


class Unfinished(PlexItem):
    percent_watched: int


class Library:
    def __init__(self, server: Server) -> None:
        self._server = server

    async def search(
        self,
        title: str | None = None,
        genre: str | None = None,
        actor: str | None = None,
        year: int | None = None,
        director: str | None = None,
        kind: Literal["movie", "series"] | None = None,
        limit: Limit = 20,
    ) -> list[PlexItem]:
        """Find the films and series in Plex that fit every filter. Without a title, the best-rated come first."""
        tags = {k: checked(v) for k, v in (("genre", genre), ("actor", actor), ("director", director)) if v}
        title = checked(title) if title else None

        def search(server: Any) -> list[PlexItem]:
            if title and not tags:
                found = [v for v in by_title(server, title, kind) if year in (None, v.year)]
            else:
                found = _filtered(server, kind, tags, title, year, limit)
            return [item(video) for video in found[:limit]]

        return await self._server.use(search)

    async def details(self, title: str | None = None, id: int | None = None) -> Details:
        """Describe one film, series or episode in Plex, by its title or its id from a search."""

        def details(server: Any) -> Details:
            video = find(server, title, id)
            media, episodes = getattr(video, "media", None), _episode_counts(video)
            return Details(
                **item(video),
                summary=video.summary or "",
                minutes=round(video.duration / 60_000) if getattr(video, "duration", None) else None,
                content_rating=getattr(video, "contentRating", None),
                directors=[tag.tag for tag in getattr(video, "directors", [])],
                actors=[tag.tag for tag in getattr(video, "roles", [])],
                resolution=media[0].videoResolution if media else None,
                seasons=[each["season"] for each in episodes],
                episodes=episodes,
            )

        return await self._server.use(details)

    async def recently_added(self, limit: Limit = 10) -> list[PlexItem]:
        """List what was last added to Plex, newest first."""
        return await self._server.use(
            lambda server: [
                item(v) for v in _listed(server.fetchItems("/library/recentlyAdded", maxresults=limit))
            ]
        )

    async def on_deck(self, limit: Limit = 10) -> list[Unfinished]:
        """List what Plex's owner has begun or has up next."""

        def on_deck(server: Any) -> list[Unfinished]:
            videos = _listed(server.fetchItems("/library/onDeck", maxresults=limit))
            return [Unfinished(**item(video), percent_watched=percent_watched(video)) for video in videos]

        return await self._server.use(on_deck)

    async def tagged(self, name: str, kind: Kind | None, limit: int = 50) -> list[PlexItem]:
        """Return the best-rated titles of a genre, actor or director, whichever the name is."""

        def tagged(server: Any) -> list[PlexItem]:
            for field in ("genre", "actor", "director"):
                with contextlib.suppress(BadArguments):
                    if found := _filtered(server, kind, {field: name}, None, None, limit):
                        return [item(video) for video in found]
            return []

        return await self._server.use(tagged)


def _listed(videos: Any) -> list[Any]:
    """Stop `plexapi` from fetching an item again for each attribute that is empty."""
    for video in videos:
        video._autoReload = False
    return list(videos)


def by_title(server: Any, title: str, kind: Kind | None) -> list[Any]:
    """Search Plex by title, leaving out its hits by actor or genre. Exact titles come first."""
    name, year = split_year(re.sub(r"\s*\([A-Z]{2}\)$", "", title))
    types = [_TYPES[kind]] if kind else list(_TYPES.values())

    def hits(query: str) -> list[Any]:
        found = [v for v in server.search(query, limit=_HUB_SIZE) if getattr(v, "TYPE", None) in types]
        if len(found) >= _HUB_SIZE:  # Plex may have left some out. Its libraries' own filter gives them all.
            sections = [section for section in server.library.sections() if section.type in types]
            found += [video for section in sections for video in section.search(title=query)]
        found = _listed(found)
        # Hits from outside the server, such as streaming services, have no numeric key.
        found = [video for video in found if isinstance(video.ratingKey, int)]
        named = (v for v in found if v._data.get("reason") in (None, "section", "originalTitle"))
        return list({video.ratingKey: video for video in named}.values())

    found = hits(name)
    if year:
        whole = [video for video in found if plain(title) in plain(video.title)]
        found = whole or [video for video in found if video.year == year] or hits(title)
    return sorted(found, key=lambda video: plain(video.title) not in (plain(title), plain(name)))


def find(server: Any, title: str | None, key: int | None) -> Any:
    """Fetch one item in full, or raise `BadArguments`."""
    if key is None:
        found = by_title(server, title := checked(title or ""), None)
        found = [video for video in found if plain(video.title) == plain(title)] or found
        if not found:
            raise BadArguments(f"Plex has nothing called {title}.")
        if len({(video.title, video.year) for video in found}) > 1:
            listed = "; ".join(f"{label(v.title, v.year)}: {v.ratingKey}" for v in found[:8])
            listed += f"; and {len(found) - 8} more" if len(found) > 8 else ""
            raise BadArguments(f"{len(found)} titles fit. Ask which, and pass its id. {listed}")
        key = found[0].ratingKey
    return _listed([server.fetchItem(key)])[0]


def _filtered(
    server: Any, kind: Kind | None, tags: dict[str, str], title: str | None, year: int | None, limit: int
) -> list[Any]:
    types = [_TYPES[kind]] if kind else list(_TYPES.values())
    found: list[Any] = []
    genres: set[str] = set()
    genre_known = "genre" not in tags
    for section in server.library.sections():
        if section.type not in types:
            continue
        offered = {choice.filter for choice in section.listFilters()}
        filters: dict[str, Any] = {"year": year} if year else {}
        for field, name in tags.items():
            choices = section.listFilterChoices(field) if field in offered else []
            if chosen := _choose(choices, field, name):
                filters[field] = chosen
            if field == "genre":
                genres |= {choice.title for choice in choices}
                genre_known = genre_known or bool(chosen)
        if tags.keys() <= filters.keys():
            found += section.search(title=title, sort="audienceRating:desc", maxresults=limit, **filters)
    if not genre_known:
        raise BadArguments(
            f"Plex has no genre {tags['genre']}. It has: {', '.join(sorted(genres)) or 'none'}."
        )
    return sorted(_listed(found), key=lambda video: -(_rating(video) or 0))


def _choose(choices: list[Any], field: str, name: str) -> list[Any]:
    """Return the genres or people that a name matches. A surname is enough."""
    if field == "genre":
        return [choice for choice in choices if means_genre(name, choice.title)]
    wanted = plain(name)
    found = [choice for choice in choices if plain(choice.title) == wanted]
    return found or [choice for choice in choices if wanted in map(plain, choice.title.split())]


def means_genre(words: str, genre: str) -> bool:
    """Return whether words such as "comedies" or "sci-fi films" name a genre, or a half of "Sci-Fi & Fantasy"."""

    def stem(text: str) -> str:
        text = plain(re.sub(r"\s+(movies?|films?|shows?|series)$", "", text.strip(), flags=re.IGNORECASE))
        return re.sub("s$", "", re.sub("ies$", "y", text)).replace("sciencefiction", "scifi")

    return stem(words) in map(stem, [genre, *re.split("[&/]", genre)])


def item(video: Any) -> PlexItem:
    return PlexItem(
        id=video.ratingKey,
        kind="series" if video.type == "show" else video.type,
        title=full_title(video),
        year=getattr(video, "year", None),
        rating=_rating(video),
        genres=[tag.tag for tag in getattr(video, "genres", [])],
        added=f"{video.addedAt:%Y-%m-%d}" if video.addedAt else None,
    )


def full_title(video: Any) -> str:
    """Return a title with its series or artist, where it has one."""
    given = video._data.attrib
    title = str(given.get("title") or "Untitled")
    if video.type == "episode" and given.get("parentIndex") and given.get("index"):
        return f"{given.get('grandparentTitle')} S{given['parentIndex']:0>2}E{given['index']:0>2} {title}"
    parent = given.get("grandparentTitle") or given.get("parentTitle")
    return f"{parent}: {title}" if parent else title


def percent_watched(video: Any) -> int:
    duration = getattr(video, "duration", None)
    return round(100 * (getattr(video, "viewOffset", 0) or 0) / duration) if duration else 0


def _rating(video: Any) -> float | None:
    return getattr(video, "audienceRating", None) or getattr(video, "rating", None)


def _episode_counts(video: Any) -> list[EpisodeCount]:
    # `video.seasons()` may fetch each season again.
    listed = video._server.query(f"{video.key}/children?excludeAllLeaves=1") if video.type == "show" else ()
    return [
        EpisodeCount(season=int(season.get("index")), count=int(season.get("leafCount") or 0))
        for season in listed
        if season.get("index")
    ]
