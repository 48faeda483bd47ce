"""Chooses the tools that a model is shown in full. It calls the others through `call_tool`.

The choice is made once for a conversation, since a provider's prompt cache begins with the tool list.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from synapse.core import Context, Tool
from synapse.core.registry import CORE
from synapse.core.signatures import decoded
from synapse.embeddings.bm25 import Bm25, words
from synapse.functions.lexicon import FILLER
from synapse.functions.tokenizer import GRAMMAR_WORDS, is_path
from synapse.models.messages import ToolCall, ToolSpec
from synapse.models.router import GENERAL, classify

#: Tokens for the tools that are shown in full, beside the loop's own.
TOKENS = 850
#: A cartridge whose list of names would be longer than this is only counted.
_INDEX_CHARS = 900
_FOUND = 5
#: A tool fits a request if it scores at least this share of the best score.
_FITTING = 0.45
_READ_CHARS = 2000
#: These can answer what no tool was made for.
_GENERAL_TOOLS = ("read_file", "bash")

CALL_TOOL = ToolSpec(
    "call_tool",
    "Call one of the other tools.",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["name"],
    },
)

_specs: WeakKeyDictionary[Tool, ToolSpec] = WeakKeyDictionary()


async def available(context: Context) -> list[Tool]:
    """List the tools that this run may call and whose service is set up."""
    offered = context.gate.registry.offered(context.run)
    checks = {tool.is_set_up for tool in offered if tool.is_set_up}
    missing = {check for check in checks if not await check(context)}
    return [tool for tool in offered if tool.is_set_up not in missing]


def spec(tool: Tool) -> ToolSpec:
    """Describe a tool to a model. The object is cached, so that a provider can cache its conversion."""
    if tool not in _specs:
        schema = tool.schema if tool.input_schema is not None else _shortened(tool.schema)
        _specs[tool] = ToolSpec(tool.name, tool.description, schema)
    return _specs[tool]


def _shortened(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Drop what a model need not read: that unknown keys are refused, and that an optional value may be null."""
    properties = {}
    for name, part in schema["properties"].items():
        kinds = [kind for kind in part.get("anyOf", ()) if kind != {"type": "null"}]
        if len(kinds) == 1 and name not in schema.get("required", ()):
            part = {**{key: value for key, value in part.items() if key != "anyOf"}, **kinds[0]}
        properties[name] = {k: v for k, v in part.items() if (k, v) != ("additionalProperties", True)}
    return {**{k: v for k, v in schema.items() if k != "additionalProperties"}, "properties": properties}


def signature(tool: Tool) -> str:
    """Write a tool's parameters as `name(path: string, limit?: integer)`."""

    def parameter(name: str, schema: Any) -> str:
        kinds = schema.get("anyOf", [schema]) if isinstance(schema, dict) else [{}]
        types = [
            str(word)
            for kind in kinds
            for word in (map(repr, kind["enum"]) if "enum" in kind else [kind.get("type", "object")])
            if word != "null"
        ]
        return f"{name}{'' if name in tool.schema.get('required', ()) else '?'}: {'|'.join(types)}"

    return f"{tool.name}({', '.join(parameter(*item) for item in tool.schema['properties'].items())})"


def describe(tool: Tool) -> str:
    """Write a tool's signature and description on one line."""
    return f"{signature(tool)}: {' '.join(tool.description.split())}"


def ranked(tools: Sequence[Tool], query: str, share: float = _FITTING) -> list[Tool]:
    """Rank tools by BM25, and keep those that score at least `share` of the best."""
    scores = _bm25(tuple(map(_text, tools))).scores(" ".join(_terms(query)))
    least = share * max(scores.values(), default=0)
    return [tools[at] for at in sorted(scores, key=lambda at: -scores[at]) if scores[at] >= least]


def _text(tool: Tool) -> str:
    return f"{tool.name} {tool.name} {tool.cartridge} {tool.description}"


def _terms(query: str) -> list[str]:
    """Return a query's search terms. A number is a value, and says nothing about which tool is wanted."""
    return [word for word in words(query[:_READ_CHARS]) if word not in GRAMMAR_WORDS and not word.isdigit()]


