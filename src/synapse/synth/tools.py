"""The OpenAPI services that a synth calls."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from synapse.errors import ConfigError


@dataclass(frozen=True)
class Tool:
    """A service. Passing one to a synth approves its calls; they are still audited.

    `api_spec` is the spec itself, its file or its URL. Its first server is used if there is no `api_endpoint`.
    The other arguments are credentials, as for an OpenAPI cartridge.
    """

    name: str
    api_endpoint: str = ""
    api_spec: Mapping[str, Any] | str | os.PathLike[str] | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    _: KW_ONLY
    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: str = field(default="", repr=False)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    username: str = ""
    password: str = field(default="", repr=False)
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    token_url: str = ""
    scopes: Sequence[str] = ()


def is_url(location: object) -> bool:
    """Return whether a spec's location is an HTTP URL."""
    return isinstance(location, str) and location.startswith(("http://", "https://"))


def tool_from(name: str, spec: str, folder: Path, base_url: str = "", **credentials: Any) -> Tool:
    """Make a tool from a spec's file or URL, or the service's own URL. It reads a file, and fetches nothing."""
    from synapse.cartridges.openapi.spec import read_spec, server_url

    if not spec:
        return Tool(name, base_url, **credentials)
    if is_url(spec):
        is_spec = base_url or re.search(r"(\.json|\.ya?ml|/api-docs)(\?.*)?$", spec)
        return Tool(name, base_url, spec, **credentials) if is_spec else Tool(name, spec, **credentials)
    described = read_spec(folder / Path(spec).expanduser())
    return Tool(name, base_url or server_url(described), described, **credentials)


def require_server(tool: Tool) -> None:
    """Raise `ConfigError` unless a tool from `tool_from` has an address to call."""
    if "://" not in tool.api_endpoint and not is_url(tool.api_spec):
        raise ConfigError(
            f"The spec of tool {tool.name} names no server. Add `servers` to it, or give a base_url."
        )
