"""One media service's tools: the same ones that Synapse calls itself, through the same gate."""

from __future__ import annotations

from typing import Any

from mcp import types

from synapse.app import Synapse
from synapse.core import Caller, Grant, RunRequest
from synapse.errors import ConfigError, NotFound, ToolError
from synapse.frontends.mcp.server import describe


class ServiceToolset:
    """Asking before a write is left to the client, which has the user and each tool's hints."""

    def __init__(self, synapse: Synapse, name: str, caller: Caller, *, writes: bool) -> None:
        self.name = name
        self._synapse = synapse
        self._caller = caller
        own = [tool for tool in synapse.registry.offered(self._run()) if tool.cartridge == name]
        if not own:
            key = "PLEX_TOKEN" if name == "plex" else f"{name.upper()}_API_KEY"
            raise ConfigError(
                f'Set {name.upper()}_BASE_URL and {key}: under "env" in the MCP client\'s config, '
                "or with `synapse init --global`."
            )
        self._tools = {tool.name: tool for tool in own if writes or tool.effect == "read"}

    def _run(self) -> RunRequest:
        return RunRequest(f"mcp serve {self.name}", self._caller)

    async def tools(self) -> list[types.Tool]:
        return [describe(name, t.description, t.schema, t.effect) for name, t in sorted(self._tools.items())]

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        if name not in self._tools:
            raise NotFound(f"There is no tool named {name[:100]}.")
        run, grants = RunRequest(f"MCP: {name}", self._caller), (Grant("admin", "destructive", name),)
        outcome = await self._synapse.runner.call(run, name, arguments, grants=grants)
        if not outcome.ok:
            raise ToolError(outcome.error)
        return outcome.value
