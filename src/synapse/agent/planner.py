"""`--plan`: the model explores read-only, and changes nothing until the user approves its plan.

A plan is either numbered steps in a reply, which the model then carries out, or one function.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from synapse.agent import preamble, prompts
from synapse.agent.agent import Agent
from synapse.agent.loop import AgentLoop
from synapse.agent.preamble import Preamble
from synapse.core import Context, Event, ToolResult
from synapse.core.approvals import PLAN, show_call
from synapse.core.events import Note, Plan, ToolFinished, ToolStarted
from synapse.core.run import HandlerResult, new_id
from synapse.core.steering import Steering
from synapse.errors import ApprovalNeeded, BadArguments, LimitReached, RunStopped
from synapse.functions.parser import parse
from synapse.models.messages import Message, Model, Reply, ToolCall
from synapse.reuse.tools import DEFINE, RUN

MAX_FAILED_PLANS = 3

_CODE = re.compile(r"```(?:python|py)?\n((?:(?!```).)*?^def .*?)```", re.DOTALL | re.MULTILINE)
_COMMENT_STEP = re.compile(r"^\s*#\s*(?:step\s*)?\d+[.):]\s*(.+)$", re.MULTILINE | re.IGNORECASE)
_HEADING = re.compile(r"^[#* _]*(\w+ )?plan\b|\bplan[*_]*:[*_ ]*$", re.MULTILINE | re.IGNORECASE)
_TEXT_STEP = re.compile(r"^[#*]{0,4} {0,2}(?:step )?\d+[.):][*]* +(.+)$", re.MULTILINE | re.IGNORECASE)
_READ_ONLY = (
    "Not run: it could change something, and no plan is approved. Reply with `Plan:` and numbered steps."
)
_NOT_APPROVED = "The plan was not approved, so nothing of it was done."


async def solve(agent: Agent, context: Context, history: Sequence[Message]) -> HandlerResult:
    """Answer the context's request, with a plan before any change."""
    model = await agent.model_for(context)
    await context.gate.registry.discover()

    async def prepare() -> dict[str, Any]:
        built = await preamble.build(context, model, agent.functions, history, opening=None, learn=True)
        names = ["plan", *["plan_function"] * (DEFINE in built.tools)]
        return vars(replace(built, notes=f"{built.notes}\n{' '.join(map(prompts.prompt, names))}"))

    opening, transcript = Preamble(**await context.step("plan_preamble", prepare)), context.transcript
    record = (lambda message: transcript.add_message(message.to_json())) if transcript else None
    return await PlanningLoop(context, model, opening, history, record).run()


class PlanningLoop(AgentLoop):
    """The agent loop, in which the gate refuses every change until a plan is approved."""

    def __init__(
        self,
        context: Context,
        model: Model,
        preamble: Preamble,
        history: Sequence[Message],
        record: Callable[[Message], None] | None,
    ) -> None:
        super().__init__(replace(context, before_write=_refuse), model, preamble, history, record)
        self._approved = self._ran_function = False
        self._failures = 0

    async def _conclude(self, reply: Reply) -> HandlerResult | None:
        context, text = self._context, reply.message.text.strip()
        if self._approved or self._ran_function:
            return await super()._conclude(reply)
        if (heading := _HEADING.search(text)) and (steps := _TEXT_STEP.findall(text, heading.end())):
            self._conversation.add(reply.message)
            await context.announce(Plan(steps=_with_status(context.gate.redacted_json(steps), "pending")))
            if await _confirm(context.child(PLAN), {"plan": context.gate.redacted_json(text)}):
                self._approved, self._context = True, replace(context, before_write=None)
                self._conversation.add(Message("user", "The plan is approved. Carry it out."))
            else:
                self._conversation.add(Message("user", "The plan is not approved. Revise it."))
            return None
        if (written := _CODE.search(text)) and (self._model.is_small or _COMMENT_STEP.search(written[1])):
            # Small models write the function out instead of calling the tool with it.
            call = ToolCall(new_id()[:9], DEFINE, {"code": written[1], "final": True})
            reply = replace(reply, message=Message("assistant", calls=(call,)))
            self._conversation.add(reply.message)
            return await self._act([call], reply)
        return await super()._conclude(reply)

    async def _act(self, calls: Sequence[ToolCall], reply: Reply) -> HandlerResult | None:
        start = len(self._context.calls)
        answer = await super()._act(calls, reply)
        results = [result for _, result in self._context.calls[start:]]
        failed = [r for r in results if not r.ok and (r.tool in (DEFINE, RUN) or r.error == _READ_ONLY)]
        self._failures = self._failures + 1 if failed and not self._approved else 0
        if self._failures >= MAX_FAILED_PLANS:
            raise LimitReached(f"Stopped after {self._failures} plans failed. The last: {failed[-1].error}")
        return answer

    async def _call(self, call: ToolCall) -> ToolResult:
        if self._approved or call.name not in (DEFINE, RUN):
            return await super()._call(call)
        result = await _FunctionPlan(self._context, call).run()
        self._ran_function |= result.ok and result.value["final"] is False and call.name == DEFINE
        return result