# The key is text, so that the cache keeps no tool alive and sees a changed description.
@lru_cache(maxsize=16)
def _bm25(texts: tuple[str, ...]) -> Bm25[int]:
    return Bm25(dict(enumerate(texts)))


def _is_mostly_unknown(tools: Sequence[Tool], request: str) -> bool:
    """Return whether no tool mentions most of the request's words, as with "which packages did dpkg install?"."""
    index = _bm25(tuple(map(_text, tools)))
    terms = set(_terms(request)) - FILLER
    return 2 * sum(not index.scores(term) for term in terms) > len(terms)


def choose(
    tools: Sequence[Tool],
    request: str,
    *,
    tokens: int,
    limit: int,
    suggested: Collection[str] = (),
    own_cartridges: Collection[str] = (),
) -> list[Tool]:
    """Pick at most `limit` tools of about `tokens` in all, and return them in their usual order.

    `suggested` names the tools of the functions nearest to the request. `own_cartridges` are the user's.
    """
    if len(tools) <= limit and sum(map(_tokens, tools)) <= tokens:
        return list(tools)
    fitting = [*(tool for tool in tools if tool.name in suggested), *ranked(tools, request)]
    own = [tool for tool in tools if tool.cartridge in own_cartridges and tool.input_schema is None]
    pinned = [tool for tool in tools if tool.pinned]
    if classify(request)[0] != GENERAL or not fitting:
        order = [*(tool for tool in fitting if tool in own), *pinned, *fitting, *own] or [*tools]
    else:
        names_a_file = any(map(is_path, request[:_READ_CHARS].split()))
        related = [
            tool
            for tool in pinned
            if tool.cartridge == fitting[0].cartridge or (names_a_file and tool.place == "workspace")
        ]
        general = [t for t in pinned if t.name in _GENERAL_TOOLS and _is_mostly_unknown(tools, request)]
        order = [*fitting[:2], *related, *own, *general, *fitting]
    chosen: list[Tool] = []
    for tool in dict.fromkeys([*(tool for tool in tools if tool.on_request), *order]):
        if len(chosen) < limit and (not chosen or _tokens(tool) <= tokens):
            chosen.append(tool)
            tokens -= _tokens(tool)
    return [tool for tool in tools if tool in chosen]


def _tokens(tool: Tool) -> int:
    return len(json.dumps(vars(spec(tool)), default=str)) // 4 + 8


def index(tools: Sequence[Tool]) -> str:
    """List tools by name and required parameters, with one line for each cartridge."""
    names: dict[str, list[str]] = {}
    for tool in tools:
        required = ", ".join(tool.schema.get("required", ()))
        names.setdefault(tool.cartridge, []).append(f"{tool.name}({required})" if required else tool.name)
    lines = {cartridge: " ".join(listed) for cartridge, listed in names.items()}
    return "\n".join(
        f"- {cartridge}: {line if len(line) <= _INDEX_CHARS else f'{len(names[cartridge])} tools'}"
        for cartridge, line in lines.items()
    )


def unwrapped(call: ToolCall) -> ToolCall:
    """Turn a call of `call_tool` into the call that it stands for."""
    if call.name != CALL_TOOL.name or call.error:
        return call
    name = call.arguments.get("name")
    beside = {key: value for key, value in call.arguments.items() if key not in ("name", "arguments")}
    arguments = decoded(call.arguments.get("arguments") or beside)
    if not isinstance(name, str) or not isinstance(arguments, dict):
        return ToolCall(call.id, call.name, {}, "call_tool takes a name, and an object of arguments.")
    return ToolCall(call.id, name, arguments)


async def find_tools(context: Context, query: str) -> list[dict[str, Any]]:
    """Describe the other tools that match some names or words."""
    tools = [tool for tool in await available(context) if tool.cartridge != CORE]
    named = [tool for tool in tools if tool.name in query.replace(",", " ").split()]
    return [
        {"name": tool.name, "description": tool.description, "parameters": spec(tool).schema}
        for tool in named or ranked(tools, query)[:_FOUND]
    ]
