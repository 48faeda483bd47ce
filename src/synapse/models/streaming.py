"""Passes on the part of a streaming reply that is meant for the user."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from pydantic_core import from_json

from synapse.models.arguments import parse_arguments
from synapse.models.tool_call_parser import OPENING

_ANSWER = re.compile(r'\s*\{\s*"answer"\s*:\s*(")?')
_MAY_OPEN = re.compile(r"[`<\[{]")
#: Enough characters to tell whether a call has begun.
_LOOKAHEAD = 40


def unwrap_answer(text: str) -> str | None:
    """The text of the constrained proxy's `{"answer": "…"}`, however much of it has come."""
    if not (opening := _ANSWER.match(text)):
        return None
    try:
        whole = parse_arguments(text)
        value = whole or (from_json(text, allow_partial="trailing-strings") if opening[1] else {})
    except ValueError:
        return None
    if value.keys() != {"answer"}:
        return "" if opening[1] and not value else None
    answer = value["answer"]
    return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def with_prefill(prefill: str, text: str) -> str:
    """The reply from its start. Some servers give the prefill back, others only what follows it."""
    if "".join(text.split()).startswith("".join(prefill.split())):
        return text
    return (prefill.rstrip() if text[:1].isspace() else prefill) + text


class TextStreamFilter:
    """Holds back what may be a tool call, until the whole reply says whether it was one."""

    def __init__(
        self, on_text: Callable[[str], None] | None, *, calls: bool, wrapped: bool, prefill: str
    ) -> None:
        self._on_text, self._calls, self._wrapped, self._prefill = on_text, calls, wrapped, prefill
        self._heard = ""
        self._said = ""
        self._holding = False

    def add(self, piece: str) -> None:
        """Takes the next piece of the raw reply."""
        if self._on_text is None or self._holding:
            return
        text = self._heard = self._heard + piece
        if self._prefill:
            if len("".join(text.split())) >= len(self._prefill):
                self._say(with_prefill(self._prefill, text))
        elif self._wrapped and _ANSWER.match(text):
            self._say(unwrap_answer(text) or "")
        elif not self._calls:
            self._say(text)
        elif opening := OPENING.search(text, len(self._said)):
            self._holding = True
            self._say(text[: opening.start()])
        else:
            unsure = _MAY_OPEN.search(text, max(len(self._said), len(text) - _LOOKAHEAD))
            self._say(text[: unsure.start()] if unsure else text)

    def restart(self) -> None:
        """The reply broke off and begins again."""
        if self._on_text and self._said:
            self._on_text("\n\n")
        self._heard, self._said, self._holding = "", "", False

    def finish(self, text: str) -> None:
        """Says whatever of the final text is still unsaid."""
        if text.startswith(self._said):
            self._say(text)

    def _say(self, text: str) -> None:
        if self._on_text and len(text) > len(self._said):
            self._on_text(text[len(self._said) :])
            self._said = text
