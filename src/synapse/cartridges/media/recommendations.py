"""Recommends titles to watch and to request, from a person's ratings and preferences."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from synapse.cartridges.media import request_store
from synapse.cartridges.media.api import Limit
from synapse.cartridges.media.plex.library import PlexItem, means_genre
from synapse.cartridges.media.preferences import Preferences
from synapse.cartridges.media.radarr import Radarr
from synapse.cartridges.media.request_store import OPEN
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.titles import Kind, Title, TitleRef, label, plain
from synapse.core import Context
from synapse.errors import ConfigError
from synapse.store import Database
from synapse.store.tables.media import requests, suggestions

T = TypeVar("T")

#: A score above this counts for a title's genres, and one below it against them.
_NEUTRAL = 6
#: What a stated liking adds to a title's audience rating. A 10 given to one film of the genre adds as much.
_LIKING = 4
#: How many of Plex's best-rated titles are considered, beyond those already suggested or rated.
_POOL = 200
#: How many of the newest likes, and of the newest dislikes, are looked up in Plex.
_LOOKED_UP = 6


class Suggestion(PlexItem):
    because: str


class SuggestedRequest(Title):
    because: str


class _Fit(NamedTuple):
    score: float
    because: str


class _Taste:
    """One person's rows of `media_tastes`."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self.likes = [row.subject for row in rows if row.feeling == "likes"]
        self.dislikes = [row.subject for row in rows if row.feeling == "dislikes"]
        self.ratings = [row for row in rows if row.score is not None]
        self._rated = {row.key.removeprefix("rating:") for row in self.ratings}
        self.points: Counter[str] = Counter()
        for row in self.ratings:
            self.points.update(dict.fromkeys(row.genres, row.score - _NEUTRAL))

    def rules_out(self, title: str, year: int | None, genres: Sequence[str]) -> bool:
        return bool(self._rated & {plain(title), plain(label(title, year))}) or any(
            means_genre(subject, genre) for subject in self.dislikes for genre in genres
        )

    def fit(
        self, genres: Sequence[str], rating: float | None, otherwise: str, liked: str | None = None
    ) -> _Fit:
        """Score a title, and give the reason. `liked` is a liking that it is already known to match."""
        liked = liked or next(
            (like for like in self.likes if any(means_genre(like, g) for g in genres)), None
        )
        learned = sum(max(-_LIKING, min(_LIKING, self.points[genre])) for genre in genres)
        score = (rating or _NEUTRAL) + _LIKING * bool(liked) + learned / (len(genres) or 1)
        if liked:
            return _Fit(score, f"you like {liked}")
        if (best := max(genres, key=self.points.__getitem__, default="")) and self.points[best] > 0:
            row = max((row for row in self.ratings if best in row.genres), key=lambda row: row.score)
            return _Fit(score, f"it is {best}, like {row.subject}, which you rated {row.score:g}/10")
        return _Fit(score, otherwise + (f", and audiences rate it {rating:.1f}/10" if rating else ""))


class Recommendations:
    def __init__(self, services: MediaServices, db: Database, preferences: Preferences) -> None:
        self._services = services
        self._db = db
        self._preferences = preferences

    async def recommend(
        self, context: Context, kind: Kind | None = None, limit: Limit = 5, genre: str | None = None
    ) -> list[Suggestion]:
        """Suggest titles in Plex that suit the caller and that they have not rated. Each call gives new ones."""
        if self._services.plex is None:
            raise ConfigError("Recommendations come from Plex. Set PLEX_BASE_URL and PLEX_TOKEN.")
        library, taste = self._services.plex.library, _Taste(await self._preferences.rows(context))
        earlier = await self._earlier(context)
        size = _POOL + len(earlier) + len(taste.ratings)
        pool = {item["id"]: item for item in await library.search(genre=genre, kind=kind, limit=size)}
        liked: dict[int, str] = {}
        favourites = [name for name, points in taste.points.most_common(2) if points > 0]
        for subject in [*taste.likes[:_LOOKED_UP], *favourites]:
            for item in await library.tagged(subject, kind, size):
                if not genre:
                    pool[item["id"]] = item
                if subject in taste.likes:
                    liked.setdefault(item["id"], subject)
        for subject in taste.dislikes[:_LOOKED_UP]:
            for item in await library.tagged(subject, kind, size):
                pool.pop(item["id"], None)
        # A film can be in two libraries, such as HD and 4K. Its oldest copy stands for it.
        oldest = {(i["kind"], i["title"], i["year"]): key for key, i in sorted(pool.items(), reverse=True)}
        pool = {key: i for key, i in pool.items() if key == oldest[i["kind"], i["title"], i["year"]]}
        candidates = {
            f"plex:{key}": (
                item,
                taste.fit(item["genres"], item["rating"], "you have not rated it", liked.get(key)),
            )
            for key, item in pool.items()
            if not taste.rules_out(item["title"], item["year"], item["genres"])
        }
        chosen = await self._choose(context, candidates, earlier, limit)
        return [Suggestion(**item, because=because) for item, because in chosen]

    async def recommend_to_request(self, context: Context, limit: Limit = 5) -> list[SuggestedRequest]:
        """Suggest films that are not here, from Radarr's recommendations. Each call gives new ones."""
        radarr = self._services.arr("movie")
        assert isinstance(radarr, Radarr)
        taste, plex = _Taste(await self._preferences.rows(context)), await self._services.plex_index()
        asked = (requests.c.kind == "movie") & requests.c.status.in_((*OPEN, "denied"))
        requested = {r.media_id for r in await self._db.read(lambda c: request_store.find(c, asked))}
        candidates = {
            f"tmdb:{title['id']}": (title, taste.fit(genres, rating, "it is like films that are here"))
            for title, genres, rating in await radarr.recommendations()
            if title["id"] not in requested
            and not (plex and plex.entries(TitleRef.of(title)))
            and not taste.rules_out(title["title"], title["year"], genres)
        }
        chosen = await self._choose(context, candidates, await self._earlier(context), limit)
        return [SuggestedRequest(**title, because=because) for title, because in chosen]

    async def _earlier(self, context: Context) -> dict[str, float]:
        query = sa.select(suggestions.c.key, suggestions.c.at).where(
            suggestions.c.caller == context.caller.id
        )
        return dict(await self._db.rows(query))

    async def _choose(
        self, context: Context, candidates: dict[str, tuple[T, _Fit]], earlier: dict[str, float], limit: int
    ) -> list[tuple[T, str]]:
        """Return and remember the best new candidates. With none left, return those suggested longest ago."""
        fresh = [key for key in candidates if key not in earlier]
        keys = sorted(fresh or candidates, key=lambda key: (earlier.get(key, 0), -candidates[key][1].score))[
            :limit
        ]
        if keys:
            now = time.time()
            upsert = self._db.insert(suggestions).on_conflict_do_update(
                index_elements=["caller", "key"], set_={"at": now}
            )
            await self._db.execute(
                upsert, [{"caller": context.caller.id, "key": key, "at": now} for key in keys]
            )
        again = "" if fresh else " (suggested before)"
        return [(candidates[key][0], candidates[key][1].because + again) for key in keys]
