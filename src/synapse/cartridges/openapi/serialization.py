"""Write an operation's arguments as an HTTP request, by the spec's `style`, `explode` and `encoding` rules.

The styles follow OpenAPI 3.1.1, "Style Values", and RFC 6570.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from synapse.cartridges.openapi.operations import FORM, ApiParameter, Operation, RequestBody
from synapse.cartridges.openapi.schemas import merged, resolve
from synapse.errors import BadArguments

Escape = Callable[[str], str]
#: A multipart field, as httpx takes it: its name, and its file name, content and type.
Part = tuple[str, tuple[str | None, bytes, str | None]]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_SWAGGER_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_STYLE_KEYS = {"style", "explode", "allowReserved"}
#: What `allowReserved` lets through. `#`, `&`, `=`, `+` and brackets would change the query's meaning.
_RESERVED = ":/?@!$'()*,;"


@dataclass
class SerializedRequest:
    """A request relative to the base URL. `path` and the `name=value` pairs are already percent-encoded."""

    path: str
    query: list[str] = field(default_factory=list)
    cookies: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    #: httpx's `content`, `json` or `files`.
    body: dict[str, Any] = field(default_factory=dict)


def serialize(operation: Operation, arguments: Mapping[str, Any]) -> SerializedRequest:
    """Build the request for arguments named as in the operation's `input_schema`."""
    # Some specs tell the operations on one path apart by a fragment.
    request = SerializedRequest(operation.path.partition("#")[0])
    form: list[tuple[ApiParameter, Any]] = []
    for parameter in operation.parameters:
        value = arguments.get(parameter.argument)
        if value is not None and parameter.media_type:
            value = _as_media_type(parameter.media_type, value)
        if parameter.location == "path":
            request.path = request.path.replace(f"{{{parameter.name}}}", _path_segment(parameter, value))
        elif value is None:
            continue
        elif parameter.location == "query":
            request.query += _pairs(parameter.name, value, parameter.declared)
        elif parameter.location == "cookie":
            request.cookies += _pairs(parameter.name, value, parameter.declared)
        elif parameter.location == "header":
            request.headers[parameter.name] = _header(parameter, value)
        elif parameter.location == "formData":
            form.append((parameter, value))
    if form:
        _add_swagger_form(request, operation, form)
    elif operation.body and "body" in arguments:
        _add_body(request, operation, operation.body, arguments["body"])
    return request


def escape(text: str) -> str:
    """Percent-encode all but the unreserved characters. A space is `%20`."""
    return quote(text, safe="", errors="replace")


