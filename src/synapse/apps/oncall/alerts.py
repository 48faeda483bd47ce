"""Parses alerts as Alertmanager's and Grafana's webhooks send them."""

from __future__ import annotations

import datetime
import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from synapse.core.hostnames import host_of

MAX_ALERTS = 10_000
MAX_LABELS = 100
MAX_LABEL_CHARS = 2000
MAX_ANNOTATION_CHARS = 4000

#: The labels that name an alert's machine, in order of preference.
HOST_LABELS = ("host", "hostname", "node", "nodename", "instance")

_Name = Annotated[str, StringConstraints(max_length=200)]
_SEVERITIES = ("critical", "page", "error", "warning")


class IncomingAlert(BaseModel):
    """One alert of a notification."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    status: Literal["firing", "resolved"] | None = None
    labels: Annotated[dict[_Name, str], Field(min_length=1, max_length=MAX_LABELS)]
    annotations: Annotated[dict[_Name, str] | None, Field(max_length=MAX_LABELS)] = None
    starts_at: Annotated[datetime.datetime | None, Field(alias="startsAt")] = None

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "")[:200] or "Alert"

    @property
    def started(self) -> str:
        """When the alert began, which each reminder repeats. With no start time, it counts as new once an hour."""
        if self.starts_at is None or self.starts_at.year < 1970:
            return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:00:00+00:00")
        return self.starts_at.isoformat(timespec="milliseconds")

    @property
    def id(self) -> str:
        """An id that is the same in every notification of one firing."""
        identity = json.dumps([self.labels, self.started], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:20]


class Notification(BaseModel):
    """The webhook's body. Its other fields are ignored."""

    status: Literal["firing", "resolved"] = "firing"
    alerts: Annotated[list[IncomingAlert], Field(max_length=MAX_ALERTS)]


def urgency(labels: Mapping[str, str]) -> int:
    """Return the alert's priority by its severity. Lower values are investigated first."""
    severity = labels.get("severity", "").casefold()
    return _SEVERITIES.index(severity) if severity in _SEVERITIES else len(_SEVERITIES)


def host_named(labels: Mapping[str, str]) -> str | None:
    """Return the machine that an alert's labels name, if any."""
    return next((host_of(labels[name]) for name in HOST_LABELS if labels.get(name)), None)


def shortened(texts: Mapping[str, str] | None, most: int) -> dict[str, str]:
    """Truncate long values. Rejecting them would lose the whole notification, as Alertmanager does not retry."""
    return {name: text if len(text) <= most else f"{text[:most]}…" for name, text in (texts or {}).items()}
