"""Convert Confluence's XML and Word exports to lines. Every function here blocks."""

from __future__ import annotations

import email
import email.policy
import io
import re
from dataclasses import replace
from xml.etree.ElementTree import ParseError, iterparse

from synapse.knowledge.chunks import Line, renumbered
from synapse.knowledge.html import html_lines
from synapse.knowledge.ingest.listing import Unreadable

_UTF8_HTML = "text/html; charset=utf-8"
#: A page's own CDATA sections sit inside the export's, so the export writes their ends with a space.
_NESTED_CDATA_END = re.compile(r"\]\] >(?=\s*</ac:)|\]\] >(?=<!\[CDATA\[)")


def space_lines(data: bytes) -> list[Line]:
    """Read a space export's `entities.xml`: each current page under its title, without drafts or old versions."""
    titles: dict[str, str] = {}
    bodies: dict[str, str] = {}
    try:
        for _, element in iterparse(io.BytesIO(data)):
            if element.tag != "object":
                continue
            fields = {field.get("name"): field for field in element.findall("property")}
            text = {name: field.text or "" for name, field in fields.items()}
            if element.get("class") == "BodyContent" and "content" in fields:
                bodies[fields["content"].findtext("id", "")] = text.get("body", "")
            elif element.get("class") in ("Page", "BlogPost"):
                is_old = "originalVersion" in fields or text.get("originalVersionId", "").strip()
                if text.get("contentStatus", "current") == "current" and not is_old:
                    titles[element.findtext("id", "")] = text.get("title", "")
            element.clear()
    except ParseError as error:
        raise Unreadable(f"is not well-formed XML: {error}. Export the space again, or as HTML") from None
    lines = []
    for page, title in titles.items():
        body = html_lines(_NESTED_CDATA_END.sub("]]>", bodies.get(page, "")).encode(), _UTF8_HTML)
        lines.append(Line(0, title, 1, title))
        lines += [
            replace(line, level=line.level + bool(line.level)) for line in body if line.text or not line.level
        ]
    return renumbered(lines)


def mhtml_lines(data: bytes) -> list[Line]:
    """Read a page in a MIME message, which is what "Export to Word" writes under the name .doc."""
    page = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default).get_body(
        ("html",)
    )
    html = page.get_payload(decode=True) if page else None
    if page is None or not isinstance(html, bytes):
        raise Unreadable("has no HTML page in it")
    return renumbered(html_lines(html, str(page["Content-Type"])))
