"""`synapse serve` and `synapse worker`."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from synapse.frontends.cli.options import Cartridges, Config, Trust, Verbose, load_settings, open_synapse

if TYPE_CHECKING:
    from synapse.app import Synapse


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    api_only: Annotated[bool, Option("--api-only", help="Leave the runs to `synapse worker`.")] = False,
    workers: Annotated[int, Option(min=1, max=64, help="Processes to serve from, each using a core.")] = 1,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Serve the API and the page, and carry out runs and schedules."""
    from synapse.frontends.web import prefork

    run = partial(_serve, partial(open_synapse, config, cartridges, trust, verbose), host, not api_only)
    if workers > 1:
        load_settings(config, trust)  # Only this process can ask whether to trust the folder.
        return prefork.supervise(run, host, port, workers)
    with prefork.listen(host, port) as listener:
        run(listener)
    return 0


def _serve(opened: Callable[[], Synapse], host: str, work: bool, listener: socket.socket) -> None:
    from synapse.frontends.web import server

    asyncio.run(server.serve(opened(), host, listener, work=work))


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
    from synapse.frontends.web import prefork, server

    synapse = open_synapse(config, cartridges, trust, verbose, {"SYNAPSE_HOST_NAME": host})
    with nullcontext() if port is None else prefork.listen(bind, port) as listener:
        asyncio.run(server.serve(synapse, bind, listener, api=False))
