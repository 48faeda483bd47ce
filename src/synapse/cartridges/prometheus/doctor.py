"""Check Prometheus and Alertmanager for `synapse doctor`."""

from synapse.cartridges.prometheus.client import Client
from synapse.cartridges.prometheus.settings import PrometheusSettings
from synapse.core.health import Check
from synapse.errors import SynapseError
from synapse.settings import Settings


async def check(settings: Settings) -> list[Check]:
    given = settings.section(PrometheusSettings)
    servers = (
        ("Prometheus", given.url, given.token),
        ("Alertmanager", given.alertmanager_url, given.alertmanager_token),
    )
    return [await _probe(Client(name, url, token)) for name, url, token in servers if url]


async def _probe(client: Client) -> Check:
    try:
        if client.name == "Prometheus":
            jobs, _ = await client.api("label/job/values")
            detail = f"Jobs that it has metrics of: {len(jobs or [])}."
        else:
            detail = f"Alerts that it holds: {len(await client.listed('alerts'))}."
    except SynapseError as error:
        return Check(client.name.lower(), "fail", str(error))
    finally:
        await client.close()
    return Check(client.name.lower(), "ok", detail)