def _escape_allowing_reserved(text: str) -> str:
    return re.sub(r"%25(?=[0-9A-Fa-f]{2})", "%", quote(text, safe=_RESERVED, errors="replace"))


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else "" if value is None else _json(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _as_media_type(media_type: str, value: Any) -> str:
    return _json(value) if "json" in media_type.lower() else _text(value)


def _style(rules: Mapping[str, Any], default: str) -> tuple[str, bool]:
    """Return `style` and `explode`, translating Swagger 2's `collectionFormat`."""
    if rules.get("type") == "array" and "schema" not in rules:
        given = rules.get("collectionFormat", "csv")
        return _SWAGGER_STYLES.get(given, default), given == "multi"
    style = rules.get("style", default)
    return style, rules.get("explode", style == "form")


def _items(value: Any, explode: bool, escape: Escape) -> list[str]:
    """Flatten a value to escaped items. An object gives `k=v` items if exploded, and otherwise `k` and `v`."""
    if not isinstance(value, dict):
        return [escape(_text(item)) for item in (value if isinstance(value, list) else [value])]
    pairs = [(escape(str(key)), escape(_text(item))) for key, item in value.items() if item is not None]
    return ["=".join(pair) for pair in pairs] if explode else [part for pair in pairs for part in pair]


def _delimiter(style: str, escape: Escape) -> str:
    return escape(_DELIMITERS[style]) if style in _DELIMITERS else ","


def _fields(name: str, value: Any, rules: Mapping[str, Any], escape: Escape) -> Iterator[tuple[str, str]]:
    """Yield the names and escaped values of a parameter in a query, a cookie or a form."""
    style, explode = _style(rules, "form")
    if style == "deepObject" and isinstance(value, dict | list):
        # The standard leaves nesting open. Servers that use it, such as Stripe's, read `a[b][0]`.
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if item is not None:
                yield from _fields(f"{name}[{key}]", item, rules, escape)
    elif explode and isinstance(value, dict):
        for key, given in value.items():
            if given is not None:
                yield from ((str(key), item) for item in _items(_as_list(given), True, escape))
    elif explode:
        yield from ((name, item) for item in _items(value, True, escape))
    elif items := _items(value, False, escape):
        yield name, _delimiter(style, escape).join(items)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _pairs(name: str, value: Any, rules: Mapping[str, Any]) -> list[str]:
    escape_value = _escape_allowing_reserved if rules.get("allowReserved") else escape
    return [f"{escape(key)}={text}" for key, text in _fields(name, value, rules, escape_value)]


def _path_segment(parameter: ApiParameter, value: Any) -> str:
    style, explode = _style(parameter.declared, "simple")
    items = _items(value, explode, escape)
    if style == "matrix":
        fields = _fields(parameter.name, value, {"explode": explode}, escape)
        segment = "".join(f";{escape(key)}={text}".removesuffix("=") for key, text in fields)
    elif style == "label":
        segment = "." + ("." if explode else ",").join(items)
    else:
        segment = _delimiter(style, escape).join(items)
    # Some servers decode a slash before they route, so `..` is refused inside a value too.
    if value is None or not segment or {".", ".."} & set(re.split("%2F|%5C", segment)):
        raise BadArguments(f"{parameter.argument} goes in the URL's path, so it cannot be {value!r}.")
    return segment


def _header(parameter: ApiParameter, value: Any) -> str:
    style, explode = _style(parameter.declared, "simple")
    text = _delimiter(style, str).join(_items(value, explode, str))
    if not re.fullmatch(r"[\t -~]*", text) or text != text.strip():
        raise BadArguments(f"{parameter.name} goes in a header, so it must be one line of ASCII.")
    return text


def _add_swagger_form(
    request: SerializedRequest, operation: Operation, form: list[tuple[ApiParameter, Any]]
) -> None:
    has_file = any(parameter.declared.get("type") == "file" for parameter, _ in form)
    if has_file or (FORM not in operation.consumes and "multipart/form-data" in operation.consumes):
        request.body["files"] = [
            _part(name, text, None, is_file=parameter.declared.get("type") == "file")
            for parameter, value in form
            for name, text in _fields(parameter.name, value, parameter.declared, str)
        ]
    else:
        pairs = [pair for each, value in form for pair in _pairs(each.name, value, each.declared)]
        request.body["content"], request.headers["Content-Type"] = "&".join(pairs), FORM


def _add_body(request: SerializedRequest, operation: Operation, body: RequestBody, value: Any) -> None:
    if body.is_form and not isinstance(value, dict):
        raise BadArguments("body is sent as a form, so it must be an object.")
    if body.essence.startswith("multipart/"):
        request.body["files"] = list(_multipart(operation.spec, body, value))
        return
    if body.essence == FORM:
        text = "&".join(_urlencoded(operation.spec, body, value))
    elif body.essence.endswith(("ndjson", "jsonl")) and isinstance(value, list):
        text = "".join(f"{_json(item)}\n" for item in value)
    elif body.is_text or body.essence.endswith(("ndjson", "jsonl")):
        text = _text(value)
    else:
        text = _json(value)
    default = "application/octet-stream" if body.is_text else "application/json"
    request.headers["Content-Type"] = default if "*" in body.media_type else body.media_type
    request.body["content"] = text.encode(errors="replace")


def _urlencoded(spec: Mapping[str, Any], body: RequestBody, fields: Mapping[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        rules = resolve(spec, body.encoding.get(name))
        if value is None:
            continue
        if _STYLE_KEYS & rules.keys():
            yield from _pairs(name, value, rules)
        else:
            media_type = str(rules.get("contentType", ""))
            yield from _pairs(name, [_as_media_type(media_type, item) for item in _as_list(value)], {})


def _multipart(spec: Mapping[str, Any], body: RequestBody, fields: Mapping[str, Any]) -> Iterator[Part]:
    properties = merged(spec, body.schema)["properties"]
    for name, value in fields.items():
        rules = resolve(spec, body.encoding.get(name))
        schema = merged(spec, properties.get(name))
        schema = merged(spec, schema["items"]) if "items" in schema else schema
        is_file = schema.get("format") == "binary" or "contentMediaType" in schema
        if value is None:
            continue
        # OpenAPI 3.0 applies styles to URL-encoded forms only.
        if _STYLE_KEYS & rules.keys() and not is_file and not str(spec.get("openapi")).startswith("3.0"):
            yield from (_part(key, text, None) for key, text in _fields(name, value, rules, str))
            continue
        offered = str(rules.get("contentType") or schema.get("contentMediaType") or "").split(",")
        declared = next((kind.strip() for kind in offered if "*" not in kind), "")
        for item in _as_list(value):
            media_type = declared or ("application/json" if isinstance(item, dict | list) else "")
            text = _text(item) if is_file else _as_media_type(media_type, item)
            yield _part(name, text, media_type or None, is_file=is_file)


def _part(name: str, text: str, media_type: str | None, *, is_file: bool = False) -> Part:
    content = text.encode(errors="replace")
    if is_file:
        return name, (name, content, media_type or "application/octet-stream")
    return name, (None, content, media_type)
