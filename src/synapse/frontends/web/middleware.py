"""Middleware that checks each request's Host, Origin, size and encoding, and logs and counts it."""

from __future__ import annotations

import ipaddress
import json
import logging
import re
import time
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Any, NoReturn
from urllib.parse import unquote, urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from synapse.frontends.web.errors import problem

log = logging.getLogger("synapse.http")

MAX_BODY_MB = 8
MAX_UPLOAD_MB = 32
MAX_NESTING = 64

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_HEADERS = {
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"x-frame-options": b"DENY",
}


class Guard:
    """Checks each request. `hosts` are the server's allowed names or globs, and `count` is called for each reply."""

    def __init__(
        self, app: ASGIApp, hosts: Iterable[str], own_name: str, count: Callable[[str, int], None]
    ) -> None:
        self._app = app
        self._hosts = [_name(host) or host for host in hosts]
        self._own_names = ("localhost", own_name.lower())
        self._count = count

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                given = list(message.get("headers", ()))
                message["headers"] = given + [pair for pair in _HEADERS.items() if pair[0] not in dict(given)]
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._check_address(scope, headers)
            await self._app(scope, _checked(receive, scope, headers), reply)
        except HTTPException as error:
            await problem(error.status_code, error.detail)(scope, receive, reply)
        except Exception:
            log.exception("%s %s failed.", scope["method"], scope["path"])
            if not status:
                await problem(500, "The server failed. Its log has the traceback.")(scope, receive, reply)
        finally:
            self._count(scope["method"], status)
            # The query is left out: a login link has a token there.
            fields = {"status": status, "ms": round((time.perf_counter() - started) * 1000, 1)}
            fields["caller"] = scope.get("state", {}).get("caller")
            level = logging.DEBUG if scope["method"] == "GET" and status < 400 else logging.INFO
            log.log(level, "%s %r %d", scope["method"], scope["path"], status, extra={"fields": fields})

    def _check_address(self, scope: Scope, headers: Headers) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # DNS rebinding can point another site's name at this machine, but cannot make a browser send an IP
        # address.
        if not self._known(_name(host)):
            raise HTTPException(400, f"This server is not {host[:200]!r}. Add it to SYNAPSE_ALLOWED_HOSTS.")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            # Behind a proxy that rewrites Host, the page's origin is one of the names that were listed.
            proxied = _name(origin) in self._hosts and _name(origin) != _name(host)
            if not proxied:
                raise HTTPException(403, f"Requests from pages on {origin[:200]!r} are refused.")
        if _UNSTORABLE.search(scope["path"] + unquote(scope["query_string"].decode("latin-1"))):
            raise HTTPException(400, "The address holds a NUL character.")

    def _known(self, name: str) -> bool:
        if name in self._own_names or any(fnmatchcase(name, pattern) for pattern in self._hosts):
            return True
        try:
            return bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _name(address: str) -> str:
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _checked(receive: Receive, scope: Scope, headers: Headers) -> Receive:
    """Wrap `receive` to refuse a body that is too large, or JSON that could not be stored."""
    megabytes = MAX_UPLOAD_MB if scope["path"].startswith("/api/knowledge") else MAX_BODY_MB
    is_json = "json" in headers.get("content-type", "json").partition(";")[0].lower()
    parts: list[bytes] = []
    size = 0

    def check_size(count: int) -> None:
        if count > megabytes * 2**20:
            raise HTTPException(413, f"The body is larger than the limit of {megabytes} MB.")

    async def checked() -> Message:
        nonlocal size
        message = await receive()
        if message["type"] == "http.request":
            size += len(message.get("body", b""))
            check_size(size)
            if is_json and size:
                parts.append(message.get("body", b""))
                if not message.get("more_body"):
                    _check_json(b"".join(parts))
        return message

    check_size(int(headers.get("content-length") or 0))
    return checked


def _check_json(body: bytes) -> None:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a number")

    try:
        level: list[Any] = [json.loads(body, parse_constant=refuse)]
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None
    except RecursionError:
        level = []
    for _ in range(MAX_NESTING if level else 0):
        if any(isinstance(item, str) and _UNSTORABLE.search(item) for item in level):
            raise HTTPException(400, "The body holds a NUL character or half of a surrogate pair.")
        nests = [item for item in level if isinstance(item, dict | list)]
        if not nests:
            return
        level = [
            item for nest in nests for item in ([*nest, *nest.values()] if isinstance(nest, dict) else nest)
        ]
    raise HTTPException(400, f"The body is nested deeper than the limit of {MAX_NESTING}.")
