"""The JSON Schemas of what served tools and functions return."""

from __future__ import annotations

import ast
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from synapse.core import Tool

_SCALARS = ("string", "integer", "number", "boolean")
#: Python lets a function that is annotated `int` return a float, so both are numbers.
_TYPES = {
    "str": "string",
    "int": "number",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


def tool_output(tool: Tool) -> dict[str, Any]:
    """Derive a service tool's schema from its return annotation."""
    returns = get_type_hints(tool.function).get("return", Any)
    schema: dict[str, Any] = _nullable(TypeAdapter(returns).json_schema(mode="serialization"))
    return schema


def _nullable(node: Any) -> Any:
    """Let each scalar be null, because a service may send null for any field that a tool passes on."""
    if isinstance(node, list):
        return list(map(_nullable, node))
    if not isinstance(node, dict):
        return node
    if node.get("type") in _SCALARS and "enum" not in node:
        return {**node, "type": [node["type"], "null"]}
    return {key: _nullable(item) for key, item in node.items()}


def function_output(name: str, code: str) -> dict[str, Any]:
    """Derive a function's schema from the outer type of its return annotation. A union may be anything."""
    for node in ast.parse(code).body:
        if isinstance(node, ast.FunctionDef) and node.name == name and node.returns:
            outer = node.returns.value if isinstance(node.returns, ast.Subscript) else node.returns
            if kind := _TYPES.get(ast.unparse(outer)):
                return {"type": kind}
    return {}
