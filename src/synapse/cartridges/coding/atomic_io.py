"""Reads and replaces one entry of the filesystem, whole. Everything here blocks."""

from __future__ import annotations

import contextlib
import os
import stat
import uuid
from dataclasses import dataclass
from pathlib import Path

#: The largest file that is read whole, edited, or kept for undo.
MAX_FILE_BYTES = 10_000_000


@dataclass(frozen=True)
class Entry:
    """A file's bytes or a link's target, and its `st_mode`. A folder has no data."""

    data: bytes
    mode: int

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)


def load(path: Path | str) -> Entry | None:
    """What is at a path, or None. A link is not followed."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Entry(os.readlink(os.fsencode(path)), mode)
    return Entry(Path(path).read_bytes() if stat.S_ISREG(mode) else b"", mode)


def store(path: Path, data: bytes, mode: int | None = None) -> Entry:
    """Puts an entry in place in one step, so that a crash or a full disk leaves the old one whole."""
    if mode is not None and stat.S_ISDIR(mode):
        path.mkdir(stat.S_IMODE(mode), exist_ok=True)
        return Entry(b"", mode)
    draft = path.with_name(f".synapse-{uuid.uuid4().hex[:12]}")
    try:
        if mode is not None and stat.S_ISLNK(mode):
            os.symlink(data, draft)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(draft, flags, 0o666 if mode is None else 0o600), "wb") as stream:
                stream.write(data)
                stream.flush()
                with contextlib.suppress(OSError):  # Only root can give a file away.
                    old = path.stat()
                    os.fchown(stream.fileno(), old.st_uid, old.st_gid)
                if mode is not None:
                    os.fchmod(stream.fileno(), stat.S_IMODE(mode))
                os.fsync(stream.fileno())
        entry = Entry(data, draft.lstat().st_mode)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    return entry


def remove(path: Path) -> None:
    """Removes a file, a link or an empty folder."""
    if path.is_dir() and not path.is_symlink():
        path.rmdir()
    else:
        path.unlink()


def make_folders(folder: Path) -> list[Path]:
    """Makes a folder and its parents, and returns those that were new, outermost first."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    return missing[::-1]
