"""`synapse serve` and `synapse worker`."""

from __future__ import annotations

import asyncio
from typing import Annotated

from typer import Option

from synapse.frontends.cli.options import Cartridges, Config, Trust, Verbose, open_synapse


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    api_only: Annotated[bool, Option("--api-only", help="Leave the runs to `synapse worker`.")] = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> None:
    """Serve the API and the page, and carry out runs and schedules."""
    from synapse.frontends.web import server

    asyncio.run(server.serve(open_synapse(config, cartridges, trust, verbose), host, port, work=not api_only))


def worker(
    host: Annotated[
        str | None, Option(metavar="NAME", help="This machine's name in the fleet. Unset: its hostname.")
    ] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="Serve /healthz and /metrics here.")] = None,
    bind: Annotated[str, Option(help="The address for --port.")] = "127.0.0.1",
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> None:
    """Carry out runs and schedules from the store's queue, with no API."""
    from synapse.frontends.web import server

    synapse = open_synapse(config, cartridges, trust, verbose, {"SYNAPSE_HOST_NAME": host})
    asyncio.run(server.serve(synapse, bind, port, api=False))
