"""Turns a source into a definition, noting each fault with its place."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

from synapse.core.callers import ROLES
from synapse.errors import ConfigError
from synapse.models.providers import provider_named
from synapse.synth import definition as parts
from synapse.synth.errors import DefinitionError
from synapse.synth.events import Record
from synapse.synth.rag import RAGConfig
from synapse.synth.schemas import Schema
from synapse.synth.yaml_source import Config, Diagnostic, Place, Source, read_source

MAX_CONCURRENCY = 64

#: The keys that each level may have. editors.py describes the same ones.
KEYS: dict[str, tuple[str, ...]] = {
    "synth": (
        *("initial_state", "states", "transitions", "initial_memory", "description"),
        *("default_model_config", "default_rag_config", "shareProfile", "$schema"),
    ),
    "state": ("name", "interface"),
    "interface": ("componentName", "key", "ui_params"),
    "transition": (
        *("trigger", "source", "dest", "inputs", "outputs", "after", "default"),
        *("model_config", "when", "approval"),
    ),
    "approval": ("role", "reason"),
    "input": tuple(item.name for item in fields(parts.Input)),
    "output": (
        *parts.OPERATIONS,
        *("key", "schema", "loop", "system_prompt", "parser", "model_config"),
        *("route", "input_name_map", "operation", "rag_config", "tools"),
    ),
    "loop": ("matrix", "concurrency"),
    "model_config": tuple(item.name for item in fields(parts.PromptConfig)),
    "rag_config": tuple(item.name for item in fields(RAGConfig)),
}
_MISNAMED = {"model_name": "llm_name", "model": "llm_name", "provider": "executor", "destination": "dest"}
_KINDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}
_KINDS |= {list: "a list", dict: "a mapping"}
_MODEL_KINDS = {"executor": str, "llm_name": str, "max_tokens": int, "temperature": float}
_MODEL_KINDS |= {"image_url": str, "assistant_partial": str, "tool_use": bool}


def load_definition(config: Config, model_config: Mapping[str, Any] | None = None) -> parts.Definition:
    """The definition, or a `DefinitionError` with every fault that keeps it from running.

    `model_config` beats all of the definition's own model settings.
    """
    definition, problems = read_definition(read_source(config))
    if model_config:
        _override_models(definition, model_config, problems)
    if errors := [str(problem) for problem in problems if problem.severity == "error"]:
        raise DefinitionError("\n".join(errors[:20]))
    return definition


def _override_models(
    definition: parts.Definition, given: Mapping[str, Any], problems: list[Diagnostic]
) -> None:
    source = Source({"model_config": given}, "settings")
    settings = _model_settings(_Part(source, problems, source.data, (), "transition"), "model_config")
    if "executor" in settings:  # The definition's model is another provider's.
        settings.setdefault("llm_name", None)
    for transition in definition.transitions:
        transition.outputs[:] = (
            replace(output, model_config=replace(output.model_config, **settings))
            for output in transition.outputs
        )


def suggest(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name."""
    folded = {_folded(each): each for each in known}
    close = difflib.get_close_matches(_folded(_MISNAMED.get(name, name)), folded, 1)
    return f" Did you mean {folded[close[0]]}?" if close else ""


