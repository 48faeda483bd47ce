"""Logging the page in and out. The cookie holds the token, where no script can read it."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import RedirectResponse

from synapse.core import Caller
from synapse.frontends.web.dependencies import COOKIE, check_token

router = APIRouter(tags=["login"])

_COOKIE_SECONDS = 30 * 86400


async def _log_in(request: Request, response: Response, token: str) -> Caller:
    caller = await check_token(request, token)
    secure = request.url.scheme == "https"
    response.set_cookie(
        COOKIE, token.strip(), _COOKIE_SECONDS, httponly=True, samesite="strict", secure=secure
    )
    response.headers["Cache-Control"] = "no-store"
    return caller


@router.get("/login", status_code=303, response_class=RedirectResponse)
async def follow_login_link(request: Request, token: str) -> RedirectResponse:
    """Sets the cookie, and goes on to the page."""
    response = RedirectResponse("./", 303)
    await _log_in(request, response, token)
    return response


@router.post("/login")
async def log_in(request: Request, response: Response, token: Annotated[str, Body(embed=True)]) -> Caller:
    """Sets the cookie."""
    return await _log_in(request, response, token)


@router.post("/logout", status_code=204)
async def log_out(response: Response) -> None:
    """Removes the cookie. The token stays valid until it is revoked."""
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
