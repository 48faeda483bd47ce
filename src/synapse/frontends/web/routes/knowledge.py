"""The knowledge base. An admin changes it; SYNAPSE_KNOWLEDGE_ROLE says who may read it."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import UploadFile

from synapse.core import Event
from synapse.core.threads import in_thread
from synapse.embeddings.settings import SearchSettings
from synapse.errors import RequestError, ToolError
from synapse.frontends.web.dependencies import Admin, App, CurrentCaller
from synapse.frontends.web.streams import MEDIA_TYPE, event_stream, wants_events
from synapse.knowledge.documents import Origin
from synapse.knowledge.ingest.ingestion import Progress, Report
from synapse.knowledge.ingest.listing import Problem
from synapse.knowledge.ingest.sources import Source, Upload
from synapse.knowledge.knowledge_base import (
    DEFAULT_COLLECTION,
    MAX_QUERY_CHARS,
    MAX_RESULTS,
    KnowledgeBase,
    Mode,
)

router = APIRouter(prefix="/knowledge", tags=["knowledge"])

MAX_UPLOADS = 1000

Name = Annotated[str | None, Query(max_length=2000)]


class NewSource(BaseModel):
    """What to ingest, beside any uploaded files."""

    model_config = ConfigDict(extra="forbid")

    source: str = Field("", max_length=2000, description="A public web page or git URL.")
    collection: str = Field(DEFAULT_COLLECTION, max_length=200)
    encoding: str = Field("utf-8", max_length=40, description="Of text files that are not UTF-8.")


@dataclass(frozen=True, kw_only=True)
class IngestProgress(Event):
    type = "ingest_progress"
    origin: str
    done: int
    total: int
    chunks: int
    #: Which of the request's sources this is, from 1, and how many it has.
    number: int
    sources: int


@dataclass(frozen=True, kw_only=True)
class Ingested(Event):
    type = "ingested"
    reports: list[dict[str, Any]]


async def _readable(synapse: App, caller: CurrentCaller) -> KnowledgeBase:
    role = synapse.settings.section(SearchSettings).role
    if not caller.has(role):
        raise HTTPException(403, f"This needs the {role} role, and you are a {caller.role}.")
    return synapse.knowledge


Knowledge = Annotated[KnowledgeBase, Depends(_readable)]


@router.get("")
async def list_origins(knowledge: Knowledge, collection: Name = None, origin: Name = None) -> list[Origin]:
    """What has been ingested or, with `origin`, each document in it."""
    return await knowledge.origins(collection or None, origin or None, texts=False)


@router.get("/search")
async def search(
    knowledge: Knowledge,
    q: Annotated[str, Query(min_length=1, max_length=MAX_QUERY_CHARS)],
    limit: Annotated[int, Query(ge=1, le=MAX_RESULTS)] = 5,
    collection: Name = None,
    mode: Mode = "hybrid",
) -> dict[str, Any]:
    """The best passages as `hits`, and `notes` of anything that the search had to do without."""
    found = await knowledge.search(q, limit, collection or None, mode=mode, texts=False)
    return {"hits": [hit.to_json() for hit in found.hits], "notes": found.notes}


@router.delete("")
async def remove(synapse: App, _: Admin, source: Name = None, collection: Name = None) -> dict[str, int]:
    """Drops an origin, a folder or a document; with only `collection`, all of that."""
    return {"removed": await synapse.knowledge.remove(source, collection)}


def _request_body() -> dict[str, Any]:
    fields = NewSource.model_json_schema()
    files = {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}}
    form = {"type": "object", "properties": {**fields["properties"], **files}}
    content = {"application/json": {"schema": fields}, "multipart/form-data": {"schema": form}}
    return {"requestBody": {"required": True, "content": content}}


# The body is read here, not by FastAPI, so that nothing is spooled to disk before the token is checked.
@router.post(
    "",
    response_model=list[Report],
    responses={200: {"content": {MEDIA_TYPE: {}}}},
    openapi_extra=_request_body(),
)
async def ingest(request: Request, synapse: App, _: Admin) -> Response:
    """Ingests uploaded files and ZIPs, or a URL, and gives a report for each.

    With `Accept: text/event-stream` it sends `ingest_progress` events and then `ingested`, which holds the
    reports. An ingest stops if that stream is closed, and the earlier version stays whole.
    """
    scratch = tempfile.TemporaryDirectory(prefix="synapse-upload-")
    try:
        wanted, sources = await _read_body(request, Path(scratch.name))
    except BaseException:
        await in_thread(scratch.cleanup)
        raise

    async def work(tell: Callable[[Event], None]) -> list[dict[str, Any]]:
        try:
            return [asdict(report) async for report in _ingest_each(synapse.knowledge, wanted, sources, tell)]
        finally:
            await in_thread(scratch.cleanup)

    async def events() -> AsyncIterator[Event]:
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.create_task(work(queue.put_nowait))
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            yield Ingested(reports=await task)
        finally:
            task.cancel()

    return event_stream(events()) if wants_events(request) else JSONResponse(await work(lambda _: None))


async def _read_body(request: Request, folder: Path) -> tuple[NewSource, list[Source]]:
    sources: list[Source] = []
    try:
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            async with request.form(max_files=MAX_UPLOADS) as form:
                wanted = NewSource(**{k: v for k, v in form.multi_items() if isinstance(v, str) and v})
                for number, (_, part) in enumerate(form.multi_items()):
                    if isinstance(part, UploadFile) and part.filename:
                        await in_thread(_save, part, folder / str(number))
                        sources.append(Upload(part.filename, folder / str(number)))
        else:
            wanted = NewSource.model_validate_json(await request.body())
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "The body"
        raise RequestError(f'{where}: {fault["msg"]}. Upload `files`, or send {{"source": URL}}.') from None
    if not (sources := sources + [wanted.source] * bool(wanted.source)):
        raise RequestError('There is nothing to ingest. Upload `files`, or send {"source": URL}.')
    return wanted, sources


def _save(part: UploadFile, file: Path) -> None:
    with file.open("wb") as copy:
        shutil.copyfileobj(part.file, copy)


async def _ingest_each(
    knowledge: KnowledgeBase, wanted: NewSource, sources: list[Source], tell: Callable[[Event], None]
) -> AsyncIterator[Report]:
    for number, source in enumerate(sources, 1):

        def progress(now: Progress, number: int = number) -> None:
            tell(IngestProgress(**vars(now), number=number, sources=len(sources)))

        try:
            yield await knowledge.ingest(
                source, wanted.collection, encoding=wanted.encoding, local=False, progress=progress
            )
        except (RequestError, ToolError) as error:
            if len(sources) == 1:
                raise
            name = source.name if isinstance(source, Upload) else "The URL"
            yield Report(
                name, wanted.collection, failed=[Problem(name, f"was not ingested: {error}".rstrip("."))]
            )
