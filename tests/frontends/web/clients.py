"""Clients of an API that runs in the test's own process."""

import contextlib

import httpx2

from synapse import Synapse
from synapse.frontends.web.api import create_app
from synapse.server.runtime import Runtime


@contextlib.asynccontextmanager
async def serving(*cartridges):
    """Start a worker with these cartridges, and yield a function that makes a client with a new token."""
    async with (
        Synapse(cartridges, builtins=False) as synapse,
        Runtime(synapse) as runtime,
        contextlib.AsyncExitStack() as stack,
    ):
        transport = httpx2.ASGITransport(create_app(runtime))

        async def client(role, name=None):
            headers = (
                {"Authorization": f"Bearer {await runtime.tokens.create(name or role, role)}"} if role else {}
            )
            opened = httpx2.AsyncClient(
                transport=transport, base_url="http://localhost:8000", headers=headers
            )
            opened.runtime = runtime
            return await stack.enter_async_context(opened)

        yield client


async def ask(client, request, **fields):
    """Return the result of a request."""
    return (await client.post("/api/ask", json={"request": request, **fields})).json()
