"""Decides which of Claude's thinking blocks may be sent back.

Claude binds a block to the system prompt, tools and messages before it, and refuses the request if any of them
has changed (https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks). So each reply
is stored with a digest of what came before it, and goes back without its thinking once that digest differs.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace

from synapse.models.memo import Memo
from synapse.models.messages import Message, Prompt, ToolSpec

_DIGEST = "prefix_digest"


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def _hash_message(message: Message) -> str:
    thinking = message.native and message.native.get("parts")
    return _hash(replace(message, native=None).to_json(), thinking)


def _hash_tool(tool: ToolSpec) -> str:
    return _hash(tool.name, tool.description, tool.schema)


_of_message, _of_tool = Memo(_hash_message), Memo(_hash_tool)
_without_thinking: Memo[Message, Message] = Memo(lambda message: replace(message, native=None))


def drop_stale(prompt: Prompt) -> tuple[Prompt, str]:
    """Return the prompt without the thinking blocks whose prefix has changed, and the digest of the result."""
    digest = _hash(prompt.system, *map(_of_tool, prompt.tools))
    messages = []
    for message in prompt.messages:
        if message.native and message.native.get(_DIGEST) != _hash(digest, _of_message(message)):
            message = _without_thinking(message)
        digest = _hash(digest, _of_message(message))
        messages.append(message)
    return replace(prompt, messages=messages), digest


def bind(reply: Message, prefix: str) -> Message:
    """Record in a reply the digest that `drop_stale` gave for its prompt."""
    if not reply.native:
        return reply
    return replace(reply, native={**reply.native, _DIGEST: _hash(prefix, _hash_message(reply))})
