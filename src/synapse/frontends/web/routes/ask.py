"""Asking."""

from __future__ import annotations

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from synapse.core import Result, RunRequest
from synapse.core.run import MAX_CONTEXT_CHARS, MAX_REQUEST_CHARS, MAX_SESSION_ID_CHARS, new_id
from synapse.frontends.web.dependencies import CurrentCaller, KeyedRunId, RuntimeDep
from synapse.frontends.web.streams import MEDIA_TYPE, event_stream, wants_events

router = APIRouter(tags=["runs"])


class Question(BaseModel):
    """A request, and how it is to be answered."""

    model_config = ConfigDict(extra="forbid")

    request: str = Field(min_length=1, max_length=MAX_REQUEST_CHARS)
    session: str | None = Field(None, max_length=MAX_SESSION_ID_CHARS, description="Unset: a new session.")
    context: str = Field("", max_length=MAX_CONTEXT_CHARS, description="Text that the request is about.")
    fresh: bool = Field(False, description="Skip reuse.")
    plan: bool = Field(False, description="Plan first.")
    host: str | None = Field(None, max_length=255, description="The machine whose worker must answer.")
    wait: bool = Field(True, description="False: return once the run is stored, as `running`.")


@router.post("/ask", response_model=Result, responses={200: {"content": {MEDIA_TYPE: {}}}})
async def ask(
    question: Question,
    request: Request,
    runtime: RuntimeDep,
    caller: CurrentCaller,
    keyed: KeyedRunId,
) -> Response:
    """Answers a request: with its result, or with its events for `Accept: text/event-stream`.

    A run that needs approval returns as `waiting`. A run goes on if the client leaves. A request that is sent
    again with the same `Idempotency-Key` gets the first one's run.
    """
    strategy = "plan" if question.plan else "loop"
    session = question.session or new_id()
    run = RunRequest(
        question.request, caller, keyed or new_id(), session, question.context, question.fresh, None, strategy
    )
    repeated = []
    if not (keyed and await runtime.synapse.sessions.list_runs(id=run.id)):
        repeated = await runtime.begin(run, host=question.host, new_session=not question.session)
    if wants_events(request):
        return event_stream(repeated or runtime.follow(run.id))
    result = repeated[-1] if repeated else await (runtime.wait if question.wait else runtime.result)(run.id)
    return JSONResponse(result.to_json())
