# example: which pods are failing in shop -> {"namespace": "shop"}
# phrasing: are all pods healthy
# terms: pods
# terms: failing, unhealthy, broken, crashing, crashloopbackoff, not ready, not running
# harmless: namespace, kubernetes, cluster
# values: namespace is not error, crashloopbackoff, crashloop, imagepullbackoff, terminating, trouble,
#   kubernetes, k8s, cluster, json, yaml, detail, order unless -n, namespace
def failing_pods(namespace: str = "*") -> str:
    """Kubernetes pods that are not running and ready."""
    found = kubernetes_list(kind="pods", namespace=namespace, limit=5000)
    rows = []
    for pod in found["rows"]:
        ready, wanted = pod["ready"].split("/")
        if pod["status"] != "Completed" and (pod["status"] != "Running" or ready != wanted):
            name = f"{pod.get('namespace', namespace)}/{pod['name']}"
            rows.append(f"- **{name}**: {pod['status']}, {pod['ready']} ready, restarts: {pod['restarts']}")
    return "\n".join(
        [f"Pods that are not ready: **{len(rows)}** of {len(found['rows'])}.", "", *rows]
    ).strip()
