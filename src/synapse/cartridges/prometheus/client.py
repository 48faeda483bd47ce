"""HTTP calls to Prometheus or Alertmanager, with errors that name the setting at fault."""

from __future__ import annotations

import datetime
import re
from typing import Any
from urllib.parse import urlencode

from synapse.cartridges.http_client import HttpClient, RemoteService
from synapse.errors import Unavailable

#: A longer query is posted, since proxies limit a URL's length. Some allow only GET, so the rest are not.
_MOST_URL_CHARS = 4000


class Client(HttpClient):
    """The API of one Prometheus or Alertmanager. `name` is also the prefix of its settings."""

    def __init__(self, name: str, url: str, token: str | None) -> None:
        setting = f"{name.upper()}_URL"
        super().__init__(RemoteService(name, setting, f"{name.upper()}_TOKEN, or the password in {setting}"))
        self.name = name
        self._url = base_url(url)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def request(self, method: str, path: str, **options: Any) -> Any:
        """Return the reply's JSON, or None if it is empty."""
        response = await self.fetch(method, self._url + path, headers=self._headers, **options)
        if not response.ok and re.search(r'"errorType": ?"timeout"', response.text):
            raise Unavailable(
                f"{self.name} gave up: the query timed out. Narrow it with labels or a shorter range, "
                "or aggregate it."
            )
        return self.json(self.check(response))

    async def listed(self, what: str) -> list[dict[str, Any]]:
        """Fetch one of Alertmanager's /api/v2 lists, which are not paged."""
        found = await self.request("GET", f"/api/v2/{what}")
        if not isinstance(found, list):
            raise Unavailable(f"ALERTMANAGER_URL is not Alertmanager's API: it has no list of {what}.")
        return found

    async def api(self, path: str, parameters: dict[str, Any] | None = None) -> tuple[Any, list[str]]:
        """Call one of Prometheus's /api/v1 endpoints. Return its data, which may be None, and its warnings."""
        if path.startswith("query") and len(urlencode(parameters or {})) > _MOST_URL_CHARS:
            reply = await self.request("POST", f"/api/v1/{path}", data=parameters)
        else:
            reply = await self.request("GET", f"/api/v1/{path}", query=parameters)
        if not isinstance(reply, dict) or reply.get("status") != "success":
            raise Unavailable("PROMETHEUS_URL is not Prometheus's API: its reply is not a success.")
        return reply.get("data"), [*(reply.get("warnings") or []), *(reply.get("infos") or [])]


def base_url(typed: str) -> str:
    """Strip the web interface's page from an address that was copied from a browser."""
    base = re.sub(r"(?<!:/)/(graph|query|alerts|targets|rules|api/v[12])?/?([?#].*)?$", "", typed.strip())
    return base if "://" in base else f"http://{base}"


def in_utc(moment: str) -> str:
    """Convert a timestamp from the server's time zone to UTC, so that timestamps sort and compare."""
    if not moment:
        return ""
    return datetime.datetime.fromisoformat(moment).astimezone(datetime.UTC).isoformat(timespec="seconds")
