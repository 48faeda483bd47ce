"""Infer the types that reach each state, and find the expressions that would misuse them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from jinja2 import nodes

from synapse.synth.definition import ERROR_KEY, Definition, Output, Transition
from synapse.synth.schemas import declared_types, type_name
from synapse.synth.source_reader import suggest
from synapse.synth.templates import TYPE_WORDS, Template, path_of

_ORDERINGS = {"lt": "<", "lteq": "<=", "gt": ">", "gteq": ">="}
_ARITHMETIC = (nodes.Add, nodes.Sub, nodes.Div, nodes.FloorDiv)
_NUMERIC_FILTERS = frozenset(("int", "float", "length", "count", "round", "abs"))
_HEADERS = {"type": "object", "properties": {"status": {"type": "integer"}, "success": {"type": "boolean"}}}
_ERROR_FIELDS = {key: {"type": "string"} for key in ("message", "trigger", "key")} | {
    "status": {"type": "integer"}
}
_ERROR = {"type": "object", "properties": _ERROR_FIELDS, "additionalProperties": False}


@dataclass(frozen=True, eq=False)
class TypeOrigin:
    """A place that a value may come from, with its schema and what to change there if the type is wrong."""

    schema: Mapping[str, Any]
    where: str = ""
    fix: str = ""
    #: False if whoever runs the synth could give a value of another type.
    certain: bool = True

    @property
    def kind(self) -> str | None:
        """Its one type, with integers and booleans as numbers. None if that is not known."""
        kinds = {"number" if t in ("integer", "boolean") else t for t in declared_types(self.schema)}
        return kinds.pop() if len(kinds) == 1 and kinds <= TYPE_WORDS.keys() else None


#: The origins of each memory key.
Types = dict[str, frozenset[TypeOrigin]]


@dataclass(frozen=True)
class Misuse:
    """An expression that fails, or cannot mean what it says. A doubtful one depends on the path taken."""

    message: str
    level: Literal["certain", "caller", "doubtful"]


class TypeFlow:
    """The origins that reach each state. `reply_of` gives the schema of a service call's reply."""

    def __init__(
        self,
        definition: Definition,
        given: Mapping[str, Any],
        reply_of: Callable[[Output], Mapping[str, Any]],
    ) -> None:
        self._definition, self._given, self._reply_of = definition, given, reply_of
        self._origins: dict[tuple[Any, ...], frozenset[TypeOrigin]] = {}
        start = {key: self._unset(key) for key in definition.written}
        for where, memory in (("initial_memory", definition.initial_memory), ("the inputs", given)):
            for key, value in memory.items():
                schema = {} if value is None else {"type": type_name(value)}
                start[key] = frozenset(
                    [TypeOrigin(schema, where, "Give it a value of the right type.", False)]
                )
        self._at: dict[str, Types] = {definition.initial_state: start}
        waiting = [definition.initial_state]
        while waiting:
            state = definition.states.get(waiting.pop())
            for transition in state.leaving if state else ():
                types = self.entering(transition)
                for output in transition.outputs:
                    types[output.key] = self.result_of(output)
                before = self._at.get(transition.dest)
                merged = {key: found | (before or {}).get(key, frozenset()) for key, found in types.items()}
                if before is None or any(before.get(key) != found for key, found in merged.items()):
                    self._at[transition.dest] = {**(before or {}), **merged}
                    waiting.append(transition.dest)

    def _unset(self, key: str) -> frozenset[TypeOrigin]:
        if key == ERROR_KEY or self._definition.has_udfs:
            return frozenset([TypeOrigin({})])
        return frozenset(
            [TypeOrigin({"type": "null"}, fix=f"Give {key} a value in initial_memory.", certain=False)]
        )

    def entering(self, transition: Transition) -> Types:
        """Return the origins that a transition's guard and first output see."""
        types = dict(self._at.get(transition.source, {}))
        state = self._definition.states.get(transition.source)
        for index, item in enumerate(transition.inputs):
            place = (*transition.place, "inputs", index)
            if item.key == ERROR_KEY and state and transition.trigger in state.recoveries:
                types[item.key] = self._once(place, _ERROR, "Use a value of that type.")
            elif item.ui_type or item.required or (item.schema and item.key not in self._definition.written):
                if item.key in self._given and not item.schema:
                    continue
                form = {"type": "array" if item.choices_key else "string"} if item.ui_type else {}
                fix = "Give the input a `schema` of the right type, such as `{type: number}`."
                types[item.key] = self._once(place, item.schema or form, fix, certain=False)
        return types

    def result_of(self, output: Output) -> frozenset[TypeOrigin]:
        """Return the origin of an output's value."""
        schema: Any
        operation, schema, fix = output.operation, output.schema or {}, "Change that output's schema."
        untyped = "Give that output a schema, such as `schema: {type: %s}`."
        if output.loop or operation in ("append", "interleave"):
            schema, fix = {"type": "array"}, "Use an item of it, or `| length`."
        elif operation in ("jinja", "agent") and not schema:
            schema, fix = {"type": "string"}, untyped % "integer"
        elif operation == "jq" and not schema:
            schema, fix = {"type": "array"}, f"jq gives a list of its results. {untyped % 'string'}"
        elif operation == "jq" and schema.keys() <= {"type", "description"}:
            schema = {} if schema.get("type") in ("string", "object") else schema
        elif operation == "tool" and output.route:
            schema, fix = dict(self._reply_of(output)), "See the service's spec."
            if "properties" in schema:
                schema["properties"] = {**schema["properties"], "response_headers": _HEADERS}
            if output.any_status:  # A refusal has another form.
                schema = {}
        elif operation == "synth":
            called = output.called
            state = {"enum": list(called.states)} if called else {}
            schema = {"type": "object", "properties": {"state": state, "memory": _called_memory(output)}}
            fix = f"See {output.argument}."
            schema["additionalProperties"] = False
        elif operation not in ("prompt", "jinja", "jq", "agent"):
            schema = {}
        return self._once(output.place, schema, fix)

    def _once(
        self, place: tuple[Any, ...], schema: Mapping[str, Any], fix: str, certain: bool = True
    ) -> frozenset[TypeOrigin]:
        if place not in self._origins:
            where = self._definition.source.location(place)
            self._origins[place] = frozenset([TypeOrigin(schema, where, fix, certain)])
        return self._origins[place]


