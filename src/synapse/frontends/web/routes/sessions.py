"""Routes that list, read, change and delete the caller's own sessions."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from synapse.core.run import MAX_SESSION_ID_CHARS
from synapse.errors import NotFound
from synapse.frontends.web.dependencies import App, CurrentCaller
from synapse.frontends.web.routes.runs import Before, Limit
from synapse.runs.conversations import SessionSummary
from synapse.runs.sessions import RunSummary

router = APIRouter(prefix="/sessions", tags=["runs"])

SessionId = Annotated[str, Path(min_length=1, max_length=MAX_SESSION_ID_CHARS)]


class SessionChange(BaseModel):
    """What to change in a session. A field that is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    title: str | None = None
    confirm_writes: StrictBool | None = Field(None, description="Ask before each edit and any other change.")


@router.get("")
async def list_sessions(
    synapse: App,
    caller: CurrentCaller,
    q: Annotated[str, Query(max_length=500, description="Words of a title, request or answer.")] = "",
    only: Annotated[str | None, Query(alias="id", description="Only this session.")] = None,
    conversations: Annotated[bool, Query(description="Leave out schedules, pins and synths.")] = False,
    before: Annotated[Before, Query(description="The last `updated_at` of a page.")] = None,
    limit: Limit = 50,
) -> list[SessionSummary]:
    """List the caller's sessions, the most recently used first."""
    store = synapse.sessions.conversations
    if only is not None:
        return [found] if (found := await store.find(only, caller)) else []
    return await store.search(caller, limit, text=q, before=before, typed_only=conversations)


@router.get("/{session_id:path}")
async def get_session(
    session_id: str, synapse: App, caller: CurrentCaller, before: Before = None, limit: Limit = 200
) -> list[RunSummary]:
    """List the last runs of one of the caller's sessions, oldest first."""
    runs = await synapse.sessions.list_runs(limit, before, caller=caller.id, session_id=session_id)
    if not runs and before is None:
        raise NotFound(f"There is no session {session_id} of yours.")
    return runs[::-1]


@router.patch("/{session_id:path}")
async def change_session(
    session_id: SessionId, change: SessionChange, synapse: App, caller: CurrentCaller
) -> SessionSummary:
    """Rename a session, or set whether it asks before each edit. An unused id opens a session."""
    title = change.title and synapse.secrets.mask(change.title)
    return await synapse.sessions.conversations.update(
        session_id, caller, title=title, confirm_writes=change.confirm_writes
    )


@router.delete("/{session_id:path}", status_code=204)
async def delete_session(session_id: SessionId, synapse: App, caller: CurrentCaller) -> None:
    """Delete a session with its runs. One with an unfinished run gets 409. The audit log keeps its calls."""
    await synapse.sessions.conversations.delete(session_id, caller)
    await synapse.audit.record_change(caller, synapse.settings.host, "session.delete", session=session_id)
