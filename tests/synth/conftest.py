import contextlib
import runpy
import socket
import threading
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import APIKeyHeader
from pydantic import BaseModel

from synapse.synth import Tool
from tests.fakes.servers import eventually
from tests.needs import ROOT

FILE = bytes(range(256)) * 64


class Greeting(BaseModel):
    text: str


class Speech(BaseModel):
    input: str


class Page(BaseModel):
    url: str


@pytest.fixture
def service():
    """A real FastAPI service. `/api/slow` answers once `release` is set."""
    app, calls, release = FastAPI(), [], threading.Event()

    @app.post("/api/hello-world")
    def hello(body: Greeting):
        calls.append(("hello", body.text))
        return {"message": f"Hello, {body.text}!"}

    @app.post("/api/text-to-speech")
    def speak(body: Speech):
        calls.append(("speak", body.input))
        return Response(FILE, media_type="audio/mpeg")

    @app.post("/api/scrape")
    def scrape(body: Page):
        calls.append(("scrape", body.url))
        return {"markdown": "# Acme\nWe make anvils."}

    @app.post("/api/echo")
    def echo(body: dict, request: Request):
        calls.append(("echo", body))
        return {"got": body, "authorization": request.headers.get("authorization")}

    @app.post("/api/file")
    def file(body: dict):
        return Response(FILE, media_type=body.get("type", "image/png"))

    @app.post("/api/slow")
    def slow(body: dict):
        calls.append(("slow", body))
        release.wait(120)
        return {}

    @app.post("/api/refuse")
    def refuse():
        raise HTTPException(422, "No such animal.")

    @app.api_route("/api/items/{name}", methods=["GET"])
    @app.api_route("/api/items/{name}", methods=["DELETE"])
    def item(name: str, request: Request, limit: int = 0):
        return {"method": request.method, "name": name, "query": request.url.query}

    @app.get("/api/private")
    def private(key=Depends(APIKeyHeader(name="X-Key"))):  # noqa: B008
        return {"known": key == "a-long-service-key"}

    @app.post("/api/crash")
    def crash():
        return Response("Out of order", 500, media_type="text/plain")

    with serving(app) as url:

        def tool(name="svc", **options):
            return Tool(name=name, api_endpoint=url, api_spec=app.openapi(), **options)

        yield SimpleNamespace(url=url, calls=calls, release=release, tool=tool, file=FILE, app=app)
        release.set()


@contextlib.contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = server.force_exit = True
        thread.join(30)


@pytest.fixture
def desk():
    """The examples' help desk. It answers with each status in `faults` before it files a ticket.

    It calls each function in `before_reply` when a request has taken effect.
    """
    example = runpy.run_path(str(ROOT / "examples/synths/desk.py"))
    app, calls, faults, before_reply = example["app"], [], [], []

    @app.middleware("http")
    async def record(request, call_next):
        if request.url.path != "/openapi.json":
            calls.append(f"{request.method} {request.url.path}")
        if request.method == "POST" and faults:
            return JSONResponse({"detail": "Not now."}, faults.pop(0))
        reply = await call_next(request)
        for function in before_reply:
            function()
        return reply

    with serving(app) as url:
        spec = f"{url}/openapi.json"
        yield SimpleNamespace(
            spec=spec,
            calls=calls,
            faults=faults,
            before_reply=before_reply,
            tickets=example["tickets"],
            tool=Tool("desk", url, app.openapi()),
        )
