"""The transports to a server: a child's standard streams, streamable HTTP, and the older SSE."""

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

from synapse.cartridges.mcp.entry import ServerConfig
from synapse.cartridges.mcp.oauth import stored_auth
from synapse.policy.secrets import Secrets, child_environment

_KEPT_BYTES = 20_000
_MAX_EVENT_BYTES = 32_000_000


class Transport:
    """One attempt to reach a server. `on_exit` is called when a child process has ended."""

    def __init__(self, config: ServerConfig, secrets: Secrets, on_exit: Callable[[], None]) -> None:
        self._config = config
        self._on_exit = on_exit
        self._stderr = b""
        self._secrets = secrets
        #: The HTTP status of the last request if it failed, and otherwise 0.
        self.status = 0

    @property
    def error_output(self) -> str:
        """The end of what a child wrote to standard error, or the last HTTP error."""
        if self.status == 401:
            return f'HTTP 401. Run `{self._config.login_command()}`, or check "headers".'
        if self.status:
            hint = {403: '"headers"', 404: '"url"', 405: '"url" and "type"'}.get(self.status)
            return f"HTTP {self.status}." + (f" Check {hint}." if hint else "")
        return self._stderr.decode(errors="replace")

    def open(self) -> contextlib.AbstractAsyncContextManager[Any]:
        """Open the streams for the SDK's client."""
        return self._child() if self._config.command else self._http()

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        config, auth = self._config, await stored_auth(self._config)

        async def record(reply: httpx2.Response) -> None:
            self._secrets.add(reply.request.headers.get("authorization", "").rpartition(" ")[2])
            if reply.request.method == "POST" or config.sse:
                self.status = reply.status_code if reply.status_code >= 300 else 0

        def http_client(**_: Any) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                headers=dict(config.headers),
                auth=auth,
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [record]},
            )

        async with contextlib.AsyncExitStack() as stack:
            streams: contextlib.AbstractAsyncContextManager[Any]
            if config.sse:
                streams = sse_client(
                    config.url,
                    httpx_client_factory=http_client,  # type: ignore[arg-type]
                    max_sse_event_size=_MAX_EVENT_BYTES,
                )
            else:
                streams = streamable_http_client(
                    config.url,
                    http_client=await stack.enter_async_context(http_client()),
                    max_sse_event_size=_MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,
                )
            yield await stack.enter_async_context(streams)

    @contextlib.asynccontextmanager
    async def _child(self) -> AsyncIterator[Any]:
        config, loop = self._config, asyncio.get_running_loop()
        supervisor = ["-I", "-S", str(Path(__file__).with_name("supervisor.py")), str(os.getpid())]
        parameters = StdioServerParameters(
            command=sys.executable,
            args=[*supervisor, *config.command],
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
