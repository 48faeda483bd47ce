"""Keyword search with BM25, in plain Python so that it costs nothing to import."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

# Chinese and Japanese put no space between words, so each of their characters stands alone.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


def words(text: str) -> list[str]:
    """Split a text into search terms: lower case, singular, with `snake_case` and `CamelCase` split."""
    spaced = _CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", text))
    return [_singular(word) for word in _WORD.findall(spaced.casefold())]


def _singular(word: str) -> str:
    if len(word) <= 3 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "shes")) else word[:-1]


class Bm25(Generic[Key]):
    """An inverted index over documents, which can be added and removed one at a time."""

    def __init__(self, documents: Mapping[Key, str] | None = None) -> None:
        self._postings: dict[str, dict[Key, int]] = {}
        self._terms: dict[Key, tuple[str, ...]] = {}
        self._lengths: dict[Key, int] = {}
        self._total_length = 0
        for key, text in (documents or {}).items():
            self.add(key, text)

    def __len__(self) -> int:
        return len(self._lengths)

    def add(self, key: Key, text: str) -> None:
        """Index a document, in place of any earlier one with that key."""
        self.remove(key)
        counts = Counter(words(text))
        for term, count in counts.items():
            self._postings.setdefault(term, {})[key] = count
        self._terms[key] = tuple(counts)
        self._lengths[key] = counts.total()
        self._total_length += counts.total()

    def remove(self, key: Key) -> None:
        """Drop a document, if it is there."""
        self._total_length -= self._lengths.pop(key, 0)
        for term in self._terms.pop(key, ()):
            del self._postings[term][key]
            if not self._postings[term]:
                del self._postings[term]

    def scores(self, query: str) -> dict[Key, float]:
        """Score each document that shares a term with the query."""
        found: dict[Key, float] = {}
        for term in dict.fromkeys(words(query)):
            postings = self._postings.get(term)
            if not postings:
                continue
            rarity = math.log(1 + (len(self) - len(postings) + 0.5) / (len(postings) + 0.5))
            per_word = _LENGTH_WEIGHT * len(self) / self._total_length
            for key, count in postings.items():
                damping = _SATURATION * (1 - _LENGTH_WEIGHT + per_word * self._lengths[key])
                found[key] = found.get(key, 0.0) + rarity * count * (_SATURATION + 1) / (count + damping)
        return found
