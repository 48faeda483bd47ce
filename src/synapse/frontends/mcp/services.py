"""Serve one media service's tools. Calls go through the gate, as Synapse's own do."""

from __future__ import annotations

from typing import Any

from mcp import types

from synapse.app import Synapse
from synapse.core import Caller, Grant, RunRequest
from synapse.errors import ConfigError, NotFound, ToolError
from synapse.frontends.mcp.output_schemas import tool_output
from synapse.frontends.mcp.server import describe

#: The writes that only add something. Any other may stop or overwrite something.
_ADDITIVE = ("radarr_add_movie", "sonarr_add_series")


class ServiceToolset:
    """A service's tools. The client asks its user before a write, guided by each tool's annotations."""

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
        return [
            describe(name, t.description, t.schema, t.effect, tool_output(t), additive=name in _ADDITIVE)
            for name, t in sorted(self._tools.items())
        ]

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        if name not in self._tools:
            raise NotFound(f"There is no tool named {name[:100]}.")
        run, grants = RunRequest(f"MCP: {name}", self._caller), (Grant("admin", "destructive", name),)
        outcome = await self._synapse.runner.call(run, name, arguments, grants=grants)
        if not outcome.ok:
            raise ToolError(outcome.error)
        return outcome.value
