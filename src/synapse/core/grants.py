"""Approval that was given in advance, and the calls that it covers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from synapse.core.callers import Role, rank
from synapse.core.tool_result import ToolResult
from synapse.core.tools import Effect

_EFFECTS = get_args(Effect)


@dataclass(frozen=True)
class Grant:
    """Lets matching calls run without asking again. It never allows a call that the role or scope denies."""

    #: The role of whoever approved. A call that needs a higher role still asks.
    approver: Role
    #: The strongest effect that is covered.
    effect: Effect = "write"
    #: If set, only this tool is covered.
    tool: str | None = None
    #: If set, only a call with exactly these arguments is covered.
    arguments: Mapping[str, Any] | None = None
    #: If set, each argument of the call must be one of these values.
    values: tuple[Any, ...] | None = None

    def covers(self, call: ToolResult, role: Role) -> bool:
        """Return whether this covers a call that needs the approval of `role`."""
        return (
            rank(role) <= rank(self.approver)
            and _EFFECTS.index(call.effect) <= _EFFECTS.index(self.effect)
            and self.tool in (None, call.tool)
            and self.arguments in (None, call.arguments)
            and (self.values is None or all(value in self.values for value in call.arguments.values()))
        )
