"""Log the page in and out. The cookie names a login in the store, and never holds the token."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from synapse.core import Caller
from synapse.frontends.web.dependencies import COOKIE, check_token, runtime_of
from synapse.server.auth import LOGIN_SECONDS

router = APIRouter(tags=["login"])


async def _log_in(request: Request, response: Response, token: str) -> Caller:
    caller, tokens = await check_token(request, token), runtime_of(request).tokens
    await tokens.log_out(request.cookies.get(COOKIE))
    secure = request.url.scheme == "https"
    cookie = await tokens.log_in(token)
    response.set_cookie(COOKIE, cookie, LOGIN_SECONDS, httponly=True, samesite="strict", secure=secure)
    response.headers["Cache-Control"] = "no-store"
    return caller


@router.get("/login", status_code=303, response_class=RedirectResponse)
async def follow_login_link(request: Request, token: str = "") -> RedirectResponse:
    """Start a login, and go on to the page. If the token is refused, the page says so."""
    response = RedirectResponse("./", 303)
    try:
        await _log_in(request, response, token.strip())
    except HTTPException:
        return RedirectResponse("./?login=refused" if token else "./", 303)
    return response


@router.post("/login")
async def log_in(request: Request, response: Response, token: Annotated[str, Body(embed=True)]) -> Caller:
    """Start a login, which lasts 30 days."""
    return await _log_in(request, response, token.strip())


@router.post("/logout", status_code=204)
async def log_out(request: Request, response: Response) -> None:
    """End this login. The token stays valid until it is revoked."""
    await runtime_of(request).tokens.log_out(request.cookies.get(COOKIE))
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
