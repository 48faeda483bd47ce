"""Builds a `Runtime` that knows the apps' kinds of run."""

from __future__ import annotations

from synapse.app import Synapse
from synapse.apps import oncall
from synapse.apps.media import processor
from synapse.server.runtime import Runtime


def create_runtime(synapse: Synapse, queue: str | None = None) -> Runtime:
    """Return a runtime with on-call and media installed. Every worker is made here."""
    runtime = Runtime(synapse, queue)
    oncall.install(runtime)
    processor.install(runtime)
    return runtime
