"""The `read_file` tool, and the numbered lines that a model is shown."""

from __future__ import annotations

import difflib
import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synapse.cartridges.coding import edits
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES
from synapse.cartridges.coding.read_log import ReadLog, version_of
from synapse.core import Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments


class FileReader:
    """Reads files, and records which version the conversation saw."""

    def __init__(self, reads: ReadLog) -> None:
        self._reads = reads

    async def read_file(
        self, context: Context, path: str, start_line: int = 1, end_line: int | None = None
    ) -> str:
        """Read a text file, or a range of its lines."""
        real = context.scope.resolve(path)
        # The version is taken first: if the file changes in between, a write is refused rather than let through.
        version = await in_thread(version_of, real)
        if not version:
            await self._reads.note(context, {real: version})
        text = await in_thread(read_text, real, path, start_line, end_line)
        await in_thread(context.gate.secrets.learn_keys, real)
        await self._reads.note(context, {real: version})
        return text


def read_text(real: Path, path: str, start_line: int = 1, end_line: int | None = None) -> str:
    """Return a file's text, or its lines from `start_line` to `end_line` inclusive. It blocks."""
    require_file(real, path)
    start = max(start_line, 1)
    if end_line is not None and end_line < start:
        raise BadArguments(f"end_line ({end_line}) is before start_line ({start}).")
    with real.open("rb") as stream:
        require_text(stream.peek(1)[:8000], path)
        lines = iter(lambda: stream.readline(MAX_FILE_BYTES + 1), b"")
        passed = sum(1 for _ in zip(range(start - 1), lines, strict=False))
        data = bytearray(stream.read(MAX_FILE_BYTES + 1) if end_line is None else b"")
        for _, line in zip(range(start, (end_line or 0) + 1), lines, strict=False):
            data += line
            if len(data) > MAX_FILE_BYTES:
                break
    if len(data) > MAX_FILE_BYTES:
        raise BadArguments(
            f"That much of {path} is over the limit of {MAX_FILE_BYTES:,} bytes. Give a range of lines, or search it."
        )
    if start > 1 and not data:
        raise BadArguments(f"{path} has only {passed} lines.")
    return data.decode("utf-8-sig", errors="replace")


def numbered(text: str, arguments: Mapping[str, Any], limit: int) -> str:
    """Number the lines of a read. Past `limit` characters, stop after a whole line and say how to go on."""
    first = max(int(float(arguments.get("start_line") or 1)), 1)
    lines = edits.lines_of(text)
    shown: list[str] = []
    for number, line in enumerate(lines, first):
        row = f"{number}\t" + line.removesuffix("\n").removesuffix("\r")
        limit -= len(row) + 1
        if limit < 100 and shown:
            last = first + len(lines) - 1
            shown.append(f"[Lines {first}-{number - 1} of {last}. Read on with start_line={number}.]")
            break
        shown.append(row)
    return "\n".join(shown) or "[The file is empty.]"


def require_file(real: Path, path: str) -> None:
    """Raise `BadArguments` unless a regular file is there."""
    if real.is_dir():
        raise BadArguments(f"{path} is a folder. Use list_files.")
    if not real.exists():
        names = [each.name for each in itertools.islice(real.parent.glob("*"), 2000)]
        close = difflib.get_close_matches(real.name, names, 1)
        hint = f" Did you mean {os.path.join(os.path.dirname(path), close[0])}?" if close else ""
        raise BadArguments(f"{path} does not exist.{hint}")
    if not real.is_file():
        raise BadArguments(f"{path} is a device, a pipe or a socket, not a file.")


def require_text(start: bytes, path: str) -> None:
    """Raise `BadArguments` if a file that starts with these bytes is not text."""
    if b"\0" in start:
        raise BadArguments(
            f"{path} is binary, or text in UTF-16 or UTF-32. Only UTF-8 and 8-bit text can be used."
        )
