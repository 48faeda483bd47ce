"""A request for a person to approve a tool call."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from synapse.core.callers import Caller, Role
from synapse.core.tools import Effect


@dataclass(frozen=True)
class Approval:
    """A request to approve one call. Its id is a digest of the run, step, tool and arguments."""

    id: str
    run_id: str
    tool: str
    arguments: dict[str, Any]
    effect: Effect
    #: The least role that may decide.
    role: Role
    caller: Caller
    host: str
    reason: str = ""
    #: The key of the step at which it was asked.
    key: str = ""
    status: Literal["pending", "approved", "declined", "expired", "cancelled"] = "pending"
    #: The times are set only on an approval that waits in the store.
    created_at: float | None = None
    expires_at: float | None = None
    decided_by: str | None = None
    decided_at: float | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the published form, in which `caller` is an id."""
        return {**vars(self), "caller": self.caller.id}

    def __str__(self) -> str:
        return f"{show_call(self.tool, self.arguments)} on {self.host}"


#: Decides an approval. A durable one stores it and raises `ApprovalPending` until someone has decided.
Approve = Callable[[Approval], bool | Awaitable[bool]]


def show_call(name: str, arguments: dict[str, Any]) -> str:
    """Format a call for people to read: `disk_usage(path="/var")`."""
    shown = (
        f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in arguments.items()
    )
    return f"{name}({', '.join(shown)})"
