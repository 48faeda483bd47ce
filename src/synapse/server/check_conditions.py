"""Tells a check from a report, and reads whether a check's condition holds. No model is asked."""

from __future__ import annotations

import hashlib
import re
from typing import Literal

HOLDS, CLEAR, FAILING = "holds", "clear", "failing"

_QUESTION = r"is|are|was|were|has|have|does|do|did|can|will|any|anything|anyone|(is|are|has|have|does)n['’]t"
_CHECK = re.compile(
    rf"\W*(please\W+)?(({_QUESTION})\b(?! you\b)(?! (a|an|the) (\w+ )?(report|summary|backup|check|review)\b[^?]*$)"
    r"|.*\b(alert|warn|notify|tell|ping|page|know|check|see)( me| us)? (if|when|whenever|whether)\b)",
    re.IGNORECASE,
)
# "None of", "No disk is" and "0 disks" say no. "0.5 is the load" does not.
_NO = re.compile(r"\W*(no|false|none|nothing|nope|0(?![.,]?\d|\s*%))\b", re.IGNORECASE)
_YES = re.compile(r"\W*(yes|true)\b", re.IGNORECASE)
_FIELD = re.compile(r"- \*\*[^*\n]+\*\*: (yes|no)$", re.MULTILINE)
_FIGURE = re.compile(
    r"(?<![\w/])[-+]?\d[\d.,:/T-]*\s*"
    r"(%|([kmgtp]i?b?|b|bytes?|ms|s|sec|seconds?|min|minutes?|h|hours?|d|days?|am|pm|z)\b)?",
    re.IGNORECASE,
)


def kind_of(request: str) -> Literal["check", "report"]:
    """Classify a request: a yes-or-no question, or one that starts like "tell me when", is a check."""
    return "check" if _CHECK.match(request[:2000]) else "report"


def condition(answer: str) -> str:
    """Return `holds` or `clear`. For an answer that says neither, a digest of its words without its figures."""
    if _NO.match(answer) or not answer.strip():
        return CLEAR
    if _YES.match(answer):
        return HOLDS
    if len(verdicts := _FIELD.findall(answer)) == 1:
        return HOLDS if verdicts == ["yes"] else CLEAR
    words = sorted(set(re.findall(r"[\w/]+", _FIGURE.sub(" ", answer).casefold())))
    return "says:" + hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]
