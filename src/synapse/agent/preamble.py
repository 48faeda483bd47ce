"""Works out what a model is given before its first turn: the tools, the system prompt and the request's notes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from synapse.agent import prompts, tool_selection
from synapse.core import Context, Tool
from synapse.core.registry import CORE
from synapse.models.messages import Message, Model, ToolSpec
from synapse.reuse import Functions
from synapse.reuse.learning_context import learning_of
from synapse.reuse.tools import DEFINE, RUN

_FIND = tool_selection.find_tools.__name__
_HINTED_TOOLS = 3


@dataclass(frozen=True)
class Preamble:
    """The tools and prompts for a model's first turn. It is stored as a step, since files and the time change."""

    tools: list[str]
    system: str
    notes: str

    def specs(self, context: Context) -> list[ToolSpec]:
        """Return the tool list to send."""
        tools = context.gate.registry.tools
        specs = [tool_selection.spec(tools[name]) for name in self.tools if name in tools]
        return [*specs, tool_selection.CALL_TOOL] if _FIND in self.tools else specs


async def build(
    context: Context,
    model: Model,
    functions: Functions,
    history: Sequence[Message],
    *,
    opening: str | None,
    learn: bool,
    suggested: Sequence[str] = (),
) -> Preamble:
    """Build the preamble. A conversation keeps the tools that were chosen for its first request."""
    # A small model runs any function that it is offered, whatever was asked.
    hidden = {DEFINE, RUN} if model.is_small else set() if learn else {DEFINE}
    available = [tool for tool in await tool_selection.available(context) if tool.name not in hidden]
    tools = [tool for tool in available if tool.cartridge != CORE]
    fitting = choose_tools(context, model, tools, suggested)
    kept = next((message.shown_tools for message in reversed(history) if message.shown_tools), None)
    chosen = fitting if kept is None else [tool for tool in tools if tool.name in kept]
    others = [tool for tool in tools if tool not in chosen]
    core = (DEFINE, RUN, _FIND) if others else [tool.name for tool in available if tool.name != _FIND]
    shown = [tool for tool in available if tool in chosen or tool.name in core]

    offers_functions = any(tool.name == RUN for tool in shown)
    match = learning_of(context).match if offers_functions else None
    notes = [await prompts.request_notes(context, functions if offers_functions else None, match)]
    if kept is None:
        notes += [
            await each.overview(context) for each in prompts.cartridges_of(context, chosen) if each.overview
        ]
    elif unseen := [tool for tool in tool_selection.ranked(fitting, context.run.request) if tool in others]:
        notes += [
            "Other tools that might fit:",
            *(f"- {tool_selection.describe(t)}" for t in unseen[:_HINTED_TOOLS]),
        ]
    offered = prompts.cartridges_of(context, tools)
    notes += [await each.attachments(context) for each in offered if each.attachments]
    return Preamble(
        [tool.name for tool in shown],
        await prompts.system_prompt(context, shown, others, tool_selection.index(others), opening),
        "\n".join(filter(None, notes)),
    )


def choose_tools(
    context: Context, model: Model, tools: Sequence[Tool], suggested: Sequence[str] = ()
) -> list[Tool]:
    """Pick the tools to show in full, within the settings and a quarter of the model's context."""
    return tool_selection.choose(
        tools,
        context.run.request,
        tokens=min(tool_selection.TOKENS, (model.context_window or 4 * tool_selection.TOKENS) // 4),
        limit=context.scope.settings.agent.max_tools,
        suggested=suggested,
        own_cartridges={each.name for each in context.gate.registry.cartridges if not each.built_in},
    )
