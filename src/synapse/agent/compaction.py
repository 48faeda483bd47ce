"""Keeps a conversation within a model's context by summarising its older part."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from synapse.agent import prompts
from synapse.agent.model_call import UnfinishedAnswer, ask_model
from synapse.agent.settings import CompactionSettings
from synapse.core import Context
from synapse.core.approvals import show_call
from synapse.core.events import Note
from synapse.models import context_window
from synapse.models.history import exchanges
from synapse.models.messages import Message, Model, Prompt, ToolSpec

_OPENING = "<summary of the conversation so far>\n"
_MAX_SUMMARY_WORDS = 2000
#: In a smaller context the summary gets a token limit. In a larger one, the default leaves room to think.
_SMALL_CONTEXT = 32_000
_SHORTEST_PART = 200
_QUOTED = re.compile(
    r"</summary>\n\n<what the user said before>\n(.*?)\n</what the user said before>", re.DOTALL
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_SENTENCE_CHARS = 400
_RULE = re.compile(
    r"\b(never|always|not|no|only|must|avoid|prefer|keep|leave|use|remember|from now on|stop)\b|n['’]t\b",
    re.IGNORECASE,
)
#: Pasted logs and code are full of "no" and "not", and must not crowd out a rule in these words.
_PLAIN_RULE = re.compile(
    r"\b(never|always|from now on|remember)\b|^- (please )?(do not|don['’]t|use|keep)\b", re.IGNORECASE
)


class Conversation:
    """The messages of one request, after those of earlier ones. `record` is given each that is new."""

    def __init__(
        self, history: Sequence[Message], request: Message, record: Callable[[Message], None] | None = None
    ) -> None:
        self._messages = list(history)
        self._chars = sum(map(_length, self._messages))
        self._record = record
        self._request = request
        #: After a summary fails, the next is not tried until the messages have this many characters.
        self._retry_at = 0
        #: The index of the request among the messages.
        self._start = len(self._messages)
        self.add(request)

    def add(self, message: Message) -> None:
        self._messages.append(message)
        self._chars += _length(message)
        if self._record:
            self._record(message)

    async def prompt(self, context: Context, model: Model, system: str, tools: Sequence[ToolSpec]) -> Prompt:
        """Return the next prompt, after compacting if that is due."""
        limit, budget = _token_limit(context, model), context.budget
        # A token is at least a character, so most turns need no count.
        # A summary must leave two calls: one whose result warns of the last turn, and one for the answer.
        may_be_due = self._chars > max(limit // 4, self._retry_at) and budget.max_calls - budget.started > 2
        if may_be_due and context_window.size(Prompt(self._messages, system, tools)) > limit:
            await self._compact(context, model, limit)
        return Prompt(list(self._messages), system, tools)

    async def _compact(self, context: Context, model: Model, limit: int) -> None:
        steps = exchanges(self._messages[self._start + 1 :])
        recent = steps.pop() if steps else []
        while steps and context_window.size(Prompt(steps[-1] + recent)) <= limit // 4:
            recent = steps.pop() + recent
        older = [*self._messages[: self._start + 1], *(message for step in steps for message in step)]
        gain = context_window.size(Prompt(older)) - context_window.estimate(self._messages[self._start].text)
        if gain < limit // 4:
            return  # It is the tools or the latest step that fill the context, and a summary would not help.
        summary = await _summarise(context, model, older, limit)
        if not summary or context_window.estimate(summary) >= gain:
            self._retry_at = self._chars * 5 // 4
            await context.announce(Note(text="The model gave no usable summary, so the history is kept."))
            return
        await context.announce(Note(text=f"Summarised {len(older)} earlier messages to make room."))
        earlier = _earlier_requests(older, self._request, limit // 8)
        # The recent steps are recorded again after the summary, which is where a later run starts to read.
        self._messages, self._chars, self._start, self._retry_at = [], 0, 0, 0
        text = f"{_OPENING}{summary}\n</summary>\n\n{earlier}{self._request.text}"
        for message in (replace(self._request, text=text), *recent):
            self.add(message)


async def summary_of(
    context: Context, model: Model, history: Sequence[Message], focus: str = ""
) -> Message | None:
    """Return a message that stands for a whole conversation, or None if the model gave no usable summary."""
    limit = _token_limit(context, model)
    if not (summary := await _summarise(context, model, history, limit, focus)):
        return None
    request = Message("user", "<notes>\nThe user had the conversation summarised.\n</notes>")
    text = (
        f"{_OPENING}{summary}\n</summary>\n\n{_earlier_requests(history, request, limit // 8)}{request.text}"
    )
    return Message(
        "user", text, shown_tools=next((m.shown_tools for m in reversed(history) if m.shown_tools), None)
    )


def _token_limit(context: Context, model: Model) -> int:
    limit = context.scope.settings.section(CompactionSettings).tokens
    return min(limit, model.context_window * 3 // 4) if model.context_window else limit


async def _summarise(
    context: Context, model: Model, messages: Sequence[Message], limit: int, focus: str = ""
) -> str:
    """Ask for a summary. Return an empty string unless the reply ended normally."""
    window = model.context_window or _SMALL_CONTEXT
    asked = Prompt(
        [Message("user", _transcript(messages, limit * 3 // 4))],
        f"{prompts.prompt('summary')}\n\nUse at most {min(_MAX_SUMMARY_WORDS, limit // 12)} words."
        + f" The user adds: {focus}" * bool(focus),
        max_tokens=window // 4 if window < _SMALL_CONTEXT else None,
    )
    try:
        reply = await ask_model(context, model, asked, stream=False)
    except UnfinishedAnswer:
        return ""
    return "" if reply.truncated else reply.message.text.strip()


def _earlier_requests(messages: Sequence[Message], present: Message, tokens: int) -> str:
    """Quote what the user said before, since a summary can drop a rule such as "never touch func.py".

    Past `tokens`, the oldest sentences that do not read like a rule go first.
    """
    lines: list[str] = []
    for message in messages:
        if message.role == "user" and not message.failed:
            quoted = _QUOTED.search(message.text) if is_summary(message) else None
            lines += quoted[1].splitlines() if quoted else []
            if not message.text.endswith(present.text):
                own = message.text.rpartition("</notes>")[2].rpartition("</input>")[2]
                lines += [
                    f"- {part.strip()[:_SENTENCE_CHARS]}" for part in _SENTENCE_END.split(own) if part.strip()
                ]
    newest_first = list(dict.fromkeys(reversed(lines)))
    kept = set()
    for line in sorted(newest_first, key=lambda line: (not _PLAIN_RULE.search(line), not _RULE.search(line))):
        if (tokens := tokens - context_window.estimate(line)) >= 0:
            kept.add(line)
    quotes = "\n".join(line for line in reversed(newest_first) if line in kept)
    return f"<what the user said before>\n{quotes}\n</what the user said before>\n\n" if quotes else ""


def is_summary(message: Message) -> bool:
    """Whether a message stands for all that came before it."""
    return message.role == "user" and message.text.startswith(_OPENING)


def _length(message: Message) -> int:
    return len(message.text) + sum(len(str(call.arguments)) for call in message.calls)


def _transcript(messages: Sequence[Message], tokens: int) -> str:
    """Render the messages as text of about `tokens` tokens. The longest are cut first, in the middle."""
    parts = [
        "\n".join(
            [f"[{m.tool or m.role}] {m.text}", *(show_call(call.name, call.arguments) for call in m.calls)]
        )
        for m in messages
    ]
    most = max(map(len, parts))
    while True:
        text = "\n\n".join(
            p if len(p) <= most else f"{p[: most // 2]}\n[…]\n{p[-most // 2 :]}" for p in parts
        )
        if most <= _SHORTEST_PART or context_window.estimate(text) <= tokens:
            return text
        most = most * 2 // 3
