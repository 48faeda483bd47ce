"""Every tool of the loaded cartridges, and which of them a run is offered."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import partial

from synapse.core.cartridge import Cartridge
from synapse.core.remote_cartridge import RemoteCartridge
from synapse.core.run import RunRequest
from synapse.core.tools import Tool
from synapse.errors import ConfigError, SynapseError

#: The cartridge of the loop's own tools, which `RunRequest.tools` keeps unless it takes them away by name.
CORE = "core"


class ToolRegistry:
    """Tools by name."""

    def __init__(self, cartridges: Iterable[Cartridge] = ()) -> None:
        self.cartridges: list[Cartridge] = []
        self.tools: dict[str, Tool] = {}
        self._undiscovered: dict[str, Cartridge] = {}
        #: Tools that their server no longer offers. They stay in `tools`, where a run in progress looks them up.
        self._withdrawn: set[str] = set()
        for cartridge in cartridges:
            self.add(cartridge)

    def add(self, cartridge: Cartridge) -> None:
        """Load a cartridge. A tool whose name is taken is an error."""
        self._register(cartridge, cartridge.tools)
        self.cartridges.append(cartridge)
        if cartridge.discover:
            self._undiscovered[cartridge.name] = cartridge
        if isinstance(cartridge, RemoteCartridge):
            cartridge.tools_changed = partial(self._replace, cartridge)

    def _replace(self, cartridge: Cartridge, tools: list[Tool]) -> None:
        old = {name for name, tool in self.tools.items() if tool.cartridge == cartridge.name}
        new = {tool.name for tool in tools}
        self._register(cartridge, tools, replacing=old)
        self._withdrawn = (self._withdrawn | old) - new
        self._undiscovered.pop(cartridge.name, None)

    def _register(self, cartridge: Cartridge, tools: list[Tool], replacing: Collection[str] = ()) -> None:
        for tool in tools:
            if (other := self.tools.get(tool.name)) and tool.name not in replacing:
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

    async def discover(self, *, patient: bool = False) -> list[str]:
        """Discover the remaining tools. Return any errors; those cartridges are tried again next time.

        With `patient`, wait for each slow server as long as a call to it would.
        """

        async def attempt(cartridge: Cartridge) -> str:
            try:
                if isinstance(cartridge, RemoteCartridge):
                    await cartridge.announce_tools(patient=patient)
                else:
                    await self._discover(cartridge)
            except SynapseError as error:
                return f"The {cartridge.name} cartridge is left out: {error}"
            return ""

        return [fault for fault in await asyncio.gather(*map(attempt, self._undiscovered.values())) if fault]

    async def find(self, name: str) -> Tool | None:
        """Return a tool, starting the server that offers it if need be."""
        if name not in self.tools:
            for cartridge in list(self._undiscovered.values()):
                if name.startswith(f"{cartridge.name}__"):
                    await self._discover(cartridge)
        return self.tools.get(name)

    def may_discover(self, name: str) -> bool:
        """Return whether a server that has not started yet could offer this tool."""
        return any(name.startswith(f"{cartridge}__") for cartridge in self._undiscovered)

    @property
    def in_use(self) -> list[Cartridge]:
        """The cartridges, without those whose tools have not been discovered."""
        return [cartridge for cartridge in self.cartridges if cartridge.name not in self._undiscovered]

    @property
    def available(self) -> list[Tool]:
        """The tools that a model may be shown: not withdrawn, and not for the sandbox alone."""
        return [
            tool for tool in self.tools.values() if not tool.permitted_as and tool.name not in self._withdrawn
        ]

    def offered(self, run: RunRequest) -> list[Tool]:
        """Return the available tools that this run may call."""
        return [tool for tool in self.available if may_call(run, tool)]


def has_role(run: RunRequest, tool: Tool) -> bool:
    """Return whether the caller's role reaches the tool's, or the run was granted its tools."""
    return run.caller.has(tool.role) or (run.granted and run.tools is not None and tool.cartridge != CORE)


def may_call(run: RunRequest, tool: Tool) -> bool:
    """Return whether the caller's role, and any narrowing of the run, allow the tool."""
    if not has_role(run, tool):
        return False
    if run.tools is None:
        return not tool.on_request

    def matches(pattern: str) -> bool:
        return fnmatchcase(tool.permitted_as or tool.name, pattern) or fnmatchcase(tool.cartridge, pattern)

    if any(matches(pattern[1:]) for pattern in run.tools if pattern.startswith("!")):
        return False
    return tool.cartridge == CORE or any(map(matches, run.tools))
