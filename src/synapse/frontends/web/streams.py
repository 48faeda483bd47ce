"""A run's events as server-sent events."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterable, AsyncIterator, Iterable

from fastapi import Request
from fastapi.responses import StreamingResponse

from synapse.core import Event, Result
from synapse.errors import SynapseError

MEDIA_TYPE = "text/event-stream"

_PING_SECONDS = 15


def wants_events(request: Request) -> bool:
    return MEDIA_TYPE in request.headers.get("accept", "")


def event_stream(events: AsyncIterable[Event] | Iterable[Event]) -> StreamingResponse:
    """Each event is named for its type. Its id is what `Last-Event-ID` takes to go on after it."""
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_frames(events), media_type=MEDIA_TYPE, headers=headers)


async def _frames(events: AsyncIterable[Event] | Iterable[Event]) -> AsyncIterator[str]:
    if not isinstance(events, AsyncIterable):
        yield "".join(map(_frame, events))
        return
    ready: asyncio.Queue[str | None] = asyncio.Queue()

    async def pump() -> None:
        run_id = ""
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
        while True:
            await asyncio.sleep(_PING_SECONDS)
            ready.put_nowait(": still here\n\n")  # Proxies close a silent connection.

    pumping, pinging = asyncio.create_task(pump()), asyncio.create_task(ping())
    try:
        frames: list[str | None] = []
        while None not in frames:
            # On a busy server, all that has piled up goes in one write.
            frames = [await ready.get(), *(ready.get_nowait() for _ in range(ready.qsize()))]
            yield "".join(filter(None, frames))
        await pumping
    finally:
        pumping.cancel()
        pinging.cancel()


def _frame(event: Event) -> str:
    number = f"id: {event.seq}\n" if event.seq else ""
    return f"{number}event: {event.type}\ndata: {json.dumps(event.to_json())}\n\n"
