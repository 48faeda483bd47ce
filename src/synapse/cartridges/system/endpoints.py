"""The tools that check whether a site answers and when its certificate expires. Neither returns a page."""

import asyncio
import re
import time
from typing import TypedDict
from urllib.parse import urlsplit

from synapse.cartridges.system.formatting import check_count
from synapse.core import Context
from synapse.errors import BadArguments, Unavailable

TIMEOUT_SECONDS = 10


class HttpCheck(TypedDict):
    host: str
    url: str
    ok: bool
    status: int | None
    reason: str
    final_url: str
    elapsed_ms: int


def _split(address: str) -> tuple[str, str, int | None]:
    """Parse a typed address into a URL, a host and a port."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = parts.port
    except ValueError as error:
        raise BadArguments(f"{address!r} is not an address: {error}.") from None
    if parts.scheme not in ("", "http", "https") or not parts.hostname or re.search(r"\s", address):
        raise BadArguments(f"{address!r} is not an http or https address.")
    plain = port not in (443, 8443) and (port or re.fullmatch(r"[^.]+|[\d.]+", parts.hostname))
    return (
        parts._replace(scheme=parts.scheme or ("http" if plain else "https")).geturl(),
        parts.hostname,
        port,
    )


async def check_http(context: Context, url: str) -> HttpCheck:
    """Whether a URL answers a GET, with which status and how fast. A site that is down is a result, not an error."""
    import ssl

    import httpx2

    url = final = _split(url)[0]
    status = None
    async with httpx2.AsyncClient(verify=ssl.create_default_context(), follow_redirects=True) as client:
        started = time.perf_counter()
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS), client.stream("GET", url, timeout=None) as reply:
                status, reason, final = reply.status_code, reply.reason_phrase, str(reply.url)
        except TimeoutError:
            reason = f"no answer in {TIMEOUT_SECONDS} s"
        except httpx2.InvalidURL as error:
            raise BadArguments(f"{url!r} is not an address: {error}.") from None
        except httpx2.HTTPError as error:
            reason = str(error) or type(error).__name__
    return HttpCheck(
        host=context.scope.workspace.host,
        url=url,
        ok=status is not None and status < 400,
        status=status,
        reason=reason,
        final_url=final,
        elapsed_ms=round((time.perf_counter() - started) * 1000),
    )


class Certificate(TypedDict):
    host: str
    server: str
    expires: str
    days_left: int
    subject: str
    issuer: str
    trusted: bool
    problem: str


def check_tls_certificate(context: Context, server: str, port: int = 443) -> Certificate:
    """When a server's certificate expires (`days_left` is negative once it has), and whether it is trusted here.

    `server` is a name, `name:port` or a URL.
    """
    import ssl

    from cryptography import x509

    _, name, given = _split(server)
    port = given or port
    check_count("port", port, 65535)
    problem = ""
    try:
        try:
            encoded = _fetch_certificate(name, port, verify=True)
        except ssl.SSLCertVerificationError as error:
            problem = error.verify_message
            encoded = _fetch_certificate(name, port, verify=False)
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"No TLS connection to {name}:{port}: {error}.") from None
    certificate = x509.load_der_x509_certificate(encoded)
    expires = certificate.not_valid_after_utc
    return Certificate(
        host=context.scope.workspace.host,
        server=f"{name}:{port}",
        expires=expires.isoformat(),
        days_left=int((expires.timestamp() - time.time()) // 86400),
        subject=certificate.subject.rfc4514_string(),
        issuer=certificate.issuer.rfc4514_string(),
        trusted=not problem,
        problem=problem,
    )


def _fetch_certificate(name: str, port: int, *, verify: bool) -> bytes:
    import socket
    import ssl

    tls = ssl.create_default_context()
    if not verify:  # Only to read the dates of a certificate that has already been reported as bad.
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with (
        socket.create_connection((name, port), TIMEOUT_SECONDS) as plain,
        tls.wrap_socket(plain, server_hostname=name) as secured,
    ):
        return secured.getpeercert(binary_form=True) or b""
