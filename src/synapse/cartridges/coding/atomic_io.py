"""Atomic reads and writes of one filesystem entry. Every function here blocks."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import stat
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

#: The largest file that is read whole or edited.
MAX_FILE_BYTES = 10_000_000
#: The kinds of entry that `store` can write: not devices, pipes or sockets.
RESTORABLE_TYPES = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


@dataclass(frozen=True, eq=False)
class FileEntry:
    """A file, link or folder with its `st_mode`. Two entries are equal if their modes and contents are."""

    #: A file's bytes or a link's target, or else the path of a copy that is named by its digest.
    content: bytes | Path
    mode: int

    @property
    def data(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @cached_property
    def digest(self) -> str:
        return (
            self.content.name if isinstance(self.content, Path) else hashlib.sha256(self.content).hexdigest()
        )

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileEntry) and (self.mode, self.digest) == (other.mode, other.digest)

    def __hash__(self) -> int:
        return hash((self.mode, self.digest))


def status_of(path: Path | str) -> os.stat_result | None:
    """Return `lstat` of a path, or None if nothing is there."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def load(path: Path | str) -> FileEntry | None:
    """Read the entry at a path into memory, without following a link."""
    if (status := status_of(path)) is None:
        return None
    if stat.S_ISLNK(status.st_mode):
        return FileEntry(os.readlink(os.fsencode(path)), status.st_mode)
    return FileEntry(Path(path).read_bytes() if stat.S_ISREG(status.st_mode) else b"", status.st_mode)


def digest_of(path: Path | str) -> str:
    """Return the SHA-256 of a file's bytes."""
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def store(path: Path, content: bytes | Path, mode: int | None = None) -> FileEntry:
    """Replace an entry in one step, so that a crash or a full disk leaves the old one whole."""
    if mode is not None and stat.S_ISDIR(mode):
        path.mkdir(exist_ok=True)
        path.chmod(stat.S_IMODE(mode))
        return FileEntry(b"", mode)
    draft = path.with_name(f".synapse-{uuid.uuid4().hex[:12]}")
    try:
        if mode is not None and stat.S_ISLNK(mode):
            os.symlink(content, draft)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(draft, flags, 0o666 if mode is None else 0o600), "wb") as stream:
                if isinstance(content, bytes):
                    stream.write(content)
                else:
                    with content.open("rb") as source:
                        shutil.copyfileobj(source, stream)
                stream.flush()
                with contextlib.suppress(OSError):  # Only root can give a file away.
                    old = path.stat()
                    os.fchown(stream.fileno(), old.st_uid, old.st_gid)
                if mode is not None:
                    os.fchmod(stream.fileno(), stat.S_IMODE(mode))
                os.fsync(stream.fileno())
        entry = FileEntry(content, draft.lstat().st_mode)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    return entry


def remove(path: Path) -> None:
    """Remove a file, a link or an empty folder."""
    if path.is_dir() and not path.is_symlink():
        path.rmdir()
    else:
        path.unlink()


def make_folders(folder: Path) -> list[Path]:
    """Create a folder and its parents, and return those that were new, outermost first."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    return missing[::-1]
