"""The route that starts a run."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Self

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator

from synapse.core import Caller, Result, RunRequest
from synapse.core.run import MAX_CONTEXT_CHARS, MAX_REQUEST_CHARS, MAX_SESSION_ID_CHARS, new_id
from synapse.frontends.web.dependencies import CurrentCaller, KeyedRunId, RuntimeDep
from synapse.frontends.web.streams import MEDIA_TYPE, event_stream, wants_events
from synapse.reuse import direct_calls
from synapse.runs.conversations import BOARD_SESSIONS
from synapse.server.jobs import Conflict
from synapse.server.runtime import Runtime

router = APIRouter(tags=["runs"])

_YES_OR_NO = re.compile(
    r"((y|yes|yeah|yep|yup|ok|okay|sure|fine|approved?|confirm(ed)?|allow|proceed|continue|go ahead|go on|go"
    r"|go for it|do|run|sounds good|lgtm|n|no|nope|deny|denied|declined?|reject|don['’]?t|do not|stop|cancel"
    r"|it|that|please|thanks|thank you)\b[\s,.!]*){1,5}",
    re.IGNORECASE,
)


class AskBody(BaseModel):
    """A request, or a call of a stored function, and how it is to be answered."""

    model_config = ConfigDict(extra="forbid")

    request: str | None = Field(None, min_length=1, max_length=MAX_REQUEST_CHARS)
    function: str | None = Field(
        None, max_length=200, description="In place of `request`: run this function."
    )
    arguments: dict[str, Any] = Field(default_factory=dict, description="The arguments of `function`.")
    session: str | None = Field(None, max_length=MAX_SESSION_ID_CHARS, description="Unset: a new session.")
    context: str = Field("", max_length=MAX_CONTEXT_CHARS, description="Text that the request is about.")
    fresh: bool = Field(False, description="Skip reuse.")
    plan: bool = Field(False, description="Plan first.")
    host: str | None = Field(None, max_length=255, description="The machine whose worker must answer.")
    wait: bool = Field(True, description="False: return once the run is stored, as `running`.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.request is None) == (self.function is None):
            raise ValueError("give either request or function")
        if self.request and self.arguments:
            raise ValueError("arguments go with function")
        if self.function is not None and (self.context or self.fresh or self.plan):
            raise ValueError("context, fresh and plan go with request")
        if self.session and self.session.lower().startswith(BOARD_SESSIONS):
            raise ValueError(f"a session that starts with {BOARD_SESSIONS} belongs to the board")
        return self


@router.post("/ask", response_model=Result, responses={200: {"content": {MEDIA_TYPE: {}}}})
async def ask(
    body: AskBody, request: Request, runtime: RuntimeDep, caller: CurrentCaller, keyed: KeyedRunId
) -> Response:
    """Answer a request: with its result, or with its events for `Accept: text/event-stream`.

    A run that needs an approval or an answer returns as `waiting`. A run goes on if the client leaves. A request
    that is sent again with the same `Idempotency-Key` gets the first one's run.
    """
    run_id, repeated = keyed or new_id(), []
    if not (keyed and await runtime.synapse.sessions.list_runs(id=run_id)):
        run = await _run_for(body, runtime, caller, run_id)
        # Only the page comes with a cookie in place of a token.
        run = replace(run, attended=not request.headers.get("authorization", "").lower().startswith("bearer"))
        repeated = await runtime.begin(run, host=body.host, new_session=not body.session)
    if wants_events(request):
        return event_stream(repeated or runtime.follow(run_id))
    result = repeated[-1] if repeated else await (runtime.wait if body.wait else runtime.result)(run_id)
    return JSONResponse(result.to_json())


async def _run_for(body: AskBody, runtime: Runtime, caller: Caller, run_id: str) -> RunRequest:
    synapse = runtime.synapse
    if body.request is None:
        version = (await synapse.functions.get(body.function or "", caller)).versions[0]
        run = direct_calls.request_for(version, body.arguments, caller, synapse.secrets)
    else:
        strategy = "plan" if body.plan else "loop"
        run = RunRequest(body.request, caller, context=body.context, fresh=body.fresh, strategy=strategy)
    run = replace(run, id=run_id, session_id=body.session or run.session_id)
    if body.session and (session := await synapse.sessions.conversations.find(body.session, caller)):
        await _refuse_typed_decision(runtime, run)
        return replace(run, confirm_writes=session.confirm_writes)
    return run


async def _refuse_typed_decision(runtime: Runtime, run: RunRequest) -> None:
    """Raise `Conflict` for a bare yes or no that follows a waiting run, since it is meant for that run."""
    if not _YES_OR_NO.fullmatch(run.request.strip()):
        return
    for last in await runtime.synapse.sessions.list_runs(1, session_id=run.session_id):
        for waiting in await runtime.approvals.pending(run_id=last.id, limit=1):
            raise Conflict(
                f"A request does not decide {waiting.kind} {waiting.id}, which the last run waits for. "
                f"Send the decision to /api/approvals/{waiting.id}."
            )
