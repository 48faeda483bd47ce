"""The operations that go through the gate: `tool`, `function` and `agent`."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from synapse.core import Context, Event, Tool, ToolResult
from synapse.core.events import Text
from synapse.core.registry import CORE
from synapse.core.state import RunState
from synapse.core.threads import in_thread
from synapse.core.usage import Budget
from synapse.policy.secrets import is_secret
from synapse.synth import events
from synapse.synth.errors import OutputError
from synapse.synth.memory import plain
from synapse.synth.parser import suggest
from synapse.synth.parsers import parse_reply
from synapse.synth.tasks import OutputContext, arguments_of
from synapse.synth.tools import gated


async def tool(task: OutputContext) -> Any:
    """With a `route`, a POST to one of the synth's services. Without, a call to a tool of Synapse's."""
    name, route, services = task.output.argument, task.output.route, task.synth.tools
    arguments = plain(await arguments_of(task.output, task.inputs))
    if route is None and name not in services:
        _, context = await task.open()
        return await _call(task, replace(context, grants=task.grants), name, arguments)
    if route is None:
        raise OutputError(f"Tool {name} is a service, so the output needs a route.")
    if name not in services:
        hint = suggest(name, services) or f" Give it in tools, or with --tool {name}=SPEC."
        raise OutputError(f"There is no tool named {name}.{hint}")
    host, context = await task.open()
    service, lease = services[name], task.synth.lease
    for header, text in service.headers.items():
        if header.lower() in ("authorization", "cookie") or is_secret(header.replace("-", "_"), text):
            host.secrets.add(text.rpartition(" ")[2])
    api = lease.kept.get(f"tool {name}") or lease.keep(f"tool {name}", service.connect())
    post = gated(service, api, route, task.synth.store)
    post.cartridge = CORE  # The synth's own service is allowed, however the run's tools are narrowed.
    return await _call(task, context, post, {"body": arguments})


async def _call(task: OutputContext, context: Context, tool: str | Tool, arguments: dict[str, Any]) -> Any:
    outcome = await context.call(tool, arguments)
    _value(task, outcome)
    return context.gate.revealed(context, tool, outcome)


async def function(task: OutputContext) -> Any:
    """A stored function's value."""
    _, context = await task.open()
    call = {"name": task.output.argument, "arguments": plain(await arguments_of(task.output, task.inputs))}
    outcome = await context.call("run_function", call)
    return _value(task, replace(outcome, value=outcome.value["value"]) if outcome.ok else outcome)


def _value(task: OutputContext, outcome: ToolResult) -> Any:
    if not outcome.ok:
        raise OutputError(outcome.error)
    task.emit(events.ToolReturned(task.output.key, outcome.value))
    return outcome.value


async def agent(task: OutputContext) -> Any:
    """The agent's answer to a request, from a function if one fits. With a `schema`, it is parsed."""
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
    answer = await host.answer(replace(inner, budget=budget, state=RunState(), calls=[], transcript=None))
    return (
        answer.text
        if output.schema is None
        else await in_thread(parse_reply, answer.text, output.parser, output.schema)
    )


def _narrowed(context: Context, wanted: tuple[str, ...] | None) -> tuple[str, ...]:
    """The tools that both the output and the run allow. Never synths, which could call one another forever."""
    allowed = {tool.name for tool in context.gate.registry.offered(context.run)}
    if context.run.tools is None or wanted is None:
        return (*(wanted if wanted is not None else context.run.tools or ("*",)), "!synth")
    asked = context.gate.registry.offered(replace(context.run, tools=wanted))
    refused = (pattern for pattern in (*context.run.tools, *wanted) if pattern.startswith("!"))
    return (*(tool.name for tool in asked if tool.name in allowed), *refused, "!synth")
