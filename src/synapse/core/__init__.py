"""The types that every package shares: tools, cartridges, callers, contexts and events."""

from synapse.core.approvals import Approval, Approve
from synapse.core.callers import LOCAL, Caller, Role
from synapse.core.cartridge import Cartridge
from synapse.core.context import Context
from synapse.core.events import Event, Result
from synapse.core.grants import Grant
from synapse.core.run import RunRequest
from synapse.core.steering import Steering
from synapse.core.tool_result import ToolResult
from synapse.core.tools import Assessment, Effect, Tool

__all__ = [
    "LOCAL",
    "Approval",
    "Approve",
    "Assessment",
    "Caller",
    "Cartridge",
    "Context",
    "Effect",
    "Event",
    "Grant",
    "Result",
    "Role",
    "RunRequest",
    "Steering",
    "Tool",
    "ToolResult",
]
