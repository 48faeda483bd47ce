"""`ClientPool`: a synth's connections, which last as long as something holds them."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.synth.api_client import ServiceClient
    from synapse.synth.tools import Tool

T = TypeVar("T")


class ClientPool:
    """A synth's clients and its default `Synapse`. They are closed when the last `async with` ends.

    So a script need never close a synth, and may give each trigger an event loop of its own.
    """

    def __init__(self) -> None:
        self.kept: dict[str, Any] = {}
        self._holders = 0
        self._stack = contextlib.AsyncExitStack()

    def keep(self, name: str, client: T) -> T:
        """Remember a client, whose `close` is awaited at the end."""
        self.kept[name] = client
        self._stack.push_async_callback(client.close)  # type: ignore[attr-defined]
        return client

    async def host(self) -> Synapse:
        """Return the default `Synapse`, which is opened on first use."""
        from synapse.app import Synapse  # The one import that points up: `Synth(...)` must work on its own.

        if "host" not in self.kept:
            self.kept["host"] = await self._stack.enter_async_context(Synapse())
        host: Synapse = self.kept["host"]
        return host

    def service(self, tool: Tool, host: Synapse) -> ServiceClient:
        """Return the client of a service."""
        from synapse.synth.api_client import ServiceClient

        name = f"tool {tool.name}"
        return self.kept.get(name) or self.keep(name, ServiceClient(tool, host.settings, host.secrets))

    async def __aenter__(self) -> None:
        self._holders += 1

    async def __aexit__(self, *_: object) -> None:
        self._holders -= 1
        if self.kept and not self._holders:
            self.kept = {}
            await self._stack.pop_all().aclose()
