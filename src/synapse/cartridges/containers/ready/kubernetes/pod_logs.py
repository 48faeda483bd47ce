# example: kubectl logs web-0 -n shop -> {"pod": "web-0", "namespace": "shop"}
# phrasing: kubectl logs {pod}
# phrasing: logs of pod {pod}
# phrasing: logs of pod {pod} in {namespace}
# phrasing: show logs for pod {pod} in namespace {namespace}
# harmless: namespace
# values: namespace is not error, crashloopbackoff, crashloop, imagepullbackoff, terminating, trouble,
#   kubernetes, k8s, cluster, json, yaml, detail, order unless -n, namespace
def pod_logs(pod: str, namespace: str = "") -> str:
    """The last lines of a Kubernetes pod's log."""
    found = kubernetes_logs(pod=pod, namespace=namespace, lines=50)
    return "\n".join([f"The log of {pod}:", "", *["    " + line for line in found or ["(empty)"]]])
