"""The agent loop: reason, act, observe."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from synapse.agent import prompts, tool_selection
from synapse.agent.compaction import Conversation
from synapse.agent.loop_detection import LoopDetector
from synapse.agent.model_call import ask_model
from synapse.agent.truncation import read_output, shorten
from synapse.core import Cartridge, Context, ToolResult
from synapse.core.events import Note
from synapse.core.run import HandlerResult
from synapse.errors import LimitReached, ModelError
from synapse.models import ModelRegistry, Route
from synapse.models.messages import Message, Model, Prompt, Reply, ToolCall
from synapse.reuse import Functions
from synapse.reuse.tools import DEFINE, RUN, lesson_of
from synapse.settings import Settings


class _RouteNotes(set[str]):
    """The notes on routing that a run has already shown."""


class Agent:
    """Works a request out with a model and tools."""

    def __init__(self, settings: Settings, models: ModelRegistry, functions: Functions) -> None:
        self.settings = settings
        self.models = models
        self.functions = functions

    def add_tools(self, core: Cartridge) -> None:
        """Adds the tools that belong to the loop itself."""
        for tool in (read_output, tool_selection.find_tools):
            core.tool(effect="read", role="requester", replayable=False)(tool)

    async def model_for(self, context: Context, route: Route | None = None) -> Model:
        """The model of a route; by default, of the one that the context's request takes."""
        route = route or self.models.route(context.run.request, context.run.model)
        if route.note and route.note not in context.state[_RouteNotes]:
            context.state[_RouteNotes].add(route.note)
            await context.announce(Note(text=route.note))
        return await self.models.get(route.model, route.provider)

    async def complete(self, context: Context, text: str, schema: Mapping[str, Any] | None = None) -> str:
        """A plain reply to one prompt, for semantic tools."""
        prompt = Prompt([Message("user", context.gate.secrets.mask(text))], schema=schema)
        return (await ask_model(context, await self.model_for(context), prompt, stream=False)).message.text

    async def solve(
        self,
        context: Context,
        history: Sequence[Message] = (),
        *,
        system: str | None = None,
        learn: bool = True,
        route: Route | None = None,
        record: Callable[[Message], None] | None = None,
    ) -> HandlerResult:
        """Loops until the model answers or a limit is reached. `record` is given each new message."""
        model = await self.model_for(context, route)
        opening = await self._prepare(context, model, system, learn)
        registry = context.gate.registry
        shown: list[str] = opening["tools"]
        conversation = Conversation(history, prompts.request_text(context, opening["notes"]), record)
        add, repetition = conversation.add, LoopDetector()
        while True:
            specs = [tool_selection.spec(registry.tools[name]) for name in shown if name in registry.tools]
            prompt = await conversation.prompt(context, model, opening["system"], specs)
            reply = await ask_model(context, model, prompt)
            if not reply.message.calls:
                return self._spoken(reply, add)
            add(reply.message)
            # Several functions that each claim to be the whole answer are each only a part of it.
            if sum(call.arguments.get("final") is True for call in reply.message.calls) > 1:
                lesson_of(context).stands_alone = False
            outcomes = await _act(context, reply.message.calls)
            answer = _answer(context, outcomes)
            warning = "" if answer else repetition.check(outcomes)
            for call, outcome in zip(reply.message.calls, outcomes, strict=True):
                text = shorten(context, outcome.text) + warning
                add(Message("tool", text, call_id=call.id, tool=call.name, failed=not outcome.ok))
                if outcome.ok and outcome.tool == tool_selection.find_tools.__name__:
                    found = [each["name"] for each in outcome.value]
                    shown = tool_selection.with_found(shown, found, registry.tools, model.context_window)
            if answer:
                add(Message("assistant", answer.text or "Done."))
                return answer

    async def _prepare(
        self, context: Context, model: Model, system: str | None, learn: bool
    ) -> dict[str, Any]:
        """The tools, system prompt and notes. They are a step: files and the clock move on before a resume."""
        faults = await context.gate.registry.discover()

        async def prepare() -> dict[str, Any]:
            for fault in faults:
                context.emit(Note(text=context.gate.secrets.mask(fault)))
            tools = [
                tool for tool in context.gate.registry.offered(context.run) if learn or tool.name != DEFINE
            ]
            limit = self.settings.agent.max_tools
            tools = tool_selection.shown_tools(tools, context.run.request, limit, model.context_window)
            functions = self.functions if any(tool.name == RUN for tool in tools) else None
            return {
                "tools": [tool.name for tool in tools],
                "system": await prompts.system_prompt(context, tools, system),
                "notes": await prompts.request_notes(context, functions, lesson_of(context).match),
            }

        return await context.step("prepare", prepare)

    def _spoken(self, reply: Reply, add: Callable[[Message], None]) -> HandlerResult:
        text = reply.message.text.strip()
        if text:
            add(reply.message)
        if reply.truncated:
            raise LimitReached(
                "The model's reply was cut off at its token limit. Raise LLM_MAX_TOKENS.", text
            )
        if not text:
            raise ModelError("The model's reply was empty. Ask again, or try another model.")
        return HandlerResult(text)


async def _act(context: Context, calls: Sequence[ToolCall]) -> list[ToolResult]:
    """Makes the calls in order, those that only read side by side."""

    def only_reads(call: ToolCall) -> bool:
        tool = context.gate.registry.tools.get(call.name)
        return tool is not None and tool.effect == "read" and call.name not in (DEFINE, RUN)

    async def make(call: ToolCall) -> ToolResult:
        if call.error:
            return ToolResult(call.name, {}, "invalid", error=f"Not run: {call.error}")
        outcome = await context.call(call.name, call.arguments)
        tools = context.gate.registry.tools
        if outcome.status == "invalid" and call.name not in tools and RUN in tools:
            return replace(outcome, error=f"{outcome.error} A stored function is run with {RUN}.")
        return outcome

    outcomes: list[ToolResult] = []
    for together, grouped in itertools.groupby(calls, only_reads):
        group = list(grouped)
        if not together or len(group) == 1:
            outcomes += [await make(call) for call in group]
            continue
        # Let every call finish, so that none is left running when one of them ends the run.
        for result in await asyncio.gather(*map(make, group), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            outcomes.append(result)
    return outcomes


def _answer(context: Context, outcomes: Sequence[ToolResult]) -> HandlerResult | None:
    """The answer, if this turn gave one. After a failed call the model must first see the failure."""
    if not all(outcome.ok for outcome in outcomes):
        return None
    finals = [
        outcome.value for outcome in outcomes if outcome.tool in (DEFINE, RUN) and outcome.value["final"]
    ]
    ends = [outcome for outcome in outcomes if context.gate.registry.tools[outcome.tool].ends_run]
    if len(finals) == 1:
        answer = HandlerResult(finals[0]["answer"], finals[0]["function"], finals[0]["arguments"])
        return replace(answer, called_done=bool(ends))
    if finals:
        return HandlerResult("\n\n".join(final["answer"] for final in finals), called_done=bool(ends))
    return HandlerResult(ends[-1].text, called_done=True) if ends else None
