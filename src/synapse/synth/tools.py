"""An OpenAPI service that a synth's outputs POST to."""

from __future__ import annotations

import fnmatch
import mimetypes
import os
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synapse import core
from synapse.core.threads import in_thread
from synapse.errors import ConfigError
from synapse.synth.object_store import ObjectStore

if TYPE_CHECKING:
    from synapse.cartridges.openapi.client import ApiClient


@dataclass(frozen=True)
class Tool:
    """A service. Passing one to a synth approves its calls; they are still audited.

    `api_spec` is the spec itself or its file. Its first server is used if there is no `api_endpoint`.
    """

    name: str
    api_endpoint: str = ""
    api_spec: Mapping[str, Any] | str | os.PathLike[str] | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def lacks(self, route: str) -> bool:
        """Whether the spec, if it is at hand, rules out a POST to the route."""
        paths = self.api_spec.get("paths") if isinstance(self.api_spec, Mapping) else None
        if not isinstance(paths, Mapping) or not paths:
            return False
        wanted = route.partition("?")[0].strip("/")
        posts = (str(path) for path, item in paths.items() if isinstance(item, Mapping) and "post" in item)
        return not any(fnmatch.fnmatchcase(wanted, re.sub(r"{.*?}", "*", path.strip("/"))) for path in posts)

    def connect(self) -> ApiClient:
        """A client of the service."""
        from synapse.cartridges.openapi.client import ApiClient
        from synapse.cartridges.openapi.spec import read_spec, server_url

        endpoint, spec = self.api_endpoint, self.api_spec
        if not endpoint and spec:
            endpoint = server_url(spec if isinstance(spec, Mapping) else read_spec(Path(spec)))
        return ApiClient(f"Tool {self.name}", endpoint, self.headers)


def tool_from(name: str, spec: str, folder: Path, base_url: str = "", **options: Any) -> Tool:
    """A tool from a spec's file or URL, or the service's own URL. It reads a file, and fetches nothing."""
    from synapse.cartridges.openapi.spec import read_spec, server_url

    if re.match(r"https?://", spec):
        # A service publishes its spec beside its routes, as FastAPI does.
        return Tool(name, base_url or re.sub(r"/[^/]*\.(json|ya?ml)(\?.*)?$", "", spec), **options)
    described = read_spec(folder / Path(spec).expanduser())
    endpoint = base_url or server_url(described)
    if "://" not in endpoint:
        raise ConfigError(
            f"{spec} names no server for tool {name}. Add `servers` to it, or give the service's URL instead."
        )
    return Tool(name, endpoint, described, **options)


def gated(tool: Tool, api: ApiClient, route: str, store: ObjectStore) -> core.Tool:
    """One route of a service as a tool for the gate: a write that does not ask."""

    async def post(**arguments: Any) -> Any:
        reply = await api.send("POST", route, json=arguments["body"])
        status = {"response_headers": {"status": reply.status, "success": reply.ok}}
        if reply.is_json and reply.content:
            data = api.json(reply)
            return {**data, **status} if isinstance(data, dict) else data
        if not api.check(reply).content:
            return status
        subtype = reply.media_type.partition("/")[2] or "octet-stream"
        ending = mimetypes.guess_extension(reply.media_type) or f".{re.sub(r'[^a-z0-9]', '', subtype)[:12]}"
        file_name = f"{uuid.uuid4().hex}{ending}"
        await in_thread(store.put, file_name, reply.content)
        return {"file_name": file_name, "mime_type": subtype, "url": store.url(file_name), **status}

    def word(text: str) -> str:
        return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")

    name = re.sub(r"^(?=\d)", "_", f"{word(tool.name)}__{word(route)}")[:64]
    return core.Tool(
        post,
        name,
        "write",
        role="requester",
        assess=lambda _context, _arguments: core.Assessment("write", asks=False),
        input_schema={"properties": {"body": {}}},
    )
