"""FastAPI dependencies that give a route the application, the runtime and the caller."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from synapse.app import Synapse
from synapse.core import Caller, Role
from synapse.server.runtime import Runtime

COOKIE = "synapse_token"

_bearer = HTTPBearer(auto_error=False, description="From `synapse token create`, or SYNAPSE_TOKEN.")


class RateLimit:
    """A token bucket for each key, which holds one minute's requests."""

    def __init__(self, per_minute: int) -> None:
        self._size = per_minute
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, key: str) -> None:
        """Counts a request, or refuses it with 429."""
        if not self._size:
            return
        now = time.monotonic()
        left, then = self._buckets.get(key, (self._size, now))
        left = min(self._size, left + (now - then) * self._size / 60)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._size)
            message = (
                f"The limit is {self._size} requests a minute (SYNAPSE_RATE_LIMIT). Try again in {wait} s."
            )
            raise HTTPException(429, message, {"Retry-After": str(wait)})
        self._buckets[key] = (left - 1, now)


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def check_token(request: Request, token: str | None) -> Caller:
    """Return a token's holder, or raise 401."""
    caller = await runtime_of(request).tokens.holder(token) if token else None
    if caller is None:
        fault = (
            "The token is wrong, revoked or has expired." if token else "Send `Authorization: Bearer TOKEN`."
        )
        raise HTTPException(401, f"{fault} `synapse token create` makes one.", {"WWW-Authenticate": "Bearer"})
    return caller


async def check_login(request: Request) -> Caller:
    """Return whose login the request's cookie names, or raise 401."""
    if not (cookie := request.cookies.get(COOKIE)):
        return await check_token(request, None)
    if caller := await runtime_of(request).tokens.logged_in(cookie):
        return caller
    raise HTTPException(401, "This login has ended. Log in again.", {"WWW-Authenticate": "Bearer"})


async def authenticate(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Caller:
    def check() -> Awaitable[Caller]:
        return check_token(request, bearer.credentials) if bearer else check_login(request)

    caller = await check()
    request.state.check_caller = check  # A stream checks again for as long as it is open.
    request.state.caller = caller.id
    if not caller.has("admin"):
        request.app.state.rate_limit.take(caller.id)
    return caller


# These are async because FastAPI would hand a plain function to a thread.
async def _runtime(request: Request) -> Runtime:
    return runtime_of(request)


async def _synapse(request: Request) -> Synapse:
    return runtime_of(request).synapse


App = Annotated[Synapse, Depends(_synapse)]
RuntimeDep = Annotated[Runtime, Depends(_runtime)]
CurrentCaller = Annotated[Caller, Depends(authenticate)]


async def _run_id(
    caller: CurrentCaller, idempotency_key: Annotated[str | None, Header(max_length=200)] = None
) -> str | None:
    return idempotency_key and hashlib.sha256(f"{caller.id}\n{idempotency_key}".encode()).hexdigest()[:20]


#: The id that an `Idempotency-Key` gives a run, so that a request sent twice names the same one.
KeyedRunId = Annotated[str | None, Depends(_run_id)]


def _at_least(role: Role) -> Callable[[Caller], Awaitable[Caller]]:
    async def check(caller: CurrentCaller) -> Caller:
        if not caller.has(role):
            raise HTTPException(403, f"This needs the {role} role, and you are a {caller.role}.")
        return caller

    return check


Moderator = Annotated[Caller, Depends(_at_least("moderator"))]
Admin = Annotated[Caller, Depends(_at_least("admin"))]
