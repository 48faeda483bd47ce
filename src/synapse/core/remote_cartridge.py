"""A cartridge whose tools come from another process, which may be slow and may change them."""

from __future__ import annotations

import abc
from collections.abc import Callable

from synapse.core.cartridge import Cartridge
from synapse.core.tools import Tool


class RemoteCartridge(Cartridge, abc.ABC):
    """Gives its tools to the registry through `tools_changed`, whenever it learns of them."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        #: Set by the registry. Call it with the whole list whenever the tools change.
        self.tools_changed: Callable[[list[Tool]], None] = lambda _: None

    @abc.abstractmethod
    async def announce_tools(self, *, patient: bool) -> None:
        """Call `tools_changed`, or raise `Unavailable`. Unless `patient`, do not wait long for the process."""
