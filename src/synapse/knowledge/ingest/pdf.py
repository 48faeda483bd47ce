"""Extract a PDF's text. Each page is a section under its bookmarks."""

from __future__ import annotations

import io
import logging
from collections.abc import Iterator
from typing import Any

import pypdf

from synapse.knowledge.chunks import Line
from synapse.knowledge.ingest.listing import Unreadable

MAX_PAGES = 10_000
_PAGE_LEVEL = 7

# pypdf warns of each small fault that it repairs, which would otherwise reach the terminal.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def pdf_lines(data: bytes) -> list[Line]:
    """Return the lines, numbered through the whole document."""
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        if len(reader.pages) > MAX_PAGES:
            raise Unreadable(f"has more than the limit of {MAX_PAGES:,} pages")
        pages = [page.extract_text().splitlines() for page in reader.pages]
        bookmarks: dict[int | None, list[tuple[int, str]]] = {}
        for page, level, title in _bookmarks(reader, reader.outline, 1):
            bookmarks.setdefault(page, []).append((level, title))
    except pypdf.errors.FileNotDecryptedError:
        raise Unreadable("is a PDF that needs a password. Save a copy without one") from None
    except pypdf.errors.PyPdfError as error:
        raise Unreadable(f"is not a whole PDF: {error}") from None
    if not any(text.strip() for texts in pages for text in texts):
        raise Unreadable("is a PDF with no text, as a scan is. Run OCR on it first")
    lines: list[Line] = []
    for index, texts in enumerate(pages):
        for text, level, title in _page(index + 1, texts, bookmarks.get(index, [])):
            lines.append(Line(len(lines) + 1, text, level, title))
    return lines


def _bookmarks(reader: pypdf.PdfReader, outline: Any, level: int) -> Iterator[tuple[int | None, int, str]]:
    for entry in outline:
        if not isinstance(entry, list):
            yield reader.get_destination_page_number(entry), level, str(entry.title or "")
        elif level + 1 < _PAGE_LEVEL:
            yield from _bookmarks(reader, entry, level + 1)


def _page(number: int, texts: list[str], bookmarks: list[tuple[int, str]]) -> Iterator[tuple[str, int, str]]:
    """Return each line's text, level and title. A bookmark starts at the line that ends with its title."""
    marker = ("", _PAGE_LEVEL, f"page {number}")
    squeezed = ["".join(text.split()).casefold() for text in texts]
    start = 0
    for level, title in bookmarks:
        wanted = "".join(title.split()).casefold()
        end = next((at for at in range(start, len(texts)) if squeezed[at].endswith(wanted)), start)
        yield marker
        yield from ((text, 0, "") for text in texts[start:end])
        yield "", level, title
        start = end
    yield marker
    yield from ((text, 0, "") for text in texts[start:])
