"""Parses tool calls out of a reply's text: the JSON proxy's, and native ones that a server left unparsed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from synapse.models.arguments import CUT_OFF, new_call_id, parse_arguments
from synapse.models.messages import ToolCall, ToolSpec

_NAME_KEYS = ("tool", "name", "tool_name", "function")
_ARGUMENT_KEYS = ("params", "arguments", "parameters", "args", "input")
_LIST_KEYS = ("tools", "tool_calls")
_CALL_KEYS = {*_NAME_KEYS, *_ARGUMENT_KEYS, "id", "type", "thought", "reasoning"}

_TAGS = r"<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>"
_JSON = rf"""(?:\[\s*)?\{{\s*["'](?:{"|".join(sorted({*_CALL_KEYS, *_LIST_KEYS}))})["']\s*:"""
#: How a call begins. Streaming holds text back from here on.
OPENING = re.compile(rf"(?:```\w*\s*)?(?:{_TAGS}|{_JSON})")

# Other JSON is matched too, so that it is skipped whole: a call inside an answer is part of the answer.
_START = re.compile(r'<function=(?P<markup>[\w.-]+)>(?=\s*([{<]|$))|(?:\[\s*)?\{\s*["\']')
_BEFORE = re.compile(r"(?:(?:```\w*|<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>)\s*)+$")
_AFTER = re.compile(r"(?:\s*(?:</function>|</tool_call>|```(?![\w`])))*")
_PARAMETER = re.compile(r"\s*<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
#: Broken JSON that begins like this counts as a failed call, which is reported to the model.
_NAMED = re.compile(
    r"""(\{\s*.tools.\s*:\s*)?(\[\s*)?\{\s*.(tool|name).\s*:\s*.(?P<name>[\w.-]+).\s*,\s*.(par|arg|input)"""
)
_DECODER = json.JSONDecoder(strict=False)


def find_calls(text: str, tools: Mapping[str, ToolSpec], *, proxy: bool) -> tuple[str, tuple[ToolCall, ...]]:
    """Return the text that is left for the user, and the calls.

    Outside the proxy, untagged JSON is a call only if it names offered tools and ends the reply: followed by
    more prose, it is being talked about.
    """
    calls: list[ToolCall] = []
    prose, position, tagged = "", 0, False
    for start, end, found in _candidates(text, tools, proxy):
        before = _BEFORE.search(text, max(position, start - 80), start)
        after = _AFTER.match(text, end)
        tagged = tagged or text[start] == "<" or bool(before and "<" in before[0])
        prose += text[position : before.start() if before else start]
        position = after.end() if after else end
        calls += found
    rest = text[position:]
    if not calls or (rest.strip() and not (proxy or tagged)):
        return text, ()
    return (prose + rest).strip(), tuple(calls)


def _candidates(
    text: str, tools: Mapping[str, ToolSpec], proxy: bool
) -> Iterator[tuple[int, int, list[ToolCall]]]:
    position = 0
    while match := _START.search(text, position):
        if name := match["markup"]:
            arguments, position = _markup(text, match.end(), tools.get(name))
            if name in tools:
                yield match.start(), position, [_call(name, arguments)]
            continue
        value, position = _decode(text, match.start())
        if value is None:
            named = _NAMED.match(text, match.start())
            if named and named["name"] in tools:
                yield match.start(), len(text), [_call(named["name"], None)]
                return
        elif found := _calls_of(value, tools, proxy):
            yield match.start(), position, found


def _decode(text: str, start: int) -> tuple[Any, int]:
    """Return the JSON value at `start` and its end, or None and the position of the error."""
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        return None, max(error.pos, start + 1)
    except (ValueError, RecursionError):
        return None, len(text)


def _calls_of(value: Any, tools: Mapping[str, ToolSpec], proxy: bool) -> list[ToolCall]:
    listed = isinstance(value, dict) and any(isinstance(value.get(key), list) for key in _LIST_KEYS)
    items = _first(value, _LIST_KEYS) if listed else value
    calls = []
    for item in items if isinstance(items, list) else [items]:
        if isinstance(item, dict) and isinstance(item.get("function"), dict):
            item = item["function"]
        if not isinstance(item, dict) or not item.keys() <= _CALL_KEYS:
            return []
        name, has_arguments = _first(item, _NAME_KEYS), any(key in item for key in _ARGUMENT_KEYS)
        if not isinstance(name, str):
            return []
        # In the proxy's own form a wrong name is still a call, so that the model is told of its mistake.
        own_form = proxy and "params" in item and (listed or "tool" in item)
        if not (own_form or (name in tools and (has_arguments or (proxy and "tool" in item)))):
            return []
        calls.append(_call(name, parse_arguments(_first(item, _ARGUMENT_KEYS))))
    return calls


def _first(item: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((item[key] for key in keys if key in item), None)


def _markup(text: str, position: int, tool: ToolSpec | None) -> tuple[dict[str, Any] | None, int]:
    """Parse the arguments after `<function=name>`: one JSON object, or `<parameter=key>` elements."""
    body = text[position:].lstrip()
    if body.startswith("{"):
        value, end = _decode(text, len(text) - len(body))
        return value, len(text) if value is None else end
    arguments = {}
    properties = tool.schema.get("properties", {}) if tool else {}
    while match := _PARAMETER.match(text, position):
        arguments[match[1]] = _typed(match[2], properties.get(match[1]))
        position = match.end()
    closed = text[position:].lstrip().startswith(("</function>", "</tool_call>"))
    return (arguments, position) if closed else (None, len(text))


def _typed(value: str, schema: Any) -> Any:
    """Convert a value by its schema, since markup does not say whether `5` is a number or text."""
    if isinstance(schema, dict) and any(
        "string" in str(s.get("type")) for s in schema.get("anyOf", [schema])
    ):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def _call(name: str, arguments: dict[str, Any] | None) -> ToolCall:
    return ToolCall(new_call_id(), name, arguments or {}, CUT_OFF if arguments is None else "")
