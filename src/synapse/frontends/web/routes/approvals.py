"""Approvals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, StrictBool

from synapse.core import Approval
from synapse.errors import NotFound
from synapse.frontends.web.dependencies import CurrentCaller, RuntimeDep

router = APIRouter(prefix="/approvals", tags=["approvals"])


@dataclass(frozen=True)
class ApprovalBody(Approval):
    """A call that was put to a person. `role` is the least that may decide, and `caller` is who asked."""

    caller: str  # type: ignore[assignment]


class Decision(BaseModel):
    """Yes or no, to exactly the call that was shown."""

    model_config = ConfigDict(extra="forbid")

    approve: StrictBool


@router.get("")
async def list_approvals(
    runtime: RuntimeDep,
    caller: CurrentCaller,
    run_id: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 10_000,
) -> list[ApprovalBody]:
    """The pending approvals that the caller asked for or may decide, oldest first."""
    return [ApprovalBody(**each.to_json()) for each in await runtime.approvals.pending(caller, run_id, limit)]


@router.get("/{approval_id}")
async def get_approval(approval_id: str, runtime: RuntimeDep, caller: CurrentCaller) -> ApprovalBody:
    """One approval, decided or not."""
    approval = await runtime.approvals.get(approval_id)
    if approval.caller.id != caller.id and not caller.has(approval.role):
        raise NotFound(f"There is no approval {approval_id} that you may see.")
    return ApprovalBody(**approval.to_json())


@router.post("/{approval_id}")
async def decide(
    approval_id: str, decision: Decision, runtime: RuntimeDep, caller: CurrentCaller
) -> ApprovalBody:
    """Decides, and resumes the run. The first decision stands, and any other gets 409."""
    return ApprovalBody(**(await runtime.approvals.decide(approval_id, decision.approve, caller)).to_json())
