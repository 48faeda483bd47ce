"""`ChatModel`, which adapts each prompt to what its server accepts."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import replace

from synapse.models import context_window, errors, prompted_tools, thinking
from synapse.models.endpoint import Endpoint
from synapse.models.memo import Memo
from synapse.models.messages import FailedAttempt, Message, Prompt, Reply, ToolSpec
from synapse.models.providers.base import PLAIN_REPLY_TOKENS, THINKING_REPLY_TOKENS
from synapse.models.schemas import portable
from synapse.models.streaming import TextStreamFilter, unwrap_answer, with_prefill
from synapse.models.tool_call_parser import find_calls

#: Tokens of a small context that are kept free for the reply, at most a quarter of it.
_REPLY_ROOM = 1024
#: Open models that think by default, which the SDK does not know under every host's name for them.
_THINKING_NAMES = re.compile(r"gpt-oss|qwen-?3|deepseek-r|reason|think", re.IGNORECASE)
_TRUNCATED = "the reply was cut off at its token limit. Send fewer or shorter calls."


class ChatModel:
    """Asks for each feature natively. One that the server refuses is asked for in the prompt from then on."""

    def __init__(self, endpoint: Endpoint, *, cost_is_limited: bool = False) -> None:
        self._endpoint = endpoint
        self._target, self._config = endpoint.target, endpoint.config
        self._provider = self._target.provider
        self.name = self._target.model
        #: The context that a self-hosted server was set up with, which may be far below the model's own.
        self._limit = endpoint.capabilities.context_window
        self.context_window = self._limit or endpoint.sdk.context_window
        self.is_small = endpoint.capabilities.is_small
        mode = self._config.mode
        proxied = mode == "proxy" or (mode == "auto" and not endpoint.capabilities.tools)
        self._refused: set[str] = {"tools"} if proxied else set()
        self._portable = Memo(portable)
        self._refused_tools: list[ToolSpec] = []
        profile = endpoint.sdk.profile
        known = profile.get("thinking_always_enabled") or profile.get("thinking_enabled_by_default")
        thinks = bool(known or _THINKING_NAMES.search(self.name))
        self._default_max_tokens = self._provider.default_max_tokens(thinks, self.context_window)
        self._warn_of_price = cost_is_limited and not self._provider.self_hosted

    async def complete(
        self,
        prompt: Prompt,
        on_text: Callable[[str], None] | None = None,
        on_failure: Callable[[FailedAttempt], None] | None = None,
    ) -> Reply:
        """Implement `Model.complete`."""
        report = on_failure or (lambda _: None)
        notes: list[str] = []
        refused = set(self._refused)
        prompt = replace(prompt, max_tokens=prompt.max_tokens or self._config.max_tokens)
        while True:
            offered = self._offered(prompt, notes)
            try:
                lacking = refused | self._provider.unsupported(self._target, prompt)
                reply = await self._attempt(offered, lacking, on_text, report)
            except errors.UnsupportedFeature as refusal:
                notes += self._work_around(refusal, prompt, refused)
                continue
            if not self._needs_room_to_think(prompt, reply):
                break
            report(FailedAttempt(reply.usage))
            self._default_max_tokens = THINKING_REPLY_TOKENS
        # Remember only what went on to work. The next schema may be one that the server accepts.
        self._refused |= refused - {"schema"}
        if self._warn_of_price and not reply.usage.cost_usd:
            self._warn_of_price = False
            notes.append(f"The price of {self.name} is not known, so SYNAPSE_MAX_COST_USD cannot limit it.")
        return replace(reply, notes=(*notes, *reply.notes)) if notes else reply

    def _offered(self, prompt: Prompt, notes: list[str]) -> Prompt:
        """Leave out the tools that the server has refused, or that no server would accept."""
        for tool in prompt.tools:
            if self._portable(tool) is None and tool not in self._refused_tools:
                self._refused_tools.append(tool)
                notes.append(
                    f"The tool {tool.name} is left out: model APIs do not accept its name or schema."
                )
        return replace(prompt, tools=[tool for tool in prompt.tools if tool not in self._refused_tools])

    def _work_around(
        self, refusal: errors.UnsupportedFeature, prompt: Prompt, refused: set[str]
    ) -> list[str]:
        """Record what the next attempt must do without, and return any note. Raise if that cannot be done."""
        feature = refusal.feature
        if feature == "tool" and refusal.tool != prompt.force_tool:
            self._refused_tools += [tool for tool in prompt.tools if tool.name == refusal.tool]
            return [f"The tool {refusal.tool} is left out. {refusal}"]
        if feature == "schema" and _constrained(prompt, refused):
            feature = "grammar"
        if feature == "tools" and self._config.mode == "native":
            raise errors.UnsupportedFeature(f"{refusal} Try --mode auto.", feature) from refusal
        if feature == "tool" or feature in refused or (feature == "max_tokens" and prompt.max_tokens):
            raise refusal
        refused.add(feature)
        if feature == "tools":
            return [f"{self.name} takes no tools, so they are called through the JSON proxy."]
        return []

    def _needs_room_to_think(self, prompt: Prompt, reply: Reply) -> bool:
        """Return whether a model that was not known to think used up the default limit by thinking."""
        at_default = prompt.max_tokens is None and self._default_max_tokens == PLAIN_REPLY_TOKENS
        return at_default and reply.truncated and bool(reply.message.native) and not reply.message.text

    async def _attempt(
        self,
        prompt: Prompt,
        refused: set[str],
        on_text: Callable[[str], None] | None,
        report: Callable[[FailedAttempt], None],
    ) -> Reply:
        tools = {tool.spec.name: tool for tool in map(self._portable, prompt.tools) if tool}
        default = None if "max_tokens" in refused else self._default_max_tokens
        prompt = replace(
            prompt, tools=[tool.spec for tool in tools.values()], max_tokens=prompt.max_tokens or default
        )
        sent, shortened = self._fit(prompt, refused)
        # By the model's name, because Claude binds its thinking through gateways too.
        sent, prefix = thinking.drop_stale(sent) if "claude" in self.name.lower() else (sent, "")
        wrapped = _constrained(prompt, refused)
        text = TextStreamFilter(on_text, calls=bool(prompt.tools), wrapped=wrapped, prefill=prompt.prefill)
        reply = await self._endpoint.send(sent, text, report)
        read = reply.usage.input_tokens
        # Where the server's context is not what it said, its count of the prompt shows that it cut it.
        if (
            self._provider.truncates_prompts
            and read >= 1000
            and (used := context_window.size(sent)) > 2 * read
        ):
            report(FailedAttempt(reply.usage))
            raise errors.too_long(self._target, f"about {used:,} tokens, of which it read {read:,}")
        truncated = reply.truncated and not any(stop and stop in reply.message.text for stop in prompt.stop)
        message = _read(reply.message, prompt, proxied="tools" in refused, wrapped=wrapped)
        calls = tuple(
            replace(
                call,
                arguments=tools[call.name].restore(call.arguments) if call.name in tools else call.arguments,
                error=_TRUNCATED if truncated else call.error,
            )
            for call in message.calls
        )
        message = replace(message, calls=calls)
        text.finish(message.text)
        note = f"The conversation was shortened to fit {self.name}'s {self._limit or 0:,} tokens."
        bound = thinking.bind(message, prefix) if prefix else message
        return Reply(bound, reply.usage, truncated, (note,) if shortened else ())

    def _fit(self, prompt: Prompt, refused: set[str]) -> tuple[Prompt, bool]:
        """Return the prompt as the server can take it, and whether anything was left out."""
        sent = _adapt(prompt, refused)
        if self._limit is None:
            return self._provider.adjust(sent, None), False
        room = self._limit - min(_REPLY_ROOM, self._limit // 4)
        used = whole = context_window.size(sent)
        if used > room:
            sent = _adapt(context_window.shorten(prompt, used - room), refused)
            used = context_window.size(sent)
        # The other servers count exactly, and refuse a long prompt themselves.
        if used > self._limit * 0.95 and self._provider.truncates_prompts:
            raise errors.too_long(self._target, f"about {used:,} tokens, and it holds {self._limit:,}")
        return self._provider.adjust(sent, self._limit - int(used * 1.2)), used < whole


def _constrained(prompt: Prompt, refused: set[str]) -> bool:
    """Return whether the JSON proxy's replies are constrained by a schema."""
    free = prompt.schema is None and not prompt.prefill
    return bool(prompt.tools) and free and "tools" in refused and "grammar" not in refused


