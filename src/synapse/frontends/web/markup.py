"""Renders Markdown and code as HTML that is safe to put in the page."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from html import escape
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer, inherit
from pygments.lexers import get_lexer_by_name
from pygments.lexers.diff import DiffLexer
from pygments.token import Generic
from pygments.util import ClassNotFound

#: Longer texts are shown whole, but plain.
MAX_MARKDOWN_CHARS = 200_000
MAX_COLOURED_CHARS = 50_000

_FORMATTER = HtmlFormatter(nowrap=True, classprefix="t-")
_CLEANER = nh3.Cleaner(
    tags={
        *("p", "br", "hr", "em", "strong", "s", "a", "code", "pre", "span", "blockquote", "ul", "ol", "li"),
        *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
    },
    attributes={
        "a": {"href"},
        "ol": {"start"},
        **{tag: {"class"} for tag in ("code", "span", "th", "td")},
    },
    set_tag_attribute_values={"a": {"target": "_blank"}},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
)


def code(text: str, language: str) -> str:
    """Highlight code, and return the inner HTML of a `<code>` element with a class on each token."""
    lexer = _lexer(language.lower()[:40]) if len(text) <= MAX_COLOURED_CHARS else None
    if lexer is None:
        return escape(text)
    html: str = highlight(text, lexer, _FORMATTER)
    return html if text.endswith("\n") else html.removesuffix("\n")


def markdown(text: str) -> str:
    """Render Markdown as HTML. Raw HTML is escaped, and an image becomes a link to it."""
    if len(text) > MAX_MARKDOWN_CHARS:
        return f"<pre><code>{escape(text)}</code></pre>"
    return _CLEANER.clean(_PARSER.render(text))


class _DiffLexer(DiffLexer):
    """A diff lexer that treats the `---` and `+++` file names as a heading, and not as changed lines."""

    tokens = {"root": [(r"--- .*\n\+\+\+ .*\n", Generic.Heading), inherit]}  # noqa: RUF012


@functools.lru_cache(256)
def _lexer(language: str) -> Lexer | None:
    if language == "diff":
        return _DiffLexer(stripnl=False)
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    address = str(tokens[index].attrs["src"])
    return f'<a href="{escape(address)}">[image: {escape(tokens[index].content or address)}]</a>'


def _cell(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Align a table cell with a class, because the content security policy forbids inline `style`."""
    side = str(tokens[index].attrs.get("style", "left")).removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{side}">'


_PARSER = MarkdownIt(
    "commonmark", {"html": False, "breaks": True, "highlight": lambda text, name, _: code(text, name)}
).enable(["strikethrough", "table"])
_PARSER.add_render_rule("image", _image)
_PARSER.add_render_rule("th_open", _cell)
_PARSER.add_render_rule("td_open", _cell)
