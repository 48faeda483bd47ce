"""Embeds requests with the configured embedder. Everything here blocks."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from synapse.embeddings.embedders import DEFAULT_EMBEDDER, Embedder, LazyModel, LocalEmbedder, model_location
from synapse.reuse.classifier.lbfgs import Floats
from synapse.reuse.classifier.utterance import Utterance
from synapse.settings import Settings

if TYPE_CHECKING:
    from synapse.embeddings.encoder import Encoder

Halves = NDArray[np.float16]

_MOST_CHARS = 2000
_RECENT = 512
_REMEMBERED_EXAMPLES = 6000
_REMEMBERED_VALUES = 8000


class Embedding:
    """Embeds and caches texts. A local encoder also gives word vectors; a hosted one is called on `loop`."""

    def __init__(self, settings: Settings, embedder: Embedder, loop: asyncio.AbstractEventLoop) -> None:
        def load() -> Encoder:
            from synapse.embeddings.encoder import Encoder

            return Encoder(model_location(settings, settings.reuse.embedder or DEFAULT_EMBEDDER))

        self.name = embedder.name
        self._embedder = embedder
        self._loop = loop
        self._encoder = LazyModel(load) if isinstance(embedder, LocalEmbedder) else None
        self._read = lru_cache(_RECENT)(self._read_afresh)
        # Training reads the same examples repeatedly, so one-off requests must not evict them.
        self.example_words = lru_cache(_REMEMBERED_EXAMPLES)(self.words)
        self.value = lru_cache(_REMEMBERED_VALUES)(self._value)

    def vector(self, text: str) -> Floats:
        """Return a text's unit vector, or raise `Unavailable`."""
        return self._read(text[:_MOST_CHARS])[0]

    def vectors(self, texts: Sequence[str]) -> Sequence[Floats]:
        """Return a unit vector for each text, or raise `Unavailable`."""
        if self._encoder or len(texts) < 2:
            return [self.vector(text) for text in texts]
        return list(self._fetch([text[:_MOST_CHARS] for text in texts]))

    def words(self, phrasing: Utterance) -> Halves:
        """Return a matrix with one vector for each word."""
        if self._encoder is None or len(phrasing.text) > _MOST_CHARS:
            return np.zeros(
                (len(phrasing.words), self._encoder.get().dimensions if self._encoder else 1), "f2"
            )
        return self._read(phrasing.text)[1]

    def _value(self, words: tuple[str, ...]) -> Halves:
        """Embed an argument's value on its own. A hosted embedder is not called for this."""
        if self._encoder is None:
            return np.zeros(1, np.float16)
        vector: Halves = self._encoder.get().encode([" ".join(words)])[0].astype(np.float16)
        return vector

    def _read_afresh(self, text: str) -> tuple[Floats, Halves]:
        if self._encoder is None:
            return self._fetch([text])[0], np.empty(0, np.float16)
        words = Utterance(text).words
        reading = self._encoder.get().read(words)
        return reading.sentence, reading.words.astype(np.float16)

    def _fetch(self, texts: Sequence[str]) -> Floats:
        return asyncio.run_coroutine_threadsafe(self._embedder.embed(texts), self._loop).result()


def pack(vector: Floats) -> bytes:
    """Serialise a vector for storage."""
    return vector.astype("<f2").tobytes()


def unpack(stored: bytes) -> Floats:
    """Read a vector that `pack` serialised."""
    return np.frombuffer(stored, "<f2").astype(np.float32)
