"""Reads stored investigations, and formats their reports for a webhook."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from synapse.core.approvals import show_call
from synapse.errors import NotFound
from synapse.store.tables.oncall import investigations

#: `skipped` is an alert that resolved before its turn came.
Status = Literal["queued", "running", "waiting", "done", "incomplete", "error", "skipped"]

_EVIDENCE_LINES = 10


class Evidence(TypedDict):
    """A call that read something. `host` is the machine that its result names."""

    tool: str
    arguments: dict[str, Any]
    status: str
    value: Any
    host: str | None


class Runbook(TypedDict):
    """An alert's runbook. `exact` is false for the nearest page, used when none names the alert."""

    citation: str
    source: str
    heading: str
    first_line: int
    exact: bool


class Action(TypedDict):
    """A fix. `status` is `proposed` while it waits, `withdrawn` if it never ran, or else how its call ended."""

    tool: str
    arguments: dict[str, Any]
    reason: str
    status: str
    result: str


@dataclass(frozen=True)
class Investigation:
    """An alert and the report on it. `id` is also its run's."""

    id: str
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    host: str | None
    started_at: str
    created_at: float
    status: Status = "queued"
    resolved_at: float | None = None
    finding: str = ""
    runbook: Runbook | None = None
    action: Action | None = None
    function: str | None = None
    model_calls: int = 0
    error: str | None = None
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def title(self) -> str:
        place = self.labels.get("pod") or self.labels.get("instance") or self.host
        return " ".join((f"{self.name} on {place}" if place else self.name).split())[:300]

    @property
    def arguments(self) -> dict[str, str]:
        """The values that a function may take as arguments: the labels, and the machine's bare name as `host`."""
        return {**({"host": self.host} if self.host else {}), **self.labels}


#: Every column but the evidence, which is large.
BRIEF = sa.select(*(investigations.c[item.name] for item in fields(Investigation) if item.name != "evidence"))


def load(connection: sa.Connection, run_id: str) -> Investigation:
    row = connection.execute(investigations.select().where(investigations.c.id == run_id)).first()
    if row is None:
        raise NotFound(f"There is no investigation {run_id}.")
    return Investigation(**row._mapping)


def change(connection: sa.Connection, run_id: str, **values: Any) -> None:
    connection.execute(investigations.update().where(investigations.c.id == run_id).values(values))


def report_text(found: Investigation, approval_id: str | None = None) -> str:
    """Format the report as Markdown. Evidence comes last, so that a chat service's length limit cuts only that."""
    parts = [f"**{found.title}**", found.finding or found.annotations.get("summary", "")]
    if found.error:
        parts.append(f"The investigation did not finish: {found.error}")
    if found.action:
        parts.append(action_text(found.action, approval_id))
    if found.runbook:
        parts.append(
            f"{'Runbook' if found.runbook['exact'] else 'Nearest runbook'}: {found.runbook['citation']}"
        )
    elif url := found.annotations.get("runbook_url"):
        parts.append(f"Runbook: {url}")
    if found.evidence:
        parts.append("\n".join(["Evidence:", *map(_evidence_line, found.evidence[:_EVIDENCE_LINES])]))
    by = f"{found.function}, " if found.function else ""
    parts.append(f"Run {found.id}: {by}model calls: {found.model_calls}.")
    return "\n\n".join(filter(None, parts))


def action_text(action: Action, approval_id: str | None = None) -> str:
    call = _code(show_call(action["tool"], action["arguments"]), 500)
    if approval_id:
        return f"Proposed action: {call} {action['reason']}\nTo allow it: `synapse approvals approve {approval_id}`"
    endings = {
        "ok": "was done",
        "declined": "was declined",
        "withdrawn": "was withdrawn",
        "unknown": "was cut off",
    }
    result = "" if action["status"] == "declined" else action["result"]
    return f"Action {call} {endings.get(action['status'], 'did not succeed')}. {result}".strip()


def _evidence_line(evidence: Evidence) -> str:
    value = evidence["value"]
    if isinstance(value, dict) and value.get("kind") == "series":
        value = (
            "; ".join(f"{s['min']} to {s['max']}, last {s['last']}" for s in value["series"]) or "no series"
        )
    elif isinstance(value, dict) and evidence["tool"] == "prometheus_query":
        value = [sample["value"] for sample in value["results"]]
    elif isinstance(value, dict) and evidence["tool"] == "prometheus_rules":
        value = "; ".join(rule["query"] for rule in value["rules"])
    elif isinstance(value, dict):
        value = value.get("stdout") or value.get("lines") or value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"- {_code(show_call(evidence['tool'], evidence['arguments']), 200)}: {_code(text, 200)}"


def _code(text: str, most: int) -> str:
    """Format text as one line of inline code, so that Markdown in it is not rendered."""
    text = " ".join(text.replace("`", "'").split()) or "nothing"
    return f"`{text[:most]}{'…' * (len(text) > most)}`"
