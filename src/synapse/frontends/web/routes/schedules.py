"""Schedules and their webhooks. A caller sees their own schedules, and an admin everyone's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Body
from pydantic import BaseModel, ConfigDict, Field

from synapse.core.run import MAX_REQUEST_CHARS
from synapse.frontends.web.dependencies import Admin, CurrentCaller, Moderator, RuntimeDep
from synapse.server.schedule_views import Schedule
from synapse.server.webhooks import DefaultWebhook

router = APIRouter(tags=["schedules"])

Address = Annotated[str | None, Body(embed=True, max_length=2000, description="Null removes it.")]


class NewSchedule(BaseModel):
    """A request to ask on a schedule."""

    model_config = ConfigDict(extra="forbid")

    cron: str = Field(max_length=200, examples=["*/5 * * * *"])
    request: str = Field(min_length=1, max_length=MAX_REQUEST_CHARS)
    kind: Literal["check", "report"] | None = Field(None, description="Unset: told from the request.")
    webhook: str | None = Field(None, max_length=2000, description="Admins only. Unset: the default webhook.")
    host: str | None = Field(None, max_length=255, description="The machine that it is about.")
    timezone: str | None = Field(None, max_length=100, description="Unset: the server's.")


@dataclass(frozen=True)
class Delivery:
    """Whether a test message arrived, and if not, why."""

    delivered: bool
    error: str | None


@router.get("/schedules")
async def list_schedules(runtime: RuntimeDep, caller: CurrentCaller) -> list[Schedule]:
    """List the schedules, oldest first, each with its last answer and anything that keeps it from working."""
    return await runtime.schedules.list(caller)


@router.post("/schedules", status_code=201)
async def add_schedule(new: NewSchedule, runtime: RuntimeDep, caller: Moderator) -> Schedule:
    """Run a request once, and add it as a schedule. It spends and posts unattended, so this takes a moderator."""
    return await runtime.schedules.add(caller=caller, **new.model_dump())


@router.patch("/schedules/{schedule_id}")
async def pause_schedule(
    schedule_id: str, paused: Annotated[bool, Body(embed=True)], runtime: RuntimeDep, caller: CurrentCaller
) -> Schedule:
    """Pause or resume a schedule."""
    return await runtime.schedules.pause(schedule_id, paused, caller)


@router.delete("/schedules/{schedule_id}", status_code=204)
async def remove_schedule(schedule_id: str, runtime: RuntimeDep, caller: CurrentCaller) -> None:
    """Remove a schedule, and withdraw any approval that it waits for."""
    await runtime.schedules.remove(schedule_id, caller)


@router.put("/schedules/{schedule_id}/webhook")
async def set_schedule_webhook(
    schedule_id: str, runtime: RuntimeDep, caller: Admin, url: Address = None
) -> Schedule:
    """Give a schedule its own webhook. For admins."""
    return await runtime.schedules.set_webhook(schedule_id, url, caller)


@router.post("/schedules/{schedule_id}/test")
async def test_schedule_webhook(schedule_id: str, runtime: RuntimeDep, caller: Moderator) -> Delivery:
    """Post a test message to where a schedule reports."""
    error = await runtime.schedules.test_webhook(schedule_id, caller)
    return Delivery(error is None, error)


@router.get("/webhook")
async def get_default_webhook(runtime: RuntimeDep, caller: CurrentCaller) -> DefaultWebhook:
    """Say whether there is a default webhook. Only an admin is told its host."""
    default = await runtime.webhooks.default()
    return default if caller.has("admin") else replace(default, host=None)


@router.put("/webhook")
async def set_default_webhook(runtime: RuntimeDep, caller: Admin, url: Address = None) -> DefaultWebhook:
    """Store the default webhook, unless SYNAPSE_WEBHOOK_URL sets it. For admins."""
    return await runtime.webhooks.set_default(url, caller)


@router.post("/webhook/test")
async def test_default_webhook(runtime: RuntimeDep, _: Admin) -> Delivery:
    """Post a test message to the default webhook. For admins."""
    error = await runtime.webhooks.test("Test: messages from Synapse arrive here.")
    return Delivery(error is None, error)
