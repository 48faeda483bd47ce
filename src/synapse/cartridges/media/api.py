"""A media service's address, and JSON calls to it whose errors name the setting to check."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

from annotated_types import Interval

from synapse.errors import BadArguments, ConfigError, ToolError, Unavailable

if TYPE_CHECKING:
    import httpx2

TIMEOUT_SECONDS = 25

#: How many items a listing returns.
Limit = Annotated[int, Interval(ge=1, le=200)]

#: What people paste along with the address: the API's own path, or Plex's web page.
_PASTED = re.compile(r"(/api(/v3)?|/web(/index\.html)?)?/*$", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    """The settings of one service. They are checked on use, so that a wrong one stops nothing else."""

    name: str
    given_url: str | None
    given_key: str | None = field(repr=False)

    @property
    def configured(self) -> bool:
        return bool(self.given_url or self.given_key)

    @property
    def url_setting(self) -> str:
        return f"{self.name.upper()}_BASE_URL"

    @property
    def key_setting(self) -> str:
        return "PLEX_TOKEN" if self.name == "Plex" else f"{self.name.upper()}_API_KEY"

    @property
    def url(self) -> str:
        """The base, with no slash at its end."""
        text = self.given_url or ""
        try:
            parts = urlsplit(text if "://" in text else f"http://{text}")
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not re.fullmatch(r"[!-~]+", parts.netloc):
            raise ConfigError(f"Set {self.url_setting} to {self.name}'s address, such as http://host:port.")
        return f"{parts.scheme}://{parts.netloc}{_PASTED.sub('', parts.path, count=1)}"

    @property
    def key(self) -> str:
        if not self.given_key or not re.fullmatch(r"[!-~]+", self.given_key):
            raise ConfigError(f"Set {self.key_setting}, with no spaces or curly quotes, to use {self.name}.")
        return self.given_key

    def unreachable(self, cause: str) -> Unavailable:
        return Unavailable(f"{self.name} {cause}. Check that it is running, and {self.url_setting}.")

    def refused(self, status: int) -> Unavailable:
        noun = "token" if self.name == "Plex" else "API key"
        return Unavailable(f"{self.name} refused the {noun} ({status}). Check {self.key_setting}.")

    def misplaced(self, sign: str) -> Unavailable:
        return Unavailable(
            f"{self.name} {sign}. Check {self.url_setting}: it needs the right scheme, port and any URL base."
        )


class Api:
    """A JSON API. Redirects are never followed: one would turn a POST into a GET, or take the key elsewhere."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._client: httpx2.AsyncClient | None = None

    async def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        **body: Any,
    ) -> Any:
        """The reply's JSON, or None if it is empty."""
        import httpx2

        address = self.address
        self._client = self._client or httpx2.AsyncClient(timeout=httpx2.Timeout(TIMEOUT_SECONDS, connect=10))
        try:
            reply = await self._client.request(
                method, address.url + path, params=query, headers=headers, **body
            )
        except httpx2.TimeoutException:
            raise address.unreachable("did not answer in time") from None
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            raise address.unreachable(f"cannot be reached ({str(error) or type(error).__name__})") from None
        self._check(reply)
        try:
            return reply.json() if reply.content else None
        except ValueError:
            raise address.misplaced("answered with something other than JSON") from None

    def _check(self, reply: httpx2.Response) -> None:
        address, status = self.address, reply.status_code
        if 300 <= status < 400:
            target = reply.headers.get("location", "").partition("?")[0]
            raise address.misplaced(f"answered with a redirect to {target[:200]}")
        if status == 403 and "hostname" in reply.text.lower():
            raise Unavailable(f"{address.name} refuses this host name. Add it to its host_whitelist.")
        if status == 403 and "external internet access" in reply.text.lower():
            raise Unavailable(
                f"{address.name} takes this machine for an outside one. Add its address to local_ranges, "
                "or set External internet access to Full API."
            )
        if status in (401, 403):
            raise address.refused(status)
        if status in (404, 405):
            raise address.misplaced(f"does not know {reply.url.path} ({status})")
        if status >= 500 or status == 429:
            raise Unavailable(f"{address.name} is not working ({status}). {_complaint(reply)}".strip())
        if status >= 400:
            kind = BadArguments if status == 400 else ToolError
            raise kind(f"{address.name} refused ({status}). {_complaint(reply)}".strip())

    async def close(self) -> None:
        if client := self._client:
            self._client = None
            await client.aclose()


def _complaint(reply: httpx2.Response) -> str:
    """The messages in an error's body: a list of validation failures, or one object."""
    try:
        body = reply.json()
    except ValueError:
        return ""
    items = [item for item in (body if isinstance(body, list) else [body]) if isinstance(item, dict)]
    return " ".join(str(item.get("errorMessage") or item.get("message") or "") for item in items)[:400]
