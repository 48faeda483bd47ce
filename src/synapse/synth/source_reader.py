"""Read the mappings of a definition key by key, and note each fault with its place."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields
from typing import Any

from synapse.synth import definition as parts
from synapse.synth.rag import RAGConfig
from synapse.synth.schemas import Schema
from synapse.synth.yaml_source import Diagnostic, Place, Source

#: The keys that each level may have. json_schema.py describes the same ones.
KEYS: dict[str, tuple[str, ...]] = {
    "synth": (
        *("initial_state", "states", "transitions", "initial_memory", "description"),
        *("default_model_config", "default_rag_config", "shareProfile", "$schema"),
    ),
    "state": ("name", "interface"),
    "interface": ("componentName", "key", "ui_params"),
    "transition": (
        *("trigger", "source", "dest", "inputs", "outputs", "after", "default"),
        *("model_config", "when", "approval", "retry", "on_error", "on_refusal"),
    ),
    "approval": ("role", "reason"),
    "input": tuple(item.name for item in fields(parts.Input)),
    "output": (
        *parts.OPERATIONS,
        *("key", "schema", "loop", "system_prompt", "parser", "model_config"),
        *("route", "input_name_map", "operation", "rag_config", "tools"),
        *("method", "any_status", "retry", "trigger", "parallel"),
    ),
    "retry": tuple(item.name for item in fields(parts.RetryPolicy)),
    "loop": ("matrix", "concurrency"),
    "model_config": tuple(item.name for item in fields(parts.PromptConfig)),
    "rag_config": tuple(item.name for item in fields(RAGConfig)),
}
_MISNAMED = {"model_name": "llm_name", "model": "llm_name", "provider": "executor", "destination": "dest"}
_MISNAMED |= {"retries": "retry", "attempts": "times", "guard": "when", "if": "when", "next": "after"}
_MISNAMED |= {"condition": "when", "conditions": "when", "requires_approval": "approval"}
_MISNAMED |= {"from": "source", "to": "dest", "template": "jinja"}
#: The levels at which a transition's key is easily put by mistake.
_AROUND_TRANSITION = ("synth", "state", "output")
_KINDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}
_KINDS |= {list: "a list", dict: "a mapping"}


def suggest(name: str, known: Collection[str], cutoff: float = 0.6) -> str:
    """Return " Did you mean X?" for the known name that is nearest, or "" if none is near."""
    folded = {_folded(each): each for each in known}
    close = difflib.get_close_matches(_folded(_MISNAMED.get(name, name)), folded, 1, cutoff)
    return f" Did you mean {folded[close[0]]}?" if close else ""


def _folded(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold()


def _respelled(data: Mapping[str, Any], level: str) -> Mapping[str, Any]:
    """Correct the letter case of keys. To ignore `Approval` would let a transition run unapproved."""
    if not (unknown := data.keys() - KEYS[level]):
        return data
    absent = {_folded(key): key for key in KEYS[level] if key not in data}
    return {absent.pop(_folded(key), key) if key in unknown else key: value for key, value in data.items()}


class MappingReader:
    """Reads one mapping of the source. A key whose value is null counts as absent."""

    def __init__(
        self, source: Source, problems: list[Diagnostic], data: Any, place: Place, level: str
    ) -> None:
        self.source, self.problems, self.place = source, problems, place
        self.valid = isinstance(data, Mapping)
        self.data: Mapping[str, Any] = _respelled(data, level) if self.valid else {}
        if not self.valid:
            self.error(f"This must be a mapping, with keys such as {', '.join(KEYS[level][:3])}.")
        for key in self.data:
            if key in KEYS[level]:
                continue
            if fault := self._misspelling(str(key), level):
                self.error(fault, str(key))
            else:
                misplaced = level in _AROUND_TRANSITION and key in KEYS["transition"]
                hint = " It belongs on a transition." if misplaced else suggest(str(key), KEYS[level], 0.7)
                self.warn(f"This key is unknown, and ignored.{hint}", str(key))

    def _misspelling(self, key: str, level: str) -> str | None:
        """Return the error for an unknown key that cannot be ignored, because the one it resembles is absent."""
        if level == "transition":
            near = suggest(key, [each for each in ("approval", "when") if each not in self.data], 0.75)
            return near and f"This key is unknown, so the transition would run unchecked.{near}"
        if level in _AROUND_TRANSITION and self.data.get(key) and suggest(key, ("approval", "when"), 0.8):
            return "Only a transition has `approval` or `when`, so this would check nothing. Move it there."
        operations = (*parts.OPERATIONS, "parallel")
        if level == "output" and self.data.keys().isdisjoint(operations):
            near = suggest(key, operations, 0.75)
            return near and f"This key is unknown, so the output would do nothing.{near}"
        return None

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
        fix = " Write a transition for each." if key in ("source", "dest") and isinstance(value, list) else ""
        self.error(f"This must be {_KINDS[kind]}, not {repr(value)[:60]}.{fix}", key)
        return default

    def _spelled(self, value: float, *below: str | int) -> str:
        return self.source.spelling((*self.place, *below)) or str(value)

    def name(self, key: str) -> str:
        """Return a required key's text."""
        if self.valid and self.data.get(key) in (None, ""):
            self.error(f"{key} is missing.")
        return str(self.get(key, str, ""))

    def names(self, key: str) -> tuple[str, ...]:
        """Return a list of texts. One text alone counts as a list of one."""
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
        """Return any text, and warn if it is none of the known values."""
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

    def number(self, key: str, default: float, least: float, most: float) -> float:
        value: float = self.get(key, float, default)
        if not least <= value <= most:
            self.error(f"This must be from {least:g} to {most:g}.", key)
        return value

    def schema(self) -> Schema | None:
        found = self.get("schema", dict)
        return None if found is None else Schema(found)

    def part(self, key: str, level: str) -> MappingReader:
        return MappingReader(self.source, self.problems, self.get(key, dict, {}), (*self.place, key), level)

    def parts(self, key: str, level: str, bare: str = "") -> Iterator[MappingReader]:
        """Yield a reader for each item of a list. A lone name stands for a mapping with it under `bare`."""
        for index, item in enumerate(self.get(key, list, ())):
            if bare and isinstance(item, str | int | float):
                item = {bare: item if isinstance(item, str) else self._spelled(item, key, index)}
            yield MappingReader(self.source, self.problems, item, (*self.place, key, index), level)
