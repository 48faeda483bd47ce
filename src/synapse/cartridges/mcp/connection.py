"""The connection to one server: made on demand, and made again after a crash or a hang."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from mcp import Client, types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from synapse.cartridges.mcp import oauth
from synapse.cartridges.mcp.entry import ServerConfig
from synapse.cartridges.mcp.session import PendingRequest, ServerSession
from synapse.core.context import AskUser
from synapse.errors import BadArguments, ToolError, Unavailable
from synapse.policy.secrets import Secrets

T = TypeVar("T")

#: The most tools, resources or prompts that one server may list.
MAX_ITEMS = 5000
#: How long to leave a server that hung at its start, which would otherwise delay every request.
_RETRY_SECONDS = 300
_PROBE_SECONDS = 5
_RESOURCE_NOT_FOUND = -32002


class Connection:
    """Sends requests, which may overlap. Each failure becomes a `ToolError` that names the server."""

    def __init__(
        self, config: ServerConfig, secrets: Secrets, on_tools_changed: Callable[[], object]
    ) -> None:
        self.config = config
        self.instructions = ""
        self.has_resources = False
        #: Whether the server has restarted, or announced a change, since its tools were listed.
        self.tools_changed = False
        self._on_tools_changed = on_tools_changed
        self._secrets = secrets
        self._session: ServerSession | None = None
        self._lock = asyncio.Lock()
        self._retry_at = 0.0

    async def list_tools(self) -> list[types.Tool]:
        def method(client: Client) -> Callable[..., Awaitable[Any]]:
            self.instructions = client.instructions or ""
            self.has_resources = client.server_capabilities.resources is not None
            self.tools_changed = False
            return client.list_tools

        return await self.list_all("tools", "tools", method)

    async def list_all(
        self, capability: str, key: str, method: Callable[[Client], Callable[..., Awaitable[Any]]]
    ) -> list[Any]:
        """Collect the items under `key` from every page of a list. A server without the capability has none."""

        async def pages(client: Client) -> list[Any]:
            list_page = method(client)
            items: dict[tuple[str, Any], Any] = {}
            cursor: str | None = None
            seen: set[str | None] = set()
            while getattr(client.server_capabilities, capability) is not None and cursor not in seen:
                seen.add(cursor)
                try:
                    page = await list_page(cursor=cursor)
                except MCPError as error:
                    if error.code == types.METHOD_NOT_FOUND and key == "resource_templates":
                        break
                    raise
                items |= {(item.name, getattr(item, "uri", None)): item for item in getattr(page, key)}
                # An empty cursor is a valid one. A server that sends it to mean "done" repeats its first page.
                cursor = page.next_cursor
                if len(items) > MAX_ITEMS:
                    raise self._unavailable(f"lists more than the limit of {MAX_ITEMS:,} {capability}")
            return list(items.values())

        return await self.request(pages, f"list its {capability}", seconds=self.config.startup_timeout)

    async def close(self) -> None:
        if self._session:
            await self._session.end()

    def _note_change(self) -> None:
        self.tools_changed = True
        self._on_tools_changed()

    async def request(
        self,
        send: Callable[[Client], Awaitable[T]],
        what: str,
        *,
        seconds: float | None = None,
        repeatable: bool = True,
        ask_user: AskUser | None = None,
    ) -> T:
        """Make one request. Only a `repeatable` one is sent again after the connection breaks."""
        seconds = seconds or self.config.timeout
        doubt = "" if repeatable else "The call may still have taken effect."
        for last_try in (False, True):
            session = await self._ready()
            assert session.client
            try:
                async with asyncio.timeout(seconds) as limit:
                    with session.track(PendingRequest(ask_user, limit)):
                        return await send(session.client)
            except OAuthError as error:
                raise self._unavailable("needs a login", oauth.advice(self.config, error)) from None
            except TimeoutError:
                session.suspect = True
                raise self._unavailable(f"timed out: it did not {what} in {seconds:g} s", doubt) from None
            except (ConnectionClosedError, SessionNotFoundError) as error:
                await session.end()
                if last_try or not (repeatable or isinstance(error, SessionNotFoundError)):
                    words = session.transport.error_output
                    raise self._unavailable(f"stopped before it could {what}", doubt, words) from None
            except MCPError as error:
                if self.config.url and (words := session.transport.error_output):
                    if session.transport.status == 401:
                        await session.end()  # The next session picks up a login that was made meanwhile.
                    raise self._unavailable(f"did not {what}", "", words) from None
                kind = (
                    BadArguments if error.code in (types.INVALID_PARAMS, _RESOURCE_NOT_FOUND) else ToolError
                )
                raise kind(f"MCP server {self.config.name}: {error.message}") from None
            except (ValueError, RuntimeError) as error:
                raise ToolError(f"MCP server {self.config.name} did not {what} properly: {error}") from None
        raise AssertionError

    async def _ready(self) -> ServerSession:
        async with self._lock:
            session = self._session
            if session and session.suspect and not session.ended.is_set():
                await self._probe(session)
            if session is None or (session.ended.is_set() and time.monotonic() >= self._retry_at):
                if session:
                    await session.end()
                session = self._session = ServerSession(self.config, self._secrets, self._note_change)
                self.tools_changed = True
        await session.settled.wait()
        if session.client:
            return session
        failure = session.failure
        while isinstance(failure, BaseExceptionGroup):
            failure = failure.exceptions[0]
        if isinstance(failure, OAuthError):
            raise self._unavailable("needs a login", oauth.advice(self.config, failure))
        if session.transport.status == 401:
            advice = f'Run `{self.config.login_command()}`, or check its "headers" in {self.config.file}.'
            raise self._unavailable("needs a login (HTTP 401)", advice)
        if isinstance(failure, TimeoutError):
            if time.monotonic() >= self._retry_at:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            problem = f'did not start in {self.config.startup_timeout:g} s (its "startup_timeout")'
        else:
            problem = "could not be started" if self.config.command else "could not be reached"
        cause = str(failure.__cause__ or failure) if failure and not isinstance(failure, TimeoutError) else ""
        words = session.transport.error_output or cause
        raise self._unavailable(problem, f"Check {self.config.file}.", words)

    async def _probe(self, session: ServerSession) -> None:
        assert session.client
        session.suspect = False
        with contextlib.suppress(TimeoutError, MCPError):
            async with asyncio.timeout(min(_PROBE_SECONDS, self.config.timeout)):
                await session.client.list_tools()
            return
        await session.end()

    def _unavailable(self, problem: str, advice: str = "", words: str = "") -> Unavailable:
        # Mask before cutting, because part of a secret would not be recognised.
        words = " ".join(self._secrets.mask(words).split())[-600:]
        said = f"It said: {words}" if words else ""
        return Unavailable(
            " ".join(filter(None, (f"MCP server {self.config.name} {problem}.", advice, said)))
        )
