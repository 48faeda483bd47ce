"""Prompts, replies and the `Model` protocol, independent of any provider's SDK."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from synapse.core.usage import Usage
from synapse.errors import ModelError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ToolCall:
    """A model's request to call a tool. One with an `error`, such as cut-off arguments, must not be run."""

    id: str
    name: str
    arguments: dict[str, Any]
    error: str = ""


@dataclass(frozen=True)
class Message:
    """One turn. A `tool` message answers the call named by `call_id`."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    tool: str = ""
    failed: bool = False
    #: The provider's own form of an assistant message, as JSON: thinking blocks and signatures go back as is.
    native: dict[str, Any] | None = None
    #: On the user message that opens a conversation: the tools chosen for it, which later requests keep.
    shown_tools: list[str] | None = None

    def to_json(self) -> dict[str, Any]:
        data = {**vars(self), "calls": [vars(call) for call in self.calls]}
        return {"v": FORMAT_VERSION, **{name: value for name, value in data.items() if value}}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> Message:
        calls = tuple(ToolCall(**call) for call in data.get("calls", ()))
        return Message(**{k: v for k, v in data.items() if k not in ("v", "calls")}, calls=calls)


@dataclass(frozen=True)
class ToolSpec:
    """A tool's name, description and parameter schema, as given to a model."""

    name: str
    description: str
    schema: Mapping[str, Any]


@dataclass(frozen=True)
class Prompt:
    """One request to a model. What is left unset comes from the settings or the provider."""

    messages: Sequence[Message]
    system: str = ""
    tools: Sequence[ToolSpec] = ()
    #: The reply must call this tool.
    force_tool: str | None = None
    #: The reply's text should be JSON of this schema, top-level arrays too. Enforced where the server can.
    schema: Mapping[str, Any] | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    stop: Sequence[str] = ()
    #: An image that goes with the last user message.
    image_url: str | None = None
    #: Text that the reply starts with. It is part of the returned text.
    prefill: str = ""


@dataclass(frozen=True)
class Reply:
    """An assistant message and what it cost."""

    message: Message
    usage: Usage = field(default_factory=Usage)
    #: The reply ran into the token limit. Its text is no answer, and each of its calls has an `error`.
    truncated: bool = False
    #: For the user: a fallback to the JSON proxy, a prompt shortened to fit.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class FailedAttempt:
    """A request that gave no usable reply."""

    #: What it cost, if the model ran. Tokens that the server did not report are estimated.
    usage: Usage | None = None
    #: For the user: why there is a wait before the next attempt.
    note: str = ""


class IncompleteReply(ModelError):
    """The model began a reply, but declined or broke off on every attempt."""


class Model(Protocol):
    """A provider's model, with native or proxied tool calls behind one method."""

    name: str
    #: Tokens that a prompt may hold, if known.
    context_window: int | None
    #: Whether it is too small to follow a long prompt or to choose among many tools.
    is_small: bool

    async def complete(
        self,
        prompt: Prompt,
        on_text: Callable[[str], None] | None = None,
        on_failure: Callable[[FailedAttempt], None] | None = None,
    ) -> Reply:
        """Return the model's reply, or raise `ModelError` once retries are spent.

        Text for the user streams to `on_text`. Every attempt but the returned one goes to `on_failure`, even if
        the call raises or is cancelled.
        """
        ...
