"""A tool: a typed callable with an effect and a minimum role."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from synapse.core.callers import Role, rank
from synapse.core.signatures import GivenSchema, Signature
from synapse.errors import ConfigError

if TYPE_CHECKING:
    from synapse.core.context import Context

Effect = Literal["read", "write", "destructive"]
EFFECTS: tuple[Effect, ...] = ("read", "write", "destructive")

#: What a tool's results depend on: nothing local, this machine, or this workspace.
Place = Literal["anywhere", "host", "workspace"]


@dataclass(frozen=True)
class Assessment:
    """What one call would do, worked out from its arguments."""

    effect: Effect
    #: False lets a `write` run unasked, as edits in the scope do. True makes even a `read` ask.
    asks: bool | None = None
    #: Shown with the approval: what will happen, or why it asks.
    reason: str = ""
    #: The least role that may approve. Unset: the tool's own role.
    approver: Role | None = None
    #: Shown with the approval: a unified diff of the files that the call will change.
    preview: str = ""


Assess = Callable[["Context", dict[str, Any]], Assessment | Awaitable[Assessment]]


@dataclass(eq=False)
class Tool:
    """A function that the gate can call, usually made with `@cartridge.tool`.

    The function may be sync or async. Its docstring and annotations are what the model reads; a parameter
    annotated `Context` is filled by the gate. It returns plain data, and raises `ToolError` to fail.
    """

    function: Callable[..., Any]
    name: str
    #: With `assess`, the worst that a call can do.
    effect: Effect
    role: Role = "admin"
    #: Computes a call's effect from its checked arguments, or raises `Denied`. A sync one must not block.
    assess: Assess | None = None
    #: Parameters that name files, each "read" or "write". The gate checks them against the scope.
    paths: Mapping[str, Literal["read", "write"]] = field(default_factory=dict)
    place: Place = "anywhere"
    #: Seconds; unset, SYNAPSE_TOOL_TIMEOUT. `math.inf` is for a tool that enforces its own limit.
    timeout: float | None = None
    #: Whether a function may call it.
    replayable: bool = True
    #: Its value is the answer, and the run ends there.
    ends_run: bool = False
    #: It does its effects through `context.call` and `context.step`, so the call is not itself one step.
    nested: bool = False
    #: Replaces the docstring.
    doc: str | None = None
    #: For tools that come with a JSON Schema (MCP, OpenAPI). The function then takes `**arguments`.
    input_schema: Mapping[str, Any] | None = None
    cartridge: str = ""
    #: Offered only to a run whose `tools` name it.
    on_request: bool = False
    #: For a tool behind the sandbox's standard library, which no model is shown: the tool whose permissions
    #: it shares. A run that may not call that one may not call this one.
    permitted_as: str | None = None
    #: Always shown in full when its cartridge fits the request best. Other tools may only be listed by name.
    pinned: bool = False
    #: Turns a value into the text that a model reads, given the call's arguments and the characters available.
    #: Unset: text as it is, and other values as JSON. Functions always get the value itself.
    render: Callable[[Any, Mapping[str, Any], int], str] | None = None
    #: Whether what it needs is there. A model is not told of a tool for which this is false.
    is_set_up: Callable[[Context], Awaitable[bool]] | None = None

    def __post_init__(self) -> None:
        if self.effect not in EFFECTS:
            raise ConfigError(f"Tool {self.name}: effect must be read, write or destructive.")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", self.name):
            raise ConfigError(
                f"Tool name {self.name!r} must be an ASCII identifier of at most 64 characters."
            )
        rank(self.role)

    @cached_property
    def signature(self) -> Signature:
        """The function's parameters and schema. They are built on first use, to keep a repeat's start-up short."""
        if self.input_schema is not None:
            return GivenSchema(self.function, self.name, self.doc, self.input_schema)
        return Signature(self.function, self.name, self.doc)

    @property
    def description(self) -> str:
        return self.signature.description

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the parameters."""
        return self.signature.schema
