"""A run's request and its handler's result. Both are plain data, so that a run can be queued and resumed."""

from __future__ import annotations

import uuid
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from synapse.core.callers import LOCAL, Caller
from synapse.errors import RequestError

MAX_REQUEST_CHARS = 100_000
MAX_CONTEXT_CHARS = 2_000_000
MAX_SESSION_ID_CHARS = 200


def new_id() -> str:
    """Return an id for a run or a session."""
    return uuid.uuid4().hex[:20]


@dataclass(frozen=True)
class RunRequest:
    """One request, who asks it, and how it is to be answered."""

    request: str
    caller: Caller = LOCAL
    id: str = field(default_factory=new_id)
    session_id: str = field(default_factory=new_id)
    #: Piped or attached text. A request that has some is neither learned nor replayed.
    context: str = ""
    #: Skips reuse.
    fresh: bool = False
    #: A model's name; it turns routing off.
    model: str | None = None
    #: How the default handler works: "loop", "plan", "function" or "synth".
    strategy: str = "loop"
    #: Joins the system prompt.
    instructions: str = ""
    #: Offers only tools whose own or cartridge's name matches one of these globs; "!glob" takes some away.
    tools: tuple[str, ...] | None = None
    #: Every call that is not a read needs approval, even an edit inside the scope.
    confirm_writes: bool = False
    #: Others take part in the session, as in a Discord thread.
    shared_session: bool = False
    #: What `tools` names may be called whatever its role. Approving such a call still takes that role.
    granted: bool = False
    #: It was sent from the web terminal, so its caller is there to answer a card.
    attended: bool = False

    def __post_init__(self) -> None:
        if not self.request.strip():
            raise RequestError('The request is empty. Try: synapse "how full is the disk?"')
        for name, text, limit in (
            ("request", self.request, MAX_REQUEST_CHARS),
            ("context", self.context, MAX_CONTEXT_CHARS),
            ("session id", self.session_id, MAX_SESSION_ID_CHARS),
        ):
            if len(text) > limit:
                raise RequestError(f"The {name} is longer than the limit of {limit:,} characters.")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(data: dict[str, Any]) -> RunRequest:
        """Read a stored request. Version 0.1.0 stored `confirm_writes` as `cautious`."""
        data = {"confirm_writes" if name == "cautious" else name: value for name, value in data.items()}
        tools = data.get("tools")
        return RunRequest(
            **{**data, "caller": Caller(**data["caller"]), "tools": None if tools is None else tuple(tools)}
        )


@dataclass(frozen=True)
class HandlerResult:
    """A handler's answer. `function` and `arguments` are set when a function's value is the text."""

    text: str
    function: str | None = None
    arguments: dict[str, Any] | None = None
    #: "function" when no model chose the answer.
    source: Literal["function", "model"] = "model"
    #: The model ended the run with the `done` tool.
    called_done: bool = False
