# example: list pods in shop -> {"namespace": "shop"}
# example: list all pods -> {"namespace": "*"}
# example: kubectl get pods -A -> {"namespace": "*"}
# phrasing: list pods
# phrasing: show pods
# phrasing: kubectl get pods
# phrasing: what pods are running
# phrasing: show pods in {namespace}
# phrasing: list kubernetes nodes
# phrasing: list pods in namespace {namespace}
# phrasing: list the pods in the {namespace} namespace
# phrasing: which pods are running in {namespace}
# phrasing: are all nodes ready
# phrasing: kubectl get pods -n {namespace}
# harmless: namespace, kubernetes
# values: namespace is not error, crashloopbackoff, crashloop, imagepullbackoff, terminating, trouble,
#   kubernetes, k8s, cluster, json, yaml, detail, order unless -n, namespace
from typing import Literal


def cluster_objects(
    kind: Literal["pods", "nodes", "deployments"] = "pods", namespace: str = ""
) -> list[dict]:
    """The pods, nodes or deployments of a Kubernetes cluster or namespace."""
    return kubernetes_list(kind=kind, namespace=namespace, limit=5000)["rows"]
