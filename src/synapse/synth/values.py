"""Convert text to the type that a schema gives it, and check the results of templates and jq programs."""

from __future__ import annotations

import ast
import json
from collections.abc import Mapping
from typing import Any

from synapse.core.threads import in_thread
from synapse.synth.errors import OutputError
from synapse.synth.memory import plain
from synapse.synth.schemas import Schema, declared_types

#: `ast.literal_eval` takes about a hundred times its text in memory.
_MAX_LITERAL_CHARS = 2_000_000


def from_text(text: str, schema: Mapping[str, Any]) -> Any:
    """Return the number, boolean, list or object that text spells, if the schema allows no text."""
    types = declared_types(schema)
    if not types or "string" in types:
        return text
    try:
        value = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        value = _python_literal(text)
    if isinstance(value, float) and value.is_integer() and "number" not in types:
        return int(value)
    return value


def _python_literal(text: str) -> Any:
    """Read a value as Jinja prints it, such as `True` or `['a']`. Return any other text unchanged."""
    # Python would read `1,000` as a tuple.
    if len(text) > _MAX_LITERAL_CHARS or not (text in ("True", "False", "None") or text[:1] in ("[", "{")):
        return text
    try:
        return plain(ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


async def faults(value: Any, schema: Schema) -> list[str]:
    """Return the first few ways in which a value breaks a schema."""
    return await in_thread(schema.faults, value) if schema.has_patterns else schema.faults(value)


async def validated_result(value: Any, schema: Schema) -> Any:
    """Return a result that matches its output's schema, or raise `OutputError`.

    As for a prompt, only the `enum` of a schema of type string is enforced on text.
    """
    is_text, choices = isinstance(value, str) and schema.get("type") == "string", schema.get("enum")
    if is_text and (not isinstance(choices, list) or value in choices):
        return value
    if found := await faults(value, schema):
        raise OutputError(f"The result does not match its schema: {'; '.join(found)}")
    return value
