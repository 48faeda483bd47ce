"""A model behind one method, whatever its server can and cannot do."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace

from synapse.models import context_window, errors, prompted_tools
from synapse.models.capabilities import Capabilities
from synapse.models.conversion import has_open_object
from synapse.models.endpoint import Endpoint
from synapse.models.messages import Message, Prompt, Reply
from synapse.models.streaming import Speech, unwrap_answer, with_prefill
from synapse.models.tool_call_parser import find_calls

#: The providers whose servers go on from an unfinished assistant message.
_PREFILLS = ("anthropic", "llamacpp", "local")
#: Tokens of a small context that are kept free for the reply, at most a quarter of it.
_REPLY_ROOM = 1024


class ChatModel:
    """Asks for each feature natively. One that the server refuses is asked for in words from then on."""

    def __init__(self, endpoint: Endpoint, abilities: Capabilities, *, cost_is_limited: bool = False) -> None:
        self._endpoint = endpoint
        self._target, self._config = endpoint.target, endpoint.config
        self.name = self._target.model
        self.context_window = abilities.context_window or endpoint.sdk.context_window
        self.is_small = abilities.is_small(self.name)
        #: A context that the server was set up with, which may be far below the model's own.
        self._limit = abilities.context_window
        self._refused: set[str] = set() if self._target.provider.name in _PREFILLS else {"prefill"}
        if self._config.mode == "proxy" or (self._config.mode == "auto" and not abilities.tools):
            self._refused.add("tools")
        if self._target.provider.single_vendor and not self._target.is_gateway:
            # The vendors' own APIs take no schema that is a choice between objects.
            self._refused.add("grammar")
        self._warn_of_price = cost_is_limited and not self._target.provider.self_hosted

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None] | None = None) -> Reply:
        """Streams the text meant for the user to `on_text`. Raises `ModelError` once retries are spent."""
        notes: list[str] = []
        refused = set(self._refused)
        if self._target.provider.name == "anthropic" and has_open_object(prompt.schema):
            # Anthropic would close it, and so force it to be empty.
            refused.add("schema")
        while True:
            try:
                reply = await self._attempt(prompt, refused, on_text)
                break
            except errors.UnsupportedFeature as refusal:
                feature = (
                    "grammar"
                    if refusal.feature == "schema" and _constrained(prompt, refused)
                    else refusal.feature
                )
                if feature == "tools" and self._config.mode == "native":
                    raise errors.UnsupportedFeature(f"{refusal} Try --mode auto.", feature) from refusal
                if feature == "tools":
                    notes.append(f"{self.name} takes no tools, so they are called through the JSON proxy.")
                refused.add(feature)
        # Only what went on to work is remembered; and the next schema may be one that the server takes.
        self._refused |= refused - {"schema"}
        # A call that came as an error has no count of tokens, which says nothing of the price.
        uncounted = reply.message.calls and not reply.usage.input_tokens
        if self._warn_of_price and not (reply.usage.cost_usd or uncounted):
            self._warn_of_price = False
            notes.append(f"The price of {self.name} is not known, so SYNAPSE_MAX_COST_USD cannot limit it.")
        return replace(reply, notes=(*notes, *reply.notes)) if notes else reply

    async def _attempt(
        self, prompt: Prompt, refused: set[str], on_text: Callable[[str], None] | None
    ) -> Reply:
        sent, shortened = self._fit(prompt, refused)
        wrapped = _constrained(prompt, refused)
        speech = Speech(on_text, calls=bool(prompt.tools), wrapped=wrapped, prefill=prompt.prefill)
        reply = await self._endpoint.send(sent, speech)
        self._check_whole(sent, reply)
        message = _read(reply.message, prompt, proxied="tools" in refused, wrapped=wrapped)
        speech.finish(message.text)
        notes = (
            [f"The conversation was shortened to fit {self.name}'s {self._limit:,} tokens."]
            if shortened
            else []
        )
        return replace(reply, message=message, notes=(*notes, *reply.notes))

    def _fit(self, prompt: Prompt, refused: set[str]) -> tuple[Prompt, bool]:
        """The prompt as the server can take it, and whether anything was left out."""
        sent = _adapt(prompt, refused)
        if self._limit is None:
            return sent, False
        room = self._limit - min(_REPLY_ROOM, self._limit // 4)
        used = whole = context_window.size(sent)
        if used > room:
            sent = _adapt(context_window.shorten(prompt, used - room), refused)
            used = context_window.size(sent)
        # The other servers count exactly, and refuse for themselves.
        if used > self._limit * 0.95 and self._target.provider.name == "ollama":
            raise errors.too_long(self._target, f"about {used:,} tokens, and it holds {self._limit:,}")
        if self._target.provider.name == "vllm":
            # vLLM refuses a request whose longest possible reply would not fit.
            left = max(self._limit - int(used * 1.2), _REPLY_ROOM // 4)
            sent = replace(sent, max_tokens=min(sent.max_tokens or self._config.max_tokens, left))
        return sent, used < whole

    def _check_whole(self, sent: Prompt, reply: Reply) -> None:
        """Where Ollama would not say how much it holds, its count of the prompt shows that it cut it."""
        read = reply.usage.input_tokens
        if (
            self._target.provider.name == "ollama"
            and read >= 1000
            and (used := context_window.size(sent)) > 2 * read
        ):
            raise errors.too_long(self._target, f"about {used:,} tokens, of which it read {read:,}")


def _constrained(prompt: Prompt, refused: set[str]) -> bool:
    """Whether the proxy's replies are held to a schema."""
    free = prompt.schema is None and not prompt.prefill
    return bool(prompt.tools) and free and "tools" in refused and "grammar" not in refused


def _adapt(prompt: Prompt, refused: set[str]) -> Prompt:
    """Puts each feature that the server lacks into words."""
    wishes = []
    if "tools" in refused:
        prompt = prompted_tools.as_text(prompt, constrained=_constrained(prompt, refused))
    if prompt.force_tool and "force" in refused:
        wishes.append(f"You must call the tool {prompt.force_tool} now.")
        prompt = replace(
            prompt, force_tool=None, tools=[t for t in prompt.tools if t.name == prompt.force_tool]
        )
    # A schema is enforced from the reply's first character, so it cannot follow a prefill.
    if prompt.schema is not None and ("schema" in refused or prompt.prefill):
        if (schema := json.dumps(prompt.schema, default=str)) not in prompt.system:
            wishes.append(f"Reply with JSON only, matching this JSON Schema:\n{schema}")
        prompt = replace(prompt, schema=None)
    if prompt.prefill and "prefill" in refused:
        wishes.append(f"Begin your reply with exactly this text, and go on from it:\n{prompt.prefill}")
        prompt = replace(prompt, prefill="")
    if prompt.stop and "stop" in refused:
        prompt = replace(prompt, stop=())
    return replace(prompt, system="\n\n".join([prompt.system, *wishes]).strip()) if wishes else prompt


def _read(message: Message, prompt: Prompt, *, proxied: bool, wrapped: bool) -> Message:
    """The message with its prefill, without what follows a stop, and with the calls that are in its text."""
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
