"""HTTP calls to Prometheus or Alertmanager, with errors that name the setting at fault."""

from __future__ import annotations

import datetime
import json
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from synapse.errors import BadArguments, Unavailable

if TYPE_CHECKING:
    import httpx2

MAX_REPLY_BYTES = 32_000_000
TIMEOUT_SECONDS = 30
#: A longer query is posted, since proxies limit a URL's length. Some allow only GET, so the rest are not.
_MOST_URL_CHARS = 4000
_NARROW = "Narrow the query with labels or a shorter range, or aggregate it."


class Client:
    """One server. `name` gives the settings' prefix."""

    def __init__(self, name: str, url: str, token: str | None) -> None:
        self.name = name
        self._url = base_url(url)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http: httpx2.AsyncClient | None = None

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    async def request(self, method: str, path: str, **options: Any) -> Any:
        """The reply's JSON, or None if it is empty."""
        import httpx2

        setting = f"{self.name.upper()}_URL"
        body = bytearray()
        try:
            self._http = self._http or httpx2.AsyncClient(headers=self._headers, timeout=TIMEOUT_SECONDS)
            async with self._http.stream(method, self._url + path, **options) as reply:
                async for chunk in reply.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise BadArguments(
                            f"{self.name}'s reply is over the limit of {MAX_REPLY_BYTES // 10**6} MB. {_NARROW}"
                        )
        except httpx2.ReadTimeout:
            raise Unavailable(f"{self.name} did not answer within {TIMEOUT_SECONDS} s.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error) or type(error).__name__
            raise Unavailable(f"Cannot reach {self.name}: {cause}. Check {setting}.") from None
        try:
            data = json.loads(body or b"null")
        except ValueError:
            data = body.decode(errors="replace")
            if reply.is_success:
                raise Unavailable(f"{setting} is not {self.name}'s API: its reply is not JSON.") from None
        if reply.is_success:
            return data
        raise self._failure(reply, data)

    def _failure(self, reply: httpx2.Response, data: Any) -> Exception:
        """Errors from the API are JSON. Those from a proxy, or a server that is starting, are text or a page."""
        status, setting = reply.status_code, f"{self.name.upper()}_URL"
        text = (data.get("error") or data.get("message")) if isinstance(data, dict) else data
        said = " ".join(str(text).split())[:500] if text and "</" not in str(text) else reply.reason_phrase
        if status in (401, 403):
            advice = f"Check {self.name.upper()}_TOKEN, or the password in {setting}."
            return Unavailable(f"{self.name} refused the request ({status}). {advice}")
        if 300 <= status < 400:
            place = reply.headers.get("location", "").partition("?")[0]
            return Unavailable(f"{self.name} redirects to {place}. Put the address of its API in {setting}.")
        if status in (400, 413, 414, 422):
            return BadArguments(f"{self.name} refused it: {said}")
        if isinstance(data, dict) and data.get("errorType") == "timeout":
            return Unavailable(f"{self.name} gave up: {said}. {_NARROW}")
        if status == 429 or status >= 500:
            return Unavailable(f"{self.name} cannot answer now ({status}): {said.rstrip('.')}.")
        return Unavailable(f"{setting} is not {self.name}'s API: it answered {status}, {said.rstrip('.')}.")

    async def listed(self, what: str) -> list[dict[str, Any]]:
        """One of Alertmanager's /api/v2 lists. They are not paged."""
        found = await self.request("GET", f"/api/v2/{what}")
        if not isinstance(found, list):
            raise Unavailable(f"ALERTMANAGER_URL is not Alertmanager's API: it has no list of {what}.")
        return found

    async def api(self, path: str, parameters: dict[str, Any] | None = None) -> tuple[Any, list[str]]:
        """The data, which may be None, and the warnings from one of Prometheus's /api/v1 endpoints."""
        if path.startswith("query") and len(urlencode(parameters or {})) > _MOST_URL_CHARS:
            reply = await self.request("POST", f"/api/v1/{path}", data=parameters)
        else:
            reply = await self.request("GET", f"/api/v1/{path}", params=parameters)
        if not isinstance(reply, dict) or reply.get("status") != "success":
            raise Unavailable("PROMETHEUS_URL is not Prometheus's API: its reply is not a success.")
        return reply.get("data"), [*(reply.get("warnings") or []), *(reply.get("infos") or [])]


def base_url(typed: str) -> str:
    """People paste the address bar, which ends in a page of the web interface."""
    base = re.sub(r"(?<!:/)/(graph|query|alerts|targets|rules|api/v[12])?/?([?#].*)?$", "", typed.strip())
    return base if "://" in base else f"http://{base}"


def in_utc(moment: str) -> str:
    """A server gives times in its own zone. These sort, and compare with other evidence."""
    if not moment:
        return ""
    return datetime.datetime.fromisoformat(moment).astimezone(datetime.UTC).isoformat(timespec="seconds")
