"""Read the fields of JSON, logfmt and access-log lines."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

LEVEL_KEYS = (
    *("level", "lvl", "severity", "levelname", "level_name", "loglevel", "log_level", "log.level", "@level"),
    *("@l", "severity_text", "severitytext", "@severity"),
)
#: The names under which loggers write a field, in lower case, by the name that the tools give it.
ALIASES = {
    "time": (
        *("time", "timestamp", "@timestamp", "ts", "@t", "t", "t.$date", "asctime", "datetime", "date"),
        *("__realtime_timestamp", "timemillis", "instant.epochsecond", "time_iso8601", "time_local"),
        *("start_time", "starttime", "startutc", "created", "record.time.repr"),
    ),
    "message": (
        "message",
        "msg",
        "@m",
        "@mt",
        "@message",
        "event",
        "body",
        "short_message",
        "fields.message",
    ),
    "error": ("error", "err", "error.message", "err.message"),
    "status": (
        *("status", "status_code", "statuscode", "response_code", "http.status_code", "res.statuscode"),
        *("http.response.status_code", "downstreamstatus", "httprequest.status"),
    ),
    "path": (
        *("path", "uri", "request_uri", "url", "request.uri", "url.path", "req.url", "requestpath"),
        *("http.path", "http.url", "httprequest.requesturl"),
    ),
    "method": (
        *("method", "request_method", "request.method", "req.method", "requestmethod"),
        *("http.method", "http.request.method", "httprequest.requestmethod"),
    ),
    "ip": ("ip", "remote_addr", "client_ip", "remote_ip", "request.remote_ip", "client.ip", "clienthost"),
    "program": ("program", "syslog_identifier", "logger", "logger_name", "service", "name"),
}

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_FLAT = rf'(?:[^"{{}}\[\]]++|{_STRING})'
_NESTED = rf"[{{\[](?:{_FLAT}|[{{\[]{_FLAT}*+[}}\]])*+[}}\]]"
#: The first level key of the outer object, with its value and the character after it.
JSON_LEVEL = re.compile(
    rf"\{{ *(?:{_STRING} *: *(?:{_STRING}|[\w.+-]++|{_NESTED}) *, *)*?"
    rf'(?:"(?i:{"|".join(map(re.escape, LEVEL_KEYS))})"|"PRIORITY"|"s"(?=: *"[A-Z]\d?"))'
    r' *: *(?:"(?P<name>[^"\\]{1,20})"|(?P<number>\d{1,3})[ ,}])',
    re.ASCII,
)
PAIR = re.compile(rf"(?<![\w.@-])([A-Za-z_@][\w.@-]*+)=({_STRING}|[^\s\"]*+)", re.ASCII)
ACCESS_REQUEST = re.compile(rf"(?P<request>{_STRING}) (?P<status>\d{{3}})(?: |$)", re.ASCII)
_ACCESS_REST = re.compile(rf"(?P<bytes>\d+|-)(?: (?P<referer>{_STRING}) (?P<agent>{_STRING}))?", re.ASCII)
_REQUEST_LINE = re.compile(r"(?P<method>[A-Z]+) (?P<path>[^ ?]+)\S* HTTP/\S+")
_DURATION = re.compile(r"(?<= )\d+\.\d{3,6}(?= |$)|(?<= )\d+ms(?= |$)")
_MAX_DEPTH = 6
_USUAL_REQUEST = (
    r'(?m)^(?:(?P<ip>[\da-f.:]+) - - \[\d\d/\w{3}/[\d:]{13} [+-]\d{4}\] "(?P<method>[A-Z]+) (?P<path>/[^ ?"\\\n]*+)'
    r'[^"\\\n]*+" (?P<status>\d{3}) )?.*'
)
ACCESS_COLUMNS = ("ip", "method", "path", "status")


def json_fields(text: str) -> dict[str, str] | None:
    """Return a JSON object's values as text, under dotted keys in lower case. None if it is not an object."""
    try:
        data = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return dict(_flatten(data, "", 0)) if isinstance(data, dict) else None


def _flatten(data: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for key, value in data.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _flatten(value, f"{prefix}{key.lower()}.", depth + 1)
        elif value is not None:
            yield prefix + key.lower(), value if isinstance(value, str) else json.dumps(value)


def logfmt_fields(text: str) -> dict[str, str]:
    """Return the `key=value` pairs in a text. Of two with one key, the first wins."""
    return {key.lower(): unquote(value) for key, value in reversed(PAIR.findall(text))}


def unquote(value: str) -> str:
    """Remove a logfmt value's quotes and the escapes of quotes inside it."""
    return value[1:-1].replace('\\"', '"') if value[:1] == '"' else value.rstrip(",;")


def access_fields(line: str, start: int, request_at: int) -> dict[str, str]:
    """Return the fields of a line in the common or combined log format, given where its request starts."""
    found = ACCESS_REQUEST.match(line, request_at)
    if found is None:
        return {}
    client = line[start : max(line.rfind("[", start, request_at), start)].split()
    words = found["request"][1:-1].split(" ")
    method, url = words[:2] if len(words) > 1 else ("-", "-")
    fields = {"status": found["status"], "method": method, "url": url, "path": url.partition("?")[0]}
    if len(client) >= 3:
        fields |= {"ip": client[-3], "user": client[-1]}
    if rest := _ACCESS_REST.match(line, found.end()):
        fields |= {key: unquote(value) for key, value in rest.groupdict().items() if value}
        if extra := line[rest.end() :]:
            duration = _DURATION.search(extra)
            fields = ({"duration": duration[0]} if duration else {}) | logfmt_fields(extra) | fields
    return fields


def access_column(text: str, name: str) -> list[str]:
    """Return one of `ACCESS_COLUMNS` for each line of an access log, or "" for a line that is at all unusual."""
    return re.findall(re.sub(rf"\?P<(?!{name}>)\w+>", "?:", _USUAL_REQUEST), text, re.ASCII)


def lookup(fields: Mapping[str, str], name: str) -> str | None:
    """Return a field by its own name, or by any name that loggers use for it."""
    for key in ALIASES.get(name, (name,)):
        if (value := fields.get(key)) is not None:
            return value.partition("?")[0] if name == "path" else value
    if name in ("method", "path") and (request := _REQUEST_LINE.fullmatch(fields.get("request", ""))):
        return request[name]
    return None
