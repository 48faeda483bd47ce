"""Arguments as a function's parameters take them, and its value as an answer."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from synapse.errors import BadArguments
from synapse.functions.records import Parameter

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
)
_NUMBER_WORDS = {
    **{word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen twenty".split())},
    **{
        word: 30 + 10 * n for n, word in enumerate(["thirty", "forty", "fifty", "sixty", "seventy", "eighty"])
    },
    "ninety": 90,
}
_NUMBER = re.compile(r"-?(\d{1,3}(,\d{3})+|\d{1,18})(\.\d{1,18})?")


def number(text: str) -> int | float | None:
    """The number that a word or figure stands for."""
    if _NUMBER.fullmatch(text):
        digits = text.replace(",", "")
        return float(digits) if "." in digits else int(digits)
    return _NUMBER_WORDS.get(text.casefold())


def convert(kind: str, value: Any) -> Any:
    """The value as that type, or None where it is not one."""
    if kind in ("int", "float"):
        value = number(value.strip()) if isinstance(value, str) else value
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            return None
        return float(value) if kind == "float" else int(value) if value == int(value) else None
    if kind == "bool":
        return {"true": True, "false": False}.get(str(value).lower())
    if kind == "str":
        return str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else None
    return value if type(value).__name__ == kind else None


def check_arguments(name: str, parameters: Sequence[Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given arguments in their parameters' types and order, or `BadArguments`. Defaults are not filled."""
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
        if value is None or (parameter.choices is not None and value not in parameter.choices):
            raise BadArguments(
                f"{signature}: {parameter.name} cannot be {json.dumps(raw, default=str)[:200]}."
            )
        checked[parameter.name] = value
    return checked


def render(value: Any) -> str:
    """A function's value as Markdown: text as it is, records as a table, the rest as lists."""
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
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).replace("\n", " ")
