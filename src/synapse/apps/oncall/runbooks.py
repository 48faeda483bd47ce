"""Finds an alert's runbook among the ingested documents."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import Any

from synapse.apps.oncall.repository import Investigation, Runbook
from synapse.core import Context

_SEARCH, _READ = "search_manuals", "read_manual"
_MAX_CHARS = 6000


async def find(context: Context, alert: Investigation) -> Runbook | None:
    """Return the page named by the alert or its `runbook_url`; else one that mentions it; else the nearest."""
    if _SEARCH not in context.gate.registry.tools:
        return None
    link = re.split(r"[/#]", alert.annotations.get("runbook_url", "").partition("?")[0].rstrip("/"))[-1]
    linked = PurePosixPath(link).stem
    symptoms = " ".join(alert.annotations.get(key, "") for key in ("summary", "description", "message"))
    hits: list[dict[str, Any]] = []
    for query in dict.fromkeys(filter(None, (linked, alert.name, f"{alert.name} {symptoms[:500]}".strip()))):
        outcome = await context.call(_SEARCH, {"query": query, "limit": 10})
        hits = outcome.value if outcome.ok else []
        for hit in hits:
            if _squeezed(query) == _squeezed(PurePosixPath(hit["source"]).stem):
                # The whole page is the runbook, whichever of its passages came first.
                return _runbook(
                    {**hit, "citation": hit["source"], "heading": "", "first_line": 1}, exact=True
                )
            if _under(hit, query):
                section = [each for each in hits if each["source"] == hit["source"] and _under(each, query)]
                return _runbook(min(section, key=lambda each: each["first_line"]), exact=True)
    mentions = (hit for hit in hits if re.search(rf"\b{re.escape(alert.name)}\b", hit["text"]))
    return next((_runbook(hit, exact=False) for hit in (*mentions, *hits)), None)


async def text_of(context: Context, runbook: Runbook) -> str:
    """Return the runbook's text for the model. A long page may cover many alerts, so start at the cited passage."""
    outcome = await context.call(_READ, {"source": runbook["source"]})
    if outcome.ok and len(outcome.value["text"]) > _MAX_CHARS and runbook["first_line"] > 1:
        outcome = await context.call(
            _READ, {"source": runbook["source"], "first_line": runbook["first_line"]}
        )
    return str(outcome.value["text"])[:_MAX_CHARS] if outcome.ok else ""


def _under(hit: dict[str, Any], title: str) -> bool:
    return _squeezed(title) in map(_squeezed, re.split(r"\s*[>›]\s*", hit["heading"]))


def _squeezed(title: str) -> str:
    """Normalise a name, so that `node-clock-skew`, `Node Clock Skew` and `NodeClockSkew` are equal."""
    return re.sub(r"[\W_]", "", title).casefold()


def _runbook(hit: dict[str, Any], *, exact: bool) -> Runbook:
    return Runbook(
        citation=hit["citation"],
        source=hit["source"],
        heading=hit["heading"],
        first_line=hit["first_line"],
        exact=exact,
    )
