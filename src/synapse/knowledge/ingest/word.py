"""Convert a Word document to lines, with its headings and its code marked. Every function here blocks."""

from __future__ import annotations

import io
import re
from typing import Any
from zipfile import BadZipFile, ZipFile

import mammoth

from synapse.knowledge.chunks import Line, renumbered
from synapse.knowledge.html import html_lines
from synapse.knowledge.ingest.listing import Skipped, Unreadable

MAX_XML_BYTES = 30_000_000

_CODE_STYLE = re.compile(
    r"code|preformat|plain text|console|terminal|command|verbatim|macro text", re.IGNORECASE
)
_CODE_FONT = re.compile(r"courier|consol|mono(?!type)|menlo|monaco|code|typewriter", re.IGNORECASE)
_STYLE_MAP = "p.Preformatted => pre:separator('\\n')\np[style-name='Title'] => h1:fresh"
#: Word's non-breaking hyphen becomes "-" and its soft hyphen is dropped, so that copied commands work.
_HYPHENS = {0x2011: "-", 0xAD: None}


def word_lines(data: bytes) -> list[Line]:
    """Read a .docx. Tracked changes count as accepted, and pictures and comments are left out."""
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            size = sum(each.file_size for each in archive.infolist() if "/media/" not in each.filename)
    except BadZipFile:
        raise Unreadable(
            "is damaged, has a password or is in Word's old format. Save it as a plain .docx"
        ) from None
    if size > MAX_XML_BYTES:
        raise Skipped(f"unpacks to more than the limit of {MAX_XML_BYTES:,} bytes, without its pictures")
    converted = mammoth.convert_to_html(
        io.BytesIO(data),
        style_map=_STYLE_MAP,
        include_embedded_style_map=False,
        convert_image=lambda _: [],
        transform_document=mammoth.transforms.paragraph(_mark_code),
    )
    return renumbered(html_lines(converted.value.translate(_HYPHENS).encode(), "text/html; charset=utf-8"))


def _mark_code(paragraph: Any) -> Any:
    """Restyle a paragraph as preformatted if its style, or the font of all of its text, is for code."""
    runs = mammoth.transforms.get_descendants_of_type(paragraph, mammoth.documents.Run)
    worded = [run for run in runs if any(getattr(child, "value", "").strip() for child in run.children)]
    in_code_font = worded and all(
        _CODE_FONT.search(run.font or "") or _CODE_STYLE.search(run.style_name or "") for run in worded
    )
    style = paragraph.style_name or ""
    if _CODE_STYLE.search(style) or (in_code_font and not style.lower().startswith(("heading", "title"))):
        return paragraph.copy(style_id="Preformatted", style_name="Preformatted", numbering=None)
    return paragraph
