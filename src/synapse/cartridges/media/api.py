"""A media service's address, and JSON calls to it whose errors name the setting to check."""

from __future__ import annotations

import functools
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any, Concatenate, ParamSpec, Protocol, TypeVar
from urllib.parse import urlsplit

from annotated_types import Interval

from synapse.cartridges.http_client import HttpClient, RemoteService
from synapse.errors import ConfigError, Unavailable

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 25

#: How many items a listing returns.
Limit = Annotated[int, Interval(ge=1, le=200)]

#: What people paste along with the address: the API's own path, or Plex's web page.
_PASTED = re.compile(r"(/api(/v3)?|/web(/index\.html)?)?/*$", re.IGNORECASE)


class Address(RemoteService):
    """One service's URL and key. They are checked on use, so that a wrong one stops nothing else."""

    def __init__(self, name: str, given_url: str | None, given_key: str | None) -> None:
        key, credential = ("TOKEN", "token") if name == "Plex" else ("API_KEY", "API key")
        #: What its settings' names begin with, such as RADARR_4K.
        self.prefix = name.upper().replace(" ", "_")
        super().__init__(name, f"{self.prefix}_BASE_URL", f"{self.prefix}_{key}", credential)
        self.given_url = given_url
        self.given_key = given_key
        self.configured = bool(given_url or given_key)

    @property
    def url(self) -> str:
        """The base URL, with no trailing slash."""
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


class _Client(Protocol):
    address: Address


C = TypeVar("C", bound=_Client)
P = ParamSpec("P")
T = TypeVar("T")

#: What reading a reply raises when its fields are missing or have the wrong types.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)


def reads_reply(
    method: Callable[Concatenate[C, P], Awaitable[T]],
) -> Callable[Concatenate[C, P], Coroutine[Any, Any, T]]:
    """Make a client's method raise `Unavailable` for a malformed reply."""

    @functools.wraps(method)
    async def guarded(client: C, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await method(client, *args, **kwargs)
        except MALFORMED:
            log.debug("%s's reply could not be read.", client.address.name, exc_info=True)
            raise client.address.misplaced("answered in an unknown form") from None

    return guarded


class Api(HttpClient):
    """The JSON API of Radarr, Sonarr or SABnzbd."""

    def __init__(self, address: Address) -> None:
        super().__init__(address, timeout=TIMEOUT_SECONDS)
        self.address = address

    async def send(self, method: str, path: str, **options: Any) -> Any:
        """Return the reply's JSON, or None if it is empty."""
        name, response = self.address.name, await self.fetch(method, self.address.url + path, **options)
        refusal = response.text.lower() if response.status == 403 else ""
        if "hostname" in refusal:
            raise Unavailable(f"{name} refuses this host name. Add it to its host_whitelist.")
        if "external internet access" in refusal:
            raise Unavailable(
                f"{name} takes this machine for an outside one. Add its address to local_ranges, "
                "or set External internet access to Full API."
            )
        return self.json(self.check(response))
