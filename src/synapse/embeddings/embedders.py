"""Opens the embedder that SYNAPSE_EMBEDDER names. Nothing heavy is imported until it is first used."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from synapse.core.threads import in_thread
from synapse.errors import SynapseError, Unavailable
from synapse.settings import Settings

if TYPE_CHECKING:
    from synapse.embeddings.encoder import Encoder, Vectors

T = TypeVar("T")

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
_RETRY_SECONDS = 60


class Embedder(Protocol):
    """Turns texts into vectors. Vectors may be compared only if their embedders have the same `name`."""

    @property
    def name(self) -> str: ...

    @property
    def batch_size(self) -> int:
        """How many texts are embedded together. A caller that stores each batch loses none to a failure."""

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """Return a float32 unit row for each text, or raise `Unavailable`. Some models mark a `query`."""

    async def close(self) -> None:
        """Close any connection."""


def open_embedder(settings: Settings, *, threads: int = 1) -> Embedder | None:
    """Return the configured embedder, or None for `none`. `threads` applies to a local one."""
    choice = settings.reuse.embedder or DEFAULT_EMBEDDER
    provider, _, model = choice.partition(":")
    if provider.lower() in ("none", "off", "false"):
        return None
    if provider.lower() in ("openai", "gemini", "google", "ollama"):
        from synapse.embeddings.hosted import HostedEmbedder

        return HostedEmbedder(settings, provider.lower().replace("google", "gemini"), model)
    return LocalEmbedder(model_location(settings, choice), threads)


def model_location(settings: Settings, choice: str) -> str:
    """Return a model's folder as an absolute path, or else its hub name."""
    folder = settings.cwd / Path(choice).expanduser()
    return str(folder.resolve()) if folder.is_dir() else choice


class LazyModel(Generic[T]):
    """A model that is loaded once, on first use. A failed download is not tried again for a minute."""

    def __init__(self, load: Callable[[], T]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._model: T | None = None
        self._failure: tuple[float, str] | None = None

    def get(self) -> T:
        """Return the model, blocking while it loads, or raise `Unavailable`."""
        with self._lock:
            if self._model is None:
                if self._failure and time.monotonic() < self._failure[0]:
                    raise Unavailable(self._failure[1])
                try:
                    self._model = self._load()
                except SynapseError as error:
                    self._failure = (time.monotonic() + _RETRY_SECONDS, str(error))
                    raise Unavailable(str(error)) from error
            return self._model


class LocalEmbedder:
    """An ONNX sentence encoder in this process."""

    batch_size = 512

    def __init__(self, model: str, threads: int = 1) -> None:
        def load() -> Encoder:
            from synapse.embeddings.encoder import Encoder

            return Encoder(model, threads=threads)

        self._model = model
        self._encoder = LazyModel(load)

    @cached_property
    def name(self) -> str:
        """The hub name, or the folder with its weights' size and time, since its model may be replaced."""
        folder = Path(self._model)
        if not folder.is_absolute():
            return self._model
        files = [file.stat() for file in sorted(folder.glob("**/*.onnx")) if file.is_file()]
        return f"{folder}@{'+'.join(f'{stat.st_size}-{int(stat.st_mtime)}' for stat in files)}"

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        return await in_thread(lambda: self._encoder.get().encode(texts))

    async def close(self) -> None:
        return
