"""Read a log's bytes in blocks, forwards or backwards, whether it is plain or compressed."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from synapse.errors import BadArguments, Unavailable

#: Lines are shown up to this length.
MAX_LINE_CHARS = 2000
#: A longer line is read as several.
MAX_LINE_BYTES = 16 * 2**20
BLOCK_BYTES = 2**21
_BACKWARD_BYTES = 2**16
#: More runs of zeros and control bytes than this, at its start, make a file binary.
_MAX_CONTROLS = 2

_COLOURS = r"\x1b\[[0-9;?]*[A-Za-z]"
_BOM = b"\xef\xbb\xbf"


def _decompressor(head: bytes) -> Any:
    """Return the module that reads a file which starts with these bytes, or None for a plain file."""
    if head.startswith(b"\x1f\x8b"):
        import gzip

        return gzip
    if re.match(rb"BZh\d(1AY&SY|\x17rE8P)", head):
        import bz2

        return bz2
    if head.startswith(b"\xfd7zXZ\0"):
        import lzma

        return lzma
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        return zstd
    return None


class LogFile:
    """One log on disk. `notes` gathers what a reader of the results should know about it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        #: Whether its compressed data broke off before the end.
        self.damaged = False

    def blocks(self) -> Iterator[bytes]:
        """Yield the text from the start, without colours or NULs, in pieces that may end inside a line."""
        with self._open() as (stream, _):
            yield from self._forward(stream)

    def lines_backward(self) -> Iterator[list[str]] | None:
        """Return batches of lines from last to first, or None for a compressed file, which is read only forwards."""
        with self._open() as (_, compressed):
            return None if compressed else self._backward()

    def lines_forward(self) -> Iterator[list[str]]:
        """Yield batches of lines from first to last."""
        rest = b""
        for block in self.blocks():
            whole, _, rest = (rest + block).rpartition(b"\n")
            if len(rest) > MAX_LINE_BYTES:
                self.note_long_line()
                whole, rest = whole + b"\n" + rest, b""
            yield self._lines(whole)
        yield self._lines(rest)

    def decode(self, data: bytes) -> str:
        """Decode as UTF-8, and note it if some bytes are not."""
        text = data.decode(errors="replace")
        if "\ufffd" in text:
            self.note(
                f"{self.path} has text that is not UTF-8, perhaps Latin-1. Its accented letters show as \ufffd and "
                "match only `.` in a pattern; convert it with iconv to search for them."
            )
        return text

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def note_long_line(self) -> None:
        self.note(f"{self.path} has a line over {MAX_LINE_BYTES // 2**20} MiB, which was read as several.")

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], bool]]:
        try:
            with self.path.open("rb") as raw:
                module = _decompressor(raw.read(10))
                raw.seek(0)
                if module is None and self.path.suffix in (".gz", ".bz2", ".xz", ".zst") and raw.peek(1):
                    raise BadArguments(
                        f"{self.path} cannot be unpacked: it is not in the format of its name."
                    )
                with module.open(raw) if module else contextlib.nullcontext(raw) as stream:
                    yield stream, module is not None
        except OSError as error:
            hint = " Add Synapse's user to the file's group (often adm)." * isinstance(error, PermissionError)
            raise Unavailable(f"Cannot read {self.path}: {error.strerror}.{hint}") from None

    def _check_text(self, head: bytes) -> None:
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise BadArguments(f"{self.path} is UTF-16. Logs are read as UTF-8; convert it with iconv.")
        # Truncating a log that is open leaves a run of zeros at its start, and a crash leaves one anywhere.
        start = head[:512].strip(b"\0")
        if b"\0" in start and len(re.findall(rb"\0+|[\1-\6]", start)) > _MAX_CONTROLS:
            raise BadArguments(f"{self.path} is a binary file, not a text log.")

    def _forward(self, stream: IO[bytes]) -> Iterator[bytes]:
        first, held = True, b""
        while block := self._read(stream):
            if first:
                self._check_text(block)
                if b"\n" not in block and b"\r" in block.strip():
                    raise BadArguments(
                        f"{self.path} ends its lines with CR alone. Convert it with tr '\\r' '\\n'."
                    )
                block, first = block.removeprefix(_BOM), False
            block, held = held + block, b""
            if (escape := block.rfind(b"\x1b", -32)) >= 0:  # A colour code may go on in the next block.
                block, held = block[:escape], block[escape:]
            yield _cleaned(block)
        yield _cleaned(held)

    def _read(self, stream: IO[bytes]) -> bytes:
        """Read a block. Where compressed data is damaged or unfinished, return what came before the damage."""
        pieces, size = [], 0
        try:
            while not self.damaged and size < BLOCK_BYTES and (piece := stream.read1(BLOCK_BYTES)):  # type: ignore[attr-defined]
                pieces.append(piece)
                size += len(piece)
        except Exception as error:  # Each decompressor has its own errors.
            if isinstance(error, OSError) and error.errno:
                raise
            self.damaged = True
            self.note(f"{self.path} cannot be unpacked to its end, so the rest was not read: {error}.")
        return b"".join(pieces)

    def _backward(self) -> Iterator[list[str]]:
        with self._open() as (stream, _):
            self._check_text(stream.read(512))
            position, rest = stream.seek(0, os.SEEK_END), b""
            while position:
                length = min(max(_BACKWARD_BYTES, len(rest)), position)
                position = stream.seek(position - length)
                block = stream.read(length).replace(b"\0", b"") + rest
                rest, _, whole = block.partition(b"\n") if position else (b"", b"", block.removeprefix(_BOM))
                if len(rest) > MAX_LINE_BYTES:
                    self.note_long_line()
                    rest, whole = b"", block
                yield self._lines(_cleaned(whole))[::-1]

    def _lines(self, data: bytes) -> list[str]:
        return list(filter(None, map(str.rstrip, self.decode(data).split("\n"))))


def _cleaned(data: bytes) -> bytes:
    data = data.replace(b"\0", b"") if b"\0" in data else data
    return re.sub(_COLOURS.encode(), b"", data) if b"\x1b" in data else data


def strip_colours(text: str) -> str:
    """Remove a terminal's colour codes."""
    return re.sub(_COLOURS, "", text)
