"""Any HTTP API as a cartridge: each operation of an OpenAPI spec becomes a tool."""

from __future__ import annotations

from collections.abc import Iterable

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.openapi.config import ServiceConfig
from synapse.core import Cartridge, Tool
from synapse.settings import Entry


def load_service(services: CartridgeDeps, name: str, entry: Entry) -> Cartridge:
    """Make the cartridge for one config entry. Its spec is read when its tools are first needed."""
    config = ServiceConfig.parse(name, entry)
    config.register_secrets(services.settings, services.secrets)
    cartridge = Cartridge(config.prefix, config.instructions)

    async def discover() -> Iterable[Tool]:
        from synapse.cartridges.openapi.tools import connect

        api, tools = await connect(config, services.settings, services.secrets)
        cartridge.close = api.close
        return tools

    cartridge.discover = discover
    return cartridge
