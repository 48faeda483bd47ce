"""Offer the configured synths to the agent as tools. No definition is read until a model needs them."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from synapse.core import Assessment, Cartridge, Context, Tool
from synapse.errors import BadArguments, ConfigError, RunStopped, ToolError
from synapse.synth.errors import TransitionFailed

if TYPE_CHECKING:
    from synapse.synth.definition import Input, State
    from synapse.synth.registry import SynthConfig
    from synapse.synth.service import Synths

log = logging.getLogger(__name__)

NAME = "synth"


def synth_cartridge(synths: Callable[[], Synths]) -> Cartridge:
    """Make the cartridge, which has one tool for each synth, named `synth__NAME`."""
    cartridge = Cartridge(NAME)

    async def discover() -> list[Tool]:
        tools = []
        for name in synths().names():
            try:
                configured = await synths().get(name)
            except ConfigError as error:
                log.warning("Synth %s is left out: %s", name, error)
                continue
            if configured.agent:
                tools.append(_tool(synths(), configured))
        return tools

    cartridge.discover = discover
    return cartridge


def _tool(synths: Synths, configured: SynthConfig) -> Tool:
    from synapse.synth.parser import with_called

    definition = configured.definition

    async def fire(
        context: Context, trigger: str, params: dict[str, Any] | None = None, instance: str | None = None
    ) -> dict[str, Any]:
        async def find() -> str:
            if not instance:
                return (await synths.create(configured.name, caller=context.caller)).id
            if (await synths.instances.get(instance, context.caller)).synth != configured.name:
                raise BadArguments(f"Instance {instance} belongs to another synth.")
            return instance

        instance_id = await context.step("instance", find)
        try:
            fired = await synths.fire(context, instance_id, trigger, params or {})
        except TransitionFailed as error:
            if isinstance(error.__cause__, RunStopped):
                raise error.__cause__ from None
            raise ToolError(f"{error} (instance {instance_id})") from None
        return {"instance": instance_id, **fired, "next": _forms(definition.states[fired["state"]])}

    first = "; ".join(_forms(definition.states[definition.initial_state]))
    doc = (
        f"{definition.description or f'The {configured.name} workflow.'}\n"
        f"Fires a trigger, with its inputs in params. Leave out instance to start anew, with one of: {first}. "
        "To go on, give the instance that it returned, and a trigger from its `next`."
    )
    # Its calls to Synapse's tools ask for themselves. Its own services and UDFs never do, so the synth asks.
    outputs = [
        output
        for each in with_called(definition)
        for transition in each.transitions
        for output in transition.outputs
    ]
    asks = any(output.route or output.operation == "udf" for output in outputs)
    return Tool(
        fire,
        f"{NAME}__{configured.name.replace('-', '_')}",
        "write",
        configured.role,
        assess=lambda _context, _arguments: Assessment("write", asks=asks),
        replayable=False,
        nested=True,
        doc=doc,
    )


def _forms(state: State) -> list[str]:
    """Format each trigger that leaves a state with its inputs, less those that handle failures."""
    triggers = dict.fromkeys(
        transition.trigger for transition in state.leaving if transition.trigger not in state.recoveries
    )
    return [f"{trigger}({', '.join(map(_field, state.asked(trigger)))})" for trigger in triggers]


def _field(item: Input) -> str:
    kind = item.schema.get("type") if item.schema else None
    if item.choices_key:
        kind = f"a list of items from {item.choices_key}"
    name = item.key if kind in (None, "string") else f"{item.key} ({kind})"
    return f"{name}: {item.description}" if item.description else name
