"""Convert a file's bytes to lines, with its format's headings marked. Every function here blocks."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from email.message import Message
from pathlib import PurePosixPath

import webencodings

from synapse.knowledge.chunks import Line, plain_lines
from synapse.knowledge.ingest import headings
from synapse.knowledge.ingest.listing import Item, Skipped, Unreadable
from synapse.policy.secrets import has_private_key

MAX_TEXT_BYTES = 20_000_000

_SUFFIXES = {
    "markdown": ".md .markdown .mdx .mdown .mkd",
    "html": ".html .htm .xhtml",
    "pdf": ".pdf",
    "rst": ".rst",
    "asciidoc": ".adoc .asciidoc",
    "code": ".py .pyi .js .jsx .mjs .cjs .ts .tsx .go .rs .java .kt .scala .swift .cs .c .h .cc .cpp .hpp .rb "
    ".php .pl .lua .ex .exs .sh .bash .zsh .ps1 .tf",
    "word": ".docx .docm .dotx",
    "office": ".doc .odt .rtf .pages .ppt .pptx .odp .xls .xlsx .ods .epub",
    "archive": ".zip .tar .gz .tgz .bz2 .xz .zst .7z .rar",
    "prose": ".txt .text",
}
_BY_SUFFIX = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BY_MEDIA_TYPE = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    "application/pdf": "pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "word",
}
_HEADINGS: dict[str, Callable[[list[Line]], list[Line]]] = {
    "markdown": headings.markdown,
    "rst": headings.underlined,
    "prose": headings.underlined,
    "asciidoc": headings.asciidoc,
    "code": headings.code,
}
_STORAGE_FORMAT = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<.*?ac:(?:structured-macro|plain-text-body|layout)\b", re.DOTALL
)
_NOT_TEXT = re.compile(r"\x1b\[[0-9;]*[mK]|\x00")


def format_of(item: Item, data: bytes) -> str:
    """Name a file's format, such as `markdown`, `html`, `pdf`, `word`, `code` or `text`."""
    suffix = PurePosixPath(item.name).suffix.lower()
    # Confluence's exports have names that do not tell their formats.
    if suffix in (".doc", ".mht", ".mhtml") and re.search(
        rb"(?im)^Content-Type: *multipart/related", data[:4000]
    ):
        return "mhtml"
    if suffix == ".xml" and b"<hibernate-generic" in data[:1000]:
        return "confluence"
    if suffix in (".xml", ".txt", ".storage", "") and _STORAGE_FORMAT.match(data[:MAX_TEXT_BYTES]):
        return "html"
    return _BY_MEDIA_TYPE.get(_header(item).get_content_type()) or _BY_SUFFIX.get(suffix, "text")


def read_lines(item: Item, data: bytes, encoding: str) -> list[Line]:
    """Read the lines, or raise `Unreadable`. `encoding` is for text that is not UTF-8 and declares none."""
    kind = format_of(item, data)
    if kind == "office":
        raise Skipped("is an office document. Export it as PDF, .docx, HTML or Markdown")
    if kind == "archive":
        raise Skipped("is an archive. Ingest a ZIP by its own path, or unpack it")
    if kind == "pdf":
        from synapse.knowledge.ingest.pdf import pdf_lines

        lines = pdf_lines(data)
    elif kind == "word":
        from synapse.knowledge.ingest.word import word_lines

        lines = word_lines(data)
    elif kind in ("confluence", "mhtml"):
        from synapse.knowledge.ingest import confluence

        lines = confluence.space_lines(data) if kind == "confluence" else confluence.mhtml_lines(data)
    elif len(data) > MAX_TEXT_BYTES:
        raise Skipped(f"is over the limit of {MAX_TEXT_BYTES:,} bytes for text and HTML")
    elif kind == "html":
        from synapse.knowledge.html import html_lines

        lines = html_lines(data, item.content_type)
    else:
        text = _text(data, _header(item).get_content_charset() or encoding, surely_text=kind != "text")
        lines = _HEADINGS.get(kind, list)(plain_lines(text))
    if has_private_key("\n".join(line.text for line in lines)):
        raise Skipped("holds a private key")
    return lines


def _header(item: Item) -> Message:
    header = Message()
    header["Content-Type"] = item.content_type
    return header


def _text(data: bytes, encoding: str, *, surely_text: bool) -> str:
    # A folder that needs --encoding for its old files has UTF-8 ones too.
    for each in dict.fromkeys(("utf-8", encoding)):
        with contextlib.suppress(UnicodeDecodeError, LookupError):
            text: str = webencodings.decode(data, each, errors="strict")[0]
            # Logs have colour codes, and stray NULs after a crash.
            if text.count("\0") * 20 <= len(text) and (surely_text or "\0" not in text[:1000]):
                return _NOT_TEXT.sub("", text)
    if b"\0" in data and not surely_text:
        raise Skipped("is a binary file")
    other = "utf-16le" if b"\0" in data else "windows-1252"
    raise Unreadable(
        f"is not {encoding.upper()} text. Save it as UTF-8, or give its encoding, as in --encoding {other}"
    )
