"""Call a synth's service through the OpenAPI cartridge's client."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Collection, Mapping
from dataclasses import fields as dataclass_fields
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urljoin, urlsplit

from synapse.cartridges.openapi.auth import Authenticator
from synapse.cartridges.openapi.client import ApiClient
from synapse.cartridges.openapi.config import ServiceConfig
from synapse.cartridges.openapi.routes import ApiRoute
from synapse.cartridges.openapi.schemas import listed, merged, resolve
from synapse.cartridges.openapi.spec import read_spec, server_url
from synapse.cartridges.openapi.tools import fetch_spec
from synapse.core.threads import in_thread
from synapse.policy.secrets import Secrets
from synapse.settings import Settings
from synapse.synth.definition import Output
from synapse.synth.tools import Tool, is_url

_MAX_SCHEMA_DEPTH = 4


class ServiceClient:
    """A tool's spec and connection. `load` must finish before the rest is used.

    An `offline` client only checks calls, so it needs no address.
    """

    def __init__(self, tool: Tool, settings: Settings, secrets: Secrets, *, offline: bool = False) -> None:
        self._offline = offline
        self._tool, self._settings, self._secrets = tool, settings, secrets
        credentials = {item.name: getattr(tool, item.name) for item in dataclass_fields(tool)[3:]}
        name = f"Tool {tool.name}"
        self._config = ServiceConfig(name, name, settings.cwd, "", tool.api_endpoint, **credentials)
        self._config.register_secrets(settings, secrets)
        self._loading = asyncio.Lock()
        self._routes: dict[tuple[Any, ...], ApiRoute] = {}
        self._api: ApiClient | None = None
        #: Empty for a service that was given only an address.
        self.spec: Mapping[str, Any] = {}

    @property
    def api(self) -> ApiClient:
        assert self._api
        return self._api

    @property
    def has_credentials(self) -> bool:
        """False for an offline client that was given none, though a run may be."""
        return not self._offline or bool(self.api.supplied)

    async def load(self) -> None:
        """Read or fetch the spec and build the client, unless that is done."""
        async with self._loading:
            if self._api:
                return
            config, settings, given = self._config, self._settings, self._tool.api_spec
            if is_url(given):
                spec: Mapping[str, Any] = await fetch_spec(config, settings, str(given))
                server = _server_beside(str(given), spec)
            else:
                is_file = given and not isinstance(given, Mapping)
                spec = await in_thread(read_spec, Path(str(given))) if is_file else given or {}  # type: ignore[assignment]
                server = server_url(spec)
            self.spec = spec if spec.get("paths") else {}
            base = config.base_url or server
            base = "http://unused.invalid" if self._offline and "://" not in base else base
            self._api = ApiClient(
                config.prefix,
                base,
                config.filled_headers(settings),
                config.filled_query(settings),
                auth=Authenticator.from_config(config, settings, self._secrets, spec, base),
                spec_servers=not config.base_url,
            )

    def route(self, output: Output) -> ApiRoute:
        """Return an output's operation, or raise `ConfigError`."""
        assert output.route
        key = (output.route, output.method, *output.input_name_map)
        if key not in self._routes:
            spec = self.spec or _implied_spec(output.route, output.method or "POST", output.input_name_map)
            self._routes[key] = ApiRoute.find(spec, output.route, output.method)
        return self._routes[key]

    async def close(self) -> None:
        if self._api:
            await self._api.close()


def _server_beside(location: str, spec: Mapping[str, Any]) -> str:
    """Return the server of a fetched spec. It is never on another host, which would be sent the credentials."""
    named = urljoin(location, server_url(spec))
    if server_url(spec) and urlsplit(named)[:2] == urlsplit(location)[:2]:
        return named
    return urljoin(location, ".")


def _implied_spec(route: str, method: str, names: Collection[str]) -> dict[str, Any]:
    """Describe a route that has no spec. Fields go in the path if it names them, else in the query or body."""
    path, _, query = route.strip().partition("?")
    has_body = method in ("POST", "PUT", "PATCH")
    in_query = {*parse_qs(query, keep_blank_values=True)}
    in_query |= set() if has_body else set(map(str, names)) - set(re.findall(r"\{([^{}]+)\}", path))
    operation: dict[str, Any] = {"parameters": [{"in": "query", "name": name} for name in sorted(in_query)]}
    if has_body:
        operation["requestBody"] = {"required": True, "content": {"application/json": {"schema": {}}}}
    return {"paths": {path: {method.lower(): operation}}}


def field_schemas(route: ApiRoute) -> dict[str, dict[str, Any]]:
    """Return the schema of each parameter and body property of an operation."""
    operation = route.operation
    found = dict(merged(operation.spec, operation.body.schema)["properties"]) if operation.body else {}
    found |= {name: each.schema for each in operation.parameters for name in (each.name, each.argument)}
    return {name: _inlined(operation.spec, schema, _MAX_SCHEMA_DEPTH) for name, schema in found.items()}


def reply_schema(route: ApiRoute) -> dict[str, Any]:
    """Return the schema of an operation's successful JSON reply, or an empty one if the spec has none."""
    spec = route.operation.spec
    responses = resolve(spec, route.operation.declared.get("responses"))
    successes = [resolve(spec, each) for status, each in responses.items() if str(status).startswith("2")]
    if len(successes) != 1:
        return {}
    content = resolve(spec, successes[0].get("content"))
    body = next((each for kind, each in content.items() if "json" in kind), successes[0])
    return _inlined(spec, resolve(spec, body).get("schema"), 0)


def _inlined(spec: Mapping[str, Any], node: Any, depth: int) -> dict[str, Any]:
    """Reduce a schema to its types, choices and properties, with references followed."""
    schema = merged(spec, node)
    found: dict[str, Any] = {key: schema[key] for key in ("type", "enum") if key in schema}
    if variants := listed(schema.get("anyOf") or schema.get("oneOf")):
        types = [merged(spec, each).get("type") for each in variants]
        return {"type": types} if all(isinstance(each, str) for each in types) else {}
    if schema["properties"] and depth < _MAX_SCHEMA_DEPTH and not schema.get("additionalProperties"):
        found["properties"] = {k: _inlined(spec, each, depth + 1) for k, each in schema["properties"].items()}
    return found
