"""`synapse synth check`: what would fail, or is probably not meant."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from synapse.synth.definition import AFTER_MEMORY_KEY, Definition, Output, Transition
from synapse.synth.errors import OutputError
from synapse.synth.jq import program
from synapse.synth.parser import read_definition, suggest
from synapse.synth.templates import guard, template
from synapse.synth.tools import Tool
from synapse.synth.yaml_source import Config, Diagnostic, Place, Source, UnreadableDefinition, read_source


def check(config: Config) -> list[Diagnostic]:
    """Every error and warning about a definition, in the order of their lines."""
    try:
        source = read_source(config)
    except UnreadableDefinition as error:
        return [error.problem]
    definition, problems = read_definition(source)
    problems += (*source.repeated_keys(), *_Checks(source, definition).all())
    return sorted(problems, key=lambda problem: problem.line or 0)


def lacking(definition: Definition, tools: Iterable[Tool], udfs: Collection[str]) -> list[str]:
    """The services, routes and UDFs that a definition uses and was not given."""
    given = {tool.name: tool for tool in tools}
    found: dict[str, str] = {}
    for transition in definition.transitions:
        for output in transition.outputs:
            name, route = output.argument, output.route
            if output.operation == "udf" and name not in udfs:
                found.setdefault(f"the UDF {name}, which was not given", transition.trigger)
            elif output.operation == "tool" and route and name not in given:
                found.setdefault(f"the tool {name}, which was not given", transition.trigger)
            elif output.operation == "tool" and route and given[name].lacks(route):
                found.setdefault(f"POST {route}, which is not in the spec of {name}", transition.trigger)
    return [f"{trigger} needs {what}." for what, trigger in found.items()]


class _Checks:
    def __init__(self, source: Source, definition: Definition) -> None:
        self._source, self._definition = source, definition
        self._states = definition.states
        self._keys = set(definition.initial_memory)
        for transition in definition.transitions:
            self._keys |= {item.key for item in transition.inputs} | {out.key for out in transition.outputs}

    def _error(self, place: Place, message: str) -> Diagnostic:
        return self._source.problem("error", place, message)

    def _warning(self, place: Place, message: str) -> Diagnostic:
        return self._source.problem("warning", place, message)

    def all(self) -> Iterator[Diagnostic]:
        yield from self._unreachable()
        for state in self._states.values():
            for index, shown in enumerate(state.interface):
                if shown.key:
                    yield from self._known((*state.place, "interface", index, "key"), shown.key)
        for transition in self._definition.transitions:
            yield from self._route(transition)
            yield from self._transition(transition)
            for output in transition.outputs:
                yield from self._output(transition, output)

    def _unreachable(self) -> Iterator[Diagnostic]:
        start = self._definition.initial_state
        if start not in self._states:
            return
        reached, waiting = {start}, [start]
        while waiting:
            found = {t.dest for t in self._states[waiting.pop()].leaving if t.dest in self._states} - reached
            reached |= found
            waiting += found
        for state in self._states.values():
            if state.name and state.name not in reached:
                yield self._warning(state.place, f"State {state.name} is unreachable from {start}.")

    def _route(self, transition: Transition) -> Iterator[Diagnostic]:
        place, source, after = transition.place, transition.source, transition.after
        if source and source not in self._states:
            message = f"There is no state named {source}.{suggest(source, self._states)}"
            yield self._error((*place, "source"), message)
        elif source and (first := self._unguarded(source, transition.trigger)) and first.place < place:
            message = f"This is never taken: an earlier {transition.trigger} leaves {source} with no guard."
            yield self._warning((*place, "trigger"), message)
        if not after or transition.dest not in self._states:
            return
        offered = [following.trigger for following in self._states[transition.dest].leaving]
        if after.startswith(AFTER_MEMORY_KEY):
            yield from self._known((*place, "after"), after.removeprefix(AFTER_MEMORY_KEY).strip())
        elif after not in offered:
            message = f"No trigger named {after} leaves {transition.dest}.{suggest(after, offered)}"
            yield self._error((*place, "after"), message)
        elif self._cycles(transition):
            message = "This `after` leads back here with no guard, so it runs until max_transitions stops it."
            yield self._warning((*place, "after"), message)

    def _unguarded(self, state: str, trigger: str | None) -> Transition | None:
        leaving = self._states[state].leaving if state in self._states else ()
        return next((t for t in leaving if t.trigger == trigger and t.when is None), None)

    def _cycles(self, start: Transition) -> bool:
        """Whether a transition is the first written of a cycle with no way out."""
        current, seen = start, set()
        while current.dest in self._states and current.place not in seen and current.place >= start.place:
            seen.add(current.place)
            named = [t for t in self._states[current.dest].leaving if t.trigger == current.after]
            if not named or named[0].when is not None:
                return False
            if (current := named[0]) is start:
                return True
        return False

    def _known(self, place: Place, key: str) -> Iterator[Diagnostic]:
        if key not in self._keys:
            message = f"No input, output or initial_memory is named {key}.{suggest(key, self._keys)}"
            yield self._warning(place, message)

    def _transition(self, transition: Transition) -> Iterator[Diagnostic]:
        names = {item.key for item in transition.inputs}
        if transition.when is not None:
            yield from self._template((*transition.place, "when"), transition.when, names, is_guard=True)
        if transition.approval:
            place: Place = (*transition.place, "approval", "reason")
            yield from self._template(place, transition.approval.reason, names)
        for index, item in enumerate(transition.inputs):
            place = (*transition.place, "inputs", index)
            if item.schema and (defect := item.schema.defect()):
                yield self._warning((*place, "schema"), f"Not valid: {defect}")
            if item.choices_key:
                yield from self._known((*place, "ui_params", "values"), item.choices_key)

    def _output(self, transition: Transition, output: Output) -> Iterator[Diagnostic]:
        place, operation = output.place, output.operation
        matrix = output.loop.matrix if output.loop else ()
        bound = {name for name, _ in matrix}
        names = {item.key for item in transition.inputs} | bound
        for _, items in matrix:
            if isinstance(items, str):
                yield from self._known((*place, "loop", "matrix"), items)
        if operation in ("jinja", "prompt", "rag", "agent"):
            yield from self._template((*place, operation), output.argument, names)
        if operation == "prompt":
            yield from self._template((*place, "system_prompt"), output.system_prompt, names)
            if image_url := output.model_config.image_url:
                yield from self._template((*place, "model_config", "image_url"), image_url, names)
            if output.schema is None:
                yield self._error(place, "A prompt needs a schema. For text, add `schema: {type: string}`.")
        elif operation in ("tool", "function"):
            for name, value in output.input_name_map.items():
                if isinstance(value, str) and value not in names:
                    yield from self._argument((*place, "input_name_map", name), value, names)
        elif operation in ("append", "interleave"):
            for key in set(output.argument) - bound:
                yield from self._known((*place, operation), key)
        elif operation == "jq":
            try:
                program(output.argument)
            except OutputError as error:
                yield self._error((*place, "jq"), str(error))
        if output.schema and (defect := output.schema.defect()):
            report = self._error if operation in ("prompt", "agent") else self._warning
            yield report((*place, "schema"), f"Not valid: {defect}")

    def _argument(self, place: Place, value: str, names: set[str]) -> Iterator[Diagnostic]:
        if value in self._keys:
            yield self._warning(place, f"{value} is not an input of this transition, so it is sent as text.")
        yield from self._template(place, value, names)

    def _template(
        self, place: Place, text: str, names: set[str], is_guard: bool = False
    ) -> Iterator[Diagnostic]:
        try:
            used = (guard if is_guard else template)(text).names
        except OutputError as error:
            yield self._error(place, str(error))
            return
        for name in sorted(used - names):
            hint = suggest(name, names) or " Add it to the transition's inputs."
            yield self._warning(place, f"The template variable {name} is undeclared.{hint}")
