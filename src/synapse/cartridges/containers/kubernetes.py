"""The Kubernetes tools."""

import asyncio
import json
from pathlib import Path
from typing import Any, Literal, TypedDict

from synapse.cartridges.containers.kubectl import Kubectl, rows, within
from synapse.cartridges.containers.masking import masked, masked_text
from synapse.cartridges.containers.settings import ContainerSettings
from synapse.cartridges.containers.validation import counted, named
from synapse.core import Assessment, Cartridge, Context
from synapse.errors import BadArguments

MAX_REPLICAS = 1000
#: How many of a workload's pods have their logs read.
MAX_PODS = 10

_HERE = Path(__file__).parent


class Table(TypedDict):
    total: int
    rows: list[dict[str, str]]


class ClusterEvent(TypedDict):
    time: str
    type: str
    reason: str
    namespace: str
    object: str
    message: str
    count: int


def kubernetes_cartridge(settings: ContainerSettings) -> Cartridge:
    cartridge = Cartridge("kubernetes", _HERE / "kubernetes.md", functions=_HERE / "ready" / "kubernetes")
    tools = Kubernetes(Kubectl(settings))
    for function in (
        tools.kubernetes_list,
        tools.kubernetes_get,
        tools.kubernetes_describe,
        tools.kubernetes_logs,
        tools.kubernetes_events,
        tools.kubernetes_top,
    ):
        cartridge.tool(effect="read")(function)
    cartridge.tool(effect="write", assess=tools.assess)(tools.kubernetes_restart)
    cartridge.tool(effect="destructive", assess=tools.assess)(tools.kubernetes_scale)
    return cartridge


def _one(kind: str, name: str, namespace: str) -> list[str]:
    if namespace == "*":
        raise BadArguments("One object is in one namespace. Find it with kubernetes_list.")
    return [f"{named('kind', kind)}/{named('name', name)}", *within(namespace)]


