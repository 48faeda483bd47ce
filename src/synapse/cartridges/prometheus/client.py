"""HTTP calls to Prometheus or Alertmanager, with errors that name the setting at fault."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

from synapse.errors import BadArguments, Unavailable

if TYPE_CHECKING:
    import httpx2

MAX_REPLY_BYTES = 32_000_000
TIMEOUT_SECONDS = 30


class Client:
    """One server. `name` gives the settings' prefix."""

    def __init__(self, name: str, url: str, token: str | None) -> None:
        self.name = name
        # People paste the address bar, which ends in a page of the web interface.
        base = re.sub(r"/(graph|query|alerts|targets|api/v[12])?/?([?#].*)?$", "", url.strip())
        self._url = base if "://" in base else f"http://{base}"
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
                            f"{self.name}'s reply is over the limit of {MAX_REPLY_BYTES // 10**6} MB. "
                            "Narrow the query with labels, or aggregate it."
                        )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error) or type(error).__name__
            raise Unavailable(f"Cannot reach {self.name}: {cause}. Check {setting}.") from None
        status = reply.status_code
        if status in (401, 403):
            raise Unavailable(
                f"{self.name} refused the request ({status}). "
                f"Check {self.name.upper()}_TOKEN, or the password in {setting}."
            )
        try:
            data = json.loads(body or b"null")
        except ValueError:
            raise Unavailable(
                f"{setting} is not {self.name}'s API: it answered {status} with no JSON."
            ) from None
        if reply.is_success:
            return data
        said = str(data.get("error") or data.get("message") if isinstance(data, dict) else data)[:500]
        if status in (400, 422):
            raise BadArguments(f"{self.name} refused it: {said}")
        raise Unavailable(f"{self.name} answered {status}{f': {said}' if data else ''}. Check {setting}.")

    async def api(self, path: str, parameters: dict[str, Any] | None = None) -> tuple[Any, list[str]]:
        """The data and the warnings from one of Prometheus's /api/v1 endpoints."""
        reply = await self.request("GET", f"/api/v1/{path}", params=parameters)
        if not isinstance(reply, dict) or "data" not in reply:
            raise Unavailable("PROMETHEUS_URL is not Prometheus's API: its reply has no data.")
        return reply["data"], reply.get("warnings") or []
