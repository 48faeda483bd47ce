"""Streams a run's events as server-sent events."""

from __future__ import annotations

import asyncio
import itertools
import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable

from fastapi import HTTPException, Request
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from synapse.core import Event, Result
from synapse.errors import SynapseError

MEDIA_TYPE = "text/event-stream"

_PING_SECONDS = 15
_RECHECK_SECONDS = 3


def wants_events(request: Request) -> bool:
    return MEDIA_TYPE in request.headers.get("accept", "")


def event_stream(events: AsyncIterable[Event] | Iterable[Event]) -> StreamingResponse:
    """Stream a run's events, each named for its type. A client resumes by sending an id as `Last-Event-ID`."""
    return _EventResponse(events)


class _EventResponse(StreamingResponse):
    def __init__(self, events: AsyncIterable[Event] | Iterable[Event]) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__((), media_type=MEDIA_TYPE, headers=headers)
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.body_iterator = _frames(self._events, scope["state"]["check_caller"])
        await super().__call__(scope, receive, send)


async def _frames(
    events: AsyncIterable[Event] | Iterable[Event], check_caller: Callable[[], Awaitable[object]]
) -> AsyncIterator[str]:
    if not isinstance(events, AsyncIterable):
        yield "".join(map(_frame, events))
        return
    ready: asyncio.Queue[str | None] = asyncio.Queue()
    run_id = ""

    async def pump() -> None:
        nonlocal run_id
        try:
            async for event in events:
                run_id = event.run_id
                ready.put_nowait(_frame(event))
        except SynapseError as error:
            ready.put_nowait(_frame(Result(status="error", error=str(error), run_id=run_id)))
        finally:
            pinging.cancel()
            ready.put_nowait(None)

    async def ping() -> None:
        for beat in itertools.count(1):
            await asyncio.sleep(_RECHECK_SECONDS)
            # Proxies close a silent connection. An empty frame only triggers another check of the caller's token.
            ready.put_nowait("" if beat * _RECHECK_SECONDS % _PING_SECONDS else ": still here\n\n")

    pumping, pinging = asyncio.create_task(pump()), asyncio.create_task(ping())
    try:
        frames: list[str | None] = []
        while None not in frames:
            # On a busy server, all that has piled up goes in one write.
            frames = [await ready.get(), *(ready.get_nowait() for _ in range(ready.qsize()))]
            try:
                await check_caller()
            except (HTTPException, SynapseError) as error:
                yield _frame(
                    Result(status="error", error=str(getattr(error, "detail", error)), run_id=run_id)
                )
                return
            if text := "".join(filter(None, frames)):
                yield text
        await pumping
    finally:
        pumping.cancel()
        pinging.cancel()


def _frame(event: Event) -> str:
    number = f"id: {event.seq}\n" if event.seq else ""
    return f"{number}event: {event.type}\ndata: {json.dumps(event.to_json())}\n\n"
