"""Stores the files that tools return."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from synapse.errors import ConfigError, NotFound, Unavailable

MEMORY = ":memory:"


class ObjectStore:
    """A file store in memory, in a folder, or at an S3, GCS or Azure URL, through `obstore`.

    Credentials come from each cloud's usual variables, or from `options`, such as `endpoint` and `region`.
    """

    def __init__(self, url: str | os.PathLike[str] = MEMORY, **options: Any) -> None:
        from obstore import store

        url = os.fspath(url)
        self._backend: Any
        try:
            if url == MEMORY:
                self._backend, self._base = store.MemoryStore(), "memory://"
            elif "://" in url:
                self._backend, self._base = store.from_url(url, **_completed(url, options)), url.rstrip("/")
            else:
                folder = Path(url).expanduser().resolve()
                self._backend, self._base = store.LocalStore(folder, mkdir=True), folder.as_uri()
        except Exception as error:  # obstore raises its own errors, ValueError and OSError.
            raise ConfigError(f"Cannot open the object store {_public(url)}: {_cause(error)}") from None
        self._base = _public(self._base)

    def url(self, file_name: str) -> str:
        """Return a file's URL."""
        return f"{self._base}/{file_name}"

    def get(self, file_name: str) -> bytes:
        """Return a file's content."""
        with self._explained(file_name):
            return bytes(self._backend.get(file_name).bytes())

    def put(self, file_name: str, content: bytes) -> None:
        """Store a file, replacing any of that name."""
        with self._explained(file_name):
            self._backend.put(file_name, content)

    @contextlib.contextmanager
    def _explained(self, file_name: str) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (FileNotFoundError, ValueError) as error:
            raise NotFound(f"{self.url(file_name)} was not found: {_cause(error)}") from None
        except (BaseError, OSError) as error:
            raise Unavailable(f"The object store {self._base} failed: {_cause(error)}") from None

    def __repr__(self) -> str:
        return f"ObjectStore({self._base!r})"


def _completed(url: str, options: dict[str, Any]) -> dict[str, Any]:
    if url.startswith("file://"):
        return {"mkdir": True, **options}
    endpoint = options.get("endpoint") or os.environ.get("AWS_ENDPOINT_URL") or ""
    if endpoint.startswith("http://"):  # Allow plain HTTP if the user gave such an endpoint, as for MinIO.
        return {**options, "client_options": {"allow_http": True, **options.get("client_options", {})}}
    return options


def _public(url: str) -> str:
    """Strip the query from a URL, because it may hold a signature."""
    return url.partition("?")[0]


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]
