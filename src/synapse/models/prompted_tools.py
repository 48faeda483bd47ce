"""The JSON proxy: for a model without tool calling, lists the tools in the prompt and asks for calls as text."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from synapse.models.memo import Memo
from synapse.models.messages import Message, Prompt, ToolSpec

_PLAIN_ENDING = "When you can answer, reply in plain text with no JSON call."
_CONSTRAINED_ENDING = 'When you can answer, reply with {"answer": "the answer, in Markdown"}.'
_ANSWER = {
    "type": "object",
    "properties": {"answer": {"type": "string"}},
    "required": ["answer"],
    "additionalProperties": False,
}
#: Nested parameters are spelled out to this depth.
_DEPTH = 4


@cache
def _template() -> Template:
    return Template((Path(__file__).parent / "prompts" / "proxy.md").read_text(encoding="utf-8"))


def as_text(prompt: Prompt, *, constrained: bool) -> Prompt:
    """Rewrite a prompt to use no native tools. `constrained` adds a schema for the reply."""
    messages = _flatten(prompt.messages, constrained)
    if not prompt.tools:
        return replace(prompt, messages=messages)
    tools = [tool for tool in prompt.tools if prompt.force_tool in (None, tool.name)]
    ending = _CONSTRAINED_ENDING if constrained else _PLAIN_ENDING
    ending = f"You must call {prompt.force_tool} now." if prompt.force_tool else ending
    instructions = _template().substitute(tools="\n".join(map(_described, tools)), ending=ending)
    schema = _reply_schema(tools, may_answer=not prompt.force_tool) if constrained else prompt.schema
    system = f"{prompt.system}\n\n{instructions}".strip()
    return replace(prompt, messages=messages, system=system, tools=(), force_tool=None, schema=schema)


def _flatten(messages: Sequence[Message], constrained: bool) -> list[Message]:
    """Write calls and results as text, and merge messages so that roles alternate, as some templates need."""
    flat: list[Message] = []
    for message in messages:
        if message.role == "tool":
            message = Message(
                "user", f"{'Error from' if message.failed else 'Result of'} {message.tool}:\n{message.text}"
            )
        elif message.calls:
            calls = [{"name": call.name, "params": call.arguments} for call in message.calls]
            said = {"tools": calls} if calls[1:] else {"tool": calls[0]["name"], "params": calls[0]["params"]}
            message = Message("assistant", f"{message.text}\n{_json(said)}".strip())
        elif constrained and message.role == "assistant":
            message = Message("assistant", _json({"answer": message.text}))
        if flat and flat[-1].role == message.role:
            message = Message(message.role, f"{flat.pop().text}\n\n{message.text}")
        flat.append(message)
    return flat


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _describe(tool: ToolSpec) -> str:
    """Write a signature, which is far shorter than the schema: `read(path: string, limit?: integer)`."""
    notes = [
        f"\n  {name}: {schema['description']}"
        for name, schema in tool.schema.get("properties", {}).items()
        if isinstance(schema, Mapping) and schema.get("description")
    ]
    return f"- {tool.name}({_fields(tool.schema, _DEPTH)}): {tool.description}{''.join(notes)}"


_described = Memo(_describe)


def _fields(schema: Mapping[str, Any], depth: int) -> str:
    fields = []
    for name, field in schema.get("properties", {}).items():
        default = field.get("default") if isinstance(field, Mapping) else None
        mark = "" if name in schema.get("required", ()) else "?"
        fields.append(
            f"{name}{mark}: {_type(field, depth)}{'' if default is None else f' = {_json(default)}'}"
        )
    return ", ".join(fields)


def _type(schema: Any, depth: int) -> str:
    if not isinstance(schema, Mapping) or not depth:
        return "any"
    if "enum" in schema:
        return " | ".join(map(_json, schema["enum"]))
    if options := schema.get("anyOf"):
        return " | ".join(_type(option, depth) for option in options)
    if schema.get("properties"):
        return f"{{{_fields(schema, depth - 1)}}}"
    kind = schema.get("type", "any")
    if kind == "array":
        return f"[{_type(schema.get('items'), depth)}]"
    return " | ".join(kind) if isinstance(kind, list) else str(kind)


def _reply_schema(tools: Sequence[ToolSpec], *, may_answer: bool) -> dict[str, Any]:
    """Build the schema of one call or an answer. Allowing a list of calls would double the grammar."""
    options = [*map(_call_schema, tools), *([_ANSWER] if may_answer else [])]
    return {"anyOf": options} if options[1:] else options[0]


def _schema_of_call(tool: ToolSpec) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"tool": {"type": "string", "enum": [tool.name]}, "params": dict(tool.schema)},
        "required": ["tool", "params"],
        "additionalProperties": False,
    }


_call_schema = Memo(_schema_of_call)
