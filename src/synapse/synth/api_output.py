"""The `tool` operation with a `route`: one call to a service, through the gate."""

from __future__ import annotations

import contextlib
import mimetypes
import re
import uuid
from typing import Any

import httpx2

from synapse import core
from synapse.cartridges.http_client import HttpResponse
from synapse.core.registry import CORE
from synapse.core.threads import in_thread
from synapse.errors import ToolError, Unavailable
from synapse.synth import values
from synapse.synth.api_client import ServiceClient, field_schemas
from synapse.synth.output_context import OutputContext

_READS = ("GET", "HEAD")
_IDEMPOTENT = (*_READS, "PUT", "DELETE")
_MAX_REFUSAL_CHARS = 2000


def gate_tool(task: OutputContext, client: ServiceClient) -> core.Tool:
    """Wrap an output's operation as a tool that the gate audits, and that asks for no approval."""
    output = task.output

    async def assess(_context: core.Context, _arguments: dict[str, Any]) -> core.Assessment:
        await client.load()
        is_read = client.route(output).operation.method in _READS
        return core.Assessment("read" if is_read else "write", asks=False)

    async def call(**arguments: Any) -> Any:
        route, api = client.route(output), client.api
        fields, schemas = dict(arguments["body"]), field_schemas(route)
        for name, value in fields.items():
            if isinstance(value, str) and name in schemas:
                fields[name] = values.from_text(value, schemas[name])
        try:
            reply = await api.call(route.operation, route.arguments(fields, api.supplied))
        except Unavailable as error:
            lost = isinstance(error.__context__, httpx2.HTTPError)
            unsent = isinstance(error.__context__, httpx2.ConnectError | httpx2.ConnectTimeout)
            if lost and not unsent and route.operation.method not in _IDEMPOTENT:
                raise ToolError(f"{error} The request may have taken effect.") from None
            raise
        return await _value(task, client, reply)

    def word(text: str) -> str:
        return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")

    # The name is part of a step's key, which stored runs depend on.
    name = re.sub(r"^(?=\d)", "_", f"{word(output.argument)}__{word(output.route or '')}")[:64]
    schema: dict[str, Any] = {"properties": {"body": {}}}
    # As a core tool it is allowed however the run's tools are narrowed.
    return core.Tool(call, name, "write", "requester", assess, input_schema=schema, cartridge=CORE)


async def _value(task: OutputContext, client: ServiceClient, reply: HttpResponse) -> Any:
    """Convert a reply to the output's value, or raise `ToolError` for a refusal that the synth does not read."""
    api, reads_status = client.api, task.output.any_status
    headers = {"response_headers": {"status": reply.status, "success": reply.ok}}
    if not reply.ok:
        if not reads_status or (task.will_retry and (reply.status in (408, 429) or reply.status >= 500)):
            api.check(reply)
        data = reply.text[:_MAX_REFUSAL_CHARS]
        with contextlib.suppress(Unavailable):
            data = api.json(reply)
        return {**data, **headers} if isinstance(data, dict) else {"body": data, **headers}
    if not reply.content:
        return headers
    if reply.is_json:
        try:
            data = api.json(reply)
        except Unavailable as error:  # The call was accepted, so it must not be tried again.
            raise ToolError(str(error)) from None
        if isinstance(data, dict):
            return {**data, **headers}
        return {"body": data, **headers} if reads_status else data
    store, subtype = task.synth.store, reply.media_type.partition("/")[2] or "octet-stream"
    ending = mimetypes.guess_extension(reply.media_type) or f".{re.sub(r'[^a-z0-9]', '', subtype)[:12]}"
    file_name = f"{uuid.uuid4().hex}{ending}"
    try:
        await in_thread(store.put, file_name, reply.content)
    except Unavailable as error:
        raise ToolError(str(error)) from None
    return {"file_name": file_name, "mime_type": subtype, "url": store.url(file_name), **headers}
