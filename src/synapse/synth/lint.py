"""`synapse synth check`: find what would fail, or is probably not meant."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2.filters import FILTERS

from synapse.synth.definition import AFTER_MEMORY_KEY, Definition, Output, Transition
from synapse.synth.errors import OutputError
from synapse.synth.jq import program
from synapse.synth.lint_calls import Callees
from synapse.synth.memory import as_json
from synapse.synth.parser import read_definition
from synapse.synth.source_reader import suggest
from synapse.synth.templates import Template, guard, template
from synapse.synth.type_inference import ExpressionChecker, TypeFlow, Types, properties_of
from synapse.synth.yaml_source import Config, Diagnostic, Place, UnreadableDefinition, read_source

#: A name, and any fields or items of it: `order.items[0]`.
_PATH = re.compile(r"""(?P<path>(?P<name>\w+)(?:\.(?P<field>\w+))?(?:\.\w+|\[['"]?\w+['"]?\])*)""")
#: `{name}` or `${name}`, as Python and the shell write a variable.
_PLACEHOLDER = re.compile(rf"\$?(?<!\{{)\{{ *{_PATH.pattern} *\}}(?!\}})")
_SYNTAX_FIXES = {
    "got '='": "Compare with `==`.",
    "char '&'": "Write `and`.",
    "char '!'": "Write `not`.",
    "got '|'": "Write `or`.",
    "unexpected '}'": "Close a variable with `}}`.",
}


def check(
    config: Config, callees: Callees | None = None, given: Mapping[str, Any] | None = None
) -> list[Diagnostic]:
    """Return every error and warning about a definition, in the order of their lines.

    `given` is the memory that a run starts with. What a caller could still put right is then only a warning.
    """
    try:
        source = read_source(config)
    except UnreadableDefinition as error:
        return [error.problem]
    definition, problems = read_definition(source)
    problems += (*source.repeated_keys(), *Linter(definition, callees or Callees(), given).all())
    order = {
        name: rank for rank, name in enumerate(dict.fromkeys([source.name, *(p.file for p in problems)]))
    }
    return sorted(dict.fromkeys(problems), key=lambda problem: (order[problem.file], problem.line or 0))


class Linter:
    """Checks one definition, and those that it calls. `given` is as for `check`."""

    def __init__(
        self,
        definition: Definition,
        callees: Callees,
        given: Mapping[str, Any] | None = None,
        called: dict[int, list[Diagnostic]] | None = None,
    ) -> None:
        self._definition, self._callees, self._given = definition, callees, given
        self._source, self._states = definition.source, definition.states
        self._called = {} if called is None else called
        self._flow = TypeFlow(definition, given or {}, callees.reply_of)
        transitions = definition.transitions
        self._keys = definition.written | {item.key for each in transitions for item in each.inputs}
        self._writers = Counter(output.key for each in transitions for output in each.outputs)
        self._automatic = {(t.dest, t.after) for t in transitions}
        self._automatic |= {(t.source, name) for t in transitions for name in (t.on_error, t.on_refusal)}
        #: The keys that are set, or are marked as coming from the caller.
        self._provided = definition.written | set(given or ())
        for item in (item for each in transitions for item in each.inputs):
            if item.ui_type or item.description or item.required is not None:
                self._provided.add(item.key)
        #: The inputs of the transitions that only a caller fires.
        fired = [each for each in transitions if (each.source, each.trigger) not in self._automatic]
        self._passed = {item.key for each in fired for item in each.inputs}

    def _error(self, place: Place, message: str) -> Diagnostic:
        return self._source.problem("error", place, message)

    def _warning(self, place: Place, message: str) -> Diagnostic:
        return self._source.problem("warning", place, message)

    def _unless_given(self, place: Place, message: str) -> Diagnostic:
        """Report an error that a run's caller may avoid by what they pass."""
        return self._error(place, message) if self._given is None else self._warning(place, message)

    def all(self) -> Iterator[Diagnostic]:
        yield from self._unreachable()
        for state in self._states.values():
            for index, shown in enumerate(state.interface):
                if shown.key:
                    yield from self._known((*state.place, "interface", index, "key"), shown.key)
        for transition in self._definition.transitions:
            yield from self._edges(transition)
            yield from (problem for _, problem in self.transition(transition))

    def transition(self, transition: Transition) -> Iterator[tuple[str, Diagnostic]]:
        """Yield the faults inside a transition, each with the key of its output, or else the trigger."""
        types = self._flow.entering(transition)
        for problem in (*self._header(transition, types), *self._inputs(transition)):
            yield transition.trigger, problem
        for stage in transition.stages:
            outputs = [output for _, output in stage]
            for output in outputs:
                for problem in (
                    *self._output(transition, output, types),
                    *self._independent(output, outputs),
                ):
                    yield output.key, problem
            types |= {output.key: self._flow.result_of(output) for output in outputs}

    def _unreachable(self) -> Iterator[Diagnostic]:
        start = self._definition.initial_state
        ends = {end for each in self._definition.transitions for end in (each.source, each.dest)}
        if not {start, *ends} <= self._states.keys():
            return  # A wrong name has its own error, and would make sound states look unreachable.
        reached, waiting = {start}, [start]
        while waiting:
            found = {t.dest for t in self._states[waiting.pop()].leaving if t.dest in self._states} - reached
            reached |= found
            waiting += found
        for state in self._states.values():
            if state.name and state.name not in reached:
                message = f"State {state.name} is unreachable from {start}. Make it a transition's dest."
                yield self._warning(state.place, message)

    def _edges(self, transition: Transition) -> Iterator[Diagnostic]:
        place, source, after = transition.place, transition.source, transition.after
        if source and source not in self._states:
            message = f"There is no state named {source}.{suggest(source, self._states)}"
            yield self._error((*place, "source"), message)
        elif source and (first := self._unguarded(source, transition.trigger)) and first.place < place:
            message = f"This is never taken: an earlier {transition.trigger} leaves {source} with no guard."
            yield self._warning((*place, "trigger"), f"{message} Put this one first.")
        for key in ("on_error", "on_refusal"):
            yield from self._leaves((*place, key), getattr(transition, key), source)
        if after and after.startswith(AFTER_MEMORY_KEY):
            yield from self._known((*place, "after"), after.removeprefix(AFTER_MEMORY_KEY).strip())
        elif wrong := list(self._leaves((*place, "after"), after, transition.dest)):
            yield from wrong
        elif after and self._cycles(transition):
            message = "This `after` leads back here with no guard, so it runs until max_transitions stops it."
            yield self._warning((*place, "after"), f"{message} Add a `when`.")

    def _leaves(self, place: Place, trigger: str | None, state: str) -> Iterator[Diagnostic]:
        offered = [each.trigger for each in self._states[state].leaving] if state in self._states else None
        if trigger and offered is not None and trigger not in offered:
            hint = suggest(trigger, offered) or f" Add a transition with `source: {state}`."
            yield self._error(place, f"No trigger named {trigger} leaves {state}.{hint}")

    def _unguarded(self, state: str, trigger: str | None) -> Transition | None:
        leaving = self._states[state].leaving if state in self._states else ()
        return next((t for t in leaving if t.trigger == trigger and t.when is None), None)

    def _cycles(self, start: Transition) -> bool:
        """Return whether a transition is the first written of an `after` cycle with no way out."""
        current, seen = start, set()
        while current.dest in self._states and current.place not in seen and current.place >= start.place:
            seen.add(current.place)
            named = [t for t in self._states[current.dest].leaving if t.trigger == current.after]
            if not named or named[0].when is not None or named[0].on_error:
                return False
            if (current := named[0]) is start:
                return True
        return False

    def _known(self, place: Place, key: str) -> Iterator[Diagnostic]:
        if key not in self._keys and key not in self._provided:
            message = f"No input, output or initial_memory is named {key}.{suggest(key, self._keys)}"
            yield self._warning(place, message)

    def _header(self, transition: Transition, types: Types) -> Iterator[Diagnostic]:
        names = {item.key for item in transition.inputs}
        if transition.when is not None:
            yield from self._template((*transition.place, "when"), transition, transition.when, names, types)
        if transition.approval:
            place: Place = (*transition.place, "approval", "reason")
            yield from self._template(place, transition, transition.approval.reason, names, types)

    def _inputs(self, transition: Transition) -> Iterator[Diagnostic]:
        for index, item in enumerate(transition.inputs):
            place = (*transition.place, "inputs", index)
            if item.schema and (defect := item.schema.defect()):
                yield self._warning((*place, "schema"), f"Not valid: {defect}")
            if item.choices_key:
                yield from self._known((*place, "ui_params", "values"), item.choices_key)
            if not item.key or item.key in self._provided or (item.schema and item.key in self._passed):
                continue
            near = suggest(item.key, self._provided, 0.75)
            fix = " Set it in an output or in initial_memory, or give it a `ui_type` or `required: true`."
            mistaken = (near or item.key not in self._passed) and not self._definition.has_udfs
            yield (self._unless_given if mistaken else self._warning)(
                place, f"Nothing sets {item.key}.{near or fix}"
            )

    def _output(self, transition: Transition, output: Output, types: Types) -> Iterator[Diagnostic]:
        place, operation = output.place, output.operation
        names = {item.key for item in transition.inputs} | output.loop_names
        types = {key: found for key, found in types.items() if key not in output.loop_names}
        for _, items in output.loop.matrix if output.loop else ():
            if isinstance(items, str):
                yield from self._known((*place, "loop", "matrix"), items)
        for where, text in output.templates():
            yield from self._template(where, transition, text, names, types)
        for name, value in output.input_name_map.items():
            yield from self._argument((*place, "input_name_map", name), value, names, types)
        yield from (self._error(*fault) for fault in self._callees.faults(output, names))
        if operation == "prompt" and output.schema is None:
            yield self._error(place, "A prompt needs a schema. For text, add `schema: {type: string}`.")
        elif operation in ("append", "interleave"):
            for key in set(output.argument) - output.loop_names:
                yield from self._known((*place, operation), key)
        elif operation == "jq":
            yield from self._jq(output)
        elif output.called:
            if id(output.called) not in self._called:
                given = {str(name): None for name in output.input_name_map}
                linter = Linter(output.called, self._callees, given, self._called)
                self._called[id(output.called)] = list(linter.all())
            yield from self._called[id(output.called)]
        if output.schema and (defect := output.schema.defect()):
            report = self._error if operation in ("prompt", "agent", "jinja", "jq") else self._warning
            yield report((*place, "schema"), f"Not valid: {defect}")

    def _jq(self, output: Output) -> Iterator[Diagnostic]:
        try:
            program(output.argument)
        except OutputError as error:
            yield self._error((*output.place, "jq"), str(error))
        if (first := re.match(r"\s*\.([A-Za-z_]\w*)", output.argument)) and first[1] not in output.loop_names:
            yield from self._known((*output.place, "jq"), first[1])

    def _independent(self, output: Output, group: list[Output]) -> Iterator[Diagnostic]:
        for other in group:
            if other.place < output.place and other.key == output.key:
                yield self._error(output.place, f"Two outputs of this group write {output.key}. Rename one.")
            elif other.key != output.key and other.key in _reads(output):
                message = (
                    f"This reads {other.key}, which is written at the same time. Move it after the group."
                )
                yield self._error(output.place, message)

    def _argument(self, place: Place, value: Any, names: set[str], types: Types) -> Iterator[Diagnostic]:
        if not isinstance(value, str):
            if "{{" in as_json(value):
                message = "A list or an object is sent as it is written, so its templates are not rendered."
                yield self._warning(place, f"{message} Build it in an earlier output, and name that here.")
        elif value in self._keys and value not in names:
            message = (
                f"{value} is not an input of this transition, so it is sent as text. Add it to `inputs`."
            )
            yield self._warning(place, message)
        elif value not in names and value.isidentifier() and (near := suggest(value, names, 0.8)):
            yield self._warning(place, f"{value} is not an input, so it is sent as text.{near}")
        elif value not in names and (path := _PATH.fullmatch(value)) and path["name"] != value:
            origins = types.get(path["name"], ())
            message = f'{value} is sent as text. For its value, write "{{{{ {value} }}}}".'
            if any(path["field"] in properties_of(each) for each in origins):
                yield self._error(place, message)
            # `report.txt` is a file's name if `report` is text.
            elif path["name"] in names and not any(each.kind == "string" for each in origins):
                yield self._warning(place, message)

    def _template(
        self, place: Place, transition: Transition, text: str, names: set[str], types: Types
    ) -> Iterator[Diagnostic]:
        is_guard = place == (*transition.place, "when")
        try:
            compiled = (guard if is_guard else template)(text)
        except OutputError as error:
            yield self._error(place, f"{error}{_syntax_fix(str(error))}")
            return
        for found in _PLACEHOLDER.finditer("" if is_guard else text):
            if (path := found["path"]) not in compiled.names and found["name"] in names:
                yield self._unless_given(
                    place, f"{found[0]} is sent as it is written. Write `{{{{ {path} }}}}`."
                )
        for name in sorted(compiled.names - names):
            near = "" if name in self._keys else suggest(name, names)
            # A test or a default lets a template do without the name.
            optional = re.search(r"\b(defined|undefined|default)\b|\|\s*d\b", text)
            message = f"The template variable {name} is undeclared."
            yield (self._warning if optional else self._error)(
                place, message + (near or " Add it to the transition's inputs.")
            )
        own = {out.key for out in transition.outputs if self._writers[out.key] == 1}
        tested = set() if is_guard else _names(transition.when, guard)
        checker = ExpressionChecker(compiled, {k: v for k, v in types.items() if k in names}, tested, own)
        reports = {"certain": self._error, "caller": self._unless_given, "doubtful": self._warning}
        for misuse in dict.fromkeys(checker.misuses()):
            yield reports[misuse.level](place, misuse.message)


def _syntax_fix(message: str) -> str:
    """Return the likely fix for one of Jinja's syntax errors, to follow its message."""
    if unknown := re.search(r"No filter named '(\w+)'", message):
        return suggest(unknown[1], FILTERS)
    return next((f". {fix}" for sign, fix in _SYNTAX_FIXES.items() if sign in message), "")


def _names(text: str | None, compile_text: Any = template) -> set[str]:
    """Return the variables of a template, or none if it is not valid."""
    try:
        compiled: Template = compile_text(text or "none")
    except OutputError:
        return set()
    return compiled.names


def _reads(output: Output) -> set[str]:
    """Return the memory keys that an output is known to read."""
    keys = {name for _, text in output.templates() for name in _names(text)}
    keys |= {value for value in output.input_name_map.values() if isinstance(value, str)}
    if output.operation in ("append", "interleave"):
        keys |= set(output.argument)
    elif output.operation == "jq":
        keys |= set(re.findall(r"^\s*\.(\w+)", output.argument))
    matrix = output.loop.matrix if output.loop else ()
    return (keys - output.loop_names) | {items for _, items in matrix if isinstance(items, str)}
