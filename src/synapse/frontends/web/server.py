"""Runs a server or a worker until it is told to stop."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import socket
from collections.abc import Iterator

import uvicorn

from synapse.app import Synapse
from synapse.apps.runtime import create_runtime
from synapse.errors import SynapseError
from synapse.frontends.web.api import create_app
from synapse.server.runtime import Runtime
from synapse.telemetry.logs import start_logging
from synapse.telemetry.tracing import exporting_spans

log = logging.getLogger("synapse.server")

_FIRST_TOKEN = "owner"


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Runs must stop before connections do, so `serve` takes the signals.


async def serve(
    synapse: Synapse, host: str, listener: socket.socket | None, *, api: bool = True, work: bool = True
) -> None:
    """Serve until a signal: the first stops gently, and the second at once.

    Without `api`, the listener serves only health and metrics.
    """
    start_logging(synapse)
    _raise_file_limit()
    stopping = _on_signal()
    async with contextlib.AsyncExitStack() as stack:
        runtime = create_runtime(await stack.enter_async_context(synapse))
        stack.enter_context(exporting_spans(runtime))
        await _warm_up(synapse)
        url = ""
        if listener:
            app = create_app(runtime, [host], only_operations=not api)
            url = _url(host, listener.getsockname()[1])
            config = uvicorn.Config(
                app, lifespan="off", log_config=None, access_log=False, server_header=False, ws="none"
            )
            config.timeout_graceful_shutdown = 3
            config.timeout_keep_alive = 75  # Longer than proxies keep a connection.
            server = _Server(config)
        if work:
            await stack.enter_async_context(runtime)
        serving = asyncio.create_task(server.serve([listener])) if listener else None
        if api:
            await _offer_login(runtime, url)
        # What is loaded by now is never freed, and the garbage collector would pause every run to scan it.
        gc.freeze()
        what = "Synapse" if api else f"Worker {runtime.workers.id}"
        log.info("%s is ready on %s. Its store is %s.", what, url or synapse.settings.host, synapse.db.name)
        if not work and not await runtime.workers.live():
            log.warning("No worker is running, so runs will wait. Start `synapse worker`.")
        warming = asyncio.create_task(_warm_up_reuse(synapse))
        await stopping.wait()
        warming.cancel()
        log.info("Stopping. Unfinished runs go on with the next worker.")
        await runtime.worker.stop()
        runtime.streams.close()
        if serving:
            server.should_exit = True
            await serving


def _on_signal() -> asyncio.Event:
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()

    def stop(number: signal.Signals) -> None:
        stopping.set()
        loop.remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop, number)
    return stopping


def _raise_file_limit() -> None:
    """Raise the limit on open files. Each active run holds two connections, and perhaps a sandbox's pipes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 10_000:
        resource.setrlimit(resource.RLIMIT_NOFILE, (10_000 if hard < 0 else min(hard, 10_000), hard))


def _url(host: str, port: int) -> str:
    shown = "127.0.0.1" if host in ("0.0.0.0", "::", "") else host
    return f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"


async def _warm_up(synapse: Synapse) -> None:
    """Loads the model's SDK, so that the first request does not stall the others."""
    try:
        await synapse.models.get()
    except SynapseError as error:
        log.warning(
            "Only requests that a function fits will be answered, because others fail with: %s", error
        )


async def _warm_up_reuse(synapse: Synapse) -> None:
    """Load the embedder. That may need a download, so the server takes requests meanwhile."""
    with contextlib.suppress(SynapseError):
        await synapse.functions.search("status", limit=1)
        gc.freeze()


async def _offer_login(runtime: Runtime, url: str) -> None:
    if runtime.options.token or await runtime.tokens.list():
        return
    with contextlib.suppress(SynapseError):  # Another server, started at the same moment, has made it.
        secret = await runtime.tokens.create(_FIRST_TOKEN, "admin")
        print(f"Log in at {url}/login?token={secret}", flush=True)
        print(
            f"It is shown once. The token, named {_FIRST_TOKEN}, is also an admin's for the API.", flush=True
        )
