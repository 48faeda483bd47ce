"""The operations of a spec, with their parameters and request bodies."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from synapse.cartridges.openapi.schemas import json_schema, listed, outline, resolve
from synapse.cartridges.openapi.spec import server_url

METHODS = ("get", "head", "post", "put", "patch", "delete")
FORM = "application/x-www-form-urlencoded"

_MAX_SUMMARY = 300
#: The client sets these itself, and the standard says to ignore parameters of these names.
_RESERVED_HEADERS = ("accept", "authorization", "content-type", "content-length", "host")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@dataclass(frozen=True)
class ApiParameter:
    """A value in the path, the query, a header, a cookie or a form. `argument` is its name in Python."""

    name: str
    argument: str
    location: str
    required: bool
    declared: Mapping[str, Any]

    @property
    def media_type(self) -> str:
        """The type in which the value is written, for a parameter that has `content` and no style."""
        return str(next(iter(self.declared.get("content") or [""])))

    @property
    def schema(self) -> Any:
        if self.media_type:
            return (self.declared["content"][self.media_type] or {}).get("schema", {})
        return self.declared.get("schema", self.declared)  # Swagger 2 has no separate schema.


@dataclass(frozen=True)
class RequestBody:
    """The one of an operation's request bodies that is sent."""

    media_type: str
    schema: Any
    required: bool
    #: How each property of a form is written.
    encoding: Mapping[str, Any]

    @property
    def essence(self) -> str:
        """The media type without its parameters, in lower case."""
        return _essence(self.media_type)

    @property
    def is_form(self) -> bool:
        return self.essence == FORM or self.essence.startswith("multipart/")

    @property
    def is_text(self) -> bool:
        """Whether the caller gives the body as text, as for XML or CSV."""
        return not (self.is_form or "json" in self.essence or self.essence in ("*/*", "application/*"))


@dataclass(frozen=True)
class Operation:
    """One method of one path. Its details are computed on first use, because a repeat needs only one."""

    name: str
    method: str
    path: str
    spec: Mapping[str, Any]
    declared: Mapping[str, Any]
    path_item: Mapping[str, Any]

    @property
    def server(self) -> str:
        """The server that the operation or its path names in place of the spec's, or ""."""
        servers = self.declared.get("servers") or self.path_item.get("servers")
        return server_url({**self.spec, "servers": servers}) if servers else ""

    @property
    def consumes(self) -> list[str]:
        """The media types of a Swagger 2 request body."""
        return list(map(str, listed(self.declared.get("consumes", self.spec.get("consumes")))))

    @cached_property
    def _declared_parameters(self) -> list[Mapping[str, Any]]:
        given = (*listed(self.path_item.get("parameters")), *listed(self.declared.get("parameters")))
        found = [resolve(self.spec, parameter) for parameter in given]
        merged = {(p["in"], str(p["name"])): p for p in found if "in" in p and "name" in p}
        for name in re.findall(r"\{([^{}]+)\}", self.path):
            merged.setdefault(("path", name), {"in": "path", "name": name})
        return list(merged.values())

    @cached_property
    def parameters(self) -> list[ApiParameter]:
        """Every parameter that a caller may give."""
        found = []
        taken = {"body"}
        # Cookies are named last, so that they never take the name of another parameter.
        for declared in sorted(self._declared_parameters, key=lambda each: each["in"] == "cookie"):
            name, location = str(declared["name"]), declared["in"]
            if location == "body" or (location == "header" and name.lower() in _RESERVED_HEADERS):
                continue
            required = location == "path" or declared.get("required") is True
            argument = _unique(_identifier(name), taken)
            found.append(ApiParameter(name, argument, location, required, declared))
        return found

    @cached_property
    def body(self) -> RequestBody | None:
        for declared in self._declared_parameters:
            if declared["in"] == "body":
                kind = _best_media_type(self.consumes or ["application/json"])
                return RequestBody(kind, declared.get("schema", {}), declared.get("required") is True, {})
        body = resolve(self.spec, self.declared.get("requestBody"))
        if not (content := body.get("content")):
            return None
        kind = _best_media_type(content)
        media = resolve(self.spec, content[kind])
        encoding = resolve(self.spec, media.get("encoding"))
        return RequestBody(kind, media.get("schema", {}), body.get("required") is True, encoding)

    def input_schema(self, supplied: frozenset[str] = frozenset()) -> dict[str, Any]:
        """Build the arguments' JSON Schema, without the parameters whose lower-case names are `supplied`."""
        properties, required = {}, []
        for parameter in self.parameters:
            if parameter.location != "path" and parameter.name.lower() in supplied:
                continue
            schema = json_schema(self.spec, parameter.schema)
            if about := parameter.declared.get("description"):
                schema["description"] = _shorten(about)
            properties[parameter.argument] = schema
            required += [parameter.argument] * parameter.required
        if self.body:
            text = {"type": "string", "description": f"The body as {self.body.essence} text."}
            properties["body"] = text if self.body.is_text else json_schema(self.spec, self.body.schema)
            required += ["body"] * self.body.required
        return {"properties": properties, "required": required, "additionalProperties": False}

    @property
    def description(self) -> str:
        """The operation's summary, its route and the keys of its reply."""
        about = _shorten(self.declared.get("summary") or self.declared.get("description") or "")
        text = f"{about} ({self.method} {self.path})" if about else f"{self.method} {self.path}"
        for status, declared in (self.declared.get("responses") or {}).items():
            if str(status).startswith("2"):
                reply = resolve(self.spec, declared)
                if content := reply.get("content"):
                    reply = content[_best_media_type(content)] or {}
                if "{" in (shape := outline(self.spec, reply.get("schema"))):
                    return f"{text}\nReturns {shape}"
        return text


