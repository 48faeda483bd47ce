"""Metrics, targets and rules from Prometheus; alerts and silences from Alertmanager."""

from pathlib import Path

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.prometheus.settings import PrometheusSettings
from synapse.core import Cartridge

_HERE = Path(__file__).parent


def load(services: CartridgeDeps) -> list[Cartridge]:
    settings = services.settings.section(PrometheusSettings)
    if not settings.url and not settings.alertmanager_url:
        return []
    from synapse.cartridges.prometheus.alertmanager import alertmanager_cartridge
    from synapse.cartridges.prometheus.client import Client
    from synapse.cartridges.prometheus.metrics import Metrics
    from synapse.cartridges.prometheus.status import Status

    loaded, alertmanager = [], None
    if settings.alertmanager_url:
        alertmanager = Client("Alertmanager", settings.alertmanager_url, settings.alertmanager_token)
        loaded.append(alertmanager_cartridge(alertmanager, settings.role))
    if settings.url:
        client = Client("Prometheus", settings.url, settings.token)
        cartridge = Cartridge("prometheus", _HERE / "instructions.md", functions=_HERE / "ready")
        cartridge.close = client.close
        for function in (*Metrics(client).tools, *Status(client, alertmanager).tools):
            cartridge.tool(effect="read", role=settings.role)(function)
        loaded.insert(0, cartridge)
    return loaded
