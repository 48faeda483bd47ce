"""Converts arguments to a function's parameter types, and renders its return value."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from synapse.core.signatures import decoded
from synapse.errors import BadArguments
from synapse.functions.quantities import number
from synapse.functions.types import Parameter


def convert(kind: str, value: Any) -> Any:
    """Convert a value to the named type, or return None if it cannot be."""
    if kind in ("int", "float"):
        value = number(value.strip()) if isinstance(value, str) else value
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not abs(value) <= sys.float_info.max
        ):
            return None
        return float(value) if kind == "float" else int(value) if value == int(value) else None
    if kind == "bool":
        return {"true": True, "false": False}.get(str(value).lower())
    if kind == "str":
        return str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else None
    value = decoded(value)
    return value if type(value).__name__ == kind else None


def check_arguments(name: str, parameters: Sequence[Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Convert arguments to their parameters' types, or raise `BadArguments`. Defaults are not filled in."""
    signature = f"{name}({', '.join(map(str, parameters))})"
    if unknown := set(given) - {parameter.name for parameter in parameters}:
        raise BadArguments(f"{signature} has no parameter {', '.join(sorted(unknown))}.")
    checked: dict[str, Any] = {}
    for parameter in parameters:
        raw = given.get(parameter.name)
        if raw is None:
            if parameter.required and not parameter.optional:
                raise BadArguments(f"{signature} needs {parameter.name}.")
            if parameter.required:
                checked[parameter.name] = None
            continue
        value = convert(parameter.type, raw)
        if value and parameter.item:
            items = [convert(parameter.item, item) for item in value]
            value = None if None in items else items
        if isinstance(value, str) and parameter.choices and value not in parameter.choices:
            value = next((c for c in parameter.choices if str(c).casefold() == value.casefold()), None)
        if value is None or (parameter.choices is not None and value not in parameter.choices):
            raise BadArguments(
                f"{signature}: {parameter.name} cannot be {json.dumps(raw, default=str)[:200]}."
            )
        checked[parameter.name] = value
    return checked


def same_arguments(parameters: Sequence[Parameter], one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Compare two calls, filling in defaults, ignoring case and treating empty text as None."""

    def plain(given: Mapping[str, Any], parameter: Parameter) -> Any:
        value = parameter.default if given.get(parameter.name) is None else given[parameter.name]
        return (value.casefold() or None) if isinstance(value, str) else value

    return all(plain(one, parameter) == plain(other, parameter) for parameter in parameters)


def render(value: Any) -> str:
    """Render a value as Markdown: text as it is, records as a table, the rest as lists."""
    if isinstance(value, str):
        return value
    if value is None:
        return "Done."
    if value in ([], {}):
        return "Nothing found."
    if isinstance(value, dict):
        return "\n".join(f"- **{key}**: {_cell(item)}" for key, item in value.items())
    if not isinstance(value, list):
        return _cell(value)
    if not all(isinstance(row, dict) and row for row in value):
        return "\n".join(f"- {_cell(item)}" for item in value)
    columns = list(dict.fromkeys(key for row in value for key in row))
    rows = [columns, ["---"] * len(columns), *([row.get(key, "") for key in columns] for row in value)]
    return "\n".join(
        "| " + " | ".join(_cell(cell).replace("|", "\\|") for cell in row) + " |" for row in rows
    )


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ", ".join(map(_cell, value))
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).replace("\n", " ")
