"""A cartridge whose tools come from another process, which may be slow and may change them."""

from __future__ import annotations

from collections.abc import Callable

from synapse.core.cartridge import Cartridge
from synapse.core.tools import Tool


class RemoteCartridge(Cartridge):
    """Its `discover` must be safe to cancel, and should go on in the background when it is."""

    #: How long a request waits for `discover` before it goes on without these tools.
    discover_seconds = 10.0

    def __init__(self, name: str) -> None:
        super().__init__(name)
        #: Set by the registry. Call it with the whole list whenever the tools change.
        self.tools_changed: Callable[[list[Tool]], None] = lambda _: None
