"""The web terminal: its files, and the few routes that only it uses."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import psutil
from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from pydantic import BaseModel
from starlette.staticfiles import StaticFiles

from synapse.app import Synapse
from synapse.core import Caller
from synapse.core.threads import in_thread
from synapse.errors import SynapseError
from synapse.frontends.web import markup
from synapse.frontends.web.dependencies import COOKIE, RateLimit, RuntimeDep, check_login
from synapse.models import gguf
from synapse.models.settings import ModelSettings

router = APIRouter(include_in_schema=False)

MAX_PIECES = 100
MAX_RENDERED_CHARS = 2_000_000
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types markup"
)

_FILES = StaticFiles(directory=Path(__file__).parent / "static")
# Separate from the API's rate limit, because a streaming reply is rendered several times a second.
_RATE_LIMIT = RateLimit(1200)


class Piece(BaseModel):
    """Code in a language, or with none, Markdown."""

    text: str
    language: str | None = None


@dataclass(frozen=True)
class Greeting:
    """Who is logged in. The other fields are empty for anyone who is not."""

    caller: Caller | None = None
    host: str = ""
    version: str = ""
    #: The main model's name, or None if there is none.
    model: str | None = None


@dataclass(frozen=True)
class Vitals:
    """The server's machine. `cpu`, `memory` and `disk` are percentages."""

    cpu: float
    cores: int
    load: float
    memory: float
    memory_free: int
    disk: float
    disk_free: int
    uptime: float


@dataclass(frozen=True)
class Pulse:
    """`vitals` are for admins only. `waiting` has the run of each pending approval that the caller may see."""

    vitals: Vitals | None
    waiting: list[str]


async def _viewer(request: Request) -> Caller:
    caller = await check_login(request)
    if not caller.has("admin"):
        _RATE_LIMIT.take(caller.id)
    return caller


Viewer = Annotated[Caller, Depends(_viewer)]


@router.get("/")
async def page(request: Request) -> Response:
    return await static_file("index.html", request)


@router.get("/static/{path:path}")
async def static_file(path: str, request: Request) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update({"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"})
    return response


@router.get("/terminal/greeting")
async def greeting(request: Request, response: Response, runtime: RuntimeDep) -> Greeting:
    """Who is logged in. Nobody is an answer, not an error."""
    response.headers["Cache-Control"] = "no-store"
    caller = await runtime.tokens.logged_in(request.cookies.get(COOKIE))
    if caller is None:
        return Greeting()
    synapse = runtime.synapse
    return Greeting(caller, synapse.settings.host, request.app.version, await in_thread(_model_name, synapse))


@router.get("/terminal/pulse")
async def pulse(runtime: RuntimeDep, caller: Viewer) -> Pulse:
    vitals = await in_thread(_measure) if caller.has("admin") else None
    return Pulse(
        vitals, [approval.run_id for approval in await runtime.approvals.pending(caller, limit=1000)]
    )


@router.post("/terminal/render")
async def render(pieces: Annotated[list[Piece], Body(max_length=MAX_PIECES)], _: Viewer) -> list[str]:
    """The HTML of each piece."""
    if sum(len(piece.text) for piece in pieces) > MAX_RENDERED_CHARS:
        raise HTTPException(413, f"The limit is {MAX_RENDERED_CHARS:,} characters at a time.")
    return await in_thread(lambda: list(map(_html, pieces)))


def _model_name(synapse: Synapse) -> str | None:
    """Read the model's name from the settings. Opening the model could wait for a server or a download."""
    settings = synapse.settings
    try:
        model = synapse.models.targets.resolve()
        model.check()
        is_usable = (
            model.provider.name != "local"
            or settings.section(ModelSettings).download
            or gguf.on_disk(model.model, settings.cwd)
        )
    except SynapseError:
        return None
    return (model.model or model.provider.title) if is_usable else None


def _html(piece: Piece) -> str:
    return markup.markdown(piece.text) if piece.language is None else markup.code(piece.text, piece.language)


def _measure() -> Vitals:
    memory, disk = psutil.virtual_memory(), psutil.disk_usage("/")
    return Vitals(
        cpu=psutil.cpu_percent(0.2),
        cores=os.cpu_count() or 1,
        load=os.getloadavg()[0],
        memory=memory.percent,
        memory_free=memory.available,
        disk=disk.percent,
        disk_free=disk.free,
        uptime=time.time() - psutil.boot_time(),
    )
