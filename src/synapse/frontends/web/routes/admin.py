"""Who the caller is, what has been done, and which workers are running."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query

from synapse.core import Caller
from synapse.frontends.web.dependencies import Admin, App, CurrentCaller, RuntimeDep
from synapse.policy.audit import AuditEntry
from synapse.server.heartbeats import WorkerRecord

router = APIRouter(tags=["oversight"])


@router.get("/me")
async def me(caller: CurrentCaller) -> Caller:
    return caller


@router.get("/audit")
async def audit(
    synapse: App,
    _: Admin,
    run_id: str | None = None,
    caller: str | None = None,
    tool: str | None = None,
    writes: Annotated[bool, Query(description="Leave out reads that were allowed.")] = False,
    before: Annotated[int | None, Query(ge=0, le=2**53, description="The last `id` of a page.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> list[AuditEntry]:
    """Tool calls, refusals and decisions, newest first. For admins."""
    return await synapse.audit.entries(
        limit=limit, before=before, writes_only=writes, run_id=run_id, caller=caller, tool=tool
    )


@router.get("/workers")
async def workers(runtime: RuntimeDep, _: Admin) -> list[WorkerRecord]:
    """The workers that are alive. For admins."""
    return await runtime.workers.live()
