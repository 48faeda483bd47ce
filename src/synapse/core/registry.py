"""Every tool of the loaded cartridges, and which of them a run is offered."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from fnmatch import fnmatchcase

from synapse.core.cartridge import Cartridge
from synapse.core.run import RunRequest
from synapse.core.tools import Tool
from synapse.errors import ConfigError, SynapseError

#: The cartridge of the loop's own tools, which `Run.tools` keeps unless it takes them away by name.
CORE = "core"


class ToolRegistry:
    """Tools by name."""

    def __init__(self, cartridges: Iterable[Cartridge] = ()) -> None:
        self.cartridges: list[Cartridge] = []
        self.tools: dict[str, Tool] = {}
        self._undiscovered: dict[str, Cartridge] = {}
        for cartridge in cartridges:
            self.add(cartridge)

    def add(self, cartridge: Cartridge) -> None:
        """Loads a cartridge. A tool whose name is taken is an error."""
        self._register(cartridge, cartridge.tools)
        self.cartridges.append(cartridge)
        if cartridge.discover:
            self._undiscovered[cartridge.name] = cartridge

    def _register(self, cartridge: Cartridge, tools: list[Tool]) -> None:
        for tool in tools:
            if other := self.tools.get(tool.name):
                raise ConfigError(
                    f"Cartridges {other.cartridge} and {cartridge.name} both have a tool named {tool.name}. "
                    "Rename one."
                )
            tool.cartridge = cartridge.name
            self.tools[tool.name] = tool

    async def _discover(self, cartridge: Cartridge) -> None:
        assert cartridge.discover
        tools = list(await cartridge.discover())
        if self._undiscovered.pop(cartridge.name, None):
            self._register(cartridge, tools)

    async def discover(self) -> list[str]:
        """Completes the tool list. Returns why any cartridge failed; it is tried again next time."""

        async def attempt(cartridge: Cartridge) -> str:
            try:
                await self._discover(cartridge)
            except SynapseError as error:
                return f"The {cartridge.name} cartridge is left out: {error}"
            return ""

        return [fault for fault in await asyncio.gather(*map(attempt, self._undiscovered.values())) if fault]

    async def find(self, name: str) -> Tool | None:
        """A tool, starting the server that offers it if need be."""
        if name not in self.tools:
            for cartridge in list(self._undiscovered.values()):
                if name.startswith(f"{cartridge.name}__"):
                    await self._discover(cartridge)
        return self.tools.get(name)

    def may_discover(self, name: str) -> bool:
        """Whether a server that has not started yet could offer this tool."""
        return any(name.startswith(f"{cartridge}__") for cartridge in self._undiscovered)

    def offered(self, run: RunRequest) -> list[Tool]:
        """The tools that this run may call, less those that only the sandbox uses."""
        return [tool for tool in self.tools.values() if may_call(run, tool) and not tool.permitted_as]


def has_role(run: RunRequest, tool: Tool) -> bool:
    """Whether the caller's role reaches the tool's, or the run was granted its tools."""
    return run.caller.has(tool.role) or (run.granted and run.tools is not None and tool.cartridge != CORE)


def may_call(run: RunRequest, tool: Tool) -> bool:
    """Whether the caller's role, and any narrowing of the run, allow the tool."""
    if not has_role(run, tool):
        return False
    if run.tools is None:
        return not tool.on_request

    def matches(pattern: str) -> bool:
        return fnmatchcase(tool.permitted_as or tool.name, pattern) or fnmatchcase(tool.cartridge, pattern)

    if any(matches(pattern[1:]) for pattern in run.tools if pattern.startswith("!")):
        return False
    return tool.cartridge == CORE or any(map(matches, run.tools))
