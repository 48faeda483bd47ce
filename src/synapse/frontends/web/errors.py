"""Converts errors to HTTP replies. Each has the same body, whose `error` says what failed and what to do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from synapse import errors
from synapse.functions.editing import EditConflict
from synapse.runs.conversations import SessionBusy
from synapse.server.jobs import Conflict

_STATUSES: list[tuple[Any, int]] = [
    (errors.NotFound, 404),
    ((Conflict, EditConflict, SessionBusy), 409),
    (errors.Denied, 403),
    ((errors.StoreError, errors.Unavailable, errors.ConfigError, errors.ModelError), 503),
]


@dataclass(frozen=True)
class ErrorBody:
    """Why a request was not carried out."""

    error: str
    status: Literal["error"] = "error"


#: For the schema of every route.
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "The request is wrong or not allowed."},
    503: {"model": ErrorBody, "description": "The database or another service is down."},
}


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse(vars(ErrorBody(message.encode(errors="replace").decode())), status, headers)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(errors.SynapseError)
    async def ours(request: Request, error: errors.SynapseError) -> JSONResponse:
        status = next((status for kinds, status in _STATUSES if isinstance(error, kinds)), 400)
        message = request.app.state.runtime.synapse.secrets.mask(str(error))
        return problem(status, message, {"Retry-After": "5"} if status == 503 else None)

    @app.exception_handler(HTTPException)
    async def http(_request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, str(error.detail), error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes) and "json" not in request.headers.get("content-type", ""):
            return problem(415, "Send the body as JSON, with `Content-Type: application/json`.")
        faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5]]
        return problem(422, "; ".join(faults)[:2000] + ".")
