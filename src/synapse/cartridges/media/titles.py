"""Parses and formats titles, and picks the search results that a typed title means."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from synapse.errors import BadArguments

Kind = Literal["movie", "series"]

MAX_TITLE_CHARS = 300
MAX_NOTE_CHARS = 500
_MAX_LISTED = 8

_ENDS_IN_YEAR = re.compile(r"(.*\S)\s+\(?((?:18|19|20)\d\d)\)?")
_IMDB = re.compile(r"(?:imdb:\s*|\S*imdb\.com/(?:\w+/)?title/)?(tt\d{6,10})(?:[/?]\S*)?", re.IGNORECASE)
_TMDB_PAGE = re.compile(r"\S*themoviedb\.org/movie/(\d+)\S*", re.IGNORECASE)


class Title(TypedDict):
    """A search result. `id` is TMDB's for a film and TVDB's for a series."""

    kind: Kind
    id: int
    title: str
    year: int | None
    overview: str
    poster: str | None
    seasons: list[int]
    added: bool


class TitleRef(NamedTuple):
    """What identifies a title in Radarr, Sonarr and Plex."""

    kind: Kind
    id: int
    name: str
    year: int | None

    @staticmethod
    def of(title: Title) -> TitleRef:
        return TitleRef(title["kind"], title["id"], title["title"], title["year"])


def plain(title: str) -> str:
    """Return a title without case, accents, punctuation or a leading article."""
    words = unicodedata.normalize("NFKD", title.casefold().replace("&", " and ")).strip()
    return re.sub(r"[\W_]+", "", re.sub(r"^(the|an?)\s+", "", words)) or words


def checked(title: str) -> str:
    """Strip a typed title's outer quotes and extra spaces, and check its length."""
    title = " ".join(title.split()).strip('"“”<> ')
    if not 0 < len(title) <= MAX_TITLE_CHARS:
        raise BadArguments(f"Give a title of at most {MAX_TITLE_CHARS} characters.")
    return title


def checked_note(note: str) -> str | None:
    """Return a typed note on one line, or None if it is empty."""
    if len(note := " ".join(note.split())) > MAX_NOTE_CHARS:
        raise BadArguments(f"Keep it to {MAX_NOTE_CHARS} characters.")
    return note or None


def search_term(title: str) -> str:
    """Return the term for Radarr or Sonarr: the title, or the id in a pasted IMDb or TMDB link."""
    title = checked(title)
    if match := _IMDB.fullmatch(title):
        return f"imdb:{match[1].lower()}"
    return f"tmdb:{match[1]}" if (match := _TMDB_PAGE.fullmatch(title)) else title


def is_id(title: str) -> bool:
    """Return whether a typed title is an id or a link, and so identifies exactly one title."""
    return search_term(title).lower().startswith(("imdb:", "tmdb:", "tvdb:"))


def split_year(title: str) -> tuple[str, int | None]:
    """Split a title such as "Dune (2021)" into its name and year."""
    match = _ENDS_IN_YEAR.fullmatch(title)
    return (match[1], int(match[2])) if match else (title, None)


def narrow(found: Sequence[Title], title: str, year: int | None) -> list[Title]:
    """Return the results that a typed title could mean, likeliest first. A single one is an unambiguous match."""
    exact = exact_matches(found, title, year)
    if len(exact) == 1:
        return exact
    return [*exact, *(item for item in found if year in (None, item["year"]) and item not in exact)]


def exact_matches(found: Sequence[Title], title: str, year: int | None) -> list[Title]:
    """Return the results that have exactly this name and year."""
    title = checked(title)
    of_year = [item for item in found if year in (None, item["year"])]
    name, typed_year = split_year(title)
    # The whole title first: "Blade Runner 2049" is not Blade Runner, from 2049.
    exact = [item for item in of_year if plain(title) in _names(item)]
    return exact or [item for item in of_year if plain(name) in _names(item) and item["year"] == typed_year]


def _names(item: Title) -> set[str]:
    # TVDB tells series of one name apart as "The Office (US)" and "Doctor Who (2005)".
    return {plain(item["title"]), plain(re.sub(r"\s*\((\d{4}|[A-Z]{2})\)$", "", item["title"]))}


def label(title: str, year: int | None, seasons: Iterable[int] = (), instance: str = "") -> str:
    """Format a title, as in "Severance (2022) in 4K, seasons 1–2"."""
    text = title if not year or title.endswith(f"({year})") else f"{title} ({year})"
    text += f" in {instance.upper()}" if instance else ""
    numbers = sorted(set(seasons))
    return f"{text}, season{'s' * (len(numbers) > 1)} {spans(numbers)}" if numbers else text


def list_titles(titles: Sequence[Title], *, ids: bool = False) -> str:
    """Format the first few titles for a message, and count the rest."""
    names = [label(t["title"], t["year"]) + (f": {t['id']}" if ids else "") for t in titles[:_MAX_LISTED]]
    return "; ".join(names + [f"and {len(titles) - _MAX_LISTED} more"] * (len(titles) > _MAX_LISTED))


def service_name(kind: Kind, instance: str) -> str:
    """Return a name such as "Sonarr" or "Radarr 4K"."""
    return f"{'Radarr' if kind == 'movie' else 'Sonarr'} {instance.upper()}".strip()


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def sentence(text: str) -> str:
    """End a text with a full stop, unless it has closing punctuation."""
    return text if text.endswith((".", "!", "?", "…")) else f"{text}."


def spans(numbers: Iterable[int]) -> str:
    """Format numbers as ranges, such as "1–3, 7"."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in runs)
