"""Routes that list, follow and cancel runs. A caller sees their own; an admin may also look into anyone's run."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query
from fastapi.responses import JSONResponse, StreamingResponse

from synapse.core import Result
from synapse.core.events import Status
from synapse.errors import Denied
from synapse.frontends.web.dependencies import App, CurrentCaller, RuntimeDep
from synapse.frontends.web.streams import MEDIA_TYPE, event_stream
from synapse.runs.search import search_runs
from synapse.runs.sessions import RunSummary

router = APIRouter(tags=["runs"])

Limit = Annotated[int, Query(ge=1, le=1000)]
Before = Annotated[float | None, Query(allow_inf_nan=False, description="The last `created_at` of a page.")]

_MAX_SEQ = 2**31 - 1


@router.get("/runs")
async def list_runs(
    synapse: App,
    caller: CurrentCaller,
    status: Status | None = None,
    session: str | None = None,
    q: Annotated[
        str, Query(max_length=500, description="Words to find in the request, answer or error.")
    ] = "",
    asker: Annotated[
        str, Query(alias="caller", max_length=500, description="A part of the caller's id.")
    ] = "",
    source: Literal["function", "model"] | None = None,
    run_id: Annotated[str | None, Query(alias="id", pattern=r"^[\w-]{1,200}$")] = None,
    everyone: Annotated[bool, Query(description="For an admin: all callers' runs.")] = False,
    before: Before = None,
    limit: Limit = 50,
) -> list[RunSummary]:
    """The caller's runs, newest first."""
    if everyone and not caller.has("admin"):
        raise Denied("Only an admin may list everyone's runs.")
    owner = None if everyone else caller.id
    equal = {"caller": owner, "status": status, "session_id": session, "source": source, "id": run_id}
    return await search_runs(synapse.db, q, asker, limit, before, **equal)


@router.get("/runs/{run_id}", response_model=Result)
async def get_run(run_id: str, runtime: RuntimeDep, caller: CurrentCaller) -> JSONResponse:
    """The result so far. Until the run ends or waits, its status is `running`."""
    await runtime.find(run_id, caller)
    return JSONResponse((await runtime.result(run_id)).to_json())


@router.get(
    "/runs/{run_id}/events", response_class=StreamingResponse, responses={200: {"content": {MEDIA_TYPE: {}}}}
)
async def follow_run(
    run_id: str,
    runtime: RuntimeDep,
    caller: CurrentCaller,
    after: Annotated[int, Query(ge=0, le=_MAX_SEQ)] = 0,
    last_event_id: Annotated[int, Header(ge=0, le=_MAX_SEQ)] = 0,
) -> StreamingResponse:
    """The run's events after a number, until it ends or waits. After a `waiting` result, what comes next."""
    await runtime.find(run_id, caller)
    return event_stream(runtime.follow(run_id, last_event_id or after))


@router.post("/runs/{run_id}/cancel", response_model=Result)
async def cancel_run(run_id: str, runtime: RuntimeDep, caller: CurrentCaller) -> JSONResponse:
    """Ends a run that is under way or waiting, as `incomplete`."""
    return JSONResponse((await runtime.cancel(run_id, caller)).to_json())
