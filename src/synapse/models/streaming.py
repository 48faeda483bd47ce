"""Filters a streaming reply down to the text that is meant for the user."""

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
    """Extract the text from the JSON proxy's `{"answer": "…"}`, which may be incomplete."""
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
    """Put the prefill before a reply, unless the server already has."""
    if "".join(text.split()).startswith("".join(prefill.split())):
        return text
    return (prefill.rstrip() if text[:1].isspace() else prefill) + text


class TextStreamFilter:
    """Holds back what may be a tool call, until the whole reply says whether it was one."""

    def __init__(
        self, on_text: Callable[[str], None] | None, *, calls: bool, wrapped: bool, prefill: str
    ) -> None:
        self._on_text, self._calls, self._wrapped, self._prefill = on_text, calls, wrapped, prefill
        self._received = ""
        self._emitted = ""
        self._holding = False

    def add(self, piece: str) -> None:
        """Take the next piece of the raw reply."""
        if self._on_text is None or self._holding:
            return
        text = self._received = self._received + piece
        if self._prefill:
            if len("".join(text.split())) >= len(self._prefill):
                self._emit(with_prefill(self._prefill, text))
        elif self._wrapped and _ANSWER.match(text):
            self._emit(unwrap_answer(text) or "")
        elif not self._calls:
            self._emit(text)
        elif opening := OPENING.search(text, len(self._emitted)):
            self._holding = True
            self._emit(text[: opening.start()])
        else:
            unsure = _MAY_OPEN.search(text, max(len(self._emitted), len(text) - _LOOKAHEAD))
            self._emit(text[: unsure.start()] if unsure else text)

    def restart(self) -> None:
        """Start again, after an attempt that broke off."""
        if self._on_text and self._emitted:
            self._on_text("\n\n")
        self._received, self._emitted, self._holding = "", "", False

    def finish(self, text: str) -> None:
        """Emit the part of the final text that was held back."""
        if text.startswith(self._emitted):
            self._emit(text)

    def _emit(self, text: str) -> None:
        if self._on_text and len(text) > len(self._emitted):
            self._on_text(text[len(self._emitted) :])
            self._emitted = text
