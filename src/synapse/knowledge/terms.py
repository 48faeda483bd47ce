"""Split text into search terms. The database stems them."""

from __future__ import annotations

import re
import unicodedata

from synapse.embeddings.bm25 import words

_MAX_QUERY_TERMS = 64
_ACCENT = re.compile("[\u0300-\u036f]")
_MIXED_CASE = re.compile(r"\b(?=[A-Za-z0-9]*[a-z])[A-Za-z0-9]+?[A-Z][A-Za-z0-9]*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_")
# Stop words match nearly every chunk, so they cost time and do not affect the ranking.
_COMMON = frozenset(
    words(
        "a an and are as at be been but by can did do does for from had has have how i if in is it its me my "
        "of on or our should so that the their there these they this to was we were what when where which "
        "who why will with you your"
    )
)


def terms(text: str) -> list[str]:
    """Split text into words without case or accents. `PostgreSQL` gives its parts and `postgresql`."""
    plain = text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return words(f"{plain} {' '.join(_MIXED_CASE.findall(plain)).lower()}")


def query_terms(query: str) -> list[str]:
    """Return a query's distinct terms, without stop words unless it has no others."""
    found = list(dict.fromkeys(terms(query)))
    return ([term for term in found if term not in _COMMON] or found)[:_MAX_QUERY_TERMS]


def spaced(name: str) -> str:
    """Split `KubePodNotReady` into `Kube Pod Not Ready`, which embeds better."""
    return _HUMP.sub(" ", name)
