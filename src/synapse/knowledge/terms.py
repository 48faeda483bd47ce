"""The terms by which chunks are indexed and looked up. The database stems them."""

from __future__ import annotations

import re
import unicodedata

from synapse.embeddings.bm25 import words

_MAX_QUERY_TERMS = 64
_ACCENT = re.compile("[\u0300-\u036f]")
_MIXED_CASE = re.compile(r"\b(?=[A-Za-z0-9]*[a-z])[A-Za-z0-9]+?[A-Z][A-Za-z0-9]*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_")
# They match nearly every chunk, which costs time and decides nothing.
_COMMON = frozenset(
    words(
        "a an and are as at be been but by can did do does for from had has have how i if in is it its me my "
        "of on or our should so that the their there these they this to was we were what when where which "
        "who why will with you your"
    )
)


def terms(text: str) -> list[str]:
    """Words without case or accents. `PostgreSQL` gives its parts and `postgresql` too."""
    plain = text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return words(f"{plain} {' '.join(_MIXED_CASE.findall(plain)).lower()}")


def query_terms(query: str) -> list[str]:
    """The distinct terms of a query, less the commonest words unless it has no others."""
    found = list(dict.fromkeys(terms(query)))
    return ([term for term in found if term not in _COMMON] or found)[:_MAX_QUERY_TERMS]


def spaced(name: str) -> str:
    """`KubePodNotReady` as `Kube Pod Not Ready`, which an embedder reads better."""
    return _HUMP.sub(" ", name)
