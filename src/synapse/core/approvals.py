"""A request for a person to approve a tool call, or to answer a question."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from synapse.core.callers import Caller, Role
from synapse.core.tools import Effect
from synapse.errors import RequestError

#: The `tool` of a plan's approval. Its arguments are `plan`, as text, and the `code` of a plan that is a function.
PLAN = "plan"


@dataclass(frozen=True)
class Approval:
    """A request to approve one call, or a question. A question's `arguments` are `question` and `options`."""

    id: str
    run_id: str
    tool: str
    arguments: dict[str, Any]
    effect: Effect
    #: The least role that may decide. A question may also be answered by its own `caller`.
    role: Role
    caller: Caller
    host: str
    reason: str = ""
    #: The key of the step at which it was asked.
    key: str = ""
    status: Literal["pending", "approved", "declined", "answered", "skipped", "expired", "cancelled"] = (
        "pending"
    )
    #: The times are set only on an approval that waits in the store.
    created_at: float | None = None
    expires_at: float | None = None
    decided_by: str | None = None
    decided_at: float | None = None
    kind: Literal["approval", "question"] = "approval"
    #: A unified diff of the files that the call will change, if that is known.
    preview: str = ""
    answer: str | None = None
    #: Whether the approver may change the arguments, and the values that they gave.
    editable: bool = False
    edits: dict[str, Any] | None = None

    def check_edits(self, edits: Mapping[str, Any]) -> dict[str, Any]:
        """Return the edits that change an argument. Raise `RequestError` for one of another name or type."""
        if edits and not self.editable:
            raise RequestError(
                f"The arguments of {self.tool} cannot be edited. Approve or decline it as it is."
            )
        for name, value in edits.items():
            if name not in self.arguments:
                known = ", ".join(self.arguments) or "none"
                raise RequestError(f"{self.tool} has no argument {str(name)[:100]}. It has: {known}.")
            if (present := self.arguments[name]) is not None and _kind(present) != _kind(value):
                raise RequestError(f"{name} must stay {_kind(present)}.")
        return {name: value for name, value in edits.items() if value != self.arguments[name]}

    def may_decide(self, caller: Caller) -> bool:
        """Return whether a caller may decide this approval, or answer this question.

        Another caller's takes at least a moderator, whatever its role.
        """
        if caller.id == self.caller.id:
            return self.kind == "question" or caller.has(self.role)
        return caller.has(self.role) and caller.has("moderator")

    def to_json(self) -> dict[str, Any]:
        """Return the published form, in which `caller` is an id."""
        return {**vars(self), "caller": self.caller.id}

    def __str__(self) -> str:
        if self.kind == "question":
            return str(self.arguments["question"])
        return f"{show_call(self.tool, self.arguments)} on {self.host}"


#: True or false; or, to approve an `editable` call with changes, the new arguments by name.
Decision = bool | Mapping[str, Any]
#: Decides an approval. A durable one stores it and raises `ApprovalPending` until someone has decided.
Approve = Callable[[Approval], Decision | Awaitable[Decision]]


def _kind(value: Any) -> str:
    kinds = (
        (bool, "true or false"),
        (int | float, "a number"),
        (str, "text"),
        (list, "a list"),
        (dict, "an object"),
    )
    return next((name for kind, name in kinds if isinstance(value, kind)), "null")


def approval_id(run_id: str, key: str, tool: str, arguments: dict[str, Any]) -> str:
    """Derive an approval's id from its call, so that a resumed run finds the same record."""
    return hashlib.sha256(json.dumps([run_id, key, tool, arguments], sort_keys=True).encode()).hexdigest()[
        :20
    ]


def show_call(name: str, arguments: dict[str, Any]) -> str:
    """Format a call for people to read: `disk_usage(path="/var")`."""
    shown = (
        f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in arguments.items()
    )
    return f"{name}({', '.join(shown)})"
