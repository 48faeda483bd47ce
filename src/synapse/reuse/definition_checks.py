"""Refuses a new function that hard-codes what it should look up."""

from __future__ import annotations

from synapse.core import Context, ToolResult
from synapse.errors import FunctionError
from synapse.functions.coercion import render
from synapse.functions.executor import Execution
from synapse.functions.grounding import invented_figures
from synapse.functions.hardcoded_names import hardcoded_name
from synapse.functions.hardcoded_values import hardcoded_value
from synapse.functions.parser import ParsedFunction
from synapse.reuse.learning_context import LearningContext, is_under


def seen_by_model(context: Context, key: str) -> list[ToolResult]:
    """Return the results of the calls under `key` that no function made."""
    inside = ("define_function.", "run_function.", "reuse.")
    return [
        call
        for made, call in context.calls
        if is_under(made, key) and not any(part.startswith(inside) for part in made.split("/")[:-1])
    ]


def refuse_hardcoded_value(context: Context, learning: LearningContext, definition: ParsedFunction) -> None:
    """Refuse code that holds a figure or a date that the model saw, or that skips a look-up that it needed."""
    tools = context.gate.registry.tools
    looked = [
        call
        for key, call in context.calls
        if is_under(key, learning.key) and call.tool in tools and tools[call.tool].replayable
    ]
    if looked and not definition.calls:
        raise FunctionError(
            f"{definition.name} calls no tool, but this request needed {looked[-1].tool}. "
            "It will run again later, so it must look its data up."
        )
    seen = "\n".join([learning.history, *(call.text for call in looked if not tools[call.tool].permitted_as)])
    if figure := hardcoded_value(definition, learning.request, seen):
        raise FunctionError(
            f"{definition.name} has {figure} written into it, which is true only now. It will run again "
            "later: get the value from a tool or from datetime, or make it a parameter."
        )


def refuse_invented_figure(request: str, execution: Execution) -> None:
    """Refuse a function that measures nothing, and returns figures from its own code as the state of a machine."""
    figures = [] if execution.calls else invented_figures(request, render(execution.value), [], [])
    if written := [figure for figure in figures if figure in execution.version.code]:
        name = execution.version.name
        raise FunctionError(f"{name} calls no tool, so {written[0]} is made up. It must look its data up.")


def refuse_hardcoded_name(
    context: Context, learning: LearningContext, definition: ParsedFunction, execution: Execution
) -> None:
    """Refuse code that holds a name that the model picked from a listing."""
    if any(call.wrote for call in execution.calls):  # The check runs it again, which would repeat the write.
        return
    tools = context.gate.registry.tools
    seen = [c for c in seen_by_model(context, learning.key) if c.tool in tools and tools[c.tool].replayable]
    asked = " ".join([learning.request, context.run.context or ""])
    if name := hardcoded_name(definition, asked, seen, execution.calls, render(execution.value)):
        raise FunctionError(
            f"{definition.name} has {name} written into it, which is true only now. It will run again later: "
            "make it find the name with a tool or a listing."
        )
