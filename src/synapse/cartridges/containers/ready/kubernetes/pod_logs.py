# example: kubectl logs web-0 -> {"pod": "web-0"}
# example: logs of pod web-0 -> {"pod": "web-0"}
# example: show logs for pod web-0 -> {"pod": "web-0"}
# example: show the logs of pod web-0 -> {"pod": "web-0"}
# example: kubectl logs web-0 -n shop -> {"pod": "web-0", "namespace": "shop"}
# example: logs of pod web-0 in shop -> {"pod": "web-0", "namespace": "shop"}
# example: show logs for pod web-0 in shop -> {"pod": "web-0", "namespace": "shop"}
# example: show logs for pod web-0 in namespace shop -> {"pod": "web-0", "namespace": "shop"}
def pod_logs(pod: str, namespace: str = "") -> str:
    """The last lines of a Kubernetes pod's log."""
    found = kubernetes_logs(pod=pod, namespace=namespace, lines=50)
    return "\n".join([f"The log of {pod}:", "", *["    " + line for line in found or ["(empty)"]]])