def operations(spec: Mapping[str, Any], longest_name: int = 64) -> list[Operation]:
    """List the operations. Each gets a distinct name, made from its id or else its method and path."""
    found = []
    taken: set[str] = set()
    for path, item, method in _routes(spec):
        declared = resolve(spec, item[method])
        name = _snake(str(declared.get("operationId") or "")) or _route_name(method, path)
        if name in taken:
            name = _route_name(method, path)
        name = _unique(name[: longest_name - 3].rstrip("_") if len(name) > longest_name - 3 else name, taken)
        found.append(Operation(name, method.upper(), path, spec, declared, item))
    return found


def _routes(spec: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any], str]]:
    for path, declared in resolve(spec, spec["paths"]).items():
        item = resolve(spec, declared)
        for method in METHODS:
            if str(path).startswith("/") and isinstance(item.get(method), dict):
                yield path, item, method


def _route_name(method: str, path: str) -> str:
    """Name an operation after its route: `GET /api/v3/movie/{id}` is `get_movie_by_id`."""
    route = re.sub(r"^(/(api|rest|v?\d+(\.\d+)*)(?=/))+", "", path)
    return _snake(f"{method} {route.replace('{', 'by ')}")


def _snake(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", _WORD_BOUNDARY.sub("_", text).lower()).strip("_")


def _identifier(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_") or "value"
    if keyword.iskeyword(name):
        return f"{name}_"
    return f"_{name}" if name[0].isdigit() else name


def _unique(name: str, taken: set[str]) -> str:
    chosen, number = name, 1
    while chosen in taken:
        number += 1
        chosen = f"{name}_{number}"
    taken.add(chosen)
    return chosen


def _essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _best_media_type(offered: Iterable[str]) -> str:
    def preference(media_type: str) -> tuple[bool, ...]:
        kind = _essence(media_type)
        return kind != "application/json", "json" not in kind, kind != FORM, "multipart" not in kind

    return min(offered, key=preference)


def _shorten(text: Any) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= _MAX_SUMMARY else f"{line[:_MAX_SUMMARY].rpartition(' ')[0]}…"
