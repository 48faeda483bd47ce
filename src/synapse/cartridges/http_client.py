"""The HTTP client that cartridges share. It limits a reply's size and turns each status into an error."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from synapse.errors import BadArguments, Unavailable

if TYPE_CHECKING:
    import httpx2

MAX_REPLY_BYTES = 64_000_000
_CONNECT_SECONDS = 10
_MAX_DETAIL_CHARS = 600
_MESSAGE_KEYS = ("errorMessage", "error", "message")


class RemoteService:
    """A service's name and the settings that its errors tell the user to check."""

    def __init__(
        self, name: str, url_setting: str, key_setting: str, credential: str = "credentials"
    ) -> None:
        self.name = name
        self.url_setting = url_setting
        self.key_setting = key_setting
        self._credential = credential

    def unreachable(self, cause: str) -> Unavailable:
        return Unavailable(f"{self.name} {cause}. Check that it is running, and {self.url_setting}.")

    def refused(self, status: int, detail: str = "") -> Unavailable:
        return Unavailable(
            f"{self.name} refused the {self._credential} ({status}). Check {self.key_setting}. {detail}".strip()
        )

    def misplaced(self, symptom: str) -> Unavailable:
        return Unavailable(
            f"{self.name} {symptom}. Check {self.url_setting}: it needs the right scheme, port and any URL base."
        )


@dataclass(frozen=True)
class HttpResponse:
    """A complete response of any status. `media_type` is the content type without its parameters."""

    status: int
    media_type: str
    content: bytes = field(repr=False)
    encoding: str = "utf-8"
    path: str = ""
    location: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_json(self) -> bool:
        return self.media_type.endswith("json")

    @property
    def text(self) -> str:
        return self.content.decode(self.encoding, errors="replace")


class HttpClient:
    """Calls one service. It follows no redirect, which could turn a POST into a GET or leak a key.

    With `own_routes`, Synapse's code chose the routes, so a 404 means a wrong address and not wrong arguments.
    """

    def __init__(
        self, service: RemoteService, *, timeout: float | None = 30, own_routes: bool = True
    ) -> None:
        self.service = service
        self._timeout = timeout
        self._own_routes = own_routes
        self._client: httpx2.AsyncClient | None = None

    async def fetch(
        self, method: str, url: str, *, query: Mapping[str, Any] | None = None, **options: Any
    ) -> HttpResponse:
        """Send a request and return the response, whatever its status. `options` are httpx's."""
        import httpx2

        if query:
            # Some servers refuse `+` for a space. A literal plus is already `%2B`.
            url += "?&"["?" in url] + str(httpx2.QueryParams(query)).replace("+", "%20")
        self._client = self._client or httpx2.AsyncClient(
            timeout=httpx2.Timeout(self._timeout, connect=_CONNECT_SECONDS)
        )
        content = bytearray()
        try:
            async with self._client.stream(method, url, **options) as reply:
                async for chunk in reply.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise BadArguments(
                            f"{self.service.name}'s reply is over the limit of {MAX_REPLY_BYTES:,} bytes. "
                            "Ask for less."
                        )
        except httpx2.TimeoutException:
            raise self.service.unreachable("did not answer in time") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error) or type(error).__name__
            raise self.service.unreachable(f"cannot be reached ({cause})") from None
        return HttpResponse(
            reply.status_code,
            reply.headers.get("content-type", "").partition(";")[0].strip().lower(),
            bytes(content),
            reply.encoding or "utf-8",
            reply.url.path,
            reply.headers.get("location", "").partition("?")[0][:200],
        )

    def check(self, response: HttpResponse) -> HttpResponse:
        """Return a successful response. Raise `BadArguments` or `Unavailable` for any other."""
        service, status = self.service, response.status
        if response.ok:
            return response
        if status < 400:
            raise service.misplaced(f"answered with a redirect to {response.location}")
        if status in (401, 403):
            raise service.refused(status, "" if self._own_routes else self._detail(response))
        if status in (404, 405) and self._own_routes:
            raise service.misplaced(f"does not know {response.path} ({status})")
        if status == 429:
            raise Unavailable(f"{service.name} limits requests (429). {self._detail(response)}".strip())
        if status == 408 or status >= 500:
            raise Unavailable(f"{service.name} is not working ({status}). {self._detail(response)}".strip())
        raise BadArguments(f"{service.name} refused the request ({status}). {self._detail(response)}".strip())

    def json(self, response: HttpResponse) -> Any:
        """Parse a response's body as JSON. An empty body gives None."""
        try:
            return json.loads(response.content or b"null")
        except (ValueError, RecursionError):
            raise self.service.misplaced("answered with something other than JSON") from None

    async def close(self) -> None:
        """Close the connections. The next request opens new ones."""
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _detail(self, response: HttpResponse) -> str:
        """Summarise an error's body. A proxy's HTML page adds nothing to the status."""
        text = "" if re.search(r"<html|<!doctype html", response.text[:500], re.IGNORECASE) else response.text
        if self._own_routes:
            with contextlib.suppress(ValueError, RecursionError, AttributeError):
                body = json.loads(text)
                text = " ".join(
                    str(next(filter(None, map(item.get, _MESSAGE_KEYS)), ""))
                    for item in (body if isinstance(body, list) else [body])
                )
        text = " ".join(text[:100_000].split())
        if len(text) <= _MAX_DETAIL_CHARS:
            return text
        # Cut between words, because part of an echoed secret would not be masked.
        return re.sub(r'[^\s",]*$', "…", text[:_MAX_DETAIL_CHARS], count=1)
