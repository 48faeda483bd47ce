"""Caches conversions of tools and messages, which a run sends again at every step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Memo(Generic[K, V]):
    """An LRU cache of a function, keyed by identity because the arguments hold dicts and are not hashable."""

    def __init__(self, convert: Callable[[K], V], size: int = 512) -> None:
        self._convert, self._size = convert, size
        self._known: dict[int, tuple[K, V]] = {}

    def __call__(self, source: K) -> V:
        entry = self._known.pop(id(source), None) or (source, self._convert(source))
        self._known[id(source)] = entry
        if len(self._known) > self._size:
            del self._known[next(iter(self._known))]
        return entry[1]
