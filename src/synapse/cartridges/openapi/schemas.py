"""Convert a spec's schemas to self-contained JSON Schema that is small enough for a prompt."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

_MAX_DEPTH = 3
_MAX_HOPS = 20
_MAX_NODES = 400
_MAX_DESCRIPTION = 160
_MAX_OUTLINE = 1500
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_SHORT_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "object": "dict"}


def resolve(spec: Mapping[str, Any], node: Any) -> Mapping[str, Any]:
    """Follow `$ref`s to an object. One that is broken, or leaves the spec, gives an empty object."""
    for _ in range(_MAX_HOPS):
        if not isinstance(node, dict):
            break
        if not isinstance(pointer := node.get("$ref"), str):
            return node
        node = spec if pointer.startswith("#/") else None
        for part in pointer.split("/")[1:]:
            key = unquote(part).replace("~1", "/").replace("~0", "~")
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            node = node.get(key) if isinstance(node, dict) else None
    return {}


def merged(spec: Mapping[str, Any], node: Any) -> dict[str, Any]:
    """Merge a schema's `allOf` parts into it, each once. The outer schema's keywords win."""
    parts = [resolve(spec, node)]
    schema: dict[str, Any] = {}
    for part in parts:
        properties = {**_properties(part), **_properties(schema)}
        schema = {**part, **schema, "properties": properties, "required": _required(part) + _required(schema)}
        for inner in listed(part.get("allOf")):
            found = resolve(spec, inner)
            if len(parts) < _MAX_HOPS and not any(found is seen for seen in parts):
                parts.append(found)
    return schema


def listed(value: Any) -> list[Any]:
    """Return the value if it is a list, and otherwise an empty list."""
    return value if isinstance(value, list) else []


def _properties(schema: Mapping[str, Any]) -> dict[str, Any]:
    found = schema.get("properties")
    return {str(name): item for name, item in found.items()} if isinstance(found, dict) else {}


def _required(schema: Mapping[str, Any]) -> list[str]:
    return list(map(str, listed(schema.get("required"))))


def _types(schema: Mapping[str, Any]) -> list[str]:
    declared = schema.get("type") or ("object" if _properties(schema) else None)
    return [kind for kind in (declared if isinstance(declared, list) else [declared]) if kind in _TYPES]


def json_schema(spec: Mapping[str, Any], node: Any) -> dict[str, Any]:
    """Keep types, choices and required keys, to a limited depth. The server checks the rest."""
    remaining = _MAX_NODES

    def convert(node: Any, depth: int) -> dict[str, Any]:
        nonlocal remaining
        remaining -= 1
        schema = merged(spec, node)
        result = _scalar_keywords(schema)
        if depth >= _MAX_DEPTH or remaining <= 0:
            return {**result, "items": {}} if "array" in _types(schema) else result
        if "array" in _types(schema):
            result["items"] = convert(schema.get("items"), depth + 1)
        if isinstance(choices := schema.get("oneOf") or schema.get("anyOf"), list):
            result["anyOf"] = [convert(choice, depth + 1) for choice in choices]
        writable = {n: p for n, p in _properties(schema).items() if not resolve(spec, p).get("readOnly")}
        if writable:
            result["properties"] = {name: convert(item, depth + 1) for name, item in writable.items()}
        if required := [name for name in dict.fromkeys(_required(schema)) if name in writable]:
            result["required"] = required
        return result

    return convert(node, 0)


def _scalar_keywords(schema: Mapping[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    nulls = [None] if schema.get("nullable") or schema.get("x-nullable") else []
    if types := _types(schema):
        types = list(dict.fromkeys(types + ["null"] * len(nulls)))
        result["type"] = types[0] if len(types) == 1 else types
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if choices and isinstance(choices, list) and not any(isinstance(c, dict | list) for c in choices):
        result["enum"] = choices + nulls
    if isinstance(schema.get("default"), str | int | float):
        result["default"] = schema["default"]
    if schema.get("format") in ("date", "date-time"):
        result["format"] = schema["format"]
    if isinstance(about := schema.get("description"), str):
        result["description"] = " ".join(about.split())[:_MAX_DESCRIPTION]
    return result


def outline(spec: Mapping[str, Any], node: Any) -> str:
    """Summarise a reply's shape, such as `[{id: int, title: str}]`, to the greatest depth that fits."""
    for depth in (3, 2, 1):
        text = ""
        for part in _outline(spec, node, depth):
            if len(text := text + part) > _MAX_OUTLINE:
                break
        else:
            return text
    return f"{text[:_MAX_OUTLINE].rpartition(', ')[0]}, …"


def _outline(spec: Mapping[str, Any], node: Any, depth: int, lists: int = 0) -> Iterator[str]:
    schema = merged(spec, node)
    kind = next(iter(_types(schema)), "any")
    if kind == "array" and lists < _MAX_DEPTH:
        yield "["
        yield from _outline(spec, schema.get("items"), depth, lists + 1)
        yield "]"
    elif depth and (properties := _properties(schema)):
        for index, (name, inner) in enumerate(properties.items()):
            yield f"{', ' if index else '{'}{name}: "
            yield from _outline(spec, inner, depth - 1)
        yield "}"
    else:
        yield _SHORT_TYPES.get(kind, kind)
