"""Health and metrics. They need no token, and show nothing of any request."""

from __future__ import annotations

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from synapse.frontends.web.dependencies import RuntimeDep

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def health(runtime: RuntimeDep) -> dict[str, str]:
    """200 while the database can be used, else 503."""
    await runtime.check_health()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> PlainTextResponse:
    """For Prometheus."""
    text = await request.app.state.metrics.render()
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
