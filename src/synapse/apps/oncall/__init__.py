"""Investigates alerts: one durable run each, which reads, reports, and offers a fix for approval."""

from __future__ import annotations

from typing import TYPE_CHECKING

from synapse.apps.oncall.handler import investigate
from synapse.apps.oncall.intake import KIND, Investigations
from synapse.server.jobs import JobKind

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

__all__ = ["Investigations", "install"]


def install(runtime: Runtime) -> None:
    if runtime.own_queue:
        return
    queue = Investigations(runtime)
    runtime.kinds[KIND] = JobKind(
        work=lambda context, job: investigate(runtime.synapse, context),
        on_result=queue.ended,
        on_approval=queue.waits,
    )
    runtime.worker.every("investigations", 15, queue.maintain)
