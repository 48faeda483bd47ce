"""Mark the lines that start a text's sections."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache
from itertools import pairwise, zip_longest
from typing import Any

from synapse.knowledge.chunks import Line

_FRONT_MATTER_LINES = 200
_FRONT_KEY = re.compile(r"([\w-]+)\s*[:=]\s*(.*)")
_LAYOUT_KEY = re.compile(r"title|weight|layout|draft|slug|permalink|toc|(book|sidebar|nav_)\w*")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)|\{#[\w-]+\}")
_RULE = re.compile(r"""([=\-~^"'#*+])\1{2,}\s*""")
_ASCIIDOC = re.compile(r"(={1,6}) +(\S.*)")
_DEFINITION = re.compile(
    r"( {2}| {4}|\t)?(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|abstract|final|async) )*"
    r"(?:(?:def|class|fn|func|fun|function|interface|struct|enum|trait|impl|module|defmodule|sub) +"
    r"(?:\([^()]*\) )?([\w$.-]+)|type (\w+) (?:struct|interface)|(\w+)\(\) *\{|resource \"\w+\" \"([\w-]+)\")"
)
_PREAMBLE = ("@", "#", "//", "/*", "*")


@cache
def _markdown_parser() -> Any:
    from markdown_it import MarkdownIt

    # Without `html`, a heading right under a tag such as <summary> still counts.
    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "text_join"])


def markdown(lines: list[Line]) -> list[Line]:
    """Mark CommonMark headings and code. The front matter's title heads a page that has none of its own."""
    title, front, lines = _front_matter(lines)
    tokens = _markdown_parser().parse("\n".join(line.text for line in lines))
    for token, inline in zip_longest(tokens, tokens[1:]):
        if token.type == "heading_open" and not token.level and inline:
            text = _LINK.sub(r"\1", inline.content[:1000]).replace("`", "").replace("**", "").strip()
            lines[token.map[0]] = replace(lines[token.map[0]], level=int(token.tag[1]), title=text)
        elif token.type in ("fence", "code_block"):
            lines[slice(*token.map)] = [replace(line, code=True) for line in lines[slice(*token.map)]]
    if title and not any(line.level == 1 for line in lines):
        front.insert(0, Line(1, "", 1, title))
    return front + lines


def _front_matter(lines: list[Line]) -> tuple[str, list[Line], list[Line]]:
    """Split a page into its title, its front matter without layout keys, and the rest."""
    texts = [line.text.rstrip() for line in lines[:_FRONT_MATTER_LINES]]
    if texts[0] not in ("---", "+++") or texts[0] not in texts[1:] or not _FRONT_KEY.match(texts[1]):
        return "", [], list(lines)
    end = texts.index(texts[0], 1)
    title, kept = "", []
    for line in lines[1:end]:
        pair = _FRONT_KEY.match(line.text)
        if pair and pair[1] == "title":
            title = pair[2].strip().strip("\"'")
        if not pair or not _LAYOUT_KEY.fullmatch(pair[1]):
            kept.append(line)
    return title, kept, lines[end + 1 :]


def underlined(lines: list[Line]) -> list[Line]:
    """Mark underlined titles, as in reStructuredText. Each new underline character is one level deeper."""
    marked = list(lines)
    styles: list[tuple[str, bool]] = []
    for index, (line, below) in enumerate(pairwise(lines)):
        title, above = line.text.strip(), lines[index - 1].text.strip() if index else ""
        if not _RULE.fullmatch(below.text) or not title or _RULE.fullmatch(title):
            continue
        overlined = above == below.text.strip()
        if (overlined or not above) and len(below.text) >= len(title) - 2:
            if (style := (below.text[0], overlined)) not in styles:
                styles.append(style)
            start = index - overlined
            marked[start] = replace(lines[start], level=styles.index(style) + 1, title=title)
    return marked


def asciidoc(lines: list[Line]) -> list[Line]:
    """Mark headings of the form `== Title`."""
    return [
        replace(line, level=len(found[1]), title=found[2]) if (found := _ASCIIDOC.match(line.text)) else line
        for line in lines
    ]


def code(lines: list[Line]) -> list[Line]:
    """Mark top-level definitions and their members, starting at the comments and decorators above each."""
    marked = list(lines)
    for index, line in enumerate(lines):
        if found := _DEFINITION.match(line.text):
            start = index
            while start and lines[start - 1].text.lstrip().startswith(_PREAMBLE):
                start -= 1
            name = next(filter(None, found.groups()[1:]))
            marked[start] = replace(lines[start], level=2 if found[1] else 1, title=name)
    return marked
