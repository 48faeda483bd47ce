"""Kubernetes and Docker, through the user's own `kubectl` and `docker`."""

import os

from synapse.cartridges.containers.settings import ContainerSettings
from synapse.cartridges.deps import CartridgeDeps
from synapse.core import Cartridge

_DOCKER_SIGNS = ("/var/run/docker.sock", "~/.docker/contexts", "$XDG_RUNTIME_DIR/docker.sock")


def load(services: CartridgeDeps) -> list[Cartridge]:
    """Load the Kubernetes and Docker cartridges, each only if a cluster or an engine appears to be set up."""
    settings = services.settings.section(ContainerSettings)
    loaded = []
    if has_kubernetes(settings):
        from synapse.cartridges.containers.kubernetes import kubernetes_cartridge

        loaded.append(kubernetes_cartridge(settings))
    if has_docker(settings):
        from synapse.cartridges.containers.docker import docker_cartridge

        loaded.append(docker_cartridge(settings))
    return loaded


def has_kubernetes(settings: ContainerSettings) -> bool:
    return bool(settings.kubeconfig) or _exists("~/.kube/config") or _in_a_pod()


def has_docker(settings: ContainerSettings) -> bool:
    return bool(settings.docker_host) or any(map(_exists, _DOCKER_SIGNS))


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expandvars(os.path.expanduser(path)))


def _in_a_pod() -> bool:
    if "KUBERNETES_SERVICE_HOST" not in os.environ:
        return False
    import shutil

    return shutil.which("kubectl") is not None
