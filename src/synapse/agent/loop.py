"""The agent loop: ask the model, make its tool calls, and repeat until there is an answer."""

from __future__ import annotations

import asyncio
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace

from synapse.agent import prompts, tool_selection
from synapse.agent.compaction import Conversation
from synapse.agent.loop_detection import LoopDetector
from synapse.agent.model_call import ask_model
from synapse.agent.preamble import Preamble
from synapse.agent.truncation import MAX_SHOWN_CHARS, shorten
from synapse.core import Context, Steering, ToolResult
from synapse.core.events import Note
from synapse.core.registry import CORE
from synapse.core.run import HandlerResult
from synapse.errors import ApprovalNeeded, LimitReached, ModelError, RunStopped
from synapse.functions.grounding import asks_about_state, invented_figures
from synapse.models.messages import Message, Model, Reply, ToolCall
from synapse.reuse.learning_context import learning_of
from synapse.reuse.tools import DEFINE, RUN

#: Tools that only give back what the model wrote, or describe other tools.
_NO_DATA = ("think", "todo", "done", "find_tools")
#: The model is warned when this many turns are left, in a run that may take at least `_LONG_RUN`.
_FEW_TURNS = 4
_LONG_RUN = 10


class AgentLoop:
    """One request's turns with a model. `record` is given each new message."""

    def __init__(
        self,
        context: Context,
        model: Model,
        preamble: Preamble,
        history: Sequence[Message],
        record: Callable[[Message], None] | None,
    ) -> None:
        self._context, self._model, self._preamble = context, model, preamble
        request = Message("user", prompts.request_text(context, preamble.notes), shown_tools=preamble.tools)
        self._conversation = Conversation(history, request, record)
        self._repeats = LoopDetector()
        #: The user's messages go to the conversation's own loop, and not to a child agent's.
        self._takes_steering = record is not None
        #: What the model was told, and what tools returned: the sources that its figures may have.
        self._given = [
            preamble.system,
            request.text,
            *(m.text for m in history if m.role == "user" and not m.failed),
        ]
        self._results = [m.text for m in history if _is_data(m)]
        self._given += [m.text for m in history if m.role != "user" and not m.calls and not m.failed]
        self._made: Counter[str] = Counter()
        self._unapproved: list[ApprovalNeeded] = []
        self._sent_back = self._summing_up = False

    async def run(self) -> HandlerResult:
        """Return the answer, or raise `RunStopped` with as much of one as there is."""
        try:
            while (answer := await self._turn()) is None:
                pass
        except (LimitReached, ModelError) as error:
            if self._unapproved:
                raise self._unapproved[0] from error
            if isinstance(error, LimitReached) and not error.partial and self._summing_up:
                made = ", ".join(f"{tool} ×{count}" for tool, count in self._made.most_common())
                error.partial = f"The task is not finished. Calls made: {made}."
            raise
        if self._unapproved:
            raise ApprovalNeeded(str(self._unapproved[0]), answer.text)
        return answer

    async def _turn(self) -> HandlerResult | None:
        context, preamble = self._context, self._preamble
        if self._takes_steering and (text := context.state[Steering].take()):
            await self._steer(text)
        prompt = await self._conversation.prompt(
            context, self._model, preamble.system, preamble.specs(context)
        )
        # Text that could only be a guess is not shown before it has been checked.
        guessing = not self._results and not context.run.context and asks_about_state(context.run.request)
        reply = await ask_model(context, self._model, prompt, stream=not guessing)
        if reply.message.calls:
            self._conversation.add(reply.message)
            return await self._act([tool_selection.unwrapped(call) for call in reply.message.calls], reply)
        return await self._conclude(reply)

    async def _steer(self, text: str) -> None:
        """Add a message that the user sent during the run, with the files that it mentions."""
        context = replace(self._context, run=replace(self._context.run, request=text, context=""))
        learning_of(context).stands_alone = False  # The answer is no longer to the request alone.
        offered = prompts.cartridges_of(context, context.gate.registry.offered(context.run))
        attached = [await each.attachments(context) for each in offered if each.attachments]
        notes = "\n".join(filter(None, ["The user sent this while you were working.", *attached]))
        message = Message("user", prompts.request_text(context, notes))
        self._given.append(message.text)
        self._conversation.add(message)
        context.emit(Note(text=f"Told the model: {context.gate.secrets.mask(text)}"))

    async def _conclude(self, reply: Reply) -> HandlerResult | None:
        """Take a reply in text as the answer, or send it back."""
        context, text, add = self._context, _text_of(reply), self._conversation.add
        if complaint := self._complaint(text):
            add(replace(reply.message, failed=True))
            self._send_back(complaint)
            return None
        add(reply.message)
        if self._summing_up:
            raise LimitReached(_out_of_turns(context), text)
        return HandlerResult(text)

    async def _act(self, calls: Sequence[ToolCall], reply: Reply) -> HandlerResult | None:
        """Make a turn's calls. Each result is recorded at once, so that an interrupted run knows which were made."""
        context = self._context
        # Several functions that each claim to be the whole answer are each only a part of it.
        if sum(call.arguments.get("final") is True for call in calls) > 1:
            learning_of(context).stands_alone = False
        results: list[ToolResult] = []
        answer = None
        async for result in self._make_all(calls):
            results.append(result)
            call = reply.message.calls[len(results) - 1]
            output = _rendered(context, result)
            text = shorten(context, output) + self._instructions_for(call, result)
            message = Message("tool", text, call_id=call.id, tool=call.name, failed=not result.ok)
            self._made[result.tool] += 1
            if result.tool not in _NO_DATA:
                (self._results if result.ok else self._given).append(output)
            if len(results) == len(calls) and (answer := _answer(context, results)) is None:
                message = replace(message, text=text + self._repeats.check(results) + self._turns_left())
            self._conversation.add(message)
        if (
            answer
            and answer.called_done
            and not answer.function
            and (complaint := self._complaint(answer.text))
        ):
            self._send_back(complaint)
            return None
        if answer:
            self._conversation.add(Message("assistant", answer.text or "Done."))
        return answer

    async def _make_all(self, calls: Sequence[ToolCall]) -> AsyncIterator[ToolResult]:
        """Make calls in order, running consecutive read-only calls concurrently."""
        tools = self._context.gate.registry.tools

        def only_reads(call: ToolCall) -> bool:
            return call.name in tools and tools[call.name].effect == "read" and call.name not in (DEFINE, RUN)

        for together, grouped in itertools.groupby(calls, only_reads):
            group = list(grouped)
            if not together or len(group) == 1:
                for call in group:
                    yield await self._make(call)
                continue
            # Let every call finish, so that none is left running when one of them ends the run.
            for result in await asyncio.gather(*map(self._make, group), return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result
                yield result

    async def _make(self, call: ToolCall) -> ToolResult:
        if call.error:
            return ToolResult(call.name, {}, "invalid", error=f"Not run: {call.error}")
        tool = self._context.gate.registry.tools.get(call.name)
        try:
            result = await self._call(call)
        except ApprovalNeeded as needed:
            if tool is None or tool.nested:  # It stopped halfway, perhaps after other changes.
                raise
            self._unapproved.append(needed)
            error = f"Not run: it needs approval, and nobody is here to give it. {needed.why}".rstrip()
            error += " Do the rest, and say what is left."
            return ToolResult(call.name, call.arguments, "declined", error=error)
        if result.status == "invalid" and tool is None and RUN in self._preamble.tools:
            return replace(result, error=f"{result.error} A stored function is run with {RUN}.")
        if result.status == "invalid" and tool and tool.name not in self._preamble.tools:
            return replace(result, error=f"{result.error}\n{tool_selection.describe(tool)}")
        return result

    async def _call(self, call: ToolCall) -> ToolResult:
        return await self._context.call(call.name, call.arguments)

    def _instructions_for(self, call: ToolCall, result: ToolResult) -> str:
        """Return the instructions of a cartridge whose tool the model has just called, if it has not read them."""
        tools = self._context.gate.registry.tools
        finds = result.ok and result.tool == tool_selection.find_tools.__name__
        if not finds and call.name != tool_selection.CALL_TOOL.name:
            return ""
        names = [found["name"] for found in result.value] if finds else [result.tool]
        used = [tools[name] for name in names if name in tools and tools[name].cartridge != CORE]
        texts = map(prompts.instructions, prompts.cartridges_of(self._context, used))
        unread = [text for text in texts if not any(text in given for given in self._given)]
        self._given += unread
        return "".join(f"\n\n<instructions>\n{text}\n</instructions>" for text in unread)

    def _complaint(self, text: str) -> str:
        """Name the figures that the model made up, if there are any."""
        run = self._context.run
        piped = [run.context] if run.context else []
        return ", ".join(invented_figures(run.request, text, self._given, [*self._results, *piped])[:5])

    def _send_back(self, figures: str) -> None:
        if self._sent_back:
            raise RunStopped("The model's answer gave figures that no tool had returned, so it is not shown.")
        self._sent_back = True
        self._conversation.add(
            Message("user", prompts.prompt("invented").format(figures=figures), failed=True)
        )

    def _turns_left(self) -> str:
        """Return a notice for the model when its turns are running out."""
        budget = self._context.budget
        left = budget.max_calls - budget.started
        if budget.max_calls < _LONG_RUN or left > _FEW_TURNS:
            return ""
        if left > 1:
            return f"\n[You have {left} turns left. Finish what matters most.]"
        self._summing_up = True
        return "\n[This is your last turn. Call no tool: say what is done, what is left, and the next step.]"


def _out_of_turns(context: Context) -> str:
    calls = context.budget.max_calls
    return f"Stopped after {calls} model calls. Ask it to go on, or raise SYNAPSE_MAX_ITERATIONS."


def _rendered(context: Context, result: ToolResult) -> str:
    """Return a result as the model reads it."""
    tool = context.gate.registry.tools.get(result.tool)
    # A run that resumes may be given a long value back as text.
    if not (result.ok and tool and tool.render) or (
        isinstance(result.value, str) and result.effect != "read"
    ):
        return result.text
    return tool.render(result.value, result.arguments, MAX_SHOWN_CHARS)


def _is_data(message: Message) -> bool:
    return message.role == "tool" and not message.failed and message.tool not in _NO_DATA


def _text_of(reply: Reply) -> str:
    """Return a reply's text, or raise if it has none."""
    text = reply.message.text.strip()
    if not text:
        raise ModelError("The model's reply was empty. Ask again, or try another model.")
    return text


def _answer(context: Context, results: Sequence[ToolResult]) -> HandlerResult | None:
    """Return the answer, if this turn gave one. After a failed call the model must first see the failure."""
    if not all(result.ok for result in results):
        return None
    finals = [result.value for result in results if result.tool in (DEFINE, RUN) and result.value["final"]]
    ends = [result for result in results if context.gate.registry.tools[result.tool].ends_run]
    if len(finals) == 1:
        answer = HandlerResult(finals[0]["answer"], finals[0]["function"], finals[0]["arguments"])
        return replace(answer, called_done=bool(ends))
    if finals:
        return HandlerResult("\n\n".join(final["answer"] for final in finals), called_done=bool(ends))
    return HandlerResult(ends[-1].text, called_done=True) if ends else None
