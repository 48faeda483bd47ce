"""Films and series as people name them, and which search result a name means."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from typing_extensions import TypedDict

from synapse.errors import BadArguments

Kind = Literal["movie", "series"]

MAX_TITLE_CHARS = 300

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


def plain(title: str) -> str:
    """A title without case, accents, punctuation or a leading article."""
    words = unicodedata.normalize("NFKD", title.casefold().replace("&", " and ")).strip()
    return re.sub(r"[\W_]+", "", re.sub(r"^(the|an?)\s+", "", words)) or words


def checked(title: str) -> str:
    """A title as it was typed, less outer quotes and extra spaces."""
    title = " ".join(title.split()).strip('"“”<> ')
    if not 0 < len(title) <= MAX_TITLE_CHARS:
        raise BadArguments(f"Give a title of at most {MAX_TITLE_CHARS} characters.")
    return title


def search_term(title: str) -> str:
    """What Radarr and Sonarr are asked: the title, or the id in a pasted IMDb or TMDB link."""
    title = checked(title)
    if match := _IMDB.fullmatch(title):
        return f"imdb:{match[1].lower()}"
    return f"tmdb:{match[1]}" if (match := _TMDB_PAGE.fullmatch(title)) else title


def split_year(title: str) -> tuple[str, int | None]:
    """ "Dune (2021)" as its name and year."""
    match = _ENDS_IN_YEAR.fullmatch(title)
    return (match[1], int(match[2])) if match else (title, None)


def narrow(found: Sequence[Title], title: str, year: int | None) -> list[Title]:
    """The results that a name could mean, the likeliest first. One result means that it is not in doubt."""
    title = checked(title)
    of_year = [item for item in found if year in (None, item["year"])]
    name, typed_year = split_year(title)
    # The whole title first: "Blade Runner 2049" is not Blade Runner, from 2049.
    exact = [item for item in of_year if plain(title) in _names(item)]
    exact = exact or [item for item in of_year if plain(name) in _names(item) and item["year"] == typed_year]
    if len(exact) == 1:
        return exact
    return [*exact, *(item for item in of_year if item not in exact)]


def _names(item: Title) -> set[str]:
    # TVDB tells series of one name apart as "The Office (US)" and "Doctor Who (2005)".
    return {plain(item["title"]), plain(re.sub(r"\s*\((\d{4}|[A-Z]{2})\)$", "", item["title"]))}


def label(title: str, year: int | None, seasons: Iterable[int] = ()) -> str:
    """Such as "Severance (2022), seasons 1–2"."""
    text = title if not year or title.endswith(f"({year})") else f"{title} ({year})"
    numbers = sorted(set(seasons))
    return f"{text}, season{'s' * (len(numbers) > 1)} {spans(numbers)}" if numbers else text


def spans(numbers: Iterable[int]) -> str:
    """Such as "1–3, 7"."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in runs)
