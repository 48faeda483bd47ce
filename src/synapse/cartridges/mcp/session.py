"""One session with a server, from its start to its end."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import anyio
from mcp import Client, types

from synapse.cartridges.mcp.elicitation import elicit
from synapse.cartridges.mcp.entry import ServerConfig
from synapse.cartridges.mcp.transports import Transport
from synapse.core.context import AskUser
from synapse.policy.secrets import Secrets

_RELISTEN_SECONDS = 30

# Without a handler, the SDK's traceback for each line of a server's banner would reach the terminal.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@dataclass(eq=False)
class PendingRequest:
    """A request that the server has not answered yet."""

    ask_user: AskUser | None
    limit: asyncio.Timeout
    #: What `ask_user` raised, to be raised again in the task that made the request.
    failure: Exception | None = None


_own_request: ContextVar[PendingRequest | None] = ContextVar("mcp_request", default=None)


class ServerSession:
    """Holds the SDK's client open in a task of its own, because the task that enters it must also leave it."""

    def __init__(self, config: ServerConfig, secrets: Secrets, on_tools_changed: Callable[[], None]) -> None:
        self.ended = asyncio.Event()
        #: Set once the session has started, or has failed to.
        self.settled = asyncio.Event()
        self.transport = Transport(config, secrets, self.ended.set)
        self.client: Client | None = None
        self.failure: BaseException | None = None
        #: A request timed out, so the server may be stuck.
        self.suspect = False
        self._config = config
        self._on_tools_changed = on_tools_changed
        self._pending: list[PendingRequest] = []
        self._one_form = asyncio.Lock()
        self._starting = anyio.CancelScope(deadline=anyio.current_time() + config.startup_timeout)
        self._task = asyncio.create_task(self._run())

    @contextlib.contextmanager
    def track(self, request: PendingRequest) -> Iterator[None]:
        """Route the server's questions to this request's user while the block runs."""
        self._pending.append(request)
        token = _own_request.set(request)
        try:
            yield
        finally:
            _own_request.reset(token)
            self._pending.remove(request)
            if request.failure:
                raise request.failure

    async def end(self) -> None:
        if not self.settled.is_set():
            self._starting.cancel()
        self.ended.set()
        await asyncio.shield(self._task)

    async def _run(self) -> None:
        try:
            with self._starting:
                async with (
                    Client(
                        self.transport.open(),
                        client_info=types.Implementation(name="synapse", version=version("synapse-agent")),
                        cache=None,
                        validate_tool_results=False,
                        elicitation_callback=self._elicit,
                        message_handler=self._on_message,
                    ) as self.client,
                    anyio.create_task_group() as tasks,
                ):
                    self._starting.deadline = float("inf")
                    tasks.start_soon(self._listen, self.client)
                    self.settled.set()
                    await self.ended.wait()
                    tasks.cancel_scope.cancel()
            if self._starting.cancelled_caught:
                self.failure = TimeoutError()
        except Exception as error:
            self.failure = error
        finally:
            self.ended.set()
            self.settled.set()

    async def _on_message(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_tools_changed()

    async def _listen(self, client: Client) -> None:
        """Subscribe to changes of the tool list. Before protocol 2026-07-28, servers send them unasked."""
        tools = client.server_capabilities.tools
        while tools and tools.list_changed and client.protocol_version >= "2026-07-28":
            with contextlib.suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._on_tools_changed()
            await asyncio.sleep(_RELISTEN_SECONDS)

    async def _elicit(self, context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        """Ask the user whose request led to the question. If that is not certain, ask nobody."""
        own = _own_request.get()
        # Before protocol 2026-07-28, a question on standard output does not name its request.
        requests = [own] if own and own in self._pending else list(self._pending)
        ask = requests[0].ask_user if requests else None
        if ask is None or any(request.ask_user != ask for request in requests):
            return types.ElicitResult(action="cancel")
        async with self._one_form:
            self._set_deadlines(requests, None)
            try:
                return await elicit(self._config.name, params, ask)
            except Exception as error:
                requests[0].failure = error
                return types.ElicitResult(action="cancel")
            finally:
                self._set_deadlines(requests, asyncio.get_running_loop().time() + self._config.timeout)

    def _set_deadlines(self, requests: list[PendingRequest], when: float | None) -> None:
        for request in requests:
            if request in self._pending and not request.limit.expired():
                request.limit.reschedule(when)
