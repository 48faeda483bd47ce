"""`--plan`: the model writes the whole job as one function, which is checked, shown and then run."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from synapse.agent import preamble, prompts, tool_selection
from synapse.agent.agent import Agent
from synapse.agent.compaction import Conversation
from synapse.agent.model_call import ask_model
from synapse.agent.truncation import shorten
from synapse.core import Context, Event, ToolResult
from synapse.core.approvals import show_call
from synapse.core.events import Note, Plan, ToolFinished, ToolStarted
from synapse.core.run import HandlerResult
from synapse.errors import LimitReached, ModelError
from synapse.functions.parser import parse
from synapse.models.messages import Message, Model, ToolCall
from synapse.reuse.tools import DEFINE, RUN

MAX_FAILED_PLANS = 3

_CODE = re.compile(r"```(?:python|py)?\n((?:(?!```).)*?^def .*?)```", re.DOTALL | re.MULTILINE)
_STEP = re.compile(r"^\s*#\s*(?:step\s*)?\d+[.):]\s*(.+)$", re.MULTILINE | re.IGNORECASE)


async def solve(agent: Agent, context: Context, history: Sequence[Message]) -> HandlerResult:
    """Plans, and plans again after a failure. One that fails after a write ends the run, as any function does."""
    model = await agent.model_for(context)
    await context.gate.registry.discover()
    opening = await context.step("prepare", lambda: _prepare(agent, context, model))
    conversation = Conversation(history, Message("user", prompts.request_text(context, opening["notes"])))
    specs = [tool_selection.spec(context.gate.registry.tools[DEFINE])]
    failures, has_run = 0, False
    while True:
        prompt = await conversation.prompt(context, model, opening["system"], specs)
        reply = await ask_model(context, model, prompt)
        message = reply.message
        if not message.calls and not has_run and (written := _CODE.search(message.text)):
            # Small models write the plan out, instead of calling the tool with it.
            call = ToolCall(f"plan{failures:05}", DEFINE, {"code": written[1], "final": True})
            message = Message("assistant", calls=(call,))
        if not message.calls:
            if not message.text.strip():
                raise ModelError("The model's reply was empty. Ask again, or try another model.")
            return HandlerResult(message.text.strip())
        conversation.add(message)
        first, *others = message.calls
        outcome = await _run(context, first)
        if outcome.ok and outcome.value["final"]:
            return HandlerResult(
                outcome.value["answer"], outcome.value["function"], outcome.value["arguments"]
            )
        result = shorten(context, outcome.text)
        conversation.add(Message("tool", result, call_id=first.id, tool=first.name, failed=not outcome.ok))
        for call in others:
            conversation.add(
                Message("tool", "Not run: one plan at a time.", call_id=call.id, tool=call.name, failed=True)
            )
        has_run, failures = has_run or outcome.ok, failures + (not outcome.ok)
        if failures >= MAX_FAILED_PLANS:
            raise LimitReached(f"Stopped after {failures} plans failed. The last: {outcome.error}")
        if not outcome.ok:
            await context.announce(Note(text="The plan did not work. Planning again."))


async def _prepare(agent: Agent, context: Context, model: Model) -> dict[str, str]:
    registry = context.gate.registry
    usable = [
        tool for tool in await tool_selection.available(context) if tool.replayable and not tool.ends_run
    ]
    shown = preamble.choose_tools(context, model, usable)
    others = [tool for tool in usable if tool not in shown]
    system = await prompts.system_prompt(context, [registry.tools[DEFINE], *shown], others, "")
    listed = [*(f"- {tool_selection.describe(tool)}" for tool in shown), tool_selection.index(others)]
    return {
        "system": "\n".join([system, "", prompts.prompt("plan"), *listed]),
        "notes": await prompts.request_notes(context, agent.functions, None),
    }


async def _run(context: Context, call: ToolCall) -> ToolResult:
    """Checks a plan, shows it and runs it."""
    if call.error or call.name not in (DEFINE, RUN):
        fault = call.error or f"call {call.name} from inside a plan, which you give to {DEFINE}."
        return ToolResult(call.name, {}, "invalid", error=f"Not run: {fault}")
    shown: list[Plan] = []

    def emit(event: Event) -> None:
        # The plan has passed its checks when its first step begins, or when it ends well with no step at all.
        begins = isinstance(event, ToolStarted) and event.tool != call.name
        if not shown and (begins or (isinstance(event, ToolFinished) and event.status == "ok")):
            shown.append(_plan(context.gate.redacted_json(call.arguments), call.name, "pending"))
            context.emit(shown[0])
        context.emit(event)

    outcome = await replace(context, emit=emit).call(call.name, call.arguments)
    if outcome.ok:
        await context.announce(replace(_plan(outcome.arguments, call.name, "done"), code=""))
    return outcome


def _plan(arguments: dict[str, Any], tool: str, status: str) -> Plan:
    """The plan's numbered comments; where it has none, the first line of each statement."""
    if tool == RUN:
        return Plan(
            steps=[{"text": show_call(arguments["name"], arguments.get("arguments") or {}), "status": status}]
        )
    definition = parse(arguments["code"])
    main = next(
        n for n in definition.tree.body if isinstance(n, ast.FunctionDef) and n.name == definition.name
    )
    steps = _STEP.findall(definition.code) or [ast.unparse(node).partition("\n")[0] for node in main.body[1:]]
    return Plan(steps=[{"text": step.strip(), "status": status} for step in steps], code=definition.code)
