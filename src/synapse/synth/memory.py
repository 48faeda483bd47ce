"""Copy and serialise memory."""

from __future__ import annotations

import json
from typing import Any

from pydantic_core import to_jsonable_python

_CONTAINERS = frozenset((dict, list, set))


def copied(value: Any) -> Any:
    """Copy nested dicts, lists and sets. Other objects, which may not be copyable, are shared."""
    kind = type(value)
    if kind is dict:
        return {key: copied(item) if type(item) in _CONTAINERS else item for key, item in value.items()}
    if kind is list:
        return [copied(item) if type(item) in _CONTAINERS else item for item in value]
    return set(value) if kind is set else value


def as_json(value: Any) -> str:
    """Convert any value to JSON text. What JSON has no form for becomes a string."""
    return _ENCODER.encode(value)


def plain(value: Any) -> Any:
    """Convert any value to JSON data."""
    return json.loads(as_json(value), parse_constant=lambda _name: None)


def _jsonable(value: Any) -> Any:
    return to_jsonable_python(value, fallback=str, bytes_mode="base64")


_ENCODER = json.JSONEncoder(default=_jsonable, skipkeys=True)
