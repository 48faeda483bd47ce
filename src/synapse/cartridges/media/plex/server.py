"""The connection to Plex. `plexapi` blocks, so each use of it runs on a thread."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from synapse.cartridges.media.api import MALFORMED, TIMEOUT_SECONDS, Address
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, MissingExtra, ToolError

log = logging.getLogger(__name__)

T = TypeVar("T")

#: `plexapi` remembers the libraries and their filters for as long as its server object lives.
_KEEP_SECONDS = 300


class Server:
    """Talks to PLEX_BASE_URL and nothing else: not to plex.tv, and to players only through the server."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._session: Any = None
        self._server: Any = None
        self._made_at = 0.0

    async def use(self, work: Callable[[Any], T]) -> T:
        """Run `work` with a `plexapi.server.PlexServer`."""
        return await in_thread(self._use, work)

    def _use(self, work: Callable[[Any], T]) -> T:
        try:
            import requests  # type: ignore[import-untyped,unused-ignore]
            from plexapi import exceptions
            from plexapi.server import PlexServer
        except ImportError:
            raise MissingExtra("Plex", "media") from None
        from xml.etree.ElementTree import ParseError

        address, server = self.address, self._server
        if self._session is None:
            self._session = requests.Session()
            self._session.max_redirects = 0
            self._session.hooks["response"].append(self._check_outage)
        try:
            if server is None or time.monotonic() - self._made_at > _KEEP_SECONDS:
                server = None
                connected = PlexServer(address.url, address.key, self._session, TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]
                if not getattr(connected, "machineIdentifier", None):
                    raise ParseError
                server, self._server, self._made_at = connected, connected, time.monotonic()
            return work(server)
        except exceptions.Unauthorized:
            raise address.refused(401) from None
        except (exceptions.NotFound, exceptions.BadRequest) as error:
            said = str(error).partition(";")[0][:300]
            if server is None:
                raise address.misplaced(f"answered {said}") from None
            kind = BadArguments if isinstance(error, exceptions.NotFound) else ToolError
            raise kind(f"Plex answered: {said}.") from None
        except requests.TooManyRedirects:
            raise address.misplaced("answered with a redirect") from None
        except requests.Timeout:
            raise address.unreachable("did not answer in time") from None
        except requests.RequestException as error:
            raise address.unreachable(f"cannot be reached ({type(error).__name__})") from None
        except ParseError:
            raise address.misplaced("answered with something other than its XML") from None
        except (*MALFORMED, exceptions.UnknownType):
            log.debug("Plex's reply could not be read.", exc_info=True)
            raise address.misplaced("answered in an unknown form") from None

    def _check_outage(self, reply: Any, **_: Any) -> None:
        """Report a 5xx as an outage. `plexapi` fails on one with no standard name, such as a proxy's 521."""
        if reply.status_code >= 500:
            raise self.address.unreachable(f"is not working ({reply.status_code})")

    async def close(self) -> None:
        if self._session:
            self._session.close()
