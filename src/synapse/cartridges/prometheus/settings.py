"""The settings for Prometheus and Alertmanager."""

from synapse.core import Role
from synapse.settings import Section, setting


class PrometheusSettings(Section):
    """Prometheus"""

    url: str | None = setting(
        "PROMETHEUS_URL", doc="Prometheus, or a server with its API. `user:password@` in it is basic auth."
    )
    token: str | None = setting("PROMETHEUS_TOKEN", secret=True, doc="A bearer token for it.")
    alertmanager_url: str | None = setting("ALERTMANAGER_URL", doc="Alertmanager, for alerts and silences.")
    alertmanager_token: str | None = setting("ALERTMANAGER_TOKEN", secret=True, doc="A bearer token for it.")
    role: Role = setting("PROMETHEUS_ROLE", default="admin", doc="The least role that may read from both.")
