"""Plex: the library and its players."""

from __future__ import annotations

from pathlib import Path

from synapse.cartridges.media.api import Address
from synapse.cartridges.media.plex.inventory import Inventory
from synapse.cartridges.media.plex.library import Library
from synapse.cartridges.media.plex.playback import Playback
from synapse.cartridges.media.plex.server import Server
from synapse.core import Cartridge


class Plex:
    name = "Plex"

    def __init__(self, address: Address) -> None:
        self.address = address
        self._server = Server(address)
        self.library = Library(self._server)
        self.inventory = Inventory(self._server)
        self.playback = Playback(self._server)

    def cartridge(self) -> Cartridge:
        cartridge = Cartridge("plex", functions=Path(__file__).with_name("ready"))
        library, playback = self.library, self.playback
        for browse in (library.search, library.details, library.recently_added, library.on_deck):
            cartridge.tool(
                name=f"plex_{browse.__name__}",
                effect="read",
                role="requester",
                pinned=browse == library.search,
            )(browse)
        for watch in (playback.sessions, playback.clients):
            cartridge.tool(name=f"plex_{watch.__name__}", effect="read", role="moderator")(watch)
        for control in (playback.control, playback.play, playback.end_stream):
            cartridge.tool(name=f"plex_{control.__name__}", effect="write", role="moderator")(control)
        cartridge.close = self.close
        return cartridge

    async def close(self) -> None:
        await self._server.close()

    async def version(self) -> str:
        return await self._server.use(lambda server: str(server.query("/").get("version", "")))
