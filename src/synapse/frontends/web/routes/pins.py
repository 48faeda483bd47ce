"""The board. Each caller has their own."""

from __future__ import annotations

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from synapse.core.run import MAX_REQUEST_CHARS
from synapse.errors import RequestError
from synapse.frontends.web.dependencies import CurrentCaller, Moderator, RuntimeDep
from synapse.server.pins import DEFAULT_EVERY, MAX_EVERY, MAX_PINS, MAX_TITLE_CHARS, MIN_EVERY, Pin
from synapse.server.schedule_views import Schedule

router = APIRouter(prefix="/pins", tags=["board"])


class NewPin(BaseModel):
    """The run whose answer to pin, or a request to answer and pin."""

    model_config = ConfigDict(extra="forbid")

    run_id: str | None = Field(None, pattern=r"^[\w-]{1,200}$")
    request: str | None = Field(None, min_length=1, max_length=MAX_REQUEST_CHARS)
    every: int = Field(DEFAULT_EVERY, ge=MIN_EVERY, le=MAX_EVERY, description="Seconds between refreshes.")


class PinChange(BaseModel):
    """What to change of a pin."""

    model_config = ConfigDict(extra="forbid")

    title: str | None = Field(None, max_length=MAX_TITLE_CHARS, description="Empty: the request.")
    every: int | None = Field(None, ge=MIN_EVERY, le=MAX_EVERY)
    figure: str | None = Field(
        None, max_length=40, description="The key of the figure to chart. Empty: none."
    )
    position: int | None = Field(None, ge=0, le=MAX_PINS, description="Its place on the board, from 0.")


class NewPinCheck(BaseModel):
    """A limit on the charted figure, in bytes or seconds where it has such a unit."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    above: float | None = None
    below: float | None = None
    cron: str = Field("*/5 * * * *", max_length=200)
    timezone: str | None = Field(None, max_length=100, description="Unset: the server's.")


@router.get("")
async def list_pins(runtime: RuntimeDep, caller: CurrentCaller) -> list[Pin]:
    """List the caller's pins, each as of its last refresh."""
    return await runtime.board.list(caller)


@router.post("", status_code=201)
async def add_pin(new: NewPin, runtime: RuntimeDep, caller: CurrentCaller) -> Pin:
    """Pin an answer that only reads. If no function gave it, the model is asked once to write one."""
    if new.run_id and not new.request:
        return await runtime.board.pin_run(new.run_id, caller, new.every)
    if new.request and not new.run_id:
        return await runtime.board.pin_request(new.request, caller, new.every)
    raise RequestError("Give either run_id or request.")


@router.patch("/{pin_id}")
async def change_pin(pin_id: str, change: PinChange, runtime: RuntimeDep, caller: CurrentCaller) -> Pin:
    """Rename or move a pin, or change its interval or its charted figure."""
    return await runtime.board.change(pin_id, caller, **change.model_dump(exclude_none=True))


@router.delete("/{pin_id}", status_code=204)
async def remove_pin(pin_id: str, runtime: RuntimeDep, caller: CurrentCaller) -> None:
    """Remove a pin and its history. A check that was made from it stays."""
    await runtime.board.remove(pin_id, caller)


@router.post("/{pin_id}/refresh")
async def refresh_pin(pin_id: str, runtime: RuntimeDep, caller: CurrentCaller) -> Pin:
    """Refresh a pin now, with no model call. A failure is in its `error`."""
    return await runtime.board.refresh(pin_id, caller)


@router.get("/{pin_id}/history")
async def pin_history(
    pin_id: str, runtime: RuntimeDep, caller: CurrentCaller
) -> list[tuple[float, float | None]]:
    """List the time and the charted figure of each refresh, oldest first. Null is a refresh without that figure."""
    return await runtime.board.history(pin_id, caller)


@router.post("/{pin_id}/check", status_code=201)
async def schedule_pin(
    pin_id: str, runtime: RuntimeDep, caller: Moderator, check: NewPinCheck | None = None
) -> Schedule:
    """Make a scheduled check of a pin. With no limit, it alerts when the answer says yes, or else when it changes."""
    return await runtime.board.add_check(pin_id, caller, **(check.model_dump() if check else {}))
