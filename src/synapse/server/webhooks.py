"""Messages for webhooks. Each is stored first, then sent in order, and tried again for a day."""

from __future__ import annotations

import asyncio
import logging
import re
import time
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.errors import ConfigError
from synapse.server.settings import ServerSettings
from synapse.store.tables.server import notices

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_GIVE_UP_SECONDS = 24 * 3600
_LONGEST_WAIT_SECONDS = 3600
_DISCORD_PATH = re.compile(r"(.*/api(?:/v\d+)?/webhooks/\d+/[^/]+)(?:/slack)?/?")
_DISCORD_CHARS = 2000
_SLACK_CHARS = 39_000


def check_url(url: str, name: str) -> None:
    """Raise `ConfigError` for an invalid webhook address. The message leaves the address out, as it is a secret."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable():
        raise ConfigError(f"{name} must be an http:// or https:// address.")


def _destination(url: str, style: str) -> str:
    """Return the URL to post to. Discord reports failures only with `wait`, and its /slack form always pings."""
    parts = urlsplit(url)
    if style not in ("auto", "discord") or not (match := _DISCORD_PATH.fullmatch(parts.path)):
        return url
    query = urlencode({**dict(parse_qsl(parts.query)), "wait": "true"})
    return parts._replace(path=match[1], query=query).geturl()


def payload(url: str, style: str, text: str, data: dict[str, Any] | None) -> dict[str, Any]:
    """Build the body to post, with mentions disabled."""
    parts = urlsplit(url)
    if style == "auto":
        discord = "/api/webhooks/" in parts.path or "discord" in (parts.hostname or "")
        slack = parts.path.startswith("/services/") or "slack" in url.lower()
        style = "slack" if slack else "discord" if discord else "json"
    if style == "discord":
        return {"content": _cut(text, _DISCORD_CHARS), "allowed_mentions": {"parse": []}}
    if style == "slack":
        return {
            "text": _cut(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"), _SLACK_CHARS)
        }
    return {**(data or {}), "text": text}


def _cut(text: str, most: int) -> str:
    """Truncate text to `most` UTF-16 units, which is what Slack and Discord count."""
    units = text.encode("utf-16-le")
    if len(units) <= 2 * most:
        return text
    kept = units[: 2 * (most - 6)].decode("utf-16-le", errors="ignore")
    return kept + ("…\n```" if kept.count("```") % 2 else "…")


class WebhookOutbox:
    """Stores webhook messages, and sends them with retries."""

    def __init__(self, synapse: Synapse) -> None:
        self._db = synapse.db
        self._plain = synapse.gate.redacted_json
        self._options = synapse.settings.section(ServerSettings)
        self._insert = self._db.insert(notices).on_conflict_do_nothing()
        if self._options.webhook_url:
            check_url(self._options.webhook_url, "SYNAPSE_WEBHOOK_URL")

    def add(
        self, connection: sa.Connection, text: str, key: str | None, data: Any = None, url: str | None = None
    ) -> None:
        """Store a message in the caller's transaction, unless its key was used or there is no webhook."""
        if url or self._options.webhook_url:
            now = time.time()
            row = {"key": key, "url": url or "", "text": self._plain(text), "data": self._plain(data)}
            connection.execute(self._insert, {**row, "attempts": 0, "due_at": now, "created_at": now})

    async def send_due(self) -> None:
        """Send each webhook's oldest message, until none is due."""
        oldest = sa.select(sa.func.min(notices.c.id)).where(notices.c.due_at > 0).group_by(notices.c.url)
        query = sa.select(notices).where(notices.c.id.in_(oldest), notices.c.due_at <= sa.bindparam("now"))
        if not self._options.webhook_url:
            query = query.where(notices.c.url != "")
        while due := await self._db.rows(query, {"now": time.time()}):
            await asyncio.gather(*map(self._send, due))

    async def _send(self, notice: Any) -> None:
        this = notices.update().where(notices.c.id == notice.id)
        lease = {"attempts": notice.attempts + 1, "due_at": time.time() + 3 * _TIMEOUT_SECONDS}
        if not await self._db.execute(this.where(notices.c.attempts == notice.attempts).values(lease)):
            return
        error, wait = await self._post(notice)
        again = wait is not None and time.time() < notice.created_at + _GIVE_UP_SECONDS
        if error:
            log.warning("The webhook %s. The message is %s.", error, "kept" if again else "dropped")
        due_at = time.time() + max(wait or 0, min(2**notice.attempts, 600)) if again else None
        await self._db.execute(this.values(due_at=due_at, error=error))

    async def _post(self, notice: Any) -> tuple[str | None, int | None]:
        """Post a message. Return any error, and the least seconds to wait if a retry could succeed."""
        import httpx2

        style = "auto" if notice.url else self._options.webhook_format
        url = _destination(notice.url or self._options.webhook_url or "", style)
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS), httpx2.AsyncClient(timeout=None) as client:
                reply = await client.post(url, json=payload(url, style, notice.text, notice.data))
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            return f"could not be reached ({type(error).__name__})", 0
        if reply.is_success:
            return None, None
        passing = reply.status_code in (408, 429) or reply.is_server_error
        asked = reply.headers.get("Retry-After", "")[:9]
        wait = min(int(asked), _LONGEST_WAIT_SECONDS) if asked.isdecimal() else 0
        return f"answered {reply.status_code}", wait if passing else None
