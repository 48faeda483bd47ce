# example: failing pods
# example: unhealthy pods
# example: which pods are failing
# example: which pods are crashing
# example: which pods are not ready
# example: which pods are not running
# example: are any pods failing
# example: are any pods crashing
# example: any pods in crashloopbackoff
# example: are all pods healthy
# example: failing pods in shop -> {"namespace": "shop"}
# example: which pods are failing in shop -> {"namespace": "shop"}
# example: are any pods crashing in shop -> {"namespace": "shop"}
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
