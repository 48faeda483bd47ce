"""The ways to reach a server: a child's standard streams, streamable HTTP, and the older SSE."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from synapse.cartridges.mcp.config import ServerConfig
from synapse.policy.secrets import child_environment

_KEPT_BYTES = 20_000
_MAX_EVENT_BYTES = 32_000_000


class Transport:
    """One attempt to reach a server. `on_exit` is called once a child has gone."""

    def __init__(self, config: ServerConfig, on_exit: Callable[[], None]) -> None:
        self._config = config
        self._on_exit = on_exit
        self._stderr = b""
        self._status = 0

    @property
    def last_words(self) -> str:
        """The end of what a child wrote to standard error, or the last HTTP error."""
        if self._status:
            hint = {401: '"headers"', 403: '"headers"', 404: '"url"', 405: '"url" and "type"'}.get(
                self._status
            )
            return f"HTTP {self._status}." + (f" Check {hint}." if hint else "")
        return self._stderr.decode(errors="replace")

    def open(self) -> contextlib.AbstractAsyncContextManager[Any]:
        """The streams, for the SDK's client."""
        config = self._config
        if config.command:
            return self._child()
        if config.sse:
            return sse_client(config.url, dict(config.headers), max_sse_event_size=_MAX_EVENT_BYTES)
        return self._http()

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note(reply: httpx2.Response) -> None:
            if reply.request.method == "POST":
                self._status = reply.status_code if reply.status_code >= 300 else 0

        async with (
            httpx2.AsyncClient(
                headers=dict(self._config.headers),
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [note]},
            ) as client,
            streamable_http_client(
                self._config.url,
                http_client=client,
                max_sse_event_size=_MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    @contextlib.asynccontextmanager
    async def _child(self) -> AsyncIterator[Any]:
        config, loop = self._config, asyncio.get_running_loop()
        keeper = ["-I", "-S", str(Path(__file__).with_name("supervisor.py")), str(os.getpid())]
        parameters = StdioServerParameters(
            command=sys.executable,
            args=[*keeper, *config.command],
            env={**child_environment(), **config.env},
            cwd=config.cwd,
        )
        reading, writing = os.pipe()
        os.set_blocking(reading, False)

        def drain() -> None:
            with contextlib.suppress(BlockingIOError):
                if chunk := os.read(reading, 1 << 16):
                    self._stderr = (self._stderr + chunk)[-_KEPT_BYTES:]
                else:
                    loop.remove_reader(reading)
                    self._on_exit()

        loop.add_reader(reading, drain)
        try:
            with os.fdopen(writing, "w") as stderr:
                async with stdio_client(parameters, stderr) as streams:
                    stderr.close()
                    yield streams
        finally:
            drain()
            loop.remove_reader(reading)
            os.close(reading)
