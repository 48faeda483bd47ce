"""Speaks MCP on the standard streams."""

from __future__ import annotations

import json
from importlib.metadata import version
from typing import Any, Protocol

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from synapse.core import Effect
from synapse.errors import NotFound, SynapseError

_PAGE = 500


class Toolset(Protocol):
    """What one server offers."""

    name: str

    async def tools(self) -> list[types.Tool]:
        """In the order of their names."""

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Plain data. `NotFound` is for a tool that is not offered."""


def describe(name: str, description: str, schema: dict[str, Any], effect: Effect) -> types.Tool:
    """A tool with the hints by which a client decides whether to ask its user."""
    hints = types.ToolAnnotations(read_only_hint=effect == "read", destructive_hint=effect == "destructive")
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)


async def serve(offer: Toolset) -> None:
    """Runs until the client closes standard input."""

    async def list_tools(_: Any, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        after = (params and params.cursor) or ""
        rest = [tool for tool in await offer.tools() if tool.name > after]
        page = rest[:_PAGE]
        return types.ListToolsResult(tools=page, next_cursor=page[-1].name if rest[_PAGE:] else None)

    async def call_tool(_: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            value = await offer.call(params.name, params.arguments or {})
        except NotFound as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except SynapseError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        # Older versions of the protocol take only an object.
        data = value if isinstance(value, dict) else {"result": value}
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data)

    server = Server(
        f"synapse-{offer.name}",
        version=version("synapse-agent"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
