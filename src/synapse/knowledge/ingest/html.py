"""The readable text of an HTML page, with its headings and the lines of the file where each part starts."""

from __future__ import annotations

from typing import Any

import lxml.etree
import lxml.html
from w3lib.encoding import html_to_unicode

from synapse.knowledge.chunks import Line
from synapse.knowledge.ingest.listing import Unreadable

_FURNITURE = (
    "//script | //style | //noscript | //template | //svg | //nav | //button | //select | //body/footer"
    " | //*[@hidden or @role='navigation' or @role='search' or @role='contentinfo']"
    " | //a[contains(@class, 'headerlink') or contains(@class, 'hash-link')]"
)
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_PARAGRAPHS = {*_LEVELS, "p", "pre", "ul", "ol", "dl", "table", "blockquote", "section", "article", "details"}
_BLOCKS = {*_PARAGRAPHS, "div", "li", "tr", "dt", "dd", "br", "hr", "summary", "caption", "header", "footer"}


def html_lines(data: bytes, content_type: str) -> list[Line]:
    """The page's main content, without navigation or scripts. Its `<title>` heads a page with no `<h1>`."""
    text = html_to_unicode(content_type, data)[1]
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        page = lxml.html.document_fromstring(text.encode(), parser)
    except lxml.etree.ParserError:
        return []
    if fatal := parser.error_log.filter_from_fatals():
        raise Unreadable(f"is HTML that cannot be read to its end: {fatal[0].message.strip()}")
    furniture = set(page.xpath(_FURNITURE))
    main = page.xpath("//main | //*[@role='main']") or page.xpath("//body") or [page]
    lines = _Reader(furniture).read(main[0])
    if not any(line.level == 1 for line in lines):
        lines.insert(0, Line(1, "", 1, page.findtext("head/title") or ""))
    return lines


class _Reader:
    def __init__(self, furniture: set[Any]) -> None:
        self._furniture = furniture
        self._lines: list[Line] = []
        self._parts: list[str] = []
        self._start = self._here = 1
        self._level = self._preformatted = self._cells = 0

    def read(self, root: Any) -> list[Line]:
        walk = lxml.etree.iterwalk(root, ("start", "end"))
        for event, element in walk:
            if event == "start":
                self._here = max(self._here, element.sourceline or 0)
            if element not in self._furniture:
                self._edge(element.tag, opening=event == "start")
                if event == "start":
                    self._add(element.text)
            elif event == "start":
                walk.skip_subtree()
            if event == "end" and element is not root:
                self._add(element.tail)
        self._flush()
        return self._lines

    def _edge(self, tag: str, *, opening: bool) -> None:
        in_heading = self._level and tag not in _LEVELS
        if tag in ("td", "th"):
            self._cells += 1 if opening else -1
            self._parts += [" | "] * (opening and bool(self._parts))
        elif tag in _BLOCKS and (in_heading or (self._cells and tag in ("p", "div", "br"))):
            self._parts += [" "] * bool(self._parts)
        elif tag in _BLOCKS:
            self._flush()
            if tag in _PARAGRAPHS and self._lines and self._lines[-1].text:
                self._lines.append(Line(self._lines[-1].number, ""))
            self._level = _LEVELS.get(tag, 0) * opening
            self._preformatted += (tag == "pre") * (1 if opening else -1)

    def _add(self, text: str | None) -> None:
        if text and (self._parts or text.strip()):
            if not self._parts:
                lead = "" if self._preformatted else text[: len(text) - len(text.lstrip())]
                self._start = self._here + lead.count("\n")
            self._parts.append(text)
        self._here += (text or "").count("\n")

    def _flush(self) -> None:
        text, self._parts = "".join(self._parts), []
        if self._preformatted:
            self._lines += [Line(self._start + n, line) for n, line in enumerate(text.splitlines())]
        elif text := " ".join(text.split()):
            self._lines.append(Line(self._start, text, self._level, text if self._level else ""))
