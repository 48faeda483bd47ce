"""Check an output's call against a service's spec, a tool's parameters, or the synth that it calls."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from synapse.core import Tool
from synapse.errors import ConfigError
from synapse.synth import values
from synapse.synth.definition import Output
from synapse.synth.schemas import Schema
from synapse.synth.source_reader import suggest
from synapse.synth.yaml_source import Place

if TYPE_CHECKING:
    from synapse.synth.api_client import ServiceClient

Fault = tuple[Place, str]


@dataclass(frozen=True)
class Callees:
    """What a definition's outputs may call. Whatever is not here is left unchecked."""

    #: The services whose specs are loaded.
    services: Mapping[str, ServiceClient] = field(default_factory=dict)
    #: Synapse's own tools.
    tools: Mapping[str, Tool] = field(default_factory=dict)

    def reply_of(self, output: Output) -> Mapping[str, Any]:
        """Return the schema of a service call's reply, or an empty one."""
        if output.argument not in self.services:
            return {}
        from synapse.synth.api_client import reply_schema

        try:
            return reply_schema(self.services[output.argument].route(output))
        except ConfigError:
            return {}

    def faults(self, output: Output, inputs: Collection[str]) -> Iterator[Fault]:
        """Yield what is wrong with an output's route and arguments."""
        if output.operation == "synth" and output.called:
            yield from _synth_faults(output)
        elif output.operation != "tool":
            return
        elif output.route and "{{" in output.route:
            fix = "Write `{name}` in it, and give name in input_name_map."
            yield (*output.place, "route"), f"A route is not a template. {fix}"
        elif output.route and output.argument in self.services:
            yield from _route_faults(output, self.services[output.argument], inputs)
        elif not output.route and output.argument in self.services:
            yield (*output.place, "tool"), f"{output.argument} is a service, so add the `route` to call."
        elif not output.route and output.argument in self.tools:
            yield from _tool_faults(output, self.tools[output.argument])


def _route_faults(output: Output, client: ServiceClient, inputs: Collection[str]) -> Iterator[Fault]:
    from synapse.synth.api_client import field_schemas

    try:
        route = client.route(output)
    except ConfigError as error:
        yield (*output.place, "route"), str(error)
        return
    fields, supplied = (*output.place, "input_name_map"), client.api.supplied
    names = list(map(str, output.input_name_map))
    for message in route.field_errors(names, supplied if client.has_credentials else _any_key(route)):
        if unknown := next((name for name in names if f" has no field {name}." in message), None):
            yield (*fields, unknown), message
        else:
            yield fields, f"{message} Add it to input_name_map."
    schemas = field_schemas(route)
    for name, value in output.input_name_map.items():
        is_text = isinstance(value, str)
        if name not in schemas or value is None or (is_text and (value in inputs or "{" in value)):
            continue
        if not is_text and schemas[name].get("type") == "string" and not _is_body_field(route, name):
            continue  # A parameter is sent as text in any case.
        schema = Schema({key: schemas[name][key] for key in ("type", "enum") if key in schemas[name]})
        given = values.from_text(value, schema) if is_text else value
        if not schema.defect() and (found := schema.faults(given)):
            yield (*fields, name), f"The spec does not allow this: {found[0].removeprefix('$: ')}."


def _any_key(route: Any) -> list[str]:
    """Return the headers and cookies of an operation, which credentials that the check lacks may fill."""
    return [each.name.lower() for each in route.operation.parameters if each.location in ("header", "cookie")]


def _is_body_field(route: Any, name: str) -> bool:
    return not any(name in (each.name, each.argument) for each in route.operation.parameters)


def _tool_faults(output: Output, tool: Tool) -> Iterator[Fault]:
    place, known = (*output.place, "input_name_map"), list(tool.schema.get("properties", {}))
    for name in output.input_name_map:
        if name not in known and tool.input_schema is None:
            hint = suggest(str(name), known) or f" It takes: {', '.join(known) or 'none'}."
            yield (*place, name), f"{tool.name} has no parameter {name}.{hint}"
    for name in tool.schema.get("required", ()):
        if name not in output.input_name_map:
            yield place, f"{tool.name} needs the parameter {name}. Add it to input_name_map."


def _synth_faults(output: Output) -> Iterator[Fault]:
    called = output.called
    assert called
    start = called.states.get(called.initial_state)
    offered = [transition.trigger for transition in start.leaving] if start else []
    if output.trigger and output.trigger not in offered:
        hint = suggest(output.trigger, offered) or f" Use one of: {', '.join(offered)}."
        yield (*output.place, "trigger"), f"{output.argument} cannot start with {output.trigger}.{hint}"
    declared = {item.key for transition in called.transitions for item in transition.inputs}
    for name in output.input_name_map:
        if not called.mentions(str(name)) and not called.has_udfs:
            hint = suggest(str(name), declared) or f" It takes: {', '.join(sorted(declared)) or 'none'}."
            yield (*output.place, "input_name_map", name), f"{output.argument} has no input {name}.{hint}"
