# example: restart deployment web -> {"name": "web"}
# example: restart the web deployment -> {"name": "web"}
# example: restart deployment web in shop -> {"name": "web", "namespace": "shop"}
# example: restart the web deployment in shop -> {"name": "web", "namespace": "shop"}
# example: restart the web deployment in namespace shop -> {"name": "web", "namespace": "shop"}
# values: namespace is not error, crashloopbackoff, crashloop, imagepullbackoff, terminating, trouble,
#   kubernetes, k8s, cluster, json, yaml, detail, order unless -n, namespace
def deployment_restart(name: str, namespace: str = "") -> str:
    """Starts a rolling restart of a Kubernetes deployment."""
    # With `kind`, the call is more than was approved, so the tool asks too, and names the cluster.
    return kubernetes_restart(name=name, namespace=namespace, kind="deployment")
