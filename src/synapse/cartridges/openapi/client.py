"""Calling an HTTP API."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx2

from synapse.cartridges.openapi.spec import FORM, MULTIPART, Operation, Parameter
from synapse.errors import BadArguments, ConfigError, ToolError, Unavailable

MAX_REPLY_BYTES = 64_000_000
_CONNECT_SECONDS = 10
_MAX_DETAIL = 600


@dataclass(frozen=True)
class Reply:
    """A reply of any status. `media_type` is the content type without its parameters."""

    status: int
    media_type: str
    content: bytes = field(repr=False)
    encoding: str = "utf-8"

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_json(self) -> bool:
        return self.media_type.endswith("json")

    @property
    def text(self) -> str:
        return self.content.decode(self.encoding, errors="replace")

    def json(self) -> Any:
        """The content as data, or `ToolError`."""
        try:
            return json.loads(self.content)
        except (ValueError, RecursionError):
            raise ToolError(f"The reply is not the JSON that it claims to be: {self.text[:200]}") from None

    def value(self) -> Any:
        """What a tool returns: JSON as data, text as text, and a description of anything else."""
        if not self.content:
            return {"status": self.status}
        if self.is_json:
            return self.json()
        if self.media_type.startswith("text/") or self.media_type.endswith(("xml", "yaml")):
            return self.text
        return {"status": self.status, "media_type": self.media_type, "bytes": len(self.content)}


class Api:
    """One service. Redirects are not followed, so its credentials go nowhere but to `base_url`."""

    def __init__(
        self,
        name: str,
        base_url: str,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        try:
            self._base = httpx2.URL(base_url)
        except httpx2.InvalidURL:
            self._base = httpx2.URL()
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise ConfigError(f"{name} needs a base URL that starts with http:// or https://.")
        self._headers = dict(headers or {})
        self._query = {**self._base.params, **(query or {})}
        self._client: httpx2.AsyncClient | None = None

    async def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        **body: Any,
    ) -> Reply:
        """One request under the base URL. `body` is httpx's `json`, `data`, `files` or `content`.

        Any status is returned. It has no time limit of its own once connected: the gate keeps the time.
        """
        if self._client is None:
            self._client = httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS))
        url = f"{str(self._base.copy_with(query=None)).rstrip('/')}/{path.lstrip('/')}"
        sent = httpx2.Headers({"Accept": "application/json, */*;q=0.5"})
        sent.update(headers or {})
        sent.update(self._headers)
        parameters = {**(query or {}), **self._query} or None
        try:
            async with self._client.stream(method, url, params=parameters, headers=sent, **body) as response:
                return await self._read(response)
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise Unavailable(f"{self.name} at {self._base.host} could not be reached: {cause}.") from None

    async def _read(self, response: httpx2.Response) -> Reply:
        content = bytearray()
        async for part in response.aiter_bytes():
            content += part
            if len(content) > MAX_REPLY_BYTES:
                raise ToolError(f"{self.name}'s reply is over {MAX_REPLY_BYTES:,} bytes. Ask for less.")
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        return Reply(response.status_code, media_type, bytes(content), response.encoding or "utf-8")

    async def call(self, operation: Operation, arguments: Mapping[str, Any]) -> Reply:
        """An operation, with arguments as its `input_schema` names them. Any status is returned."""
        path = operation.path
        places: dict[str, dict[str, Any]] = {"query": {}, "header": {}, "formData": {}}
        for parameter in operation.parameters:
            value = arguments.get(parameter.argument)
            if parameter.location == "path":
                path = path.replace(f"{{{parameter.name}}}", _segment(parameter, value))
            elif value is not None and parameter.location in places:
                places[parameter.location].update(_fields(parameter, value))
        headers = places["header"]
        for name, text in headers.items():
            if not text.isascii() or not text.isprintable() or text != text.strip():
                raise BadArguments(f"{name} goes in a header, so it must be one line of ASCII.")
        body = {"data": places["formData"]} if places["formData"] else {}
        if operation.body and "body" in arguments:
            body = _encoded(operation.body[0], arguments["body"], headers)
        return await self.send(operation.method, path, query=places["query"], headers=headers, **body)

    def check(self, reply: Reply) -> Reply:
        """The reply if it is a success, else the error that says whose fault it is."""
        if reply.ok:
            return reply
        name, status = self.name, reply.status
        if status < 400:
            raise Unavailable(f"{name} answered with a redirect ({status}). Check its base_url.")
        detail = " ".join(reply.text.split())[:_MAX_DETAIL]
        if status in (401, 403):
            raise Unavailable(
                f"{name} refused the credentials ({status}). Check its config. {detail}".strip()
            )
        kind = Unavailable if status in (408, 429) or status >= 500 else BadArguments
        raise kind(f"{name} answered {status}. {detail}".strip())

    async def close(self) -> None:
        """Closes its connections. It may be used again afterwards."""
        client, self._client = self._client, None
        if client:
            await client.aclose()


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _fields(parameter: Parameter, value: Any) -> dict[str, Any]:
    if isinstance(value, dict) and parameter.location == "query" and "content" not in parameter.declared:
        deep = parameter.declared.get("style") == "deepObject"
        return {f"{parameter.name}[{key}]" if deep else key: _text(item) for key, item in value.items()}
    if not isinstance(value, list):
        return {parameter.name: _text(value)}
    items = [_text(item) for item in value]
    return {parameter.name: items if parameter.separator is None else parameter.separator.join(items)}


def _segment(parameter: Parameter, value: Any) -> str:
    text = "" if value is None else ",".join(map(_text, value)) if isinstance(value, list) else _text(value)
    # Some servers decode a slash before they route, so `..` is refused inside a value too.
    if not text or {".", ".."} & set(text.replace("\\", "/").split("/")):
        raise BadArguments(f"{parameter.argument} goes in the URL's path, so it cannot be {text!r}.")
    return quote(text, safe=",", errors="replace")


def _encoded(media_type: str, value: Any, headers: dict[str, Any]) -> dict[str, Any]:
    if isinstance(value, dict) and media_type == FORM:
        return {
            "data": {k: list(map(_text, v)) if isinstance(v, list) else _text(v) for k, v in value.items()}
        }
    if isinstance(value, dict) and media_type == MULTIPART:
        return {"files": {key: (None, _text(item)) for key, item in value.items()}}
    if "*" not in media_type:
        headers["Content-Type"] = media_type
    return {"json": value} if "json" in media_type or "*" in media_type else {"content": _text(value)}
