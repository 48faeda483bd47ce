"""Rewrites a tool's JSON Schema into the subset that every model API accepts.

One schema that a vendor dislikes fails the whole request, and a gateway hides which vendor will read it. The
rewritten schema only guides the model: the gate checks arguments against the original.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from synapse.models.messages import ToolSpec

_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
#: Anthropic's rule for the name of a property.
_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength")
#: Constraints that some server refuses. They are moved into the description.
_DESCRIBED = ("format", "pattern", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
#: llama.cpp cannot build a grammar for much larger counts.
_MAX_COUNT = 1000
#: Past these limits a subschema keeps only its type, because inlined references can grow exponentially.
_MAX_DEPTH, _MAX_NODES = 12, 1000

JsonSchema = dict[str, Any]


@dataclass(frozen=True)
class PortableTool:
    """A tool as it is sent. `renamed` maps the property names that had to change to their originals."""

    spec: ToolSpec
    renamed: Mapping[str, str]

    def restore(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Give a model's arguments their original names."""
        restored: dict[str, Any] = self._restore(arguments, [self.spec.schema]) if self.renamed else arguments
        return restored

    def _restore(self, value: Any, schemas: list[Any]) -> Any:
        options = [each for schema in schemas if isinstance(schema, Mapping) for each in _options(schema)]
        if isinstance(value, list):
            return [self._restore(item, [each.get("items") for each in options]) for item in value]
        if not isinstance(value, dict) or not options:
            return value
        restored = {}
        for key, item in value.items():
            listed = [each["properties"][key] for each in options if key in each.get("properties", ())]
            inner = listed or [each.get("additionalProperties") for each in options]
            restored[self.renamed.get(key, key) if listed else key] = self._restore(item, inner)
        return restored


def portable(tool: ToolSpec) -> PortableTool | None:
    """Rewrite a tool for any model API. Return None if its name or the type of its arguments rules that out."""
    rewriter = _Rewriter(tool.schema)
    schema = rewriter.rewrite(tool.schema)
    objects = [each for each in _options(schema) if "object" in each.get("type", "object")]
    if not objects or not _TOOL_NAME.fullmatch(tool.name):
        return None
    if "anyOf" in schema:
        schema = _flatten(schema, objects[1:])
    kept = {key: schema[key] for key in schema if key in ("description", "required", "additionalProperties")}
    root = {"type": "object", "properties": schema.get("properties", {}), **kept}
    return PortableTool(replace(tool, schema=root), rewriter.renamed)


def has_open_object(schema: object) -> bool:
    """Return whether an object in a schema takes keys that it does not list. Strict decoding forbids them."""
    if isinstance(schema, Mapping):
        is_open = schema.get("type") == "object" and (
            schema.get("additionalProperties") or not schema.get("properties")
        )
        return bool(is_open) or any(map(has_open_object, schema.values()))
    return isinstance(schema, list) and any(map(has_open_object, schema))


