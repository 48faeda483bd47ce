"""Tools, cartridges, callers, the gate, events and the step seam."""

from synapse.kernel.approvals import Approval, Approve
from synapse.kernel.callers import LOCAL, Caller, Role
from synapse.kernel.cartridge import Cartridge
from synapse.kernel.context import Context
from synapse.kernel.events import Event, Result
from synapse.kernel.outcomes import Outcome
from synapse.kernel.runs import Run
from synapse.kernel.tools import Assessment, Effect, Tool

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
    "Outcome",
    "Result",
    "Role",
    "Run",
    "Tool",
]
