"""The cartridge of one MCP server. It imports the SDK only when the server is needed."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from synapse.cartridges.mcp.entry import ServerEntry
from synapse.core import Tool
from synapse.core.remote_cartridge import RemoteCartridge
from synapse.core.threads import in_thread
from synapse.policy.secrets import Secrets
from synapse.settings import Settings

if TYPE_CHECKING:
    from synapse.cartridges.mcp.tools import ServerTools


class McpCartridge(RemoteCartridge):
    """One configured server."""

    def __init__(self, entry: ServerEntry, settings: Settings, secrets: Secrets) -> None:
        super().__init__(entry.prefix)
        entry.register_secrets(settings, secrets)
        self.entry = entry
        self._settings = settings
        self._secrets = secrets
        self._server: ServerTools | None = None
        self.discover, self.close = self._discover, self.stop

    async def server(self) -> ServerTools:
        """Check the entry, and return the server's tools and connection. The server need not be running."""
        if self._server is None:
            config = self.entry.parse(self._settings)
            # Importing the SDK takes a second, during which the event loop must keep running.
            await in_thread(importlib.import_module, "synapse.cartridges.mcp.tools")
            from synapse.cartridges.mcp.tools import ServerTools

            self._server = self._server or ServerTools(self, config, self._secrets)
        return self._server

    async def announce_tools(self, *, patient: bool) -> None:
        server = await self.server()
        await (server.current() if patient else server.announce_soon())

    async def _discover(self) -> Iterable[Tool]:
        return (await (await self.server()).current()).values()

    async def stop(self) -> None:
        if self._server:
            await self._server.close()
