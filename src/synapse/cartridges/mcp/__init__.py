"""Each server in `mcp_config.json` as a cartridge. It starts when its tools are first needed."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.mcp.config import ServerEntry, read_entries
from synapse.core import Cartridge, Tool
from synapse.core.threads import in_thread

if TYPE_CHECKING:
    from synapse.cartridges.mcp.connection import Connection


def load(services: CartridgeDeps) -> list[Cartridge]:
    return [_cartridge(services, entry) for entry in read_entries(services.settings)]


def _cartridge(services: CartridgeDeps, entry: ServerEntry) -> Cartridge:
    entry.register_secrets(services.settings, services.secrets)
    cartridge = Cartridge(entry.prefix)
    connection: Connection | None = None

    async def discover() -> Iterable[Tool]:
        nonlocal connection
        config = entry.parse(services.settings)
        # The SDK takes a second to import, for which a server or the bot would answer nobody.
        await in_thread(importlib.import_module, f"{__name__}.tools")
        from synapse.cartridges.mcp.connection import Connection
        from synapse.cartridges.mcp.tools import instructions, make_tools

        connection = connection or Connection(config, services.secrets)
        listed = await connection.list_tools()
        cartridge.instructions = instructions(config, connection.instructions)
        return make_tools(connection, listed)

    async def close() -> None:
        if connection:
            await connection.close()

    cartridge.discover, cartridge.close = discover, close
    return cartridge
