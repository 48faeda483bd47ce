"""One server's connection: made on demand, and made again after a crash or a hang."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any, TypeVar

import anyio
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from synapse.cartridges.mcp.config import ServerConfig
from synapse.cartridges.mcp.transports import Transport
from synapse.errors import BadArguments, ToolError, Unavailable
from synapse.policy.secrets import Secrets

T = TypeVar("T")

MAX_TOOLS = 5000
#: A server that hangs at its start would otherwise hold up every request.
_REST_SECONDS = 300
_PROBE_SECONDS = 5

# Without a handler, the SDK's traceback for each line of a server's banner would reach the terminal.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class _Session:
    """One life of a server. The SDK's contexts must be left by the task that entered them, so it has its own."""

    def __init__(self, config: ServerConfig) -> None:
        self.over = asyncio.Event()
        self.transport = Transport(config, self.over.set)
        self.client: Client | None = None
        self.failure: BaseException | None = None
        #: A call timed out, so the server may be stuck.
        self.suspect = False
        self.settled = asyncio.Event()
        self._starting = anyio.CancelScope(deadline=anyio.current_time() + config.startup_timeout)
        self._task = asyncio.create_task(self._live())

    async def _live(self) -> None:
        us = types.Implementation(name="synapse", version=version("synapse-agent"))
        try:
            with self._starting:
                async with Client(
                    self.transport.open(), client_info=us, cache=None, validate_tool_results=False
                ) as self.client:
                    self._starting.deadline = float("inf")
                    self.settled.set()
                    await self.over.wait()
            if self._starting.cancelled_caught:
                self.failure = TimeoutError()
        except Exception as error:
            self.failure = error
        finally:
            self.over.set()
            self.settled.set()

    async def end(self) -> None:
        if not self.settled.is_set():
            self._starting.cancel()
        self.over.set()
        await asyncio.shield(self._task)


class Connection:
    """Calls may overlap. Each failure is an error of ours that names the server."""

    def __init__(self, config: ServerConfig, secrets: Secrets) -> None:
        self.config = config
        self.instructions = ""
        self._secrets = secrets
        self._session: _Session | None = None
        self._lock = asyncio.Lock()
        self._rest_until = 0.0

    async def list_tools(self) -> list[types.Tool]:
        """Every page of the server's tools."""

        async def pages(client: Client) -> list[types.Tool]:
            self.instructions = client.instructions or ""
            tools: dict[str, types.Tool] = {}
            cursor: str | None = None
            seen: set[str | None] = set()
            while client.server_capabilities.tools is not None and cursor not in seen:
                seen.add(cursor)
                page = await client.list_tools(cursor=cursor)
                tools |= {tool.name: tool for tool in page.tools}
                # An empty cursor is a cursor. A server that means the end by it repeats its first page.
                cursor = page.next_cursor
                if len(tools) > MAX_TOOLS:
                    raise self._unavailable(f"lists more than the limit of {MAX_TOOLS:,} tools")
            return list(tools.values())

        return await self._ask(pages, "list its tools", self.config.startup_timeout, repeatable=True)

    async def call(self, tool: str, arguments: dict[str, Any], *, repeatable: bool) -> types.CallToolResult:
        """One call. Only a `repeatable` one is sent again if the connection breaks under it."""
        return await self._ask(
            lambda client: client.call_tool(tool, arguments),
            f"answer {tool}",
            self.config.timeout,
            repeatable,
        )

    async def close(self) -> None:
        if self._session:
            await self._session.end()

    async def _ask(
        self, ask: Callable[[Client], Awaitable[T]], what: str, seconds: float, repeatable: bool
    ) -> T:
        doubt = "" if repeatable else "The call may still have taken effect."
        for last_try in (False, True):
            session = await self._ready()
            assert session.client
            try:
                async with asyncio.timeout(seconds):
                    return await ask(session.client)
            except TimeoutError:
                session.suspect = True
                raise self._unavailable(f"timed out: it did not {what} in {seconds:g} s", doubt) from None
            except (ConnectionClosedError, SessionNotFoundError) as error:
                await session.end()
                if last_try or not (repeatable or isinstance(error, SessionNotFoundError)):
                    words = session.transport.last_words
                    raise self._unavailable(f"stopped before it could {what}", doubt, words) from None
            except MCPError as error:
                if self.config.url and (words := session.transport.last_words):
                    raise self._unavailable(f"did not {what}", "", words) from None
                kind = BadArguments if error.code == types.INVALID_PARAMS else ToolError
                raise kind(f"MCP server {self.config.name}: {error.message}") from None
            except (ValueError, RuntimeError) as error:
                raise ToolError(f"MCP server {self.config.name} did not {what} properly: {error}") from None
        raise AssertionError

    async def _ready(self) -> _Session:
        async with self._lock:
            session = self._session
            if session and session.suspect and not session.over.is_set():
                await self._probe(session)
            if session is None or (session.over.is_set() and time.monotonic() >= self._rest_until):
                if session:
                    await session.end()
                session = self._session = _Session(self.config)
        await session.settled.wait()
        if session.client:
            return session
        if isinstance(session.failure, TimeoutError):
            if time.monotonic() >= self._rest_until:
                self._rest_until = time.monotonic() + _REST_SECONDS
            problem = f'did not start in {self.config.startup_timeout:g} s (its "startup_timeout")'
        else:
            problem = "could not be started" if self.config.command else "could not be reached"
        words = session.transport.last_words or _cause(session.failure)
        raise self._unavailable(problem, f"Check {self.config.file}.", words)

    async def _probe(self, session: _Session) -> None:
        assert session.client
        session.suspect = False
        with contextlib.suppress(TimeoutError, MCPError):
            await asyncio.wait_for(session.client.list_tools(), min(_PROBE_SECONDS, self.config.timeout))
            return
        await session.end()

    def _unavailable(self, problem: str, advice: str = "", words: str = "") -> Unavailable:
        # Masked before it is cut, or half of a secret would get through.
        words = " ".join(self._secrets.mask(words).split())[-600:]
        said = f"It said: {words}" if words else ""
        return Unavailable(
            " ".join(filter(None, (f"MCP server {self.config.name} {problem}.", advice, said)))
        )


def _cause(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error.__cause__ or error) if error and not isinstance(error, TimeoutError) else ""
