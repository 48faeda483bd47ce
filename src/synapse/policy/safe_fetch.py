"""Fetches a URL that a model or a web page chose, without letting it reach the private network."""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from synapse.core.threads import in_thread
from synapse.errors import BadArguments, Denied, Unavailable
from synapse.policy.settings import NetworkSettings
from synapse.settings import Settings

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 10

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

#: NAT64 and the old IPv4-compatible form: the last 32 bits are where the packet ends up.
_WRAPS_IPV4 = (ipaddress.IPv6Network("64:ff9b::/96"), ipaddress.IPv6Network("::/96"))
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Synapse)",
    "Accept": "text/markdown, text/html, */*;q=0.8",
}


@dataclass(frozen=True)
class FetchedPage:
    """A successful reply. `url` is where the redirects ended, and `media_type` has no parameters."""

    url: str
    media_type: str
    body: bytes
    encoding: str = "utf-8"

    @property
    def text(self) -> str:
        return self.body.decode(self.encoding, errors="replace")


def private_hosts(settings: Settings) -> tuple[str, ...]:
    """Return the private hosts that the user lets `fetch` reach."""
    return settings.section(NetworkSettings).private_hosts


def is_public(address: Address) -> bool:
    """Return whether an address is public. An IPv4 address inside an IPv6 one is checked too."""
    if isinstance(address, ipaddress.IPv6Address):
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if any(address in network for network in _WRAPS_IPV4):
            return is_public(ipaddress.IPv4Address(int(address) & 0xFFFFFFFF))
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


async def fetch(
    url: str, *, allow: Sequence[str] = (), max_bytes: int = MAX_BYTES, timeout: float = 30
) -> FetchedPage:
    """Fetch a page. A private address is `Denied` at every hop, unless one of `allow` covers it."""
    import httpx2

    try:
        target = httpx2.URL(url.strip())
        async with asyncio.timeout(timeout):
            for _ in range(MAX_REDIRECTS + 1):
                reached = await _get(target, allow, max_bytes)
                if isinstance(reached, FetchedPage):
                    return reached
                target = target.join(reached)
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise BadArguments(f"{url} is not a valid URL: {error}.") from None
    except TimeoutError:
        raise Unavailable(f"{url} did not answer within {timeout:g} s.") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"Cannot fetch {url}: {str(error) or type(error).__name__}.") from None
    raise Unavailable(f"{url} redirects more than {MAX_REDIRECTS} times.")


async def _get(url: httpx2.URL, allow: Sequence[str], max_bytes: int) -> FetchedPage | str:
    """Return the page, or the URL that it redirects to."""
    import urllib.request

    import httpx2

    port = url.port or (443 if url.scheme == "https" else 80)
    if url.scheme not in ("http", "https") or not url.host or not 0 < port < 65536:
        raise BadArguments(f"{url} is not an http:// or https:// URL.")
    host = url.raw_host.decode()
    proxies = urllib.request.getproxies()
    proxy = None if urllib.request.proxy_bypass(host) else proxies.get(url.scheme) or proxies.get("all")
    addresses = await resolve(host, port, allow, required=not proxy)
    if proxy and all(map(is_public, addresses)):
        routes = [url]
    else:
        # Connect to the very address that was checked: a second lookup could give another.
        proxy, routes = None, [url.copy_with(host=str(address)) for address in addresses]
    headers = {**_HEADERS, "Host": url.netloc.decode()}
    transport = httpx2.AsyncHTTPTransport(proxy=proxy)
    async with httpx2.AsyncClient(transport=transport, timeout=httpx2.Timeout(None, connect=10)) as client:
        for route in routes:
            try:
                async with client.stream(
                    "GET", route, headers=headers, extensions={} if proxy else {"sni_hostname": host}
                ) as response:
                    return await _read(url, response, max_bytes)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                if route is routes[-1]:
                    raise
    raise Unavailable(f"{host} has no address.")


async def _read(url: httpx2.URL, response: httpx2.Response, max_bytes: int) -> FetchedPage | str:
    if response.has_redirect_location:
        return response.headers["location"]
    if not response.is_success:
        failure = Unavailable if response.is_server_error or response.status_code == 429 else BadArguments
        raise failure(f"{url} answered {response.status_code} {response.reason_phrase}.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise BadArguments(f"{url} is larger than the limit of {max_bytes:,} bytes.")
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return FetchedPage(str(url), media_type, bytes(body), response.encoding or "utf-8")


async def resolve(host: str, port: int, allow: Sequence[str] = (), *, required: bool = True) -> list[Address]:
    """Return the addresses to connect to, or raise `Denied` if any is private and not allowed."""
    try:
        found = await in_thread(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        if required:
            raise Unavailable(f"Cannot find {host}: {error.strerror}.") from None
        return []  # Behind a proxy, only the proxy may be able to look names up.
    addresses = list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))
    for address in addresses:
        if not is_public(address) and not any(_covers(item, host, port, address) for item in allow):
            raise Denied(
                f"{host} is a private address. The user can allow it with SYNAPSE_ALLOW_PRIVATE_HOSTS={host}."
            )
    return addresses


def _covers(item: str, host: str, port: int, address: Address) -> bool:
    with contextlib.suppress(ValueError):
        return address in ipaddress.ip_network(item, strict=False)
    return fnmatchcase(host, item.lower()) or fnmatchcase(f"{host}:{port}", item.lower())
