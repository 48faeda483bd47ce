"""Alertmanager's webhook, and the investigations that it starts."""

from typing import Annotated

from fastapi import APIRouter, Query

from synapse.apps.oncall import Investigations
from synapse.apps.oncall.alerts import Notification
from synapse.apps.oncall.intake import AlertReceipt
from synapse.apps.oncall.repository import Investigation, Status
from synapse.frontends.web.dependencies import Admin, Moderator, RuntimeDep

router = APIRouter(prefix="/alerts", tags=["alerts"])


@router.post("")
async def receive_alerts(notification: Notification, runtime: RuntimeDep, _: Moderator) -> AlertReceipt:
    """Starts one investigation for each firing alert that is new. They are stored before this returns."""
    return await Investigations(runtime).receive(notification)


@router.get("")
async def list_investigations(
    runtime: RuntimeDep,
    _: Admin,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    status: Status | None = None,
    q: Annotated[str, Query(max_length=500, description="Words to find in the alert or its finding.")] = "",
    firing: Annotated[bool | None, Query(description="False: only the alerts that have resolved.")] = None,
    after: Annotated[
        str | None, Query(pattern=r"^[\w-]{1,200}$", description="The id to go on from.")
    ] = None,
) -> list[Investigation]:
    """Investigations, newest first, without their evidence."""
    return await Investigations(runtime).latest(limit, status, text=q, firing=firing, after=after)


@router.get("/{id}")
async def get_investigation(id: str, runtime: RuntimeDep, _: Admin) -> Investigation:
    """One report: the finding, its evidence, the runbook and the proposed action."""
    return await Investigations(runtime).get(id)
