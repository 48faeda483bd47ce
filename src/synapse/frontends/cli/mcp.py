"""`synapse mcp`, and its `serve` command."""

from __future__ import annotations

import asyncio
import signal
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from synapse.core import Caller, Role
from synapse.errors import ConfigError
from synapse.frontends.cli import mcp_servers
from synapse.frontends.cli.options import Cartridges, Config, Trust, Verbose, open_synapse

mcp = Typer(help="Use MCP servers, and offer tools to other agents over MCP.", rich_markup_mode=None)
mcp.command("add")(mcp_servers.add)
mcp.command("import")(mcp_servers.import_servers)
mcp.command("list")(mcp_servers.list_servers)
mcp.command("login")(mcp_servers.login)
mcp.command("logout")(mcp_servers.logout)


@mcp.command()
def serve(
    name: Annotated[
        Literal["plex", "radarr", "sonarr", "sabnzbd", "functions"],
        Argument(metavar="NAME", help="plex, radarr, sonarr, sabnzbd or functions."),
    ],
    role: Annotated[Role, Option(help="The role that the client has.")] = "admin",
    read_only: Annotated[bool, Option("--read-only", help="Leave out a service's tools that write.")] = False,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Also offer functions that write, and approve what they do.")
    ] = False,
    ready_made: Annotated[bool, Option("--ready-made", help="Also offer ready-made functions.")] = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> None:
    """Serve a media service's tools, or the learned functions, on standard input and output."""
    from synapse.frontends.mcp import server
    from synapse.frontends.mcp.functions import FunctionToolset
    from synapse.frontends.mcp.services import ServiceToolset

    if yes and read_only:
        raise ConfigError("Give --yes or --read-only, not both.")
    caller, functions = Caller("mcp", role), name == "functions"
    wanted = [*(cartridges or ()), *(() if functions else ["media"])]

    async def main() -> None:
        async with open_synapse(config, wanted, trust, verbose, builtins=functions) as synapse:
            await server.serve(
                FunctionToolset(synapse, caller, writes=yes, ready_made=ready_made)
                if functions
                else ServiceToolset(synapse, name, caller, writes=not read_only)
            )

    # The SDK reads on a thread, so Python's own SIGINT handler would wait for the next line of input.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(main())
