"""Serve a set of tools over MCP."""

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
        """List the tools in the order of their names."""

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Call a tool and return plain data. Raise `NotFound` for a tool that is not offered."""


def describe(
    name: str,
    description: str,
    schema: dict[str, Any],
    effect: Effect,
    returns: dict[str, Any] | None = None,
    *,
    additive: bool = False,
) -> types.Tool:
    """Describe a tool to clients. `returns` is the JSON Schema of its value.

    In MCP, a write is destructive unless it only adds something, so that is the default.
    """
    hints = types.ToolAnnotations(
        read_only_hint=effect == "read",
        destructive_hint=effect == "destructive" or (effect == "write" and not additive),
        idempotent_hint=effect == "read",
    )
    output = dict(returns or {})
    if output.get("type") != "object":
        definitions = {"$defs": output.pop("$defs")} if "$defs" in output else {}
        # A value of unknown type may be an object, which is not wrapped.
        required = ["result"] if output.get("type") else []
        output = {"type": "object", "properties": {"result": output}, "required": required, **definitions}
    return types.Tool(
        name=name, description=description, input_schema=schema, output_schema=output, annotations=hints
    )


async def serve(toolset: Toolset) -> None:
    """Serve on standard input and output until the client closes them."""
    server = build_server(toolset)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def build_server(toolset: Toolset) -> Server[Any]:
    """Make the SDK's server for a toolset."""

    async def list_tools(_: Any, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        after = (params and params.cursor) or ""
        rest = [tool for tool in await toolset.tools() if tool.name > after]
        page = rest[:_PAGE]
        return types.ListToolsResult(tools=page, next_cursor=page[-1].name if rest[_PAGE:] else None)

    async def call_tool(_: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            value = await toolset.call(params.name, params.arguments or {})
        except NotFound as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except SynapseError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        # Older versions of the protocol take only an object.
        data = value if isinstance(value, dict) else {"result": value}
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data)

    return Server(
        f"synapse-{toolset.name}",
        version=version("synapse-agent"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
