"""Reads a log from its end, and on into its rotated files."""

import importlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from synapse.errors import BadArguments

MAX_LINE_CHARS = 2000
MAX_UNPACKED_BYTES = 256 * 2**20
_BLOCK = 2**16

_PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
#: What logrotate and Python's handlers add to a name: `.1`, `.2.gz`, `-20250131`, `.2025-01-31`.
ROTATED = r"[.-](\d{1,3}|\d{8,10}|\d{4}-\d\d-\d\d)(\.(gz|bz2|xz))?"


def with_rotations(log: Path) -> list[Path]:
    """The log, then its older files, newest first."""
    pattern = re.compile(re.escape(log.name) + ROTATED)
    older = []
    for name in os.listdir(log.parent):
        if match := pattern.fullmatch(name):
            number = int(match[1].replace("-", ""))
            older.append((number if number < 1000 else -number, name))
    return [log, *(log.with_name(name) for _, name in sorted(older))]


def newest_first(file: Path) -> Iterator[str]:
    """A file's lines, last first, less empty ones. A plain file is read only as far as it is consumed."""
    with _open(file) as stream:
        head = stream.read(512)
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise BadArguments(f"{file} is UTF-16. Logs are read as UTF-8; convert it with iconv.")
        # Truncating a log that is open leaves a run of zeros at its start.
        if b"\0" in head.strip(b"\0"):
            raise BadArguments(f"{file} is a binary file, not a text log.")
        position, rest = stream.seek(0, os.SEEK_END), b""
        while position:
            length = min(_BLOCK, position)
            position = stream.seek(position - length)
            # Of a line longer than a block, only the start is kept.
            block = (stream.read(length) + rest[:_BLOCK]).replace(b"\0", b"")
            rest, _, whole = block.partition(b"\n") if position else (b"", b"", block)
            text = whole.decode("utf-8-sig", "replace")
            for line in reversed(uncoloured(text).split("\n")):
                if line := line.rstrip():
                    yield line


def _open(file: Path) -> IO[bytes]:
    if file.suffix not in _PACKERS:
        return file.open("rb")
    try:
        with importlib.import_module(_PACKERS[file.suffix]).open(file) as packed:
            data = packed.read(MAX_UNPACKED_BYTES + 1)
    except PermissionError:
        raise
    except Exception as error:  # Each packer has its own errors.
        raise BadArguments(f"{file} cannot be unpacked: {error}.") from None
    if len(data) > MAX_UNPACKED_BYTES:
        raise BadArguments(f"{file} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB.")
    return io.BytesIO(data)


def uncoloured(text: str) -> str:
    """Text without a terminal's colours."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
