# example: kubernetes warnings
# example: show kubernetes warning events
# example: any warning events in the cluster
# example: recent cluster warnings
# example: warning events in shop -> {"namespace": "shop"}
# example: show warning events in namespace shop -> {"namespace": "shop"}
def cluster_warnings(namespace: str = "*") -> list[dict]:
    """The latest warning events in a Kubernetes cluster or namespace."""
    return kubernetes_events(namespace=namespace, warnings_only=True)
