"""Escapes text for Discord, and splits it into messages."""

from __future__ import annotations

import re

MESSAGE_CHARS = 2000
MAX_MESSAGES = 10

_PINGS = re.compile(r"@(?=everyone|here|&\d)")
_MARKUP = re.compile(r"[\\*_~`|<\[\]]|^\s*[#>-]", re.MULTILINE)
_FENCE = re.compile(r"(`{3,20})([\w+#-]{0,20}$)?")
#: Kept free in each message, for a fence that is closed at its end and the note on the last.
_SPARE = 90


def defuse(text: str) -> str:
    """Break @everyone, @here and role mentions, so that they do not look like pings. None can ping anyway."""
    return _PINGS.sub("@\u200b", text.encode(errors="replace").decode())


def escape(text: str) -> str:
    """Escape text so that it shows with no formatting, link or mention."""
    return defuse(_MARKUP.sub(lambda match: f"{match[0][:-1]}\\{match[0][-1]}", text))


def fenced(text: str) -> str:
    """Put text in a code block that it cannot end."""
    return "```\n" + text.replace("``", "`\u200b`\u200b") + "\n```"


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def split(text: str, most: int = MAX_MESSAGES) -> list[str]:
    """Split Markdown into messages. A code block that spans two is closed in one and opened again in the next."""
    rest, opening = defuse(text).strip(), ""
    messages: list[str] = []
    while rest.strip():
        if len(opening) + len(rest) <= MESSAGE_CHARS:
            return [*messages, opening + rest]
        end = _break_before(rest, MESSAGE_CHARS - _SPARE - len(opening))
        part, rest = opening + rest[:end], rest[end:].removeprefix("\n")
        opening = _open_fence(part)
        marks = opening.rstrip("\n")[: opening.count("`")]
        if part.strip():
            messages.append(f"{part}\n{marks}" if opening else part)
        if len(messages) == most and rest.strip():
            messages[-1] += f"\n({len(rest):,} more characters are left out.)"
            break
    return messages


def _break_before(text: str, limit: int) -> int:
    """Return where to split: at a line break, else at a space, else at the limit, but never inside a fence."""
    for separator in ("\n", " "):
        if (index := text.rfind(separator, limit // 2, limit)) > 0:
            return index
    return len(text[:limit].rstrip("`")) or limit


def _open_fence(text: str) -> str:
    """Return the line that opened the code block in which the text ends, if it ends in one."""
    marks = language = ""
    for line in text.split("\n"):
        for match in _FENCE.finditer(line.rstrip()):
            if not marks:
                marks, language = match[1], match[2] or ""
            elif len(match[1]) >= len(marks):
                marks = ""
    return f"{marks}{language}\n" if marks else ""
