"""Classifies a request by type of task, so that each type can have its own model."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

GENERAL = "general"

_MAKE = r"(write|add|create|generate|implement|build|make|need|improve|increase|extend)"
_CODE = (
    r"(functions?|methods?|class(es)?|modules?|scripts?|endpoints?|components?|features?|api|cli|parser|"
    r"handlers?|migrations?|programs?|code|flag|option|support|page|app|library|wrapper|decorator|query)"
)
#: For each type, its cues with their weights. A cue at the start of the request is its verb.
_CUES: dict[str, dict[str, float]] = {
    "architect": {
        r"^(design|architect|plan|propose|outline|sketch)\b": 3,
        r"\b(architect\w*|system design|high.level design|design (doc|a|an|the)|data model|rfc|adr)\b": 2,
        r"\bhow (should|would) (i|we|you) (structure|organi[sz]e|design|split|model|scale)\b": 3,
        r"\b(trade.?offs?|pros and cons|scalab\w+|microservices?|monolith|roadmap|schema)\b": 1,
    },
    "codegen": {
        r"^(implement|refactor|scaffold|port|rewrite|code)\b": 3,
        rf"\b{_MAKE}\b.{{0,60}}\b{_CODE}\b": 2,
        rf"^({_MAKE}|rename|convert|extract)\b|\b(implement|refactor)\b": 1,
    },
    "fix": {
        r"^(fix|debug|repair|resolve|patch|troubleshoot)\b": 4,
        r"\b(fix|debug|traceback|stack ?trace|segfault|regression)\b|\w(error|exception)\b": 2,
        r"\b(bugs?|broken|crash\w*|fail(s|ing)|throws?|hangs|leak\w*|(not|n't) work\w*)\b": 1.5,
        r"\b(errors?|exceptions?|wrong)\b": 1,
    },
    "review": {
        r"^(review|audit|critique|proofread|assess)\b": 4,
        r"\b(review|look over|feedback on|code smells?|code quality|second opinion)\b": 2,
        r"\b(check|inspect|analy[sz]e)\b.{0,60}\b(code|diff|changes|patch|commit|bugs)\b": 2,
        r"\b(pull request|pr|diff|vulnerabilit\w+|best practices?|idiomatic)\b": 1,
    },
    "test": {
        rf"\b({_MAKE}|run)\b( \S+){{0,4}} (tests?|specs|coverage)\b": 4,
        r"^test\b": 3,
        r"\b((unit|integration|e2e|end.to.end|regression) tests?|test (cases?|suite)|pytest|jest|coverage)\b": 1.5,
        r"\b(tests?|testing)\b": 0.5,
    },
}
TASK_TYPES = tuple(_CUES)

_COURTESY = re.compile(r"^\W*((please|now|(can|could|would) you|help me|let's|i (want|need)( you)? to),? )*")
#: A request whose best score is below this is `general`.
_MIN_SCORE = 1.5
#: Only this many characters are read, since the task comes before any pasted logs and code.
_READ_CHARS = 600


@dataclass(frozen=True)
class Route:
    """The model chosen for a request. `note` says why a configured one could not be used."""

    type: str
    confidence: float
    model: str | None
    provider: str | None
    note: str = ""


@cache
def _patterns() -> dict[str, list[tuple[re.Pattern[str], float]]]:
    return {kind: [(re.compile(cue), weight) for cue, weight in cues.items()] for kind, cues in _CUES.items()}


def classify(request: str) -> tuple[str, float]:
    """Return the type of task, and its share of the total score from 0 to 1."""
    text = _COURTESY.sub("", " ".join(request[:_READ_CHARS].lower().split()))
    scores = {kind: sum(w for cue, w in cues if cue.search(text)) for kind, cues in _patterns().items()}
    best = max(scores, key=scores.__getitem__)
    total = 1 + sum(scores.values())
    return (
        (best, round(scores[best] / total, 2))
        if scores[best] >= _MIN_SCORE
        else (GENERAL, round(1 / total, 2))
    )