class ExpressionChecker:
    """Finds the misuses in one template. `tested` names the variables that a guard has already looked at.

    `own_keys` are those that only the template's own transition writes, so they are unset the first time.
    """

    def __init__(self, compiled: Template, types: Types, tested: set[str], own_keys: set[str]) -> None:
        self._tree, self._own_keys = compiled.tree, own_keys
        assigned = {node.name for node in self._tree.find_all(nodes.Name) if node.ctx != "load"}
        by_test = {path_of(node.node)[:1] for node in self._tree.find_all(nodes.Test)}
        skipped = assigned | {name for path in by_test for name in path}
        self._types = {key: found for key, found in types.items() if key not in skipped}
        conditions: list[Any] = [node.test for node in self._tree.find_all(nodes.If)]
        conditions += [node.test for node in self._tree.find_all(nodes.CondExpr)]
        conditions += [node.left for node in self._tree.find_all((nodes.And, nodes.Or))]
        conditions += [node.node for node in self._tree.find_all(nodes.Not)]
        conditions += [node.node for node in self._tree.find_all(nodes.Filter)]
        self._tested = tested | {node.name for node in conditions if isinstance(node, nodes.Name)}
        #: Fields that may be absent: those with a default.
        self._optional = {
            path_of(node.node) for node in self._tree.find_all(nodes.Filter) if node.name[0] == "d"
        }

    def misuses(self) -> Iterator[Misuse]:
        for node in self._tree.find_all(nodes.Expr):
            if isinstance(node, nodes.Compare):
                for left, operand in zip([node.expr, *(op.expr for op in node.ops)], node.ops, strict=False):
                    yield from self._comparison(left, operand.op, operand.expr)
            elif isinstance(node, _ARITHMETIC):
                yield from self._mixed(node.left, node.operator, node.right)
            elif len(path := path_of(node)) > 1 and path not in self._optional:
                yield from self._field(path)

    def _origins(self, node: nodes.Node) -> list[TypeOrigin]:
        if isinstance(node, nodes.Const):
            return [] if node.value is None else [TypeOrigin({"type": type_name(node.value)})]
        if isinstance(node, nodes.Filter) and node.name in _NUMERIC_FILTERS:
            return [TypeOrigin({"type": "number"})]
        return self._at(path_of(node))

    def _at(self, path: tuple[str, ...]) -> list[TypeOrigin]:
        found = sorted(self._types.get(path[0], ()), key=lambda each: each.where) if path else []
        found = [
            each for each in found if each.kind != "null" or (len(path) == 1 and path[0] not in self._tested)
        ]
        for name in path[1:]:
            found = [replace(each, schema=properties_of(each).get(name) or {}) for each in found]
            found = [each if isinstance(each.schema, Mapping) else replace(each, schema={}) for each in found]
        return found

    def _comparison(self, left: nodes.Node, operator: str, right: nodes.Node) -> Iterator[Misuse]:
        if operator in _ORDERINGS:
            yield from self._mixed(left, _ORDERINGS[operator], right)
        elif operator in ("eq", "ne"):
            yield from self._mixed(left, "==", right)
            for value, constant in ((left, right), (right, left)):
                origins = [each for each in self._origins(value) if each.kind != "null"]
                enums = [each.schema.get("enum") for each in origins]
                if not isinstance(constant, nodes.Const) or not isinstance(constant.value, str) or not enums:
                    continue
                if all(isinstance(enum, list) and constant.value not in enum for enum in enums):
                    choices = [str(choice) for enum in enums for choice in enum or ()]
                    hint = suggest(constant.value, choices) or f" It is one of: {', '.join(choices)}."
                    message = f"{'.'.join(path_of(value))} is never {constant.value!r}.{hint}"
                    yield Misuse(message, "certain" if all(each.certain for each in origins) else "caller")

    def _mixed(self, left: nodes.Node, operator: str, right: nodes.Node) -> Iterator[Misuse]:
        """Report the first pair of origins whose types the operator cannot combine."""
        pairs = [(a, b) for a in self._origins(left) for b in self._origins(right)]
        wrong = [(a, b) for a, b in pairs if a.kind and b.kind and a.kind != b.kind]
        wrong = [(a, b) for a, b in wrong if operator != "==" or "null" not in (a.kind, b.kind)]
        if not wrong:
            return
        first, second = max(wrong, key=lambda pair: pair[0].certain and pair[1].certain)
        if not first.fix or (first.kind == "number" and second.fix):
            left, first, second = right, second, first
        name = ".".join(path_of(left)) or "A value"
        source = f" (from {first.where})" if first.where else ""
        outcome = "is never equal to" if operator == "==" else f"cannot be used with `{operator}` and"
        message = f"{name} is {TYPE_WORDS.get(str(first.kind))}{source}, so it {outcome} "
        message += f"{TYPE_WORDS.get(str(second.kind))}. {first.fix}"
        on_some_paths = len(wrong) < len(pairs) and not (first.certain or name in self._own_keys)
        certain = first.certain and second.certain
        yield Misuse(message.strip(), "doubtful" if on_some_paths else "certain" if certain else "caller")

    def _field(self, path: tuple[str, ...]) -> Iterator[Misuse]:
        owner, name = ".".join(path[:-1]), path[-1]
        origins = [each for each in self._at(path[:-1]) if each.kind != "null"]
        if not origins:
            return
        first = origins[0]
        level: Any = "certain" if all(each.certain for each in origins) else "caller"
        if all(each.kind in ("string", "number", "array") for each in origins):
            kind = TYPE_WORDS[str(first.kind)]
            yield Misuse(
                f"{owner} is {kind} (from {first.where}), so it has no field {name}. {first.fix}", level
            )
        elif all(properties_of(each) and name not in properties_of(each) for each in origins):
            known = [key for each in origins for key in properties_of(each)]
            closed = all(each.schema.get("additionalProperties") is False for each in origins)
            near = suggest(name, known)
            message = f"{owner} has no field {name}.{near or f' It has: {_listed(known)}.'}"
            # An open schema allows other fields, so only a likely misspelling is an error.
            yield Misuse(message, level if closed else "caller" if near else "doubtful")


def _called_memory(output: Output) -> Mapping[str, Any]:
    """Return the schema of the memory that a called synth ends with."""
    called = output.called
    if called is None or called.has_udfs:
        return {}
    given = {*called.initial_memory, *map(str, output.input_name_map)}
    given |= {item.key for each in called.transitions for item in each.inputs if item.ui_type}
    properties: dict[str, Any] = {}
    for key in sorted(called.written | given):
        schemas = [] if key in given else called.output_schemas.get(key, [])
        properties[key] = schemas[0] if len(schemas) == 1 else {}
    return {"type": "object", "properties": properties}


def properties_of(origin: TypeOrigin) -> Mapping[str, Any]:
    """Return the schemas of the fields that a value is known to have."""
    found = origin.schema.get("properties")
    return found if isinstance(found, Mapping) else {}


def _listed(names: list[str]) -> str:
    return ", ".join(map(str, list(dict.fromkeys(names))[:12]))
