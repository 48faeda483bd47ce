"""Finds the nearest unit vectors to a query, using sign bits to shortlist them in a large index."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from synapse.reuse.classifier.lbfgs import Floats

#: This many vectors are compared in full. They are those whose signs agree most with the query's.
SHORTLIST = 512
_BLOCK = 1024


class VectorIndex:
    """Vectors by key. Up to `SHORTLIST` of them the order is exact, and beyond that approximate."""

    def __init__(self) -> None:
        self._vectors: dict[int, Floats] = {}
        self._places: dict[int, int] = {}
        self._keys: list[int] = []
        #: A column of sign bits for each vector.
        self._signs: NDArray[np.uint64] = np.zeros((0, 0), np.uint64)

    def get(self, key: int) -> Floats | None:
        return self._vectors.get(key)

    def put(self, key: int, vector: Floats) -> None:
        """Add a vector, in place of any earlier one with that key."""
        signs = _signs_of(vector)
        if key not in self._places:
            if (size := len(self._keys)) == self._signs.shape[1]:
                self._signs = np.pad(self._signs, ((0, len(signs) - len(self._signs)), (0, size + _BLOCK)))
            self._places[key] = size
            self._keys.append(key)
        self._vectors[key] = vector
        self._signs[:, self._places[key]] = signs

    def remove(self, key: int) -> None:
        """Drop a vector, if it is there."""
        if (place := self._places.pop(key, None)) is not None:
            del self._vectors[key]
            if (last := self._keys.pop()) != key:
                self._keys[place], self._places[last] = last, place
                self._signs[:, place] = self._signs[:, len(self._keys)]

    def nearest(self, query: Floats) -> Iterator[int]:
        """Yield every key, nearest first."""
        if not (size := len(self._keys)):
            return
        distances = np.zeros(size, np.int32)
        for row, own in zip(self._signs, _signs_of(query), strict=True):
            distances += np.bitwise_count(row[:size] ^ own)
        few = min(SHORTLIST, size)
        places = np.argpartition(distances, few - 1)
        keys = [self._keys[place] for place in places[:few].tolist()]
        cosines = np.array([self._vectors[key] for key in keys]) @ query
        yield from (keys[at] for at in np.argsort(-cosines, kind="stable"))
        rest = places[few:]
        yield from (self._keys[place] for place in rest[np.argsort(distances[rest])])


def _signs_of(vector: Floats) -> NDArray[np.uint64]:
    bits = np.packbits(vector > 0).tobytes()
    return np.frombuffer(bits + bytes(-len(bits) % 8), np.uint64)
