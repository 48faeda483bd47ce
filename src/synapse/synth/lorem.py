"""The `lorem` executor: filler text, or filler that fits a schema, with no model."""

from __future__ import annotations

import asyncio
import itertools
import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from synapse.core.usage import Usage
from synapse.models.messages import FailedAttempt, Message, Prompt, Reply

_WORDS = (
    "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor incididunt ut labore et "
    "dolore magna aliqua"
)
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "email": "lorem@example.com",
    "uri": "https://example.com/lorem",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_TEXT_WORDS = 40
#: Below this depth only what is required is filled, so that a recursive schema ends.
_FULL_DEPTH = 6


class Lorem:
    """A model that streams filler, a word at a time."""

    name = "lorem"
    context_window: int | None = None
    is_small = False

    async def complete(
        self,
        prompt: Prompt,
        on_text: Callable[[str], None] | None = None,
        on_failure: Callable[[FailedAttempt], None] | None = None,
    ) -> Reply:
        schema = prompt.schema or {"type": "string"}
        if schema.get("type") == "string":
            words = min(prompt.max_tokens or _TEXT_WORDS, _TEXT_WORDS)
            text = prompt.prefill + str(_Filler(schema, words).value(schema))
        else:
            text = json.dumps(filler(schema))
        pieces = re.findall(r"\s*\S+|\s+", text)
        for piece in pieces if on_text else ():
            assert on_text
            on_text(piece)
            await asyncio.sleep(0)
        read = len(prompt.system.split()) + sum(len(message.text.split()) for message in prompt.messages)
        return Reply(Message("assistant", text), Usage(read, len(pieces)))


def filler(schema: Mapping[str, Any]) -> Any:
    """A value that fits a schema. `pattern`, `not` and conditionals are not taken into account."""
    return _Filler(schema, 3).value(schema)


class _Filler:
    def __init__(self, root: Mapping[str, Any], words: int) -> None:
        self._root = root
        self._length = words
        self._words = itertools.cycle(_WORDS.split())

    def value(self, schema: Any, depth: int = 0, nth: int = 0) -> Any:
        """`nth` is the place in the enclosing list, by which items are made to differ."""
        schema = self._flattened(schema, depth)
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return schema["enum"][nth % len(schema["enum"])]
        implied = "object" if "properties" in schema else "array" if "items" in schema else "string"
        kind = schema.get("type", implied)
        if isinstance(kind, list):
            kind = "null" if "null" in kind and depth > _FULL_DEPTH else min(kind, key="null".__eq__)
        if kind == "object":
            properties, required = schema.get("properties", {}), schema.get("required", ())
            names = dict.fromkeys([*(properties if depth <= _FULL_DEPTH else ()), *required])
            return {name: self.value(properties.get(name), depth + 1, nth) for name in names}
        if kind == "array":
            return self._array(schema, depth, nth)
        if kind in ("integer", "number"):
            return _number(schema, kind, nth)
        return None if kind == "null" else nth % 2 == 0 if kind == "boolean" else self._string(schema, nth)

    def _flattened(self, schema: Any, depth: int) -> dict[str, Any]:
        flat = dict(schema) if isinstance(schema, Mapping) else {}
        parts = list(flat.pop("allOf", ()))
        if str(reference := flat.pop("$ref", "")).startswith("#"):
            target: Any = self._root
            for name in reference.split("/")[1:]:
                target = target.get(name, {})
            parts.append(target)
        for key in ("anyOf", "oneOf"):
            if choices := flat.pop(key, None):
                parts.append(choices[-1 if depth > _FULL_DEPTH else 0])
        for part in (self._flattened(part, depth) for part in parts):
            required = [*flat.get("required", ()), *part.get("required", ())]
            properties = {**part.get("properties", {}), **flat.get("properties", {})}
            flat = {
                **part,
                **flat,
                "required": required,
                **({"properties": properties} if properties else {}),
            }
        return flat

    def _array(self, schema: Mapping[str, Any], depth: int, nth: int) -> list[Any]:
        items = schema.get("items")
        leading = items if isinstance(items, list) else schema.get("prefixItems", [])
        usual = len(leading) or (2 if depth <= _FULL_DEPTH and not schema.get("uniqueItems") else 0)
        usual = usual or int(depth <= _FULL_DEPTH)
        count = min(max(schema.get("minItems", 0), usual), schema.get("maxItems", math.inf))
        return [
            self.value(leading[index] if index < len(leading) else items, depth + 1, nth + index)
            for index in range(int(count))
        ]

    def _string(self, schema: Mapping[str, Any], nth: int) -> str:
        if known := _FORMATS.get(schema.get("format", "")):
            return known
        text = " ".join(itertools.islice(self._words, self._length))
        text = f"{nth + 1} {text}" if nth else text
        while len(text) < schema.get("minLength", 0):
            text += f" {next(self._words)}"
        return text[: schema.get("maxLength")]


def _number(schema: Mapping[str, Any], kind: str, nth: int) -> float:
    step = schema.get("multipleOf", 1)
    above, below = schema.get("exclusiveMinimum", -math.inf), schema.get("exclusiveMaximum", math.inf)
    low, high = max(schema.get("minimum", -math.inf), above), min(schema.get("maximum", math.inf), below)
    start = math.ceil(max(low, min(1, high - 2 * step)) / step)
    for multiple in (start + (start * step == above) + nth, start, start + 1):
        if low <= (value := multiple * step) <= high and above < value < below:
            return int(value) if kind == "integer" else float(value)
    return float((low + high) / 2)
