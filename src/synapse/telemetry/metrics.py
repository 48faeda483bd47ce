"""Prometheus metrics: counts of what this process did, and the state of the shared queue."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from synapse.core import Event, Result
from synapse.core.events import ModelReplied, ToolFinished
from synapse.errors import StoreError
from synapse.store.tables.server import approvals, jobs, notices

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

_BUCKETS = (0.005, 0.025, 0.1, 0.5, 2, 10, 30, 120, 600)
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


class ServerMetrics:
    """Counts a runtime's events for Prometheus."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        registry = CollectorRegistry()
        self._shown = registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # One of several processes behind one port.
            self._shown = CollectorRegistry()
            MultiProcessCollector(self._shown)  # type: ignore[no-untyped-call]
        else:
            ProcessCollector(registry=registry)

        def counter(name: str, doc: str, *labels: str) -> Counter:
            return Counter(f"synapse_{name}", doc, labels, registry=registry)

        def gauge(name: str, doc: str, *labels: str) -> Gauge:
            return Gauge(f"synapse_{name}", doc, labels, registry=registry, multiprocess_mode="mostrecent")

        self._runs = counter("runs", "Runs that ended or began to wait.", "status", "source")
        self._seconds = Histogram(
            "synapse_run_seconds", "Time to a result.", ["source"], registry=registry, buckets=_BUCKETS
        )
        self._model_calls = counter("model_calls", "Calls to a model.", "model")
        self._tokens = counter("model_tokens", "Tokens sent to and got from models.", "direction")
        self._cost = counter("model_cost_usd", "What model calls cost.")
        self._tool_calls = counter("tool_calls", "Calls through the gate.", "tool", "status")
        self._requests = counter("http_requests", "HTTP requests.", "method", "status")
        self._jobs = gauge("unfinished_runs", "Durable runs in the store.", "state")
        self._approvals = gauge("pending_approvals", "Approvals that wait for a decision.")
        self._notices = gauge("unsent_notices", "Webhook messages that are not yet sent.")
        self._workers = gauge("workers", "Workers that are alive.")
        self._up = gauge("database_up", "Whether the database answers.")
        runtime.listeners.append(self._count)

    def _count(self, event: Event) -> None:
        if isinstance(event, Result):
            self._runs.labels(event.status, event.source).inc()
            self._seconds.labels(event.source).observe(event.elapsed_ms / 1000)
        elif isinstance(event, ModelReplied):
            self._model_calls.labels(event.model).inc()
            self._tokens.labels("input").inc(event.input_tokens)
            self._tokens.labels("output").inc(event.output_tokens)
            self._cost.inc(event.cost_usd)
        elif isinstance(event, ToolFinished):
            # A model can make up any name, and each would be a new series.
            known = event.tool in self._runtime.synapse.registry.tools
            self._tool_calls.labels(event.tool if known else "unknown", event.status).inc()

    def count_request(self, method: str, status: int) -> None:
        self._requests.labels(method if method in _METHODS else "other", status).inc()

    async def render(self) -> bytes:
        """Return the metrics in Prometheus's text format."""
        try:
            await self._runtime.synapse.db.read(self._read)
            self._workers.set(len(await self._runtime.workers.live()))
            await self._runtime.check_health()
            self._up.set(1)
        except StoreError:
            self._up.set(0)
        return generate_latest(self._shown)

    def _read(self, connection: sa.Connection) -> None:
        count = sa.select(sa.func.count())
        for state in ("queued", "running", "waiting"):
            self._jobs.labels(state).set(connection.scalar(count.where(jobs.c.state == state)) or 0)
        self._approvals.set(connection.scalar(count.where(approvals.c.status == "pending")) or 0)
        self._notices.set(connection.scalar(count.where(notices.c.due_at > 0)) or 0)
