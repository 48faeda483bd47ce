"""`EditorAgent`: the methods that an editor calls over the Agent Client Protocol."""

from __future__ import annotations

import asyncio
import contextlib
import datetime
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES
from acp.stdio import stdio_streams

from synapse.app import Synapse
from synapse.cartridges.mcp.cartridge import McpCartridge
from synapse.cartridges.mcp.config import prefix_of
from synapse.cartridges.mcp.entry import ServerEntry
from synapse.core.run import new_id
from synapse.errors import SynapseError
from synapse.frontends.acp.session import MODES, EditorSession

_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603


async def serve(build: Callable[[Path], Synapse], model: str | None) -> None:
    """Serve one editor on standard input and output, until it disconnects or sends SIGTERM."""
    reader, writer = await stdio_streams(DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
    agent = EditorAgent(build, model)
    # A cartridge that prints would corrupt the protocol's stream.
    with contextlib.redirect_stdout(sys.stderr):
        task = asyncio.create_task(acp.run_agent(cast("acp.Agent", agent), writer, reader))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        try:
            await task
        finally:
            await agent.close()


class EditorAgent:
    """Opens one `Synapse` for each session, since each has its own folder and MCP servers."""

    def __init__(self, build: Callable[[Path], Synapse], model: str | None) -> None:
        self._build = build
        self._model = model
        self._sessions: dict[str, EditorSession] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def close(self) -> None:
        """Close every session."""
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(
                name="synapse", title="Synapse", version=version("synapse-agent")
            ),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        session = await self._open(new_id(), cwd, mcp_servers or ())
        session.announce_commands()
        return schema.NewSessionResponse(session_id=session.id, modes=session.modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        await self.close_session(session_id)
        session = await self._open(session_id, cwd, mcp_servers or ())
        if not await session.replay():
            await self.close_session(session_id)
            raise acp.RequestError.session_not_found(session_id)
        session.announce_commands()
        return schema.LoadSessionResponse(modes=session.modes)

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        folder = _folder(cwd) if cwd else Path.cwd()
        with _as_protocol_errors():
            async with self._build(folder) as synapse:
                found = await synapse.sessions.list_sessions(limit=200, here=True)
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=each.id,
                    cwd=str(folder),
                    title=each.title,
                    updated_at=datetime.datetime.fromtimestamp(each.updated_at, datetime.UTC).isoformat(),
                )
                for each in found
            ]
        )

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if session := self._sessions.pop(session_id, None):
            await session.close()
        return schema.CloseSessionResponse()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        if mode_id not in MODES:
            raise acp.RequestError(_INVALID_PARAMS, f"There is no mode {mode_id}. Use {', '.join(MODES)}.")
        self._session(session_id).mode = mode_id
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> schema.PromptResponse:
        with _as_protocol_errors():
            return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise acp.RequestError.session_not_found(session_id)
        return self._sessions[session_id]

    async def _open(self, session_id: str, cwd: str, servers: Sequence[Any]) -> EditorSession:
        with _as_protocol_errors():
            synapse = self._build(_folder(cwd))
            for server in servers:
                _add_server(synapse, server)
            await synapse.__aenter__()
        self._sessions[session_id] = EditorSession(session_id, synapse, self._client, self._model)
        return self._sessions[session_id]


def _folder(cwd: str) -> Path:
    if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
        raise acp.RequestError(
            _INVALID_PARAMS, f"cwd must be the absolute path of a folder, and {cwd} is not."
        )
    return Path(cwd)


def _add_server(synapse: Synapse, server: Any) -> None:
    """Add one of the editor's MCP servers, unless Synapse has a cartridge of that name."""
    value: dict[str, Any]
    if isinstance(server, schema.McpServerStdio):
        value = {"command": server.command, "args": server.args, "env": {v.name: v.value for v in server.env}}
    elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
        value = {"type": server.type, "url": server.url, "headers": {h.name: h.value for h in server.headers}}
    else:
        return
    prefix, settings = prefix_of(server.name), synapse.settings
    if all(cartridge.name != prefix for cartridge in synapse.registry.cartridges):
        # An entry's file gives the folder in which its server starts, and is named in errors.
        entry = ServerEntry(server.name, prefix, settings.cwd / "(the editor's settings)", value)
        synapse.registry.add(McpCartridge(entry, settings, synapse.secrets))


@contextlib.contextmanager
def _as_protocol_errors() -> Iterator[None]:
    try:
        yield
    except SynapseError as error:
        raise acp.RequestError(_INTERNAL_ERROR, str(error)) from None
