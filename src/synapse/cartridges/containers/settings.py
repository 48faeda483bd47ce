"""Settings that choose the Kubernetes cluster and the Docker engine."""

from synapse.settings import Section, setting


class ContainerSettings(Section):
    """Kubernetes and Docker"""

    kubeconfig: str | None = setting("KUBECONFIG", doc="kubectl's config. Unset: ~/.kube/config.")
    context: str | None = setting("SYNAPSE_KUBE_CONTEXT", doc="The context to use. Unset: the current one.")
    docker_host: str | None = setting("DOCKER_HOST", doc="The Docker engine. Unset: the client's own choice.")
