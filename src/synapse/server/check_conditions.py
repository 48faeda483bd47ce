"""Reads a schedule's request and its answers, with no model: its kind, its verdict and what has changed."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from typing import Literal

Kind = Literal["check", "report"]

HOLDS, CLEAR, FAILING = "holds", "clear", "failing"

_MAX_DIFFERENCE_LINES = 40
_NOTES = "\n\nNotes, which are not compared:\n\n"
_QUESTION = r"is|are|was|were|has|have|does|do|did|can|will|any|anything|anyone|(is|are|has|have|does)n['’]t"
_TELL = r"(?:alert|warn|notify|tell|ping|page|message|e?mail|text|inform|know|check|see)(?: me| us)?"
_IF = r"(?:if|when|whenever|whether|as soon as|(?:every|each|any) ?time)"
_CHECK = re.compile(
    rf"\W*(please\W+)?(({_QUESTION})\b(?! you\b)(?! (a|an|the) (\w+ )?(report|summary|backup|check|review)\b[^?]*$)"
    rf"|.*\b{_TELL} {_IF}\b|(alert|warn|page)( me| us)? (on|of|about|before)\b)",
    re.IGNORECASE,
)
_CHANGES = r"(?:changes?|(?:(?:has|have) (?:been )?|is |are |gets? )?(?:changed|modified|updated|different)|differs?)"
_WATCHES = [
    re.compile(
        rf"(?:please,? |(?:can|could) you )*{form}(?: since (?:the )?last (?:time|check|run))?(?:,? please)?[.?!]*",
        re.IGNORECASE,
    )
    for form in (
        rf"(?:let (?:me|us) )?{_TELL} {_IF} (?:anything (?:in|about) )?(?P<subject>.+?) (?:ever )?{_CHANGES}",
        rf"(?:(?:let (?:me|us) )?{_TELL} (?:of|about|on|to|for|{_IF} there(?:'s| is| are))|watch for|report"
        r"|(?:are|is) there)? ?(?:any |a )?changes? (?:to|in|of) (?P<subject>.+?)",
        r"(?:watch|monitor|check) (?P<subject>.+?) for (?:any )?changes?",
        r"(?:has|have|did) (?P<subject>.+?) (?:been )?(?:changed?|modified)",
        rf"{_IF} (?P<subject>.+?) {_CHANGES},? (?:let (?:me|us) )?{_TELL}",
    )
]
# A subject with one of these is a condition of its own: "the disk is full or the load changes".
_CLAUSE = re.compile(
    r"\b(is|are|has|have|if|when|unless|not|never|no|nothing|stops?)\b|n['’]t\b", re.IGNORECASE
)
# "None of", "No disk is" and "0 disks" say no. "0.5 is the load" does not.
_NO = re.compile(r"\W*(no|false|none|nothing|nope|0(?![.,]?\d|\s*%))\b", re.IGNORECASE)
_YES = re.compile(r"\W*(yes|true)\b", re.IGNORECASE)
_NOT_MEASURED = re.compile(
    r"^\W*no (\w+ ){0,2}(data|idea|way|tools?|access|permission|information|readings?)\b"
    r"|\b(cannot|can['’]t|could not|couldn['’]t|unable to|not able to)( be)? "
    r"(check|measure|determine|tell|verif|read|access|made)"
    r"|\bI (do not|don['’]t) (have|know)\b",
    re.IGNORECASE,
)
_FIELD = re.compile(r"- \*\*[^*\n]+\*\*: (yes|no)$", re.MULTILINE)
_FIGURE = re.compile(
    r"(?<![\w/])[-+]?\d[\d.,:/T-]*\s*"
    r"(%|([kmgtp]i?b?|b|bytes?|ms|s|sec|seconds?|min|minutes?|h|hours?|d|days?|am|pm|z)\b)?",
    re.IGNORECASE,
)


def kind_of(request: str) -> Kind:
    """Classify a request: a yes-or-no question, or one like "tell me when", is a check."""
    return "check" if _CHECK.match(request[:2000]) or watched_subject(request) else "report"


def watched_subject(request: str) -> str | None:
    """Return the X of "tell me when X changes", or None for any other request."""
    line = " ".join(request.split())
    for pattern in _WATCHES if len(line) <= 500 else ():
        if (match := pattern.fullmatch(line)) and not _CLAUSE.search(match["subject"]):
            return match["subject"]
    return None


def condition(answer: str) -> str:
    """Return `holds` or `clear`. For any other answer, return a digest of its words without its figures."""
    if _YES.match(answer):
        return HOLDS
    if _NO.match(answer) and not _NOT_MEASURED.search(answer[:2000].partition("\n")[0]):
        return CLEAR
    if len(verdicts := _FIELD.findall(answer)) == 1:
        return HOLDS if verdicts == ["yes"] else CLEAR
    words = sorted(set(re.findall(r"[\w/]+", _FIGURE.sub(" ", answer).casefold())))
    return "says:" + hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]


def has_verdict(answer: str) -> bool:
    """Return whether an answer says yes or no."""
    return condition(answer) in (HOLDS, CLEAR)


def set_aside(answer: str, notes: Collection[str]) -> str:
    """Move the lines of an answer that are notes to its end, under a heading at which `difference` stops."""
    lines = answer.split("\n")
    facts = "\n".join(line for line in lines if line not in notes).strip("\n")
    found = [line for line in lines if line in notes]
    # An answer that holds the heading itself gets another, since the last one counts.
    return facts + _NOTES + "\n\n".join(found) if found or _NOTES in facts else answer


def difference(before: str, after: str) -> str:
    """List the lines that went, after "- ", and those that came, after "+ ". A new order is no difference."""
    facts = (text.rsplit(_NOTES, 1)[0] for text in (before, after))
    old, new = (Counter(filter(None, map(str.rstrip, text.splitlines()))) for text in facts)
    lines = []
    for sign, changed in (("-", old - new), ("+", new - old)):
        lines += [f"{sign} {line}" for line in changed.elements()][:_MAX_DIFFERENCE_LINES]
        if (more := changed.total() - _MAX_DIFFERENCE_LINES) > 0:
            lines.append(f"{sign} … and {more:,} more lines")
    return "\n".join(lines)