def _adapt(prompt: Prompt, refused: set[str]) -> Prompt:
    """Replace each feature that the server lacks with an instruction in the system prompt."""
    instructions = []
    if "tools" in refused:
        prompt = prompted_tools.as_text(prompt, constrained=_constrained(prompt, refused))
    if prompt.force_tool and "force" in refused:
        instructions.append(f"You must call the tool {prompt.force_tool} now.")
        prompt = replace(
            prompt, force_tool=None, tools=[t for t in prompt.tools if t.name == prompt.force_tool]
        )
    # A schema is enforced from the reply's first character, so it cannot follow a prefill.
    if prompt.schema is not None and ("schema" in refused or prompt.prefill):
        if (schema := json.dumps(prompt.schema, default=str)) not in prompt.system:
            instructions.append(f"Reply with JSON only, matching this JSON Schema:\n{schema}")
        prompt = replace(prompt, schema=None)
    if prompt.prefill and "prefill" in refused:
        instructions.append(f"Begin your reply with exactly this text, and go on from it:\n{prompt.prefill}")
        prompt = replace(prompt, prefill="")
    if prompt.stop and "stop" in refused:
        prompt = replace(prompt, stop=())
    return (
        replace(prompt, system="\n\n".join([prompt.system, *instructions]).strip())
        if instructions
        else prompt
    )


def _read(message: Message, prompt: Prompt, *, proxied: bool, wrapped: bool) -> Message:
    """Add the prefill, cut the text at a stop sequence, and extract any calls that are written in it."""
    text, calls = message.text, message.calls
    for stop in filter(None, prompt.stop):
        text = text.partition(stop)[0]
    if prompt.prefill:
        text = with_prefill(prompt.prefill, text)
    if wrapped and (answer := unwrap_answer(text)) is not None:
        text = answer
    elif prompt.tools and not calls:
        text, calls = find_calls(text, {tool.name: tool for tool in prompt.tools}, proxy=proxied)
    if text == message.text and calls == message.calls:
        return message
    return Message("assistant", text, calls, native=message.native if message.calls else None)
