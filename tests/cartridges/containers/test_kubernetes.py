"""The real kubectl against a real API server."""

import base64
import json
import os

import pytest

from tests.fakes.calls import open_tools
from tests.fakes.containers import Cluster
from tests.fakes.servers import eventually

SHOP = "/api/v1/namespaces/shop"
WEB = "/apis/apps/v1/namespaces/shop/deployments"
PASSWORD = "hunter2-hunter2"
ENCODED = base64.b64encode(PASSWORD.encode()).decode()


def furnish(cluster):
    def add(path, name, status=None, annotations=None, **fields):
        metadata = {"name": name, "labels": {"app": name}, "annotations": annotations}
        cluster.send("POST", path, {"metadata": metadata, **fields})
        if status:
            cluster.send("PATCH", f"{path}/{name}/status", {"status": status})

    variables = [{"name": "DB_PASSWORD", "value": PASSWORD}, {"name": "MODE", "value": "live"}]
    spec = {
        "containers": [{"name": "app", "image": "shop:2", "env": variables, "args": [f"--token={PASSWORD}"]}]
    }
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(spec)}
    kubelet = {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}
    add(
        "/api/v1/nodes",
        "n1",
        {**kubelet, "daemonEndpoints": {"kubeletEndpoint": {"Port": cluster.kubelet.port}}},
    )
    add("/api/v1/namespaces", "shop")
    for name, state in {"web": {"running": {}}, "queue": {"waiting": {"reason": "CrashLoopBackOff"}}}.items():
        container = {
            "name": "app",
            "image": "shop:2",
            "ready": name == "web",
            "restartCount": 7,
            "state": state,
        }
        status = {"phase": "Running", "containerStatuses": [container]}
        add(f"{SHOP}/pods", name, status, applied, spec={**spec, "nodeName": "n1"})
    template = {"metadata": {"labels": {"app": "web"}}, "spec": spec}
    add(WEB, "web", spec={"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template})
    either = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "queue"]}]}
    add(WEB, "both", spec={"selector": either, "template": template})
    add(f"{SHOP}/secrets", "db", annotations={"deployer/copy": PASSWORD}, data={"dsn": ENCODED})
    account = {"kubernetes.io/service-account.name": "default"}
    add(
        f"{SHOP}/secrets",
        "sa",
        None,
        account,
        data={"token": ENCODED},
        type="kubernetes.io/service-account-token",
    )
    add(f"{SHOP}/configmaps", "web", data={"api-key": PASSWORD, "mode": "live"})
    for name, kind, minute in (("a", "Warning", 9), ("b", "Normal", 1)):
        about = {"kind": "Pod", "name": "queue", "namespace": "shop"}
        when = f"2025-01-01T10:0{minute}:00Z"
        add(
            f"{SHOP}/events",
            name,
            involvedObject=about,
            type=kind,
            message=f"event {name}",
            lastTimestamp=when,
        )
    # metrics-server's API, served as a custom resource.
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1beta1", "served": True, "storage": True, "schema": anything}
    names = {"plural": "pods", "kind": "PodMetrics"}
    add(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        "pods.metrics.k8s.io",
        annotations={"api-approved.kubernetes.io": "unapproved, for a test"},
        spec={"group": "metrics.k8s.io", "scope": "Namespaced", "names": names, "versions": [version]},
    )
    metrics = "/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods"
    eventually(lambda: cluster.has(metrics))
    for name, cpu, memory in (("queue", "20m", "900Mi"), ("web", "250m", "64Mi")):
        usage = [{"name": "app", "usage": {"cpu": cpu, "memory": memory}}]
        add(metrics, name, apiVersion="metrics.k8s.io/v1beta1", kind="PodMetrics", containers=usage)


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as server:
        furnish(server)
        yield server


