"""Routes that list and decide approvals, and answer questions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field, StrictBool, model_validator

from synapse.core import Approval
from synapse.errors import NotFound
from synapse.frontends.web.dependencies import CurrentCaller, RuntimeDep

router = APIRouter(prefix="/approvals", tags=["approvals"])


@dataclass(frozen=True)
class ApprovalBody(Approval):
    """An approval or a question. `role` is the least that may decide, and `caller` is who asked."""

    caller: str  # type: ignore[assignment]


class DecisionBody(BaseModel):
    """`approve` decides exactly the call that was shown, or skips a question. `answer` answers a question."""

    model_config = ConfigDict(extra="forbid")

    approve: StrictBool | None = None
    answer: str | None = None
    arguments: dict[str, Any] | None = Field(None, description="New values, for an `editable` approval.")

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.approve is None) == (self.answer is None):
            raise ValueError("give either approve or answer")
        return self


@router.get("")
async def list_approvals(
    runtime: RuntimeDep,
    caller: CurrentCaller,
    run_id: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 10_000,
) -> list[ApprovalBody]:
    """List the pending approvals and questions that the caller asked for or may decide, oldest first."""
    return [ApprovalBody(**each.to_json()) for each in await runtime.approvals.pending(caller, run_id, limit)]


@router.get("/{approval_id}")
async def get_approval(approval_id: str, runtime: RuntimeDep, caller: CurrentCaller) -> ApprovalBody:
    """Get one approval or question, decided or not."""
    approval = await runtime.approvals.get(approval_id)
    if approval.caller.id != caller.id and not approval.may_decide(caller):
        raise NotFound(f"There is no approval {approval_id} that you may see.")
    return ApprovalBody(**approval.to_json())


@router.post("/{approval_id}")
async def decide(
    approval_id: str, decision: DecisionBody, runtime: RuntimeDep, caller: CurrentCaller
) -> ApprovalBody:
    """Decide or answer, and resume the run. The first decision stands, and any other gets 409."""
    if decision.answer is None:
        decided = await runtime.approvals.decide(
            approval_id, bool(decision.approve), caller, decision.arguments
        )
    else:
        decided = await runtime.approvals.answer(approval_id, decision.answer, caller)
    return ApprovalBody(**decided.to_json())
