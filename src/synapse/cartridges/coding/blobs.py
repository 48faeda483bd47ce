"""Content-addressed copies of files, which undo and redo restore from. Every method here blocks."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Collection
from pathlib import Path

from synapse.cartridges.coding import atomic_io
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES, FileEntry
from synapse.cartridges.coding.settings import CodingSettings
from synapse.policy.scope import Scope

#: A younger copy may belong to a command that is still running, and has no row yet.
_GRACE_SECONDS = 2 * 3600


class BlobStore:
    """One workspace's copies. They stay on this machine, because the database may be shared."""

    def __init__(self, scope: Scope) -> None:
        name = hashlib.sha256(os.fsencode(scope.workspace.id)).hexdigest()[:16]
        self.folder = scope.settings.home / "undo" / name
        #: The most bytes that are copied for one command or deletion.
        self.limit = int(scope.settings.section(CodingSettings).undo_limit_mb * 1_000_000)

    def copy(self, path: Path | str) -> FileEntry | None:
        """Return the entry at a path, with a file's content copied into the store."""
        status = atomic_io.status_of(path)
        if status and stat.S_ISREG(status.st_mode) and status.st_size > MAX_FILE_BYTES:
            blob = self._add(atomic_io.digest_of(path), lambda draft: shutil.copyfile(path, draft))
            return FileEntry(blob, status.st_mode)
        return self.keep(atomic_io.load(path))

    def keep(self, entry: FileEntry | None) -> FileEntry | None:
        """Return an equal entry whose content, if it is a file, is in the store."""
        if entry is None or not entry.is_file or isinstance(entry.content, Path):
            return entry
        return FileEntry(self._add(entry.digest, lambda draft: draft.write_bytes(entry.data)), entry.mode)

    def _add(self, digest: str, write: Callable[[Path], object]) -> Path:
        blob = self.folder / digest
        with contextlib.suppress(FileNotFoundError):
            os.utime(blob)
            return blob
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        draft = self.folder / f".{uuid.uuid4().hex}"
        try:
            draft.touch(0o600)
            write(draft)
            draft.replace(blob)
        finally:
            draft.unlink(missing_ok=True)
        return blob

    def sizes(self) -> dict[str, int]:
        """Return the size of each copy, by digest."""
        found = {}
        for blob in self.folder.glob("*"):
            with contextlib.suppress(FileNotFoundError):
                found[blob.name] = blob.stat().st_size
        return found

    def discard(self, digests: Collection[str]) -> None:
        """Delete these copies, except those that were used recently."""
        for digest in digests:
            with contextlib.suppress(FileNotFoundError):
                if (self.folder / digest).stat().st_mtime < time.time() - _GRACE_SECONDS:
                    (self.folder / digest).unlink()
