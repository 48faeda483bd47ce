# example: warning events in shop -> {"namespace": "shop"}
# phrasing: kubernetes warnings
# phrasing: show kubernetes warning events
# phrasing: any warning events in the cluster
# phrasing: recent cluster warnings
# phrasing: show warning events in namespace {namespace}
# harmless: namespace, kubernetes, recent
# values: namespace is not error, crashloopbackoff, crashloop, imagepullbackoff, terminating, trouble,
#   kubernetes, k8s, cluster, json, yaml, detail, order unless -n, namespace
def cluster_warnings(namespace: str = "*") -> list[dict]:
    """The latest warning events in a Kubernetes cluster or namespace."""
    return kubernetes_events(namespace=namespace, warnings_only=True)
