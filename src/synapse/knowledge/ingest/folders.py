"""List local files and folders. Every function here blocks."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from pathlib import Path

from pathspec import GitIgnoreSpec

from synapse.errors import RequestError
from synapse.knowledge.ingest.listing import MAX_FILES, Item, Listing, Problem, is_clutter, storable

#: Why a resolved path may not be read, or None.
Refusal = Callable[[Path], str | None]
_Ignores = tuple[tuple[str, GitIgnoreSpec], ...]


def list_file(file: Path, origin: str, name: str) -> Listing:
    """List one file under the given `name`."""
    listing = Listing(origin)
    _offer(listing, file, origin, name)
    return listing


def list_folder(root: Path, origin: str, refusal: Refusal) -> Listing:
    """List the files under `root` that no `.gitignore` excludes. Links that leave it are not followed."""
    listing = Listing(origin)
    waiting: list[tuple[str, _Ignores]] = [("", ())]
    while waiting:
        prefix, ignores = waiting.pop()
        try:
            entries = sorted(os.scandir(root / prefix), key=lambda entry: entry.name)
        except OSError as error:
            listing.failed.append(Problem(_source(origin, prefix), f"cannot be read: {error.strerror}"))
            continue
        ignores += _own_ignores(root, prefix)
        for entry in entries:
            name = prefix + entry.name
            is_folder = entry.is_dir(follow_symlinks=False)
            if is_clutter(entry.name) or _ignored(ignores, name + "/" * is_folder):
                continue
            source = _source(origin, name)
            real = Path(os.path.realpath(entry) if entry.is_symlink() else entry)
            if entry.is_symlink() and not real.is_relative_to(root):
                listing.skipped.append(Problem(source, "is a link that leaves the folder"))
            elif reason := refusal(real):
                listing.skipped.append(Problem(source, reason))
            elif is_folder:
                waiting.append((f"{name}/", ignores))
            elif not os.path.isdir(real):
                _offer(listing, real, source, storable(name))
        if len(listing.items) > MAX_FILES:
            raise RequestError(f"{origin} has more than {MAX_FILES:,} files. Ingest its folders one by one.")
    return listing


def _source(origin: str, name: str) -> str:
    return f"{origin.rstrip('/')}/{storable(name)}".rstrip("/")


def _offer(listing: Listing, file: Path, source: str, name: str) -> None:
    try:
        status = file.stat()
    except OSError as error:
        listing.failed.append(Problem(source, f"cannot be read: {error.strerror}"))
        return
    if stat.S_ISREG(status.st_mode):
        listing.offer(Item(source, name, file.read_bytes), status.st_size)
    else:
        listing.skipped.append(Problem(source, "is not a regular file"))


def _own_ignores(root: Path, prefix: str) -> _Ignores:
    file = root / prefix / ".gitignore"
    try:
        if file.is_symlink() or not file.is_file():
            return ()
        return ((prefix, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines())),)
    except (OSError, ValueError) as error:
        raise RequestError(f"{file} cannot be used, so what it keeps out is unknown: {error}") from None


def _ignored(ignores: _Ignores, name: str) -> bool:
    for prefix, patterns in reversed(ignores):
        if (verdict := patterns.check_file(name.removeprefix(prefix)).include) is not None:
            return verdict
    return False