def _folded(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold()


def _respelled(data: Mapping[str, Any], level: str) -> Mapping[str, Any]:
    """A key in other letter case is that key: passed over, `Approval` would let a transition run unasked."""
    if not (unknown := data.keys() - KEYS[level]):
        return data
    absent = {_folded(key): key for key in KEYS[level] if key not in data}
    return {absent.pop(_folded(key), key) if key in unknown else key: value for key, value in data.items()}


class _Part:
    """One mapping of the source. A key whose value is null counts as absent."""

    def __init__(
        self, source: Source, problems: list[Diagnostic], data: Any, place: Place, level: str
    ) -> None:
        self.source, self.problems, self.place = source, problems, place
        self.valid = isinstance(data, Mapping)
        self.data: Mapping[str, Any] = _respelled(data, level) if self.valid else {}
        if not self.valid:
            self.error(f"This must be a mapping, with keys such as {', '.join(KEYS[level][:3])}.")
        for key in self.data:
            if key not in KEYS[level]:
                self.warn(f"This key is unknown, and ignored.{suggest(str(key), KEYS[level])}", str(key))

    def error(self, message: str, *below: str | int) -> None:
        self.problems.append(self.source.problem("error", (*self.place, *below), message))

    def warn(self, message: str, *below: str | int) -> None:
        self.problems.append(self.source.problem("warning", (*self.place, *below), message))

    def get(self, key: str, kind: type, default: Any = None) -> Any:
        value = self.data.get(key)
        if value is None:
            return default
        accepted: Any = {float: int | float, list: list | tuple, dict: Mapping}.get(kind, kind)
        if isinstance(value, accepted) and (kind is bool or not isinstance(value, bool)):
            return value
        if kind is str and isinstance(value, int | float):
            return self._spelled(value, key)
        self.error(f"This must be {_KINDS[kind]}, not {repr(value)[:60]}.", key)
        return default

    def _spelled(self, value: float, *below: str | int) -> str:
        return self.source.spelling((*self.place, *below)) or str(value)

    def name(self, key: str) -> str:
        """A required key's text."""
        if self.valid and self.data.get(key) in (None, ""):
            self.error(f"{key} is missing.")
        return str(self.get(key, str, ""))

    def names(self, key: str) -> tuple[str, ...]:
        """A list of texts, or one alone."""
        if isinstance(self.data.get(key), str):
            return (self.data[key],)
        found = []
        for index, item in enumerate(self.get(key, list, ())):
            if isinstance(item, str | int | float):
                found.append(item if isinstance(item, str) else self._spelled(item, key, index))
            else:
                self.error("This must be text.", key, index)
        return tuple(found)

    def choice(self, key: str, choices: Collection[str], default: str) -> Any:
        value = self.get(key, str, default)
        if value.lower() not in choices:
            self.error(f"This must be one of {', '.join(choices)}, not {value!r}.", key)
        return value.lower()

    def usual(self, key: str, known: Collection[str], otherwise: str) -> str | None:
        """Text that may be anything, though only some values mean something."""
        value: str | None = self.get(key, str)
        if value and value not in known:
            hint = suggest(value, known) or f" Use one of {', '.join(known)}."
            self.warn(f"{value} is unknown, so {otherwise}.{hint}", key)
        return value

    def count(self, key: str, default: int, most: int | None = None) -> int:
        value: int = self.get(key, int, default)
        if value < 1 or (most and value > most):
            self.error(f"This must be {f'from 1 to {most}' if most else 'at least 1'}.", key)
        return value

    def schema(self) -> Schema | None:
        found = self.get("schema", dict)
        return None if found is None else Schema(found)

    def part(self, key: str, level: str) -> _Part:
        return _Part(self.source, self.problems, self.get(key, dict, {}), (*self.place, key), level)

    def parts(self, key: str, level: str, bare: str = "") -> Iterator[_Part]:
        """An item that is only a name stands for a mapping with that name under `bare`."""
        for index, item in enumerate(self.get(key, list, ())):
            if bare and isinstance(item, str | int | float):
                item = {bare: item if isinstance(item, str) else self._spelled(item, key, index)}
            yield _Part(self.source, self.problems, item, (*self.place, key, index), level)


def read_definition(source: Source) -> tuple[parts.Definition, list[Diagnostic]]:
    """The definition as far as it can be read, with its errors and its unknown keys."""
    problems: list[Diagnostic] = []
    top = _Part(source, problems, source.data, (), "synth")
    for key in ("states", "transitions"):
        if top.valid and top.data.get(key) is None:
            top.error(f"{key} is missing.")
    states: dict[str, parts.State] = {}
    for part in top.parts("states", "state", "name"):
        state = _state(part)
        states.setdefault(state.name, state)
        if state.name and states[state.name] is not state:
            part.warn(f"State {state.name} is listed twice; the first counts.", "name")
    model = _model_settings(top, "default_model_config")
    rag = _rag_settings(top, "default_rag_config")
    transitions = []
    for part in top.parts("transitions", "transition"):
        transitions.append(transition := _transition(part, model, rag))
        _require_state(part, "dest", transition.dest, states)
        if transition.source in states:
            states[transition.source].leaving.append(transition)
    initial = top.name("initial_state")
    _require_state(top, "initial_state", initial, states)
    memory, description = top.get("initial_memory", dict, {}), top.get("description", str, "")
    return parts.Definition(initial, states, transitions, memory, description.strip()), problems


def _require_state(part: _Part, key: str, name: str, states: Collection[str]) -> None:
    if name and states and name not in states:
        part.error(f"There is no state named {name}.{suggest(name, states)}", key)
    elif name and not states and key == "initial_state":
        part.error("There are no states.", key)


def _state(part: _Part) -> parts.State:
    interface = [
        Record(
            componentName=shown.usual("componentName", parts.COMPONENTS, "the value is shown as text") or "",
            key=shown.get("key", str, ""),
            ui_params=shown.get("ui_params", dict, {}),
        )
        for shown in part.parts("interface", "interface")
    ]
    return parts.State(part.name("name"), interface, part.place)


def _model_settings(owner: _Part, key: str) -> dict[str, Any]:
    if key not in owner.data:
        return {}
    part = owner.part(key, "model_config")
    found = {name: part.get(name, kind) for name, kind in _MODEL_KINDS.items()}
    executor = found["executor"] = found["executor"] and found["executor"].lower()
    if executor and executor != parts.LOREM:
        try:
            provider_named(executor)
        except ConfigError as error:  # Not an error: whoever runs it may name another executor.
            part.warn(str(error), "executor")
    if found["max_tokens"] is not None:
        part.count("max_tokens", 1)
    if part.data.get("stop") is not None:
        found["stop"] = part.names("stop")
    options = part.data.get("tool_options")
    options = [options] if isinstance(options, Mapping) else part.get("tool_options", list)
    if options and not all(isinstance(option, Mapping) for option in options):
        part.error("Each tool must be a mapping, with a name and an input_schema.", "tool_options")
    found |= {"tool_options": options and tuple(options), "partial_input": part.data.get("partial_input")}
    return {name: value for name, value in found.items() if value is not None}


def _rag_settings(owner: _Part, key: str) -> dict[str, Any]:
    if key not in owner.data:
        return {}
    part = owner.part(key, "rag_config")
    found = {"collection_name": part.get("collection_name", str), "filters": part.data.get("filters")}
    if part.data.get("n") is not None:
        found["n"] = part.count("n", 1)
    return {name: value for name, value in found.items() if value is not None}


def _transition(part: _Part, model: dict[str, Any], rag: dict[str, Any]) -> parts.Transition:
    model = model | _model_settings(part, "model_config")
    return parts.Transition(
        trigger=part.name("trigger"),
        source=part.name("source"),
        dest=part.name("dest"),
        place=part.place,
        inputs=[_input(item) for item in part.parts("inputs", "input", "key")],
        outputs=[_output(item, model, rag) for item in part.parts("outputs", "output")],
        after=part.get("after", str) or None,
        default=part.get("default", bool, False),
        when=part.get("when", str),
        approval=_approval(part),
    )


def _approval(part: _Part) -> parts.ApprovalRule | None:
    value = part.data.get("approval")
    if value is None or isinstance(value, bool):
        return parts.ApprovalRule("admin") if value else None
    if isinstance(value, str):
        return parts.ApprovalRule(part.choice("approval", ROLES, "admin"))
    part = part.part("approval", "approval")
    return parts.ApprovalRule(part.choice("role", ROLES, "admin"), part.get("reason", str, ""))


def _input(part: _Part) -> parts.Input:
    return parts.Input(
        key=part.name("key"),
        description=part.get("description", str),
        examples=part.data.get("examples"),
        schema=part.schema(),
        ui_type=part.usual("ui_type", parts.UI_TYPES, "it is asked for as text"),
        ui_params=part.get("ui_params", dict, {}),
    )


def _output(part: _Part, model: dict[str, Any], rag: dict[str, Any]) -> parts.Output:
    operation, argument = _operation(part)
    for other in parts.OPERATIONS:
        if other != operation and operation and part.data.get(other):
            part.warn(f"This is ignored: an output has one operation, and {operation} comes first.", other)
    if part.data.get("route") and not part.data.get("tool"):
        part.warn("This is ignored without a tool.", "route")
    if operation == "rag":
        part.choice("operation", ("query",), "query")
    return parts.Output(
        key=part.name("key"),
        operation=operation,
        argument=argument,
        place=part.place,
        schema=part.schema(),
        loop=_loop(part.part("loop", "loop")) if part.data.get("loop") else None,
        system_prompt=part.get("system_prompt", str, ""),
        parser=part.choice("parser", parts.PARSERS, "json"),
        model_config=parts.PromptConfig(**model | _model_settings(part, "model_config")),
        route=part.get("route", str),
        input_name_map=part.get("input_name_map", dict, {}),
        rag_config=RAGConfig(**rag | _rag_settings(part, "rag_config")),
        tools=None if part.data.get("tools") is None else part.names("tools"),
    )


def _operation(part: _Part) -> tuple[str | None, Any]:
    """Exported definitions spell out every operation, with null, false or [] for the unused ones."""
    for name in parts.OPERATIONS:
        if name == "prompt" and part.data.get("system_prompt"):
            return name, part.get(name, str, "")
        if name not in part.data:
            continue
        if name in ("append", "interleave"):
            argument = part.names(name)
        else:
            argument = part.get(name, bool if name == "reset" else str)
        if argument:
            return name, argument
    return ("jinja", "") if part.data.get("jinja") == "" else (None, None)


def _loop(part: _Part) -> parts.Loop:
    matrix = part.data.get("matrix")
    entries = [matrix] if isinstance(matrix, Mapping) else part.get("matrix", list, ())
    if matrix is None and part.data:
        part.error("matrix is missing.")
    pairs: list[tuple[str, Any]] = []
    for index, entry in enumerate(entries):
        if isinstance(entry, Mapping) and all(isinstance(items, str | list) for items in entry.values()):
            pairs += ((str(name), items) for name, items in entry.items())
        else:
            part.error("This must map a name to a memory key or a list, as `item: items`.", "matrix", index)
    return parts.Loop(tuple(pairs), part.count("concurrency", 1, MAX_CONCURRENCY))
