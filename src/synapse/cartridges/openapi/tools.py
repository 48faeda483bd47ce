"""A spec's operations as tools."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any
from urllib.parse import urljoin, urlsplit

from synapse.cartridges.openapi.auth import Authenticator
from synapse.cartridges.openapi.client import ApiClient
from synapse.cartridges.openapi.config import ServiceConfig
from synapse.cartridges.openapi.operations import Operation, operations
from synapse.cartridges.openapi.spec import parse_spec, read_spec, server_url
from synapse.core import Tool
from synapse.core.signatures import GivenSchema, Signature
from synapse.core.threads import in_thread
from synapse.errors import ConfigError
from synapse.policy.secrets import Secrets
from synapse.settings import Settings

_SPEC_SECONDS = 30
_LONGEST_TOOL_NAME = 64


class OperationTool(Tool):
    """A tool whose schema is built on first use: a spec may have a thousand, and a repeat needs one."""

    def __init__(self, api: ApiClient, operation: Operation, config: ServiceConfig) -> None:
        async def call(**arguments: Any) -> Any:
            return api.value(await api.call(operation, arguments))

        effect = "read" if operation.method in ("GET", "HEAD") else "write"
        super().__init__(call, f"{config.prefix}__{operation.name}", effect, config.role)  # type: ignore[arg-type]
        self._operation = operation
        self._supplied = api.supplied

    @cached_property
    def signature(self) -> Signature:
        try:
            about, schema = self._operation.description, self._operation.input_schema(self._supplied)
        except (AttributeError, TypeError):
            # One malformed operation must not take every other tool off the model's list.
            about, schema = "The spec describes this operation wrongly, so it may not work.", {}
        return GivenSchema(self.function, self.name, about, schema)


async def connect(
    config: ServiceConfig, settings: Settings, secrets: Secrets
) -> tuple[ApiClient, list[Tool]]:
    """Read the spec, and return the service's client and tools."""
    location = settings.expand(config.openapi, config.where)
    base_url = settings.expand(config.base_url, config.where)
    headers = config.filled_headers(settings)
    query = config.filled_query(settings)
    if location.startswith(("http://", "https://")):
        spec = await fetch_spec(config, settings, location)
        named = urljoin(location, server_url(spec) or "/")
        has_credentials = headers or query or config.token or config.credentials or config.client_id
        if not base_url and has_credentials and urlsplit(named)[:2] != urlsplit(location)[:2]:
            raise ConfigError(f'{config.where}: its spec names another server. Set "base_url" to allow it.')
    else:
        spec = await in_thread(read_spec, config.path(location))
        named = server_url(spec)
    if not (base_url or named).startswith(("http://", "https://")):
        raise ConfigError(f'{config.where} needs a "base_url" that starts with http:// or https://.')
    auth = Authenticator.from_config(config, settings, secrets, spec, base_url or named)
    api = ApiClient(config.prefix, base_url or named, headers, query, auth=auth, spec_servers=not base_url)
    chosen = [
        operation
        for operation in operations(spec, _LONGEST_TOOL_NAME - len(config.prefix) - len("__"))
        if _matches(operation, config.include or ["*"]) and not _matches(operation, config.exclude)
    ]
    if not chosen:
        raise ConfigError(f'{config.where} has no operations. Check its spec, "include" and "exclude".')
    return api, [OperationTool(api, operation, config) for operation in chosen]


def _matches(operation: Operation, patterns: Sequence[str]) -> bool:
    names = (operation.name, operation.path, f"{operation.method} {operation.path}")
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


async def fetch_spec(config: ServiceConfig, settings: Settings, url: str) -> dict[str, Any]:
    """Fetch a spec. The credentials are sent only if it is on the service's own server."""
    name, parts = config.prefix, urlsplit(url)
    headers: dict[str, str] = {}
    query: dict[str, str] = {}
    if parts[:2] == urlsplit(settings.expand(config.base_url, config.where) or url)[:2]:
        token = settings.expand(config.token, config.where).strip()
        bearer = {"Authorization": f"Bearer {token}"} if token.isascii() and token else {}
        headers, query = bearer | config.filled_headers(settings), config.filled_query(settings)
    server = ApiClient(f"The spec of {name}", parts._replace(path="", fragment="").geturl(), headers, query)
    try:
        async with asyncio.timeout(_SPEC_SECONDS):
            reply = server.check(await server.send("GET", parts.path))
    except TimeoutError:
        raise ConfigError(f"The spec of {name} did not arrive within {_SPEC_SECONDS} s.") from None
    finally:
        await server.close()
    return await in_thread(parse_spec, reply.text.removeprefix("\ufeff"), server.name)
