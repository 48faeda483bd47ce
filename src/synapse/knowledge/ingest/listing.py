"""A source's files, and the rules for skipping some."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

MAX_FILES = 100_000
MAX_FILE_BYTES = 100_000_000

_CLUTTER = re.compile(
    r"\.(git|hg|svn|venv|tox|terraform|idea|\w+_cache)|node_modules|__pycache__|__MACOSX"
    r"|\.DS_Store|Thumbs\.db|desktop\.ini|\._.*|~\$.*|.*\.sw[op]|.*~|\.\.\d{4}_.*|\.\.data"
)
_GENERATED = re.compile(r".*(\.lock|-lock\.(json|yaml)|\.min\.(js|css)|\.(js|css)\.map|\.svg)|go\.sum")


class Unreadable(Exception):
    """Why a file could not be read, as the end of a sentence that starts with its name."""


class Skipped(Unreadable):
    """Why a file is left out on purpose."""


@dataclass(frozen=True)
class Problem:
    """A file that was not ingested, and why."""

    source: str
    reason: str


@dataclass(frozen=True)
class Item:
    """One file. `name` is its path within the origin, and `read` blocks."""

    source: str
    name: str
    read: Callable[[], bytes]
    #: The Content-Type header of a download.
    content_type: str = ""


@dataclass
class Listing:
    """The files of one origin. What was stored earlier from a `failed` file or folder is kept."""

    origin: str
    items: list[Item] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)

    def offer(self, item: Item, size: int) -> None:
        """Add a file, or record why its name or size excludes it."""
        path = PurePosixPath(item.name)
        if _GENERATED.fullmatch(path.name):
            self.skipped.append(Problem(item.source, "is a generated file"))
        elif size > MAX_FILE_BYTES:
            self.skipped.append(Problem(item.source, f"is over the limit of {MAX_FILE_BYTES:,} bytes"))
        else:
            self.items.append(item)


def is_clutter(name: str) -> bool:
    """Tell whether a name is a by-product of tools or the OS. Those are skipped without a report."""
    return bool(_CLUTTER.fullmatch(name))


def storable(path: str | os.PathLike[str]) -> str:
    """Convert a path to text that a database accepts: bytes that are not UTF-8 become `\\xe9`."""
    return os.fsencode(path).decode(errors="backslashreplace")
