# example: scale web to 3 replicas -> {"name": "web", "replicas": 3}
# example: scale deployment web to 3 -> {"name": "web", "replicas": 3}
# example: scale the web deployment to 3 replicas -> {"name": "web", "replicas": 3}
# example: scale web to 3 replicas in shop -> {"name": "web", "replicas": 3, "namespace": "shop"}
# example: scale deployment web to 3 in shop -> {"name": "web", "replicas": 3, "namespace": "shop"}
# example: scale web in shop to 3 replicas -> {"name": "web", "replicas": 3, "namespace": "shop"}
# values: namespace is not error, crashloopbackoff, crashloop, imagepullbackoff, terminating, trouble,
#   kubernetes, k8s, cluster, json, yaml, detail, order unless -n, namespace
def deployment_scale(name: str, replicas: int, namespace: str = "") -> str:
    """Sets how many replicas a Kubernetes deployment has."""
    # With `kind`, the call is more than was approved, so the tool asks too, and names the cluster.
    done = kubernetes_scale(name=name, replicas=replicas, namespace=namespace, kind="deployment")
    return f"{done} to {replicas}."
