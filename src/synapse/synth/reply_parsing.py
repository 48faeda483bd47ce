"""Parses a model's text into a value that fits a schema."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from synapse.synth.errors import InvalidReply
from synapse.synth.schemas import Schema

_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})[^`\n]*\n(.*?)(?:\n?[ \t]*\1[`~]*[ \t\r]*$|\Z)", re.M | re.S)
_INLINE_FENCE = re.compile(r"```(?:[\w+#-]*\r?\n)?(.*?)```", re.S)
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.S)
_BARE_AMPERSAND = re.compile(r"(<!\[CDATA\[.*?\]\]>)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)", re.S)
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _name: None)
#: Brackets in the prose around a reply's JSON that are tried and passed over.
_MAX_STARTS = 20


def parse_reply(text: str, parser: str, schema: Schema) -> Any:
    """Return the reply's value, or raise `InvalidReply` with what the model should fix."""
    if schema.get("type") == "string":
        return _text(code_block(text) if parser == "code" else text, schema)
    text = text if parser == "str" else _THINKING.sub("", text)
    try:
        if parser == "json":
            return validated(_json(text, schema), schema)
        if parser == "xml":
            return validated(_xml(text, schema), schema)
        if parser == "code":
            text = code_block(text)
            if schema.faults(text):
                return validated(_json(text, schema), schema)
    except RecursionError:
        raise InvalidReply("It is nested too deeply.") from None
    return validated(text, schema)


def validated(value: Any, schema: Schema) -> Any:
    """Return the value if it fits the schema. The object that some models wrap around a value is removed."""
    if not (faults := schema.faults(value)):
        return value
    if isinstance(value, dict) and len(value) == 1 and schema.get("type") != "object":
        (inner,) = value.values()
        if not (faults := schema.faults(inner)):
            return inner
    raise InvalidReply(f"It does not match the schema: {'; '.join(faults)}")


def _text(text: str, schema: Schema) -> str:
    """Return a text reply as it is. Only an `enum` is enforced, since later transitions branch on it."""
    if not isinstance(choices := schema.get("enum"), list) or text in choices:
        return text
    bare = text.strip().strip("\"'`*.").casefold()
    for choice in choices:
        if isinstance(choice, str) and choice.casefold() == bare:
            return choice
    raise InvalidReply(f"It must be exactly one of: {', '.join(map(str, choices))}.")


def code_block(text: str) -> str:
    """Return the first fenced code block."""
    if match := _FENCE.search(text):
        return match[2].rstrip("\r\n")
    if match := _INLINE_FENCE.search(text):
        return match[1].strip()
    raise InvalidReply("It has no fenced code block.")


def _json(text: str, schema: Schema) -> Any:
    with contextlib.suppress(ValueError):
        return _DECODER.decode(text)
    with contextlib.suppress(InvalidReply):
        text = code_block(text)
    try:
        return _DECODER.decode(text)
    except ValueError as error:
        fault = InvalidReply(f"It is not valid JSON: {error}.")
    found, position = [], 0
    for _ in range(_MAX_STARTS):
        if not (start := re.compile(r"[\[{]").search(text, position)):
            break
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # The JSON is broken part-way, and a fragment of it must not be taken as the answer.
            if error.pos > start.end() + 1:
                raise InvalidReply(f"It is not valid JSON: {error}.") from None
            position = start.end()
            continue
        if not schema.faults(value):
            return value
        found.append(value)
    if not found:
        raise fault
    return found[-1]


def _xml(text: str, schema: Schema) -> Any:
    text = re.sub(r"<\?xml[^>]*\?>", "", text)
    start, end = text.find("<"), text.rfind(">")
    if not 0 <= start < end:
        raise InvalidReply("It holds no XML.")
    body = _BARE_AMPERSAND.sub(lambda match: match[1] or "&amp;", text[start : end + 1])
    try:
        # Under a root of our own, several elements are allowed, and a DTD with its entities is not.
        root = ElementTree.fromstring(f"<reply>{body}</reply>")
    except (ElementTree.ParseError, ValueError) as error:
        raise InvalidReply(f"It is not well-formed XML: {error}.") from None
    if schema.get("type") == "array":
        return _group(list(root), schema)
    value = _element(root, schema)
    if len(root) == 1 and (schema.faults(value) or _is_wrapper(root[0], schema)):
        inner = _element(root[0], schema)
        return inner if _is_wrapper(root[0], schema) or not schema.faults(inner) else value
    return value


def _is_wrapper(element: ElementTree.Element, schema: Schema) -> bool:
    return bool(schema.get("properties")) and element.tag not in schema["properties"]


def _element(element: ElementTree.Element, schema: Any) -> Any:
    """Convert an XML element to a value. XML has no lists or numbers, so the schema says where they are."""
    schema = schema if isinstance(schema, Mapping) else {}
    kind = schema.get("type")
    if kind == "array":
        return [_element(child, schema.get("items")) for child in element]
    if kind == "string" or (kind != "object" and not len(element) and (kind or not element.attrib)):
        return _scalar("".join(element.itertext()).strip(), kind)
    properties = schema.get("properties") or {}
    value: dict[str, Any] = {}
    for name, text in element.attrib.items():
        value[name if name in properties else f"@{name}"] = _scalar(text, _type(properties.get(name)))
    groups: dict[str, list[ElementTree.Element]] = {}
    for child in element:
        groups.setdefault(child.tag, []).append(child)
    for tag, group in groups.items():
        value[tag] = _group(group, properties.get(tag))
    if element.attrib and not groups and (text := (element.text or "").strip()):
        value["#text"] = text
    return value


def _group(group: list[ElementTree.Element], schema: Any) -> Any:
    """Convert the elements of one tag: a value, the items of a list, or one element around those items."""
    if _type(schema) != "array":
        return _element(group[0], schema) if len(group) == 1 else [_element(item, None) for item in group]
    items, first = schema.get("items"), group[0]
    fields = (items.get("properties") or {}) if isinstance(items, Mapping) else {}
    is_item = any(child.tag in fields for child in first) or (not len(first) and (first.text or "").strip())
    if len(group) == 1 and not is_item and not first.attrib:
        return _element(first, schema)
    return [_element(item, items) for item in group]


def _type(schema: Any) -> Any:
    return schema.get("type") if isinstance(schema, Mapping) else None


def _scalar(text: str, kind: Any) -> Any:
    if kind in ("integer", "number", "boolean", "null"):
        with contextlib.suppress(ValueError):
            return _DECODER.decode(text.lower())
    return text
