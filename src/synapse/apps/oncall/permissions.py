"""Decides which caller an investigation runs as, which tools it may use, and on which machine."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection

from synapse.app import Synapse
from synapse.apps.oncall.repository import Investigation
from synapse.apps.oncall.settings import AlertSettings
from synapse.cartridges import datasources
from synapse.core import Caller, RunRequest
from synapse.core.hostnames import host_of

#: A requester, so that a function learned from an alert's untrusted text never runs for a person.
CALLER = Caller("synapse:alerts", "requester", "alerts")

_TOOLS = (
    *("alerts", "prometheus", "alertmanager", "knowledge", "kubernetes", "ssh", "system", "docker"),
    *datasources.KINDS,
)
#: An alert's text could point these at any address.
_WITHHELD = ("check_http", "check_tls_certificate")


def machine_for(synapse: Synapse, host: str | None, workers: Collection[str]) -> str | None:
    """Return Synapse's name for an alert's host, if that is this machine or a worker's."""
    if not host:
        return None
    settings = synapse.settings
    if _is_loopback(host):  # To an alert, localhost is the machine that Prometheus runs on.
        return settings.host if _is_loopback(host_of(settings.get("PROMETHEUS_URL") or "")) else None
    return next((name for name in (settings.host, *workers) if name.casefold() == host), None)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def run_for(synapse: Synapse, alert: Investigation, machine: str | None) -> RunRequest:
    """Build an investigation's run. A machine's own tools are offered only if the alert is about that machine."""
    chosen = synapse.settings.section(AlertSettings).tools
    away = [name for name in _WITHHELD if name not in chosen]
    if machine is None:
        away += [tool.name for tool in synapse.registry.tools.values() if tool.place != "anywhere"]
        away += ["system", "docker"]  # Another worker may have tools that this one lacks.
    tools = (*_TOOLS, *chosen, *(f"!{name}" for name in away))
    return RunRequest(
        f"Investigate {alert.title}", CALLER, alert.id, tools=tools, granted=True, confirm_writes=True
    )
