"""Estimates a prompt's tokens, and shortens it to fit a small context."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from synapse.models.history import exchanges
from synapse.models.memo import Memo
from synapse.models.messages import Message, Prompt, ToolSpec

#: Matches about one token. A count of characters would underestimate numbers and logs.
_TOKEN = re.compile(r"[A-Za-z]{1,8}|[!-/:-@\[-`{-~]{1,3}|\n+| {2,8}|\S")
_PER_MESSAGE = 5
#: A tool's result is never cut below this many characters.
_SHORTEST = 400


def estimate(text: str) -> int:
    """Estimate the tokens in a text."""
    return _TOKEN.subn("", text)[1]


def _message_size(message: Message) -> int:
    calls = "".join(f"{call.name} {call.arguments}" for call in message.calls)
    return _PER_MESSAGE + estimate(message.text) + estimate(calls)


def _tool_size(tool: ToolSpec) -> int:
    return 2 * _PER_MESSAGE + estimate(
        f"{tool.name} {tool.description} {json.dumps(tool.schema, default=str)}"
    )


_of_message, _of_tool = Memo(_message_size), Memo(_tool_size)


def size(prompt: Prompt) -> int:
    """Estimate the tokens in a prompt."""
    return estimate(prompt.system) + sum(map(_of_tool, prompt.tools)) + sum(map(_of_message, prompt.messages))


def shorten(prompt: Prompt, excess: int) -> Prompt:
    """Remove about `excess` tokens from a prompt, without touching the latest request.

    Earlier requests go first, then the middles of tools' results, then the oldest steps of this request.
    """
    groups = exchanges(prompt.messages)
    room = sum(map(_of_message, prompt.messages)) - excess

    def over() -> bool:
        return sum(_of_message(message) for group in groups for message in group) > room

    while over() and (later := [i for i, group in enumerate(groups) if i and group[0].role == "user"]):
        del groups[: later[0]]
    most = max((len(message.text) for group in groups for message in group[1:]), default=0)
    whole = groups
    while over() and most > _SHORTEST:
        most = max(most * 2 // 3, _SHORTEST)
        groups = [[group[0], *(_clip(result, most) for result in group[1:])] for group in whole]
    while over() and len(groups) > 2:
        del groups[1]
    return replace(prompt, messages=[message for group in groups for message in group])


def _clip(result: Message, most: int) -> Message:
    text = result.text
    if len(text) <= most:
        return result
    gap = f"\n[{len(text) - most:,} characters left out to fit the model's context]\n"
    return replace(result, text=text[: most // 2] + gap + text[-most // 2 :])
