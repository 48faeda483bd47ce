"""The tool with which an investigation offers a fix without making it."""

from typing import Any

from synapse.cartridges.deps import CartridgeDeps
from synapse.core import Cartridge, Context
from synapse.core.registry import may_call
from synapse.errors import BadArguments


async def propose_action(context: Context, tool: str, arguments: dict[str, Any], reason: str) -> str:
    """Offers one call of a tool as the fix for this alert. It runs after the report, if a person approves it."""
    found = await context.gate.registry.find(tool)
    if found is None or found.effect == "read" or not may_call(context.run, found):
        fixes = [each.name for each in context.gate.registry.offered(context.run) if each.effect != "read"]
        raise BadArguments(
            f"{tool} is not a fix that can be made here. These are: {', '.join(fixes) or 'none'}."
        )
    found.signature.check(arguments)
    return "It will be put to a person with the report."


def load(services: CartridgeDeps) -> list[Cartridge]:
    alerts = Cartridge("alerts")
    alerts.tool(effect="read", on_request=True)(propose_action)
    return [alerts]
