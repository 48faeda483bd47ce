"""A cartridge: tools, instructions and ready-made functions for one domain."""

from __future__ import annotations

import inspect
import string
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from synapse.core.callers import Role
from synapse.core.context import Context
from synapse.core.tools import Effect, Place, Tool
from synapse.errors import ConfigError

F = TypeVar("F", bound=Callable[..., Any])


class Cartridge:
    """A named group of tools.

    `instructions` (text, or a file of it) join the system prompt of callers who are offered any of its tools.
    `functions` is a folder of ready-made functions, one in each `.py` file. `place` is its tools' default.
    """

    def __init__(
        self,
        name: str,
        instructions: str | Path = "",
        *,
        functions: Path | None = None,
        place: Place = "anywhere",
    ) -> None:
        self.name = name
        self.instructions = instructions
        self.functions = functions
        self.place: Place = place
        self.tools: list[Tool] = []
        #: It ships with Synapse. Its instructions are sent only once a model is shown one of its tools, or uses one.
        self.built_in = False
        #: Lists tools that are known only once a server has started or a spec is read. It is awaited when a
        #: model needs the tool list, or something calls `NAME__tool`.
        self.discover: Callable[[], Awaitable[Iterable[Tool]]] | None = None
        #: Instructions that depend on the run, such as a repository's AGENTS.md or a user's preferences.
        self.briefing: Callable[[Context], Awaitable[str]] | None = None
        #: Facts that change often, such as a repository's status. They go with a conversation's first request.
        self.overview: Callable[[Context], Awaitable[str]] | None = None
        #: Text that a request refers to, such as the files that it names as `@path`. It goes with that request.
        self.attachments: Callable[[Context], Awaitable[str]] | None = None
        #: Awaited with a session's id when the user leaves that conversation.
        self.end_conversation: Callable[[str], Awaitable[None]] | None = None
        #: Awaited when Synapse closes.
        self.close: Callable[[], Awaitable[None]] | None = None

    def tool(
        self, *, effect: Effect, role: Role = "admin", name: str | None = None, **options: Any
    ) -> Callable[[F], F]:
        """Make the decorated function a tool. `options` are further fields of `Tool`."""

        def register(function: F) -> F:
            self.add(
                Tool(function, name or function.__name__, effect, role, **{"place": self.place, **options})
            )
            return function

        return register

    def add(self, tool: Tool) -> None:
        """Add an existing `Tool`."""
        if any(other.name == tool.name for other in self.tools):
            raise ConfigError(f"Cartridge {self.name} has two tools named {tool.name}.")
        tool.cartridge = self.name
        self.tools.append(tool)

    def semantic(self, name: str, template: str, *, description: str, role: Role = "admin") -> None:
        """Add a tool that fills a prompt and returns a model's reply. Each `{field}` is a text parameter."""
        try:
            fields = [field for _, field, _, _ in string.Formatter().parse(template) if field is not None]
            parameters = [
                inspect.Parameter(field, inspect.Parameter.KEYWORD_ONLY, annotation=str)
                for field in dict.fromkeys(fields)
            ]
        except ValueError as error:
            raise ConfigError(f"Semantic tool {name}: {error}. Write a literal brace twice.") from None

        async def reply(_context: Context, **arguments: str) -> str:
            return await _context.complete(template.format(**arguments))

        context = inspect.Parameter("_context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
        reply.__signature__ = inspect.Signature([context, *parameters])  # type: ignore[attr-defined]
        self.tool(effect="read", role=role, name=name, doc=description, nested=True, timeout=float("inf"))(
            reply
        )

    def __repr__(self) -> str:
        return f"Cartridge({self.name!r})"