class Kubernetes:
    """The tools for one Kubernetes cluster."""

    def __init__(self, kubectl: Kubectl) -> None:
        self._kubectl = kubectl

    async def kubernetes_list(
        self, kind: str, namespace: str = "", selector: str = "", limit: int = 100
    ) -> Table:
        """Objects of a kind, as the rows of `kubectl get -o wide`: name, ready, status, restarts, age and so on.

        `selector` is a label selector, such as app=web.
        """
        counted("limit", limit)
        options = [*within(namespace), f"--selector={selector}", "--output=wide"]
        found = rows(await self._kubectl.run("get", named("kind", kind), *options))
        if not found:
            await self._kubectl.check_namespace(namespace)
        shown = [{key: cell for key, cell in row.items() if key not in _NOISE} for row in found[:limit]]
        return Table(total=len(found), rows=shown)

    async def kubernetes_get(self, kind: str, name: str, namespace: str = "") -> dict[str, Any]:
        """One object, whole: its metadata, spec and status. A Secret's values are masked."""
        shown: dict[str, Any] = masked(await self._kubectl.json("get", *_one(kind, name, namespace)))
        return shown

    async def kubernetes_describe(self, kind: str, name: str, namespace: str = "") -> str:
        """`kubectl describe` of one object, with its conditions and events."""
        target = _one(kind, name, namespace)
        whole = await self._kubectl.json("get", *target)
        if whole.get("kind") == "Secret":  # kubectl would print a service account's token.
            return json.dumps(masked(whole), indent=1)
        return masked_text(await self._kubectl.run("describe", *target), whole)

    async def kubernetes_logs(
        self,
        pod: str,
        namespace: str = "",
        container: str = "",
        lines: int = 100,
        previous: bool = False,
        minutes: int | None = None,
    ) -> list[str]:
        """The last lines of a pod's log, or of each pod of `deployment/NAME`. `previous` is the last crash's."""
        kind, _, name = pod.rpartition("/")
        options = [f"--tail={counted('lines', lines)}", f"--previous={str(previous).lower()}"]
        options += [f"--container={named('container', container)}"] if container else []
        options += [f"--since={counted('minutes', minutes, 10**6)}m"] if minutes is not None else []
        target = _one(kind or "pod", name, namespace)

        async def read(pod: str) -> list[str]:
            return (await self._kubectl.run("logs", *_one("pod", pod, namespace), *options)).splitlines()

        if kind.lower() in ("", "po", "pod", "pods"):
            return await read(name)
        # Given a workload, kubectl would show one of its pods.
        pods = await self._pods_of(target, namespace)
        logs = await asyncio.gather(*map(read, pods[:MAX_PODS]), return_exceptions=True)
        found = []
        for each, log in zip(pods, logs, strict=False):
            if isinstance(log, BaseException) and all(isinstance(other, BaseException) for other in logs):
                raise log
            found += [f"[{each}] {line}" for line in (log if isinstance(log, list) else [f"Not read. {log}"])]
        if rest := pods[MAX_PODS:]:
            found.append(
                f"Only {MAX_PODS} of {len(pods)} pods were read. The others: {', '.join(rest[:100])}"
            )
        return found

    async def _pods_of(self, target: list[str], namespace: str) -> list[str]:
        """Return the names of the pods that a workload or a service selects."""
        selector = (await self._kubectl.json("get", *target)).get("spec", {}).get("selector") or {}
        pods = ""
        if terms := _selector_terms(selector):
            options = [*within(namespace), f"--selector={','.join(terms)}", "--output=name"]
            pods = await self._kubectl.run("get", "pods", *options)
        if not pods.split():
            raise BadArguments(f"{target[0]} has no pods.")
        return [pod.removeprefix("pod/") for pod in pods.split()]

    async def kubernetes_events(
        self, namespace: str = "", name: str = "", warnings_only: bool = False, limit: int = 30
    ) -> list[ClusterEvent]:
        """The latest events, oldest first: a namespace's, or those of the object with this name."""
        counted("limit", limit)
        fields = [f"involvedObject.name={named('name', name)}"] if name else []
        fields += ["type=Warning"] if warnings_only else []
        found = await self._kubectl.json(
            "get", "events", *within(namespace), f"--field-selector={','.join(fields)}"
        )
        if not found["items"]:
            await self._kubectl.check_namespace(namespace)
        return sorted(map(_event, found["items"]), key=lambda event: event["time"])[-limit:]

    async def kubernetes_top(
        self,
        kind: Literal["pods", "nodes"] = "pods",
        namespace: str = "",
        sort_by: Literal["cpu", "memory"] = "cpu",
        limit: int = 20,
    ) -> Table:
        """The pods or nodes that use most. `cpu_cores` and `memory_bytes` are in kubectl's units (250m, 64Mi)."""
        counted("limit", limit)
        options = within(namespace) if kind == "pods" else []
        found = rows(await self._kubectl.run("top", kind, *options, f"--sort-by={sort_by}"))
        return Table(total=len(found), rows=found[:limit])

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        """Name the cluster and the namespace in the approval. Scaling to zero counts as destructive."""
        replicas = arguments.get("replicas")
        if replicas is not None:
            counted("replicas", replicas, MAX_REPLICAS, least=0)
        found = await self._kubectl.json(
            "get", *_one(arguments["kind"], arguments["name"], arguments["namespace"])
        )
        now = found["spec"].get("replicas")
        return Assessment(
            "destructive" if replicas == 0 else "write",
            reason=f"It is in namespace {found['metadata']['namespace']} of {await self._kubectl.cluster()}."
            + ("" if now is None else f" Replicas now: {now}."),
        )

    async def kubernetes_restart(
        self,
        name: str,
        namespace: str = "",
        kind: Literal["deployment", "statefulset", "daemonset"] = "deployment",
    ) -> str:
        """Starts a rolling restart of a workload's pods."""
        return (await self._kubectl.run("rollout", "restart", *_one(kind, name, namespace))).strip()

    async def kubernetes_scale(
        self,
        name: str,
        replicas: int,
        namespace: str = "",
        kind: Literal["deployment", "statefulset"] = "deployment",
    ) -> str:
        """Sets how many replicas a workload has."""
        return (
            await self._kubectl.run("scale", *_one(kind, name, namespace), f"--replicas={replicas}")
        ).strip()


_NOISE = ("nominated_node", "readiness_gates")


def _selector_terms(selector: dict[str, Any]) -> list[str]:
    """Write a label selector as kubectl takes it. A service's selector is a plain map of labels."""
    is_plain = not selector.keys() & {"matchLabels", "matchExpressions"}
    terms = [
        f"{key}={value}" for key, value in (selector if is_plain else selector.get("matchLabels", {})).items()
    ]
    for each in selector.get("matchExpressions", []):
        key, operator, values = each["key"], each["operator"], ",".join(each.get("values", []))
        terms.append(
            {"Exists": key, "DoesNotExist": f"!{key}"}.get(operator, f"{key} {operator.lower()} ({values})")
        )
    return terms


def _event(item: dict[str, Any]) -> ClusterEvent:
    series, about = item.get("series") or {}, item["involvedObject"]
    seen = series.get("lastObservedTime") or item.get("lastTimestamp") or item.get("eventTime")
    return ClusterEvent(
        time=seen or item["metadata"]["creationTimestamp"],
        type=item.get("type", ""),
        reason=item.get("reason", ""),
        namespace=item["metadata"]["namespace"],
        object=f"{about.get('kind', '').lower()}/{about.get('name', '')}",
        message=item.get("message", ""),
        count=series.get("count") or item.get("count") or 1,
    )
