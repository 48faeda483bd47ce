"""Split a document into chunks that follow its headings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

#: About as much as the default embedder reads.
MAX_CHUNK_CHARS = 1000
_MAX_TITLE_CHARS = 150


@dataclass(frozen=True, slots=True)
class Line:
    """A line of a document. One with a `level` starts a section called `title`; 1 is the outermost."""

    number: int
    text: str
    level: int = 0
    title: str = ""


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


def cut(lines: Iterable[Line], limit: int = MAX_CHUNK_CHARS) -> list[Chunk]:
    """Split each section into chunks of at most `limit` characters. No chunk crosses a heading."""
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
    """Group lines into chunks, breaking at a blank line outside a code fence where possible."""
    piece: list[Line] = []
    size = boundary = 0
    fenced = False
    for line in (part for whole in section for part in _wrapped(whole, limit)):
        while size + len(line.text) > limit:
            end = boundary or len(piece)
            yield piece[:end]
            piece, boundary = piece[end:], 0
            size = sum(len(kept.text) + 1 for kept in piece)
        piece.append(line)
        size += len(line.text) + 1
        fenced ^= line.text.lstrip().startswith(("```", "~~~"))
        if not fenced and not line.text.strip() and size > limit // 4:
            boundary = len(piece)
    yield piece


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
