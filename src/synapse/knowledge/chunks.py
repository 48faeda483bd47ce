"""Split a document into chunks that follow its headings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

#: About as much as the default embedder reads.
MAX_CHUNK_CHARS = 1000
#: A block of code stays in one chunk while it is at most this many times the limit.
CODE_ALLOWANCE = 4
_MAX_TITLE_CHARS = 150


@dataclass(frozen=True, slots=True)
class Line:
    """A line of a document. One with a `level` starts a section called `title`; 1 is the outermost."""

    number: int
    text: str
    level: int = 0
    title: str = ""
    #: It is part of a block of code or commands.
    code: bool = False


@dataclass(frozen=True)
class Chunk:
    """A passage, under a heading such as `Backups > Restoring`."""

    heading: str
    text: str
    first_line: int
    last_line: int


def plain_lines(text: str) -> list[Line]:
    """Split text into lines, numbered as in an editor."""
    return [Line(number, line) for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1)]


def renumbered(lines: Iterable[Line]) -> list[Line]:
    """Number lines from 1, for a format whose file has no lines of its own."""
    return [replace(line, number=number) for number, line in enumerate(lines, 1)]


def cut(lines: Iterable[Line], limit: int = MAX_CHUNK_CHARS) -> list[Chunk]:
    """Split each section into chunks of at most `limit` characters, or more to keep a block of code whole.

    No chunk crosses a heading.
    """
    return [
        Chunk(heading, "\n".join(line.text for line in part), part[0].number, part[-1].number)
        for heading, section in _sections(lines)
        for piece in _pieces(section, limit)
        if (part := _trimmed(piece))
    ]


def _sections(lines: Iterable[Line]) -> Iterator[tuple[str, list[Line]]]:
    path: list[Line] = []
    section: list[Line] = []
    for line in lines:
        if line.level:
            # A title with only subsections under it gets no chunk: it is part of their headings.
            only_title = (
                bool(path) and line.level > path[-1].level and _is_only_title(section, path[-1].title)
            )
            if not only_title:
                yield _heading(path), section
            path = [*(parent for parent in path if parent.level < line.level), line]
            section = []
        section.append(line)
    yield _heading(path), section


def _is_only_title(section: list[Line], title: str) -> bool:
    return re.findall(r"\w+", " ".join(line.text for line in section)) in ([], re.findall(r"\w+", title))


def _heading(path: list[Line]) -> str:
    return " > ".join(" ".join(line.title.split())[:_MAX_TITLE_CHARS] for line in path if line.title.strip())


def _pieces(section: list[Line], limit: int) -> Iterator[list[Line]]:
    """Group lines into chunks, breaking at a blank line outside code where possible."""
    piece: list[Line] = []
    size = boundary = 0
    for unit in _units(section, limit):
        length = _size(unit) - 1
        # A block that needs a chunk of its own takes the sentence that introduces it.
        while piece and size + length > limit and not (length > limit and size <= limit // 4):
            end = boundary or len(piece)
            yield piece[:end]
            piece, boundary = piece[end:], 0
            size = _size(piece)
        piece += unit
        size += length + 1
        if not unit[-1].code and not unit[-1].text.strip() and size > limit // 4:
            boundary = len(piece)
    yield piece


def _units(section: list[Line], limit: int) -> Iterator[list[Line]]:
    """Yield the runs of lines that no chunk may split: a block of code, or of a longer block each command."""
    most = CODE_ALLOWANCE * limit
    for is_code, group in groupby(section, lambda line: line.code):
        block = list(group)
        if is_code and _size(block) <= most:
            yield block
            continue
        for command in _commands(block):
            if (is_code or len(command) > 1) and _size(command) <= most:
                yield command
            else:
                yield from ([part] for line in command for part in _wrapped(line, limit))


def _commands(lines: list[Line]) -> Iterator[list[Line]]:
    """Group the lines that trailing backslashes join into one command."""
    start = 0
    for end, line in enumerate(lines, 1):
        if end == len(lines) or not line.text.rstrip().endswith("\\"):
            yield lines[start:end]
            start = end


def _size(lines: list[Line]) -> int:
    return sum(len(line.text) + 1 for line in lines)


def _wrapped(line: Line, limit: int) -> Iterator[Line]:
    """Split a line that is too long for one chunk, leaving room for a heading in each part."""
    if len(line.text) <= limit:
        yield line
        return
    width = limit * 3 // 4
    start = 0
    while start < len(line.text):
        end = start + width
        if end < len(line.text):
            end = line.text.rfind(" ", start + width // 2, end) + 1 or end
        yield replace(line, text=line.text[start:end])
        start = end


def _trimmed(lines: list[Line]) -> list[Line]:
    filled = [index for index, line in enumerate(lines) if line.text.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
