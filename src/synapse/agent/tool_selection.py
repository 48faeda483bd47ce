"""Which tools a model is shown. Where there are too many, it gets the best-ranked and can search for more."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from synapse.core import Context, Tool
from synapse.core.registry import CORE
from synapse.embeddings.bm25 import Bm25
from synapse.models import context_window
from synapse.models.messages import Prompt, ToolSpec

_FOUND = 8
_FEWEST = 4
_specs: WeakKeyDictionary[Tool, ToolSpec] = WeakKeyDictionary()


def spec(tool: Tool) -> ToolSpec:
    """The same object each time, so that a provider can keep its conversion."""
    if tool not in _specs:
        _specs[tool] = ToolSpec(tool.name, tool.description, tool.schema)
    return _specs[tool]


def _scores(tools: Sequence[Tool], query: str) -> dict[str, float]:
    return Bm25({tool.name: f"{tool.name} {tool.cartridge} {tool.description}" for tool in tools}).scores(
        query
    )


def shown_tools(tools: Sequence[Tool], request: str, limit: int, window: int | None = None) -> list[Tool]:
    """The best `limit` tools, or fewer if those would fill over a third of a context of `window` tokens."""
    shown = _best(tools, request, limit)
    while limit > _FEWEST and _overfill(shown, window):
        limit = max(_FEWEST, min(limit, len(shown)) * 3 // 4)
        shown = _best(tools, request, limit)
    return shown


def with_found(
    shown: Sequence[str], found: Sequence[str], tools: Mapping[str, Tool], window: int | None
) -> list[str]:
    """The names to show after a search. In a small context, earlier tools make way for the best found."""
    kept = {name: tools[name] for name in [*shown, *found] if name in tools}
    by_worth = [name for name in dict.fromkeys([*found, *reversed(kept)]) if name in kept]
    spare = [name for name in by_worth if kept[name].cartridge != CORE][_FEWEST:]
    while spare and _overfill([*kept.values()], window):
        del kept[spare.pop()]
    return [*kept]


def _overfill(tools: Sequence[Tool], window: int | None) -> bool:
    return window is not None and context_window.size(Prompt([], tools=[*map(spec, tools)])) > window // 3


def _best(tools: Sequence[Tool], request: str, limit: int) -> list[Tool]:
    """At most `limit` tools beside the loop's own, in their usual order."""
    others = [tool for tool in tools if tool.cartridge != CORE]
    if len(others) <= limit:
        return [tool for tool in tools if tool.name != find_tools.__name__]
    scores = _scores(others, request)
    # A server's hundred tools must not crowd out the few that are written for Synapse.
    native = [tool for tool in others if tool.input_schema is None]
    native = sorted(native, key=lambda tool: -scores.get(tool.name, 0))[: limit * 2 // 3]
    ranked = sorted(others, key=lambda tool: (tool not in native, -scores.get(tool.name, 0)))
    return [tool for tool in tools if tool.cartridge == CORE or tool in ranked[:limit]]


async def find_tools(context: Context, query: str) -> list[dict[str, Any]]:
    """Search for more tools than are listed. Those found can be called from the next turn."""
    tools = [tool for tool in context.gate.registry.offered(context.run) if tool.cartridge != CORE]
    scores = _scores(tools, query)
    found = sorted((tool for tool in tools if tool.name in scores), key=lambda tool: -scores[tool.name])
    return [{"name": tool.name, "description": tool.description[:200]} for tool in found[:_FOUND]]
