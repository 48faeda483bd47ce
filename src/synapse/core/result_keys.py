"""Gives a tool's result every key that its return annotation promises."""

from __future__ import annotations

import functools
import types
import typing
from typing import Any

_EMPTY = (str, list, dict, bool)


def with_promised_keys(value: Any, annotation: Any) -> Any:
    """Return JSON data with each missing `TypedDict` key set to an empty value of its type, or None."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        kinds = [part for part in parts if part is not types.NoneType]
        return with_promised_keys(value, kinds[0]) if len(kinds) == 1 else value
    if isinstance(value, list) and origin is list and parts and parts[0] is not str:
        return [with_promised_keys(item, parts[0]) for item in value]
    if isinstance(value, dict) and hasattr(annotation, "__total__"):
        promised = {
            key: with_promised_keys(value[key], kind) if key in value else _empty(kind)
            for key, kind in _fields(annotation).items()
        }
        return {**value, **promised}
    return value


def promised_keys(annotation: Any) -> list[str]:
    """Return the keys of a `TypedDict`, and none for any other annotation."""
    return list(_fields(annotation)) if hasattr(annotation, "__total__") else []


@functools.cache
def _fields(typed_dict: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(typed_dict)
    except NameError:  # Its annotations name something local to a function.
        return dict.fromkeys(typed_dict.__annotations__, Any)


def _empty(kind: Any) -> Any:
    base = typing.get_origin(kind) or kind
    return base() if base in _EMPTY else None
