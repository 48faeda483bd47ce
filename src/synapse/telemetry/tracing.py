"""OpenTelemetry spans, made from events: one for each attempt at a run, with its model and tool calls under it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from synapse.core import Event, Result
from synapse.core.events import ModelReplied, Text, ToolFinished
from synapse.errors import MissingExtra

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

# A run that moves to another worker has no result here, so its span is dropped in the end.
_MAX_OPEN = 10_000


@contextlib.contextmanager
def exporting_spans(runtime: Runtime) -> Iterator[None]:
    """Export spans if a collector is set. They hold names and counts, never requests or arguments."""
    if not (endpoint := runtime.options.otlp_endpoint):
        yield
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise MissingExtra("SYNAPSE_OTLP_ENDPOINT", "otel") from None
    resource = Resource.create({"service.name": "synapse", "host.name": runtime.synapse.settings.host})
    provider = TracerProvider(resource=resource)
    url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url)))
    runtime.listeners.append(_Spans(provider.get_tracer("synapse")).add)
    try:
        yield
    finally:
        provider.shutdown()


class _Spans:
    def __init__(self, tracer: Any) -> None:
        self._tracer = tracer
        #: Each run's span, and when its last event came: a model call begins about then.
        self._open: dict[str, tuple[Any, int]] = {}

    def add(self, event: Event) -> None:
        from opentelemetry import trace

        if isinstance(event, Text):
            return
        now = time.time_ns()
        if event.run_id not in self._open:
            self._open[event.run_id] = (self._tracer.start_span("run"), now)
        run, last = self._open.pop(event.run_id)

        def child(name: str, start: int, attributes: dict[str, Any]) -> None:
            parent = trace.set_span_in_context(run)
            self._tracer.start_span(name, parent, attributes=attributes, start_time=start).end(now)

        if isinstance(event, Result):
            names = ("run_id", "status", "source", "model_calls", "cost_usd", "elapsed_ms")
            run.set_attributes({f"synapse.{name}": getattr(event, name) for name in names})
            run.set_status(trace.StatusCode.ERROR if event.status == "error" else trace.StatusCode.UNSET)
            run.end(now)
            return
        if isinstance(event, ModelReplied):
            usage = {
                f"gen_ai.usage.{name}": getattr(event, name) for name in ("input_tokens", "output_tokens")
            }
            child(f"chat {event.model}", last, {"gen_ai.request.model": event.model, **usage})
        elif isinstance(event, ToolFinished):
            attributes = {"gen_ai.tool.name": event.tool, "synapse.status": event.status}
            child(f"execute_tool {event.tool}", now - int(event.elapsed_ms * 1e6), attributes)
        self._open[event.run_id] = (run, now)
        if len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]
