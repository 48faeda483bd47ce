"""Checks the cluster and the Docker engine for `synapse doctor`."""

from synapse.cartridges.containers import has_docker, has_kubernetes
from synapse.cartridges.containers.docker import Docker
from synapse.cartridges.containers.kubectl import Kubectl
from synapse.cartridges.containers.settings import ContainerSettings
from synapse.core.health import Check
from synapse.errors import SynapseError
from synapse.settings import Settings


async def check(settings: Settings) -> list[Check]:
    """Check the cluster and the engine. One that was only detected, and not configured, never fails the check."""
    given, checks = settings.section(ContainerSettings), []
    if has_kubernetes(given):
        kubectl = Kubectl(given)
        try:
            version = (await kubectl.json("version", "--request-timeout=10s"))["serverVersion"]["gitVersion"]
            checks.append(Check("kubernetes", "ok", f"{await kubectl.cluster()}, {version}."))
        except SynapseError as error:
            checks.append(Check("kubernetes", "fail" if given.kubeconfig else "warn", str(error)))
    if has_docker(given):
        try:
            running = await Docker(given.docker_host).docker_list(stopped=False)
            checks.append(Check("docker", "ok", f"Containers running: {len(running)}."))
        except SynapseError as error:
            checks.append(Check("docker", "fail" if given.docker_host else "warn", str(error)))
    return checks
