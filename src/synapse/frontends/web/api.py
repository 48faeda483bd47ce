"""The FastAPI application."""

from __future__ import annotations

import importlib
import pkgutil
import socket
from collections.abc import Iterable
from importlib.metadata import version

from fastapi import Depends, FastAPI

from synapse.frontends.web import health, login, page, routes
from synapse.frontends.web.dependencies import RateLimit, authenticate
from synapse.frontends.web.errors import RESPONSES, explain_errors
from synapse.frontends.web.middleware import Guard
from synapse.server.runtime import Runtime
from synapse.telemetry.metrics import ServerMetrics


def create_app(runtime: Runtime, hosts: Iterable[str] = (), *, only_operations: bool = False) -> FastAPI:
    """Build the API of a runtime. `hosts` are further names by which it is reached."""
    # FastAPI's own docs pages load scripts from another site.
    app = FastAPI(
        title="Synapse", version=version("synapse-agent"), docs_url=None, redoc_url=None, responses=RESPONSES
    )
    app.state.runtime = runtime
    app.state.metrics = metrics = ServerMetrics(runtime)
    app.state.rate_limit = RateLimit(runtime.options.rate_limit)
    names = [*runtime.options.allowed_hosts, *hosts]
    app.add_middleware(Guard, hosts=names, own_name=socket.gethostname(), count=metrics.count_request)
    explain_errors(app)
    app.include_router(health.router)
    if only_operations:
        return app
    for module in pkgutil.iter_modules(routes.__path__):
        router = importlib.import_module(f"{routes.__name__}.{module.name}").router
        app.include_router(router, prefix="/api", dependencies=[Depends(authenticate)])
    app.include_router(login.router)
    app.include_router(page.router)
    return app
