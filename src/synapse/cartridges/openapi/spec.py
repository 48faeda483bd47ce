"""Reading an OpenAPI 3 or Swagger 2 spec into operations."""

from __future__ import annotations

import json
import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from synapse.cartridges.openapi.schemas import json_schema, listed, outline, resolve
from synapse.errors import ConfigError
from synapse.settings.files import read_text

MAX_SPEC_BYTES = 50_000_000
METHODS = ("get", "head", "post", "put", "patch", "delete")
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_MAX_YAML_DEPTH = 200
_MAX_SUMMARY = 300
#: The client sets these itself, and the standard says to ignore parameters of these names.
_RESERVED_HEADERS = ("accept", "authorization", "content-type", "content-length", "host")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def read_spec(path: Path) -> dict[str, Any]:
    """A spec from a JSON or YAML file. It blocks."""
    return parse_spec(read_text(path, MAX_SPEC_BYTES), str(path))


def parse_spec(text: str, where: str) -> dict[str, Any]:
    """A spec from JSON or YAML text. `where` names it in errors."""
    try:
        spec = json.loads(text) if text.lstrip().startswith("{") else _parse_yaml(text)
    except RecursionError:
        raise ConfigError(f"{where} is nested too deeply.") from None
    except ValueError as error:
        raise ConfigError(f"{where} is not valid JSON or YAML: {' '.join(str(error).split())}") from None
    if not isinstance(spec, dict) or not isinstance(spec.get("paths"), dict):
        raise ConfigError(f'{where} is not an OpenAPI spec: it has no "paths".')
    return spec


def _parse_yaml(text: str) -> Any:
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """OpenAPI is YAML 1.2, in which `on`, `no` and `2024-01-01` are text."""

    def boolean(_loader: Any, node: Any) -> Any:
        return {"true": True, "false": False}.get(node.value.lower(), node.value)

    Loader.add_constructor("tag:yaml.org,2002:bool", boolean)
    for tag in ("timestamp", "value"):
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _loader, node: node.value)
    try:
        # The C loader recurses without a limit, so the depth is checked first.
        depth = 0
        for event in yaml.parse(text, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:
                raise RecursionError
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>",', "at")) from None


def server_url(spec: Mapping[str, Any]) -> str:
    """The spec's first server, which may be relative, or ""."""
    if spec.get("host"):
        return f"{(listed(spec.get('schemes')) or ['https'])[0]}://{spec['host']}{spec.get('basePath', '')}"
    server = resolve(spec, next(iter(listed(spec.get("servers"))), None))
    url = str(server.get("url", spec.get("basePath", "")))
    for name, variable in resolve(spec, server.get("variables")).items():
        url = url.replace(f"{{{name}}}", str(resolve(spec, variable).get("default", "")))
    return url


@dataclass(frozen=True)
class Parameter:
    """A value in the path, query, a header or a form. `argument` is its name in Python."""

    name: str
    argument: str
    location: str
    required: bool
    #: Joins a list's items. None repeats the parameter for each item.
    separator: str | None
    declared: Mapping[str, Any]


@dataclass(frozen=True)
class Operation:
    """One method of one path. Its details are worked out on first use, as a repeat needs only one."""

    name: str
    method: str
    path: str
    spec: Mapping[str, Any]
    declared: Mapping[str, Any]
    inherited: list[Any]

    @cached_property
    def _declared_parameters(self) -> list[Mapping[str, Any]]:
        found = [resolve(self.spec, p) for p in (*self.inherited, *listed(self.declared.get("parameters")))]
        merged = {(p["in"], str(p["name"])): p for p in found if "in" in p and "name" in p}
        for name in re.findall(r"\{([^{}]+)\}", self.path):
            merged.setdefault(("path", name), {"in": "path", "name": name})
        return list(merged.values())

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Every parameter that a caller may give."""
        found = []
        taken = {"body"}
        for declared in self._declared_parameters:
            name, location = str(declared["name"]), declared["in"]
            if location in ("body", "cookie") or (location == "header" and name.lower() in _RESERVED_HEADERS):
                continue
            required = location == "path" or declared.get("required") is True
            argument = _unique(_identifier(name), taken)
            found.append(Parameter(name, argument, location, required, _separator(declared), declared))
        return found

    @cached_property
    def body(self) -> tuple[str, Any, bool] | None:
        """The request body's media type, its schema, and whether it is required."""
        for declared in self._declared_parameters:
            if declared["in"] == "body":
                return "application/json", declared.get("schema", {}), declared.get("required") is True
        body = resolve(self.spec, self.declared.get("requestBody"))
        if not (content := body.get("content")):
            return None
        kind = _best_media_type(content)
        return kind, (content[kind] or {}).get("schema", {}), body.get("required") is True

    def input_schema(self, supplied: frozenset[str] = frozenset()) -> dict[str, Any]:
        """The arguments' JSON Schema, less the headers and query parameters (lower case) in `supplied`."""
        properties, required = {}, []
        for parameter in self.parameters:
            if parameter.location != "path" and parameter.name.lower() in supplied:
                continue
            declared = parameter.declared
            schema = json_schema(self.spec, declared.get("schema", declared))
            if about := declared.get("description"):
                schema["description"] = _shorten(about)
            properties[parameter.argument] = schema
            required += [parameter.argument] * parameter.required
        if self.body:
            properties["body"] = json_schema(self.spec, self.body[1])
            required += ["body"] * self.body[2]
        return {"properties": properties, "required": required, "additionalProperties": False}

    @property
    def description(self) -> str:
        """What it does, its route and the keys of its reply."""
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
    """Every operation, each with a distinct name: its id, else its method and path."""
    found = []
    taken: set[str] = set()
    for path, item, method in _routes(spec):
        declared = item[method]
        name = _snake(str(declared.get("operationId") or "")) or _route_name(method, path)
        if name in taken:
            name = _route_name(method, path)
        name = _unique(name[: longest_name - 3].rstrip("_") if len(name) > longest_name - 3 else name, taken)
        found.append(Operation(name, method.upper(), path, spec, declared, listed(item.get("parameters"))))
    return found


def _routes(spec: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any], str]]:
    for path, declared in spec["paths"].items():
        item = resolve(spec, declared)
        for method in METHODS:
            if str(path).startswith("/") and isinstance(item.get(method), dict):
                yield path, item, method


def _route_name(method: str, path: str) -> str:
    """`GET /api/v3/movie/{id}` is `get_movie_by_id`."""
    route = re.sub(r"^(/(api|rest|v?\d+(\.\d+)*)(?=/))+", "", path)
    return _snake(f"{method} {route.replace('{', 'by ')}")


def _snake(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", _HUMP.sub("_", text).lower()).strip("_")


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


def _separator(declared: Mapping[str, Any]) -> str | None:
    if "schema" not in declared and declared.get("type") == "array":  # Swagger 2.
        return {"multi": None, "ssv": " ", "tsv": "\t", "pipes": "|"}.get(
            declared.get("collectionFormat", ""), ","
        )
    style = declared.get("style", "form" if declared["in"] in ("query", "formData") else "simple")
    if style != "simple" and declared.get("explode", style == "form"):
        return None
    return {"spaceDelimited": " ", "pipeDelimited": "|"}.get(style, ",")


def _best_media_type(content: Mapping[str, Any]) -> str:
    return min(content, key=lambda kind: (kind != "application/json", "json" not in kind, kind != FORM))


def _shorten(text: Any) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= _MAX_SUMMARY else f"{line[:_MAX_SUMMARY].rpartition(' ')[0]}…"
