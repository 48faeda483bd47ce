"""The caller's identity, the audit log and the live workers."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Query

from synapse.core import Caller
from synapse.frontends.web.dependencies import Admin, App, CurrentCaller, RuntimeDep
from synapse.policy.audit import AuditEntry
from synapse.server.board import REFRESH_RUNS
from synapse.server.heartbeats import WorkerRecord

router = APIRouter(tags=["oversight"])


@router.get("/me")
async def me(caller: CurrentCaller) -> Caller:
    """Return the caller's id and role."""
    return caller


@router.get("/audit")
async def audit(
    synapse: App,
    _: Admin,
    run_id: str | None = None,
    q: Annotated[
        str, Query(max_length=500, description="Words to find in the call, its caller or outcome.")
    ] = "",
    caller: Annotated[str | None, Query(max_length=500, description="A part of the caller's id.")] = None,
    tool: Annotated[str | None, Query(max_length=500, description="A part of the tool's name.")] = None,
    phase: Literal["intent", "outcome", "refusal", "decision", "change"] | None = None,
    writes: Annotated[bool, Query(description="Leave out reads that were allowed.")] = False,
    pins: Annotated[bool, Query(description="False: leave out what pins read as they refresh.")] = True,
    before: Annotated[int | None, Query(ge=0, le=2**53, description="The last `id` of a page.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> list[AuditEntry]:
    """List tool calls, refusals, decisions and changes to functions and schedules, newest first. For admins."""
    containing = {"caller": caller, "tool": tool}
    return await synapse.audit.entries(
        limit=limit,
        before=before,
        writes_only=writes,
        skip_reads_of="" if pins else REFRESH_RUNS,
        text=q,
        containing=containing,
        run_id=run_id,
        phase=phase,
    )


@router.get("/workers")
async def workers(runtime: RuntimeDep, _: Admin) -> list[WorkerRecord]:
    """List the workers that are alive. For admins."""
    return await runtime.workers.live()