@pytest.fixture
def settings(cluster, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/kubectl").symlink_to(cluster.kubectl)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("KUBECONFIG", str(cluster.config))
    monkeypatch.setenv("KUBECACHEDIR", str(cluster.folder / "cache"))


@pytest.fixture
async def tools(settings):
    async with open_tools("containers") as opened:
        yield opened


async def test_a_crashing_pod_is_found_with_its_events_log_and_usage(tools):
    await tools.check_ready("kubernetes")
    assert await tools.answer("which pods are crashing?") == (
        "Pods that are not ready: **1** of 2.\n\n- **shop/queue**: CrashLoopBackOff, 0/1 ready, restarts: 7"
    )
    [row] = (await tools.value("kubernetes_list", kind="po", namespace="shop", selector="app in (web)"))[
        "rows"
    ]
    assert (row["name"], row["node"]) == ("web", "n1")
    assert await tools.answer("list pods") == "Nothing found."
    events = await tools.value("kubernetes_events", namespace="shop", name="queue")
    assert [(e["object"], e["message"]) for e in events] == [
        ("pod/queue", "event b"),
        ("pod/queue", "event a"),
    ]
    assert "event b" not in await tools.answer("warning events in shop")
    assert await tools.value("kubernetes_logs", pod="queue", namespace="shop", previous=True) == [
        "panic: out of memory"
    ]
    top = await tools.value("kubernetes_top", namespace="shop", sort_by="memory", limit=1)
    assert top == {"total": 2, "rows": [{"name": "queue", "cpu_cores": "20m", "memory_bytes": "900Mi"}]}


async def test_a_workloads_log_is_that_of_each_of_its_pods(tools, monkeypatch):
    async def read():
        return await tools.value("kubernetes_logs", pod="deployment/both", namespace="shop", lines=1)

    assert await read() == ["[queue] ready", "[web] ready"]
    monkeypatch.setattr("synapse.cartridges.containers.kubernetes.MAX_PODS", 1)
    assert await read() == ["[queue] ready", "Only 1 of 2 pods were read. The others: web"]


async def test_secret_values_are_never_shown(tools):
    for kind, name, kept in (
        ("secret", "db", "dsn"),
        ("secrets.v1.", "sa", "token"),
        ("pod", "web", "live"),
        ("cm", "web", "live"),
    ):
        for tool in ("kubernetes_get", "kubernetes_describe"):
            shown = str(await tools.value(tool, kind=kind, name=name, namespace="shop"))
            assert kept in shown
            assert PASSWORD not in shown
            assert ENCODED not in shown


async def test_restart_and_scale_wait_for_approval(tools, cluster):
    def spec():
        return json.loads(cluster.send("GET", f"{WEB}/web"))["spec"]

    before = spec()
    await tools.error("declined", "kubernetes_restart", name="web", namespace="shop")
    await tools.error("declined", "kubernetes_scale", name="web", namespace="shop", replicas=0)
    assert [(a.effect, a.reason) for a in tools.asked] == [
        (effect, "It is in namespace shop of staging. Replicas now: 2.")
        for effect in ("write", "destructive")
    ]
    assert spec() == before
    tools.approves = True
    await tools.answer("scale web to 5 replicas in shop")
    await tools.answer("restart the web deployment in shop")
    assert spec()["replicas"] == 5
    assert "kubectl.kubernetes.io/restartedAt" in spec()["template"]["metadata"]["annotations"]


async def test_wrong_names_are_bad_arguments_and_never_options(tools):
    assert "not found" in await tools.error("invalid", "kubernetes_restart", name="nothing")
    assert "resource type" in await tools.error("invalid", "kubernetes_list", kind="widgets")
    for arguments in (
        {"kind": "--raw=/api"},
        {"name": "-o=yaml"},
        {"namespace": "a b"},
        {"kind": "pods,secrets"},
    ):
        assert "not a valid" in await tools.error(
            "invalid", "kubernetes_get", **{"kind": "pod", "name": "web", **arguments}
        )
    assert not tools.asked


async def test_a_wrong_context_is_no_fault_of_a_function(settings, monkeypatch):
    monkeypatch.setenv("SYNAPSE_KUBE_CONTEXT", "production")
    async with open_tools("containers") as tools:
        assert "production" in await tools.error("unavailable", "kubernetes_list", kind="pods")


async def test_a_mistyped_namespace_is_not_a_healthy_one(tools):
    assert "not found" in (await tools.synapse.ask("which pods are failing in shpo")).error
    assert "not found" in await tools.error("invalid", "kubernetes_events", namespace="shpo")
    assert (await tools.value("kubernetes_list", kind="pods", namespace="default"))["total"] == 0


async def test_a_ready_made_change_names_the_cluster_before_it_is_made(tools):
    tools.approves = True
    await tools.answer("restart deployment web in shop")
    assert "namespace shop of staging" in tools.asked[-1].reason