def _options(schema: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """List a schema and, recursively, the alternatives of its `anyOf`."""
    return [schema, *(each for option in schema.get("anyOf", ()) for each in _options(option))]


def _flatten(schema: JsonSchema, options: list[Mapping[str, Any]]) -> JsonSchema:
    """Merge a top-level `anyOf`, which Anthropic and OpenAI refuse, into one object."""
    variants: dict[str, list[Any]] = {}
    for option in options:
        for name, field in option.get("properties", {}).items():
            if field not in variants.setdefault(name, []):
                variants[name].append(field)
    merged = {name: fields[0] if len(fields) == 1 else {"anyOf": fields} for name, fields in variants.items()}
    flat = {**schema, "properties": merged | schema.get("properties", {})}
    needs = [option.get("required", []) for option in options if "anyOf" not in option] or [[]]
    if always := [name for name in needs[0] if all(name in each for each in needs)]:
        flat["required"] = list(dict.fromkeys([*schema.get("required", ()), *always]))
    if all(len(each) > len(always) for each in needs):
        _describe(flat, "give one of: " + "; ".join(" and ".join(each) for each in needs))
    return flat


def _describe(schema: JsonSchema, remark: str) -> None:
    schema["description"] = f"{schema.get('description', '')} ({remark})".lstrip()


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


class _Rewriter:
    """Rewrites the subschemas of one tool."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._nodes = 0
        self._aliases: dict[str, str] = {}
        self.renamed: dict[str, str] = {}

    def rewrite(self, given: Any, refs: tuple[str, ...] = (), depth: int = 0) -> JsonSchema:
        """Return the portable form of a subschema. `refs` are the references that lead to it."""
        source, refs = self._inline(given, refs, depth)
        self._nodes += 1
        schema = _constraints(source)
        if depth < _MAX_DEPTH and (self._nodes < _MAX_NODES or not depth):
            schema |= self._children(source, refs, depth + 1)
        if "array" in schema.get("type", ""):
            schema.setdefault("items", {})  # OpenAI and Gemini refuse an array without it.
        return schema

    def _children(self, source: Mapping[str, Any], refs: tuple[str, ...], depth: int) -> JsonSchema:
        schema: JsonSchema = {}
        for name, field in _mapping(source.get("properties")).items():
            alias, rewritten = self._alias(str(name)), self.rewrite(field, refs, depth)
            if alias != name:
                _describe(rewritten, f"real name: {name}")
            schema.setdefault("properties", {})[alias] = rewritten
        if required := [self._alias(name) for name in _list(source.get("required")) if isinstance(name, str)]:
            schema["required"] = list(dict.fromkeys(required))
        extra = True if "patternProperties" in source else source.get("additionalProperties")
        if isinstance(extra, bool | Mapping):
            schema["additionalProperties"] = (
                extra if isinstance(extra, bool) else self.rewrite(extra, refs, depth)
            )
        # A tuple's positional types are left out.
        if isinstance(source.get("items"), Mapping) and "prefixItems" not in source:
            schema["items"] = self.rewrite(source["items"], refs, depth)
        if options := _list(source.get("anyOf") or source.get("oneOf")):
            schema["anyOf"] = [self.rewrite(option, refs, depth) for option in options]
        return schema

    def _inline(self, given: Any, refs: tuple[str, ...], depth: int) -> tuple[JsonSchema, tuple[str, ...]]:
        """Merge the targets of `$ref` and `allOf` into a subschema."""
        source = dict(_mapping(given))
        parts = _list(source.pop("allOf", None))
        if isinstance(ref := source.pop("$ref", None), str):
            target: Any = self._root if ref.startswith("#") else None
            for key in unquote(ref).split("/")[1:]:
                target = _mapping(target).get(key.replace("~1", "/").replace("~0", "~"))
            parts.append({"type": _mapping(target).get("type")} if ref in refs else target)
            refs = (*refs, ref)
        reached = refs
        for part in parts if depth < _MAX_DEPTH and self._nodes < _MAX_NODES else ():
            self._nodes += 1
            inlined, through = self._inline(part, refs, depth + 1)
            reached = (*reached, *(each for each in through if each not in reached))
            source = {
                **inlined,
                **source,
                "properties": {**_mapping(inlined.get("properties")), **_mapping(source.get("properties"))},
                "required": _list(inlined.get("required")) + _list(source.get("required")),
            }
        return source, reached

    def _alias(self, name: str) -> str:
        if _KEY.fullmatch(name):
            return name
        if name not in self._aliases:
            alias = stem = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:56] or "_"
            text, number = json.dumps(self._root, default=str), 1
            while alias in self.renamed or f'"{alias}"' in text:
                number += 1
                alias = f"{stem}{number}"
            self._aliases[name], self.renamed[alias] = alias, name
        return self._aliases[name]


def _constraints(source: Mapping[str, Any]) -> JsonSchema:
    """Copy the keywords that hold no subschema, leaving out those with a value of the wrong type."""
    schema: JsonSchema = {}
    kinds = _list(source.get("type")) or [source.get("type")]
    if all(kind in _TYPES for kind in kinds):
        kinds = list(dict.fromkeys([*kinds, "null"] if source.get("nullable") is True else kinds))
        schema["type"] = kinds if kinds[1:] else kinds[0]
    if isinstance(source.get("description"), str):
        schema["description"] = source["description"]
    if choices := [source["const"]] if "const" in source else _list(source.get("enum")):
        schema["enum"] = choices
    if "default" in source:
        schema["default"] = source["default"]
    remarks = [key for key in _DESCRIBED if type(source.get(key)) in (str, int, float)]
    for key in ("minimum", "maximum", *_COUNTS):
        if key in _COUNTS and type(source.get(key)) is int and not 0 <= source[key] <= _MAX_COUNT:
            remarks.append(key)
        elif type(source.get(key)) in ((int,) if key in _COUNTS else (int, float)):
            schema[key] = source[key]
    if remarks:
        _describe(schema, ", ".join(f"{key}: {source[key]}" for key in remarks))
    return schema
