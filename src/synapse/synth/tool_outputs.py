"""The operations that go through the gate: `tool`, `function` and `agent`."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from synapse.core import Context, Event, Tool, ToolResult
from synapse.core.events import Text
from synapse.core.state import RunState
from synapse.core.threads import in_thread
from synapse.core.usage import Budget
from synapse.errors import ModelError
from synapse.synth import events
from synapse.synth.errors import OutputError
from synapse.synth.memory import plain
from synapse.synth.output_context import OutputContext, arguments_of
from synapse.synth.reply_parsing import parse_reply
from synapse.synth.source_reader import suggest

#: The gate keeps only an error's text, in which the HTTP client puts the status.
_STATUS = re.compile(r"(?:refused the \w+|limits requests|is not working) \((\d{3})\)")


async def tool(task: OutputContext) -> Any:
    """Call one of the synth's services if the output has a `route`, and otherwise a tool of Synapse's."""
    name, route, services = task.output.argument, task.output.route, task.synth.tools
    arguments = plain(await arguments_of(task.output, task.inputs))
    if not route and name not in services:
        _, context = await task.open()
        return await _call(task, replace(context, grants=task.grants, allows_edits=True), name, arguments)
    if not route:
        raise OutputError(f"Tool {name} is a service, so the output needs a route.")
    if name not in services:
        hint = suggest(name, services) or f" Give it in tools, or with --tool {name}=SPEC."
        raise OutputError(f"There is no tool named {name}.{hint}")
    from synapse.synth.api_output import gate_tool

    host, context = await task.open()
    operation = gate_tool(task, task.synth.clients.service(services[name], host))
    return await _call(task, context, operation, {"body": arguments})


async def _call(task: OutputContext, context: Context, tool: str | Tool, arguments: dict[str, Any]) -> Any:
    outcome = await context.call(tool, arguments)
    _value(task, outcome)
    return context.gate.revealed(context, tool, outcome)


async def function(task: OutputContext) -> Any:
    """Return a stored function's value."""
    _, context = await task.open()
    call = {"name": task.output.argument, "arguments": plain(await arguments_of(task.output, task.inputs))}
    outcome = await context.call("run_function", call)
    return _value(task, replace(outcome, value=outcome.value["value"]) if outcome.ok else outcome)


def _value(task: OutputContext, outcome: ToolResult) -> Any:
    if not outcome.ok:
        status = int(found[1]) if (found := _STATUS.search(outcome.error)) else None
        # A write that timed out may have taken effect, and a function may have made some of its writes.
        repeatable = outcome.effect == "read" or task.output.operation == "tool"
        outage = outcome.status == "unavailable" or (outcome.status == "timeout" and outcome.effect == "read")
        raise OutputError(
            outcome.error,
            transient=outage and repeatable and status not in (401, 403),
            refused=outcome.status in ("declined", "denied"),
            status=status,
        )
    task.emit(events.ToolReturned(task.output.key, outcome.value))
    return outcome.value


async def agent(task: OutputContext) -> Any:
    """Return the agent's answer to a request, from a function if one fits. With a `schema`, parse it."""
    output = task.output
    request = await task.render(output.argument)
    structured = output.schema is not None and output.schema.get("type") != "string"
    host, context = await task.open()

    def emit(event: Event) -> None:
        if isinstance(event, Text):
            task.emit(events.ReplyChunk(output.key, event.text, 0.0, 0, "output", "agent"))
        else:
            context.emit(event)

    run = replace(context.run, request=request, context="", strategy="loop")
    if structured:
        run = replace(run, instructions=f"Answer with JSON only, of this schema: {json.dumps(output.schema)}")
    budget = Budget(host.settings.agent.max_iterations, parent=context.budget, shares_calls=True)
    inner = context.child("agent", run=replace(run, tools=_narrowed(context, output.tools)), emit=emit)
    inner = replace(inner, budget=budget, state=RunState(), calls=[], transcript=None)
    try:
        answer = await host.answer(inner)
    except ModelError as error:
        if any(call.wrote for _, call in inner.calls):  # To try again would repeat the writes.
            raise OutputError(str(error)) from error
        raise
    return (
        answer.text
        if output.schema is None
        else await in_thread(parse_reply, answer.text, output.parser, output.schema)
    )


def _narrowed(context: Context, wanted: tuple[str, ...] | None) -> tuple[str, ...]:
    """Return the tools that both the output and the run allow, less synths, which could recurse forever."""
    allowed = {tool.name for tool in context.gate.registry.offered(context.run)}
    if context.run.tools is None or wanted is None:
        return (*(wanted if wanted is not None else context.run.tools or ("*",)), "!synth")
    asked = context.gate.registry.offered(replace(context.run, tools=wanted))
    refused = (pattern for pattern in (*context.run.tools, *wanted) if pattern.startswith("!"))
    return (*(tool.name for tool in asked if tool.name in allowed), *refused, "!synth")
