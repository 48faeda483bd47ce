"""Each server in `mcp_config.json` as a cartridge. It starts when its tools are first needed."""

from __future__ import annotations

from collections.abc import Iterable

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.mcp.cartridge import McpCartridge
from synapse.cartridges.mcp.config import read_config
from synapse.core import Cartridge, Tool
from synapse.errors import ConfigError


def load(services: CartridgeDeps) -> list[Cartridge]:
    entries, faults = read_config(services.settings)
    cartridges: list[Cartridge] = [
        McpCartridge(each, services.settings, services.secrets) for each in entries
    ]
    if faults:

        async def report() -> Iterable[Tool]:
            raise ConfigError(" ".join(faults))

        # It has no tools. Its failure shows the faults wherever a server's failure would be shown.
        cartridges.append(Cartridge("mcp-config"))
        cartridges[-1].discover = report
    return cartridges
