"""Extract the main content of an HTML page: as numbered lines for ingest, or as Markdown for `web_fetch`."""

from __future__ import annotations

import contextlib
import re
import warnings
from html import escape, unescape
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.element import NavigableString, PageElement
from w3lib.encoding import html_to_unicode

from synapse.knowledge.chunks import Line

_BOILERPLATE_TAGS = {"title", "script", "style", "noscript", "template", "svg", "nav", "button", "select"}
#: The settings of Confluence's macros and tasks, in its storage format.
_BOILERPLATE_TAGS |= {"ac:parameter", "ac:placeholder", "ac:task-id", "ac:task-uuid", "ac:task-status"}
_BOILERPLATE_ROLES = ("navigation", "search", "contentinfo")
_LEVELS = {f"h{level}": level for level in range(1, 7)}
#: Confluence exports a code block as CDATA inside this element.
_PREFORMATTED = {"pre", "ac:plain-text-body"}
_PARAGRAPHS = {*_LEVELS, *_PREFORMATTED, *"p ul ol dl table blockquote section article details".split()}  # noqa: SIM905
_BLOCKS = {*_PARAGRAPHS, "div", "li", "tr", "dt", "dd", "br", "hr", "summary", "caption", "header", "footer"}
_BLOCKS |= {"ac:task", "ac:rich-text-body"}
#: Older Confluence versions export a code block as a script, with its text escaped inside CDATA.
_HIGHLIGHTER_SCRIPT = re.compile(
    r"<script\b[^<>]*\btype=.?syntaxhighlighter[^<>]*>(?:<!\[CDATA\[)?(.*?)(?:(?:\]\]>\s*)?</script>|\Z)",
    re.DOTALL | re.IGNORECASE,
)
#: Scripts and comments are matched too, so that a CDATA marker inside one is left alone.
_CDATA = re.compile(
    r"<script\b.*?(?:</script>|\Z)|<!--.*?(?:-->|\Z)|<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL | re.IGNORECASE
)

warnings.filterwarnings("ignore", category=UnusualUsageWarning)


def html_lines(data: bytes, content_type: str) -> list[Line]:
    """Return the main content, with headings and source line numbers. `<title>` heads a page with no `<h1>`."""
    title, main = _main_content(data, content_type)
    lines = _LineReader().read(main)
    return lines if any(line.level == 1 for line in lines) else [Line(1, "", 1, title), *lines]


def html_markdown(data: bytes, content_type: str, url: str) -> str:
    """Return the main content as Markdown, with its links made absolute."""
    from markdownify import MarkdownConverter

    title, main = _main_content(data, content_type)
    for link in main.find_all("a", href=True):
        with contextlib.suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(heading_style="ATX", bullets="-", strip=["img"], escape_underscores=False)
    try:
        text = converter.convert_soup(main)
    except RecursionError:  # Thousands of tags that were never closed.
        text = "\n".join(line.text for line in _LineReader().read(main))
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return f"# {title}\n\n{text}" if title and text and not text.startswith("# ") else text


def _main_content(data: bytes, content_type: str) -> tuple[str, Tag]:
    """Parse a page. Return its title, and its main element without scripts or navigation."""
    text = re.sub(r"\r\n?", "\n", html_to_unicode(content_type, data)[1])
    text = _HIGHLIGHTER_SCRIPT.sub(lambda match: f"<pre>{escape(unescape(match[1]))}</pre>", text)
    # An HTML parser may end a CDATA section at its first ">", or drop it as a comment.
    text = _CDATA.sub(lambda match: match[0] if match[1] is None else escape(match[1]), text)
    # Whitespace is kept everywhere, because line numbers are counted from it.
    page = BeautifulSoup(text, "html.parser", preserve_whitespace_tags={BeautifulSoup.ROOT_TAG_NAME})
    title = " ".join(page.title.get_text().split()) if page.title else ""
    tags = page.find_all(True)
    main = next((tag for tag in tags if tag.name == "main" or tag.get("role") == "main"), page)
    for tag in filter(_is_boilerplate, tags):
        tag.clear()
    for link in page.find_all("ac:link"):
        if not link.get_text().strip() and (target := link.find("ri:page")):
            link.append(str(target.get("ri:content-title", "")))
    return title, main


def _is_boilerplate(tag: Tag) -> bool:
    if tag.name == "a" and re.search("headerlink|hash-link", str(tag.get("class"))):
        return True
    if tag.name == "ac:parameter" and tag.get("ac:name") == "title":
        return False
    if tag.get("id") == "breadcrumb-section":
        return True
    if tag.name == "footer" and tag.parent and tag.parent.name == "body":
        return True
    # HTML lets these leave out their end tags, and the parser then nests their visible siblings in them.
    hidden = tag.has_attr("hidden") and not (tag.name in ("p", "li", "tr", "td") and tag.find(tag.name))
    return tag.name in _BOILERPLATE_TAGS or tag.get("role") in _BOILERPLATE_ROLES or hidden


class _LineReader:
    """Turns an element into one line for each block, table row or line of preformatted text."""

    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._parts: list[str] = []
        self._start = self._here = 1
        self._level = self._preformatted = 0
        self._in_cell = self._cell_has_text = self._cell_line_ended = False

    def read(self, root: Tag) -> list[Line]:
        # A stack, because unclosed tags nest deeper than recursion allows. A name stands for an end tag.
        pending: list[PageElement | str] = [root]
        while pending:
            node = pending.pop()
            if isinstance(node, Tag):
                self._here = max(self._here, node.sourceline or 0)
                self._edge(node.name, opening=True)
                pending += [node.name, *reversed(node.contents)]
            elif type(node) is NavigableString:
                self._add(str(node))
            elif type(node) is str:
                self._edge(node, opening=False)
        self._flush()
        return self._lines

    def _edge(self, tag: str, *, opening: bool) -> None:
        in_heading = self._level and tag not in _LEVELS
        if tag in ("td", "th"):
            self._in_cell, self._cell_has_text, self._cell_line_ended = opening, False, False
            self._parts += [" | "] * (opening and bool(self._parts))
        elif tag in _BLOCKS and in_heading:
            self._parts += [" "] * bool(self._parts)
        elif tag in ("p", "div", "br") and self._in_cell and not self._preformatted:
            # A row stays on one line unless a cell has several, which may be separate commands.
            self._cell_line_ended = self._cell_has_text
        elif tag in _BLOCKS:
            self._flush()
            if tag in _PARAGRAPHS and self._lines and self._lines[-1].text:
                self._lines.append(Line(self._lines[-1].number, ""))
            self._level = _LEVELS.get(tag, 0) * opening
            self._preformatted += (tag in _PREFORMATTED) * (1 if opening else -1)

    def _add(self, text: str) -> None:
        if self._in_cell and text.strip():
            if self._cell_line_ended:
                self._flush()
            self._cell_has_text, self._cell_line_ended = True, False
        if self._parts or text.strip() or (self._preformatted and "\n" not in text):
            if not self._parts:
                lead = "" if self._preformatted else text[: len(text) - len(text.lstrip())]
                self._start = self._here + lead.count("\n")
            self._parts.append(text)
        self._here += text.count("\n")

    def _flush(self) -> None:
        text, self._parts, self._cell_line_ended = "".join(self._parts), [], False
        if self._preformatted:
            lines = text.replace("\xa0", " ").splitlines()
            self._lines += [Line(self._start + n, line, code=True) for n, line in enumerate(lines)]
        elif text := " ".join(text.split()):
            self._lines.append(Line(self._start, text, self._level, text if self._level else ""))
