"""Call the operations of one HTTP API."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

import httpx2

from synapse.cartridges.http_client import HttpClient, HttpResponse, RemoteService
from synapse.cartridges.openapi.operations import Operation
from synapse.cartridges.openapi.serialization import SerializedRequest, escape, serialize
from synapse.errors import ConfigError

if TYPE_CHECKING:
    from synapse.cartridges.openapi.auth import Authenticator


class ApiClient(HttpClient):
    """A service at a base URL, which alone receives its credentials. The gate limits each call's time.

    With `spec_servers`, an operation that names its own server is sent there.
    """

    def __init__(
        self,
        name: str,
        base_url: str,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
        *,
        auth: Authenticator | None = None,
        spec_servers: bool = False,
    ) -> None:
        super().__init__(RemoteService(name, "its base_url", "its config"), timeout=None, own_routes=False)
        self.name = name
        try:
            base = httpx2.URL(base_url)
        except httpx2.InvalidURL:
            base = httpx2.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise ConfigError(f"{name} needs a base URL that starts with http:// or https://.")
        self._base = str(base.copy_with(query=None, fragment=None)).rstrip("/")
        self._headers = dict(headers or {})
        self._query = {**base.params, **(query or {})}
        self._auth = auth
        self._spec_servers = spec_servers

    @property
    def supplied(self) -> frozenset[str]:
        """The lower-case names of the parameters that the config fills."""
        cookies = httpx2.Headers(self._headers).get("cookie", "").split(";")
        names = {*self._headers, *self._query, *(cookie.partition("=")[0].strip() for cookie in cookies)}
        return frozenset(map(str.lower, names | (self._auth.supplied if self._auth else set())))

    async def send(self, method: str, path: str, **body: Any) -> HttpResponse:
        """Send a request that no spec describes. `body` is httpx's `json`, `data`, `files` or `content`."""
        return await self._send(method, self._base, SerializedRequest(path, body=body))

    async def call(self, operation: Operation, arguments: Mapping[str, Any]) -> HttpResponse:
        """Call an operation with arguments named as in its `input_schema`. Any status is returned."""

        async def attempt() -> HttpResponse:
            request = serialize(operation, arguments)
            if self._auth:
                await self._auth.apply(operation, request)
            return await self._send(operation.method, server, request)

        server = self._server_of(operation)
        response = await attempt()
        if response.status == 401 and self._auth and self._auth.oauth:
            self._auth.oauth.expire()
            return await attempt()
        return response

    def value(self, response: HttpResponse) -> Any:
        """Convert a successful response to a tool's result: JSON as data, text as text, else a description."""
        if not self.check(response).content:
            return {"status": response.status}
        if response.is_json and not response.media_type.endswith("ndjson"):
            return self.json(response)
        if response.media_type.startswith("text/") or response.media_type.endswith(("xml", "yaml", "json")):
            return response.text
        return {"status": response.status, "media_type": response.media_type, "bytes": len(response.content)}

    def _server_of(self, operation: Operation) -> str:
        if not (self._spec_servers and operation.server):
            return self._base
        server = urljoin(f"{self._base}/", operation.server).rstrip("/")
        if urlsplit(server)[:2] != urlsplit(self._base)[:2]:
            raise ConfigError(
                f"{operation.method} {operation.path} is served by {server}, not by {self.name}'s base URL. "
                'Add a second cartridge with that "base_url".'
            )
        return server

    async def _send(self, method: str, server: str, request: SerializedRequest) -> HttpResponse:
        headers = httpx2.Headers({"Accept": "application/json, */*;q=0.5"})
        headers.update(request.headers)
        headers.update(self._headers)
        if request.cookies:
            headers["Cookie"] = "; ".join(filter(None, [headers.get("cookie"), *request.cookies]))
        path, _, written = request.path.partition("?")
        fixed = {escape(name): escape(value) for name, value in self._query.items()}
        pairs = [
            pair for pair in (*written.split("&"), *request.query) if pair.partition("=")[0] not in fixed
        ]
        query = "&".join(filter(None, [*pairs, *map("=".join, fixed.items())]))
        url = f"{server}/{path.lstrip('/')}" + f"?{query}" * bool(query)
        return await self.fetch(method, url, headers=headers, **request.body)
