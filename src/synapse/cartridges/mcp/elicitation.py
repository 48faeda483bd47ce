"""Put a server's request for input to the user, one field at a time, through `ask_user`."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator
from mcp import types
from referencing import Registry

from synapse.core.context import AskUser
from synapse.core.patterns import schema_errors

MAX_FIELDS = 50
DECLINE = "Decline"
_TRIES = 3
_BOOLEANS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "format")


async def elicit(server: str, request: types.ElicitRequestParams, ask: AskUser) -> types.ElicitResult:
    """Ask the user, and return their answers. A required field that stays unanswered cancels the request."""
    intro = f"MCP server {server} asks: {request.message[:2000]}\n"
    if isinstance(request, types.ElicitRequestURLParams):
        return await _confirm(ask, f"{intro}If you trust it, open {request.url}", "Continue")
    schema = request.model_dump(by_alias=True, exclude_none=True)["requestedSchema"]
    fields: dict[str, Any] = schema.get("properties") or {}
    if not fields:
        return await _confirm(ask, intro.strip(), "Accept", content={})
    if len(fields) > MAX_FIELDS:
        return types.ElicitResult(action="cancel")
    content = {}
    for name, field in fields.items():
        required, choices = name in schema.get("required", ()), _choices(field)
        for _ in range(_TRIES):
            answer = (await ask(intro + _question(name, field, required), [*choices, DECLINE])).strip()
            intro = ""
            if answer.casefold() == DECLINE.casefold() and answer not in choices:
                return types.ElicitResult(action="decline")
            try:
                if answer or "default" in field:
                    content[name] = _parse(answer, field, choices) if answer else field["default"]
                elif required:
                    raise ValueError("This needs an answer.")
                break
            except ValueError as error:
                intro = f"{error}\n"
        else:
            return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="accept", content=content)


async def _confirm(ask: AskUser, question: str, yes: str, content: Any = None) -> types.ElicitResult:
    answer = (await ask(question, [yes, DECLINE])).strip().casefold()
    if answer == yes.casefold() or _BOOLEANS.get(answer):
        return types.ElicitResult(action="accept", content=content)
    return types.ElicitResult(action="decline" if answer else "cancel")


def _choices(field: Mapping[str, Any]) -> dict[str, Any]:
    """Map each label to its value, for the several ways in which the protocol lists choices."""
    if field.get("type") == "boolean":
        return {"yes": True, "no": False}
    field = field.get("items") or field
    if titled := field.get("oneOf") or field.get("anyOf"):
        return {str(each.get("title", each.get("const"))): each.get("const") for each in titled}
    values = field.get("enum") or ()
    return dict(zip(map(str, field.get("enumNames") or values), values, strict=False))


def _question(name: str, field: Mapping[str, Any], required: bool) -> str:
    hints = [f"{key} {field[key]}" for key in _LIMITS if key in field]
    hints += ["separate several with commas"] * (field.get("type") == "array")
    if "default" in field:
        hints.append(f"default {json.dumps(field['default'], ensure_ascii=False)}")
    elif not required:
        hints.append("optional")
    text = ": ".join(
        str(part)[:500] for part in (field.get("title") or name, field.get("description")) if part
    )
    return f"{text} ({'; '.join(hints)})" if hints else text


def _parse(answer: str, field: Mapping[str, Any], choices: Mapping[str, Any]) -> Any:
    """Convert an answer to the field's type, or raise `ValueError` with the reason."""
    by_label = {label.casefold(): value for label, value in choices.items()}
    kind, value = field.get("type"), by_label.get(answer.casefold(), answer)
    if kind == "array":
        parts = [answer] if answer in choices else [part.strip() for part in answer.split(",")]
        value = [by_label.get(part.casefold(), part) for part in parts]
    elif kind == "boolean":
        value = _BOOLEANS.get(answer.casefold(), answer)
    elif kind in ("integer", "number") and isinstance(value, str):
        try:
            value = int(value) if value.lstrip("+-").isdecimal() else float(value)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(f"{answer} is not a number.")
    checker = Draft202012Validator.FORMAT_CHECKER
    for error in schema_errors(
        Draft202012Validator(field, format_checker=checker, registry=Registry()), value
    ):
        raise ValueError(f"{error.message}.")
    return value
