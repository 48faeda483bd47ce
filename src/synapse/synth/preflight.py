"""Check a synth before a trigger's first call to a model, a tool or an approver."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from synapse import core
from synapse.core.threads import in_thread
from synapse.errors import Unavailable
from synapse.synth import inputs
from synapse.synth.definition import AFTER_MEMORY_KEY, Definition, Output, Transition
from synapse.synth.environment import TriggerEnvironment
from synapse.synth.errors import CheckFailed
from synapse.synth.lint import Linter
from synapse.synth.lint_calls import Callees
from synapse.synth.parser import with_called
from synapse.synth.source_reader import suggest
from synapse.synth.yaml_source import Diagnostic, Place

if TYPE_CHECKING:
    from synapse.synth.api_client import ServiceClient
    from synapse.synth.machine import Synth

#: A message, with the key of its output or else the trigger.
_Fault = tuple[str, str]


class Preflight:
    """Stops a trigger that would fail part-way. The instances of one synth may share it.

    It reports any error in the transitions that the trigger can lead on to, and a call that breaks a spec in
    any transition. Other faults are left to the triggers that reach them.
    """

    def __init__(self) -> None:
        self._errors: dict[Place, list[_Fault]] | None = None
        self._spec_errors: list[_Fault] = []

    async def check(self, synth: Synth, transition: Transition, environment: TriggerEnvironment) -> None:
        """Raise `CheckFailed` with what is wrong, if anything is."""
        definition, chain = synth.definition, _chain(synth.definition, transition)
        host = None
        if any(output.operation == "tool" for output in _outputs(definition.transitions)):
            host, _ = await environment.open()
        if (errors := self._errors) is None:
            clients = {name: synth.clients.service(tool, host) for name, tool in synth.tools.items() if host}
            loaded, unreachable = await load_specs(definition, clients)
            callees = Callees(loaded, host.registry.tools if host else {})
            errors = await in_thread(self._lint, definition, callees)
            self._errors = None if unreachable else errors
        tools = host.registry.tools if host else None
        faults = [fault for each in chain for fault in errors[each.place]]
        faults += (
            (key, problem.message)
            for key, problem in lacking(definition, chain, synth.tools, synth.user_defined_functions, tools)
        )
        faults += _unset_inputs(synth, chain)
        if faults := faults or self._spec_errors:
            raise CheckFailed(faults[0][0], "\n".join(list(dict.fromkeys(text for _, text in faults))[:5]))

    def _lint(self, definition: Definition, callees: Callees) -> dict[Place, list[_Fault]]:
        linter, source = Linter(definition, callees, {}), definition.source
        services = Callees(callees.services)
        self._spec_errors = [
            (output.key, f"{source.location(place)}: {message}")
            for transition in definition.transitions
            for output in transition.outputs
            if output.route
            for place, message in services.faults(
                output, {*output.loop_names, *inputs.inputs_of(transition, {})}
            )
        ]
        return {
            transition.place: [
                (key, p.brief) for key, p in linter.transition(transition) if p.severity == "error"
            ]
            for transition in definition.transitions
        }


async def load_specs(
    definition: Definition, clients: Mapping[str, ServiceClient]
) -> tuple[dict[str, ServiceClient], list[str]]:
    """Load the services that a definition uses. Return them, and a message for each that cannot be reached."""
    used = {output.argument for output in _outputs(definition.transitions) if output.operation == "tool"}
    loaded, unreachable = {}, []
    for name in sorted(used & clients.keys()):
        try:
            await clients[name].load()
            loaded[name] = clients[name]
        except Unavailable as error:
            unreachable.append(str(error))
    return loaded, unreachable


def lacking(
    definition: Definition,
    transitions: Iterable[Transition],
    services: Collection[str],
    udfs: Collection[str],
    tools: Mapping[str, core.Tool] | None,
) -> Iterator[tuple[str, Diagnostic]]:
    """Yield an error, with its output's key, for each service, UDF or tool that is used and was not given."""
    for top in (output for transition in transitions for output in transition.outputs):
        inner = [t for each in with_called(top.called) for t in each.transitions] if top.called else []
        for output in (top, *_outputs(inner)):
            name = output.argument
            if output.operation == "udf" and name not in udfs:
                hint = suggest(name, udfs) or " Give it in user_defined_functions, or with --udf FILE."
                message = f"There is no UDF named {name}.{hint}"
            elif output.operation != "tool" or name in services:
                continue
            elif output.route:
                hint = suggest(name, services) or f" Give it in tools, or with --tool {name}=SPEC."
                message = f"There is no tool named {name}.{hint}"
            elif tools is not None and name not in tools and "__" not in name:  # A server's tools load later.
                hint = suggest(name, tools) or " Load its cartridge, or add a `route` if it is a service."
                message = f"There is no tool named {name}.{hint}"
            else:
                continue
            yield top.key, definition.source.problem("error", (*top.place, str(top.operation)), message)


def _outputs(transitions: Iterable[Transition]) -> Iterator[Output]:
    """Yield the outputs of some transitions, and of the synths that they call."""
    for output in (output for transition in transitions for output in transition.outputs):
        yield output
        for called in with_called(output.called) if output.called else ():
            yield from (inner for transition in called.transitions for inner in transition.outputs)


def _chain(definition: Definition, first: Transition) -> list[Transition]:
    """Return a transition, and all that `after`, `on_error` and `on_refusal` can lead on to from it."""
    found, seen = [first], {first.place}
    for each in found:
        by_memory = (each.after or "").startswith(AFTER_MEMORY_KEY)
        onward = [
            t for t in definition.states[each.dest].leaving if t.trigger == each.after and not by_memory
        ]
        leaving = definition.states[each.source].leaving
        onward += (t for t in leaving if t.trigger in (each.on_error, each.on_refusal))
        found += (t for t in onward if t.place not in seen)
        seen.update(t.place for t in onward)
    return found


def _unset_inputs(synth: Synth, chain: list[Transition]) -> Iterator[_Fault]:
    """Yield the required inputs further on that nothing will set or ask for."""
    definition = synth.definition
    if definition.has_udfs or synth.postprocess_functions:
        return
    for transition in chain[1:]:
        if transition.when is None:
            asked = {item.key for item in definition.states[transition.source].asked(transition.trigger)}
            absent = inputs.missing(definition, transition, synth.memory)
            if unset := [key for key in absent if key not in asked and key not in definition.written]:
                yield transition.trigger, inputs.describe_missing(transition.trigger, unset)