class _FunctionPlan:
    """Runs a function as a plan. It is shown before its first call, and waits before its first change."""

    def __init__(self, context: Context, call: ToolCall) -> None:
        self._context, self._call = context, call
        self._key = context.child(PLAN).key
        self._shown = False
        self._approved: bool | None = None

    async def run(self) -> ToolResult:
        context = replace(self._context, emit=self._emit, before_write=self._before_write)
        result = await context.call(self._call.name, self._call.arguments)
        if result.ok and self._approved is not False:
            await self._context.announce(Plan(steps=_with_status(self._describe()[0], "done")))
        elif self._approved is None:
            await self._context.announce(Note(text="The plan did not work. Planning again."))
        return result

    def _emit(self, event: Event) -> None:
        # The function has passed its checks when its first call begins, or when it ends well without one.
        begins = isinstance(event, ToolStarted) and event.tool != self._call.name
        if not self._shown and (begins or (isinstance(event, ToolFinished) and event.status == "ok")):
            self._shown, (steps, code) = True, self._describe()
            self._context.emit(Plan(steps=_with_status(steps, "pending"), code=code))
        self._context.emit(event)

    async def _before_write(self, context: Context) -> None:
        if self._approved is None:
            steps, code = self._describe()
            plan = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
            # The key is the plan's own, so that a resumed run finds the decision at whichever write is next.
            self._approved = await _confirm(replace(context, key=self._key), {"plan": plan, "code": code})
        if not self._approved:
            raise BadArguments("The plan is not approved. Revise it.")

    def _describe(self) -> tuple[list[str], str]:
        """Return the steps and the code. The steps are its numbered comments, else its statements' first lines."""
        arguments = self._context.gate.redacted_json(self._call.arguments)
        if self._call.name == RUN:
            return [show_call(arguments["name"], arguments.get("arguments") or {})], ""
        parsed = parse(arguments["code"])
        main = next(n for n in parsed.tree.body if isinstance(n, ast.FunctionDef) and n.name == parsed.name)
        statements = [ast.unparse(node).partition("\n")[0] for node in main.body[1:]]
        return _COMMENT_STEP.findall(parsed.code) or statements, parsed.code


async def _refuse(_: Context) -> None:
    raise BadArguments(_READ_ONLY)


async def _confirm(context: Context, plan: dict[str, str]) -> bool:
    """Ask for approval of a plan. Return False if the user asked for changes; a plain no ends the run."""
    try:
        approved = await context.gate.confirm(context, PLAN, plan, "write", context.caller.role)
    except ApprovalNeeded:
        advice = (
            "The plan needs approval, and nobody is here to give it. Use a terminal, or --yes. "
            'To carry it out now: synapse --continue "go ahead"'
        )
        raise RunStopped(advice, plan["plan"]) from None
    if not approved and not context.state[Steering].pending:
        raise RunStopped(_NOT_APPROVED)
    return approved


def _with_status(steps: Sequence[str], status: str) -> list[dict[str, str]]:
    return [{"text": step.strip(), "status": status} for step in steps]
