# example: kubectl get pods
# example: list pods
# example: show pods
# example: what pods are running
# example: which pods are running
# example: kubectl get pods -A -> {"namespace": "*"}
# example: list all pods -> {"namespace": "*"}
# example: list pods in all namespaces -> {"namespace": "*"}
# example: kubectl get pods -n shop -> {"namespace": "shop"}
# example: list pods in shop -> {"namespace": "shop"}
# example: show pods in shop -> {"namespace": "shop"}
# example: list pods in namespace shop -> {"namespace": "shop"}
# example: list the pods in the shop namespace -> {"namespace": "shop"}
# example: which pods are running in shop -> {"namespace": "shop"}
# example: kubectl get nodes -> {"kind": "nodes"}
# example: list kubernetes nodes -> {"kind": "nodes"}
# example: are all nodes ready -> {"kind": "nodes"}
# example: kubectl get deployments -> {"kind": "deployments"}
# example: list kubernetes deployments -> {"kind": "deployments"}
# example: kubectl get deployments -n shop -> {"kind": "deployments", "namespace": "shop"}
# example: list deployments in namespace shop -> {"kind": "deployments", "namespace": "shop"}
from typing import Literal


def cluster_objects(
    kind: Literal["pods", "nodes", "deployments"] = "pods", namespace: str = ""
) -> list[dict]:
    """The pods, nodes or deployments of a Kubernetes cluster or namespace."""
    return kubernetes_list(kind=kind, namespace=namespace, limit=5000)["rows"]
