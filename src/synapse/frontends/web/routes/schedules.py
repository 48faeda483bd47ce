"""Schedules. A caller sees their own, and an admin everyone's."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Body
from pydantic import BaseModel, ConfigDict, Field

from synapse.core.run import MAX_REQUEST_CHARS
from synapse.frontends.web.dependencies import CurrentCaller, Moderator, RuntimeDep
from synapse.server.schedules import Schedule

router = APIRouter(prefix="/schedules", tags=["schedules"])


class NewSchedule(BaseModel):
    """A request to ask on a schedule."""

    model_config = ConfigDict(extra="forbid")

    cron: str = Field(max_length=200, examples=["*/5 * * * *"])
    request: str = Field(min_length=1, max_length=MAX_REQUEST_CHARS)
    kind: Literal["check", "report"] | None = Field(None, description="Unset: told from the request.")
    webhook: str | None = Field(None, max_length=2000, description="Admins only. Unset: SYNAPSE_WEBHOOK_URL.")
    host: str | None = Field(None, max_length=255, description="The machine that it is about.")
    timezone: str | None = Field(None, max_length=100, description="Unset: the server's.")


@router.get("")
async def list_schedules(runtime: RuntimeDep, caller: CurrentCaller) -> list[Schedule]:
    return await runtime.schedules.list(caller)


@router.post("", status_code=201)
async def add_schedule(new: NewSchedule, runtime: RuntimeDep, caller: Moderator) -> Schedule:
    """Adds a schedule. It spends unattended and posts to the webhook, so this takes a moderator."""
    return await runtime.schedules.add(caller=caller, **new.model_dump())


@router.patch("/{schedule_id}")
async def pause_schedule(
    schedule_id: str, paused: Annotated[bool, Body(embed=True)], runtime: RuntimeDep, caller: CurrentCaller
) -> Schedule:
    """Pauses or resumes a schedule."""
    return await runtime.schedules.pause(schedule_id, paused, caller)


@router.delete("/{schedule_id}", status_code=204)
async def remove_schedule(schedule_id: str, runtime: RuntimeDep, caller: CurrentCaller) -> None:
    await runtime.schedules.remove(schedule_id, caller)
