"""The settings of the server and its workers."""

from __future__ import annotations

from typing import Literal

from synapse.settings.sections import Section, setting


class ServerSettings(Section):
    """Server"""

    token: str | None = setting("SYNAPSE_TOKEN", secret=True, doc="An admin's bearer token.")
    allowed_hosts: tuple[str, ...] = setting(
        "SYNAPSE_ALLOWED_HOSTS",
        default=(),
        doc="Names by which the server is reached, beside localhost and IP addresses.",
    )
    rate_limit: int = setting(
        "SYNAPSE_RATE_LIMIT",
        default=600,
        minimum=0,
        doc="API requests a minute for each caller below admin. 0: no limit.",
    )
    concurrency: int = setting(
        "SYNAPSE_CONCURRENCY", default=256, minimum=1, doc="Runs that a worker takes at once from each queue."
    )
    worker_timeout: float = setting(
        "SYNAPSE_WORKER_TIMEOUT",
        default=20,
        minimum=2,
        doc="Seconds of silence after which a worker's runs are taken over.",
    )
    shutdown_timeout: float = setting(
        "SYNAPSE_SHUTDOWN_TIMEOUT",
        default=20,
        minimum=0,
        doc="Seconds that calls under way get to finish when a worker stops.",
    )
    approval_hours: float = setting(
        "SYNAPSE_APPROVAL_HOURS", default=168, minimum=0.0001, doc="Hours until an approval expires."
    )
    webhook_url: str | None = setting(
        "SYNAPSE_WEBHOOK_URL", secret=True, doc="Where schedules and investigations report."
    )
    webhook_format: Literal["auto", "slack", "discord", "json"] = setting(
        "SYNAPSE_WEBHOOK_FORMAT", default="auto", doc="The webhook's format. `auto` goes by its URL."
    )
    retention_days: float = setting(
        "SYNAPSE_RETENTION_DAYS", default=90, minimum=0, doc="Days that ended runs are kept. 0: for ever."
    )
    audit_retention_days: float = setting(
        "SYNAPSE_AUDIT_RETENTION_DAYS", default=0, minimum=0, doc="Days of audit log to keep. 0: all of it."
    )
    log_format: Literal["auto", "json", "text"] = setting(
        "SYNAPSE_LOG_FORMAT", default="auto", doc="The server's log. `auto` is text on a terminal, else JSON."
    )
    otlp_endpoint: str | None = setting(
        "SYNAPSE_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        doc="An OpenTelemetry collector's HTTP address, for spans. Needs the `otel` extra.",
    )
