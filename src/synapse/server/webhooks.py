"""Sends messages to webhooks. Each is stored first, then sent in order, and tried again for a day."""

from __future__ import annotations

import asyncio
import logging
import re
import time
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import Caller
from synapse.errors import ConfigError, RequestError
from synapse.server.settings import ServerSettings
from synapse.store.tables.server import notices
from synapse.store.tables.webhooks import webhooks

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_GIVE_UP_SECONDS = 24 * 3600
_LONGEST_WAIT_SECONDS = 3600
_DISCORD_PATH = re.compile(r"(.*/api(?:/v\d+)?/webhooks/\d+/[^/]+)(?:/slack)?/?")
_DISCORD_CHARS = 2000
_SLACK_CHARS = 39_000
_STORED_DEFAULT = sa.select(webhooks.c.url).where(webhooks.c.is_default)


@dataclass(frozen=True)
class DefaultWebhook:
    """Where messages go unless a schedule has its own webhook. The address is a secret, so only its host is shown."""

    #: `setting` is SYNAPSE_WEBHOOK_URL, which comes before a `stored` one.
    source: Literal["setting", "stored"] | None = None
    host: str | None = None
    #: Why the last message did not arrive.
    error: str | None = None


def check_url(url: str, name: str) -> None:
    """Raise `ConfigError` for an invalid webhook address. The message leaves the address out, as it is a secret."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable():
        raise ConfigError(f"{name} must be an http:// or https:// address.")


def checked_address(url: str) -> str:
    """Return an address that a user typed, trimmed, or raise `RequestError`."""
    try:
        check_url(url.strip(), "The webhook")
    except ConfigError as error:
        raise RequestError(str(error)) from None
    return url.strip()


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
        self._synapse = synapse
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
        if url or self._default_url(connection):
            now = time.time()
            row = {"key": key, "url": url or "", "text": self._plain(text), "data": self._plain(data)}
            connection.execute(self._insert, {**row, "attempts": 0, "due_at": now, "created_at": now})

    def _default_url(self, connection: sa.Connection) -> str | None:
        return self._options.webhook_url or connection.scalar(_STORED_DEFAULT)

    async def default(self) -> DefaultWebhook:
        """Describe the default webhook."""
        if not (url := await self._db.read(self._default_url)):
            return DefaultWebhook()
        error = (await self.failures()).get("")
        return DefaultWebhook(
            "setting" if self._options.webhook_url else "stored", urlsplit(url).hostname, error
        )

    async def set_default(self, url: str | None, caller: Caller) -> DefaultWebhook:
        """Store the default webhook, or with None remove it."""
        if self._options.webhook_url:
            raise RequestError("SYNAPSE_WEBHOOK_URL sets the default webhook. Change it there, or unset it.")
        address = None if url is None else checked_address(url)

        def store(connection: sa.Connection) -> None:
            connection.execute(webhooks.delete().where(webhooks.c.is_default | (webhooks.c.url == "")))
            if address:
                row = self._db.insert(webhooks).values(url=address, is_default=True)
                connection.execute(
                    row.on_conflict_do_update(index_elements=["url"], set_={"is_default": True})
                )

        await self._db.write(store)
        action = "webhook.set" if address else "webhook.remove"
        await self._synapse.audit.record_change(caller, self._synapse.settings.host, action)
        return await self.default()

    async def failures(self) -> dict[str, str]:
        """Return why the last message did not arrive, for each address where it did not. The default's is ""."""
        return dict(
            await self._db.rows(sa.select(*webhooks.c["url", "error"]).where(webhooks.c.error.is_not(None)))
        )

    async def test(self, text: str, url: str | None = None) -> str | None:
        """Post one message at once, to `url` or the default webhook. Return why it did not arrive, or None."""
        if not url and not await self._db.read(self._default_url):
            raise RequestError("There is no webhook to test. An admin can set one.")
        error, _ = await self._deliver(url or "", self._plain(text), {"test": True})
        return error and f"The webhook {error}."

    async def send_due(self) -> None:
        """Send each webhook's oldest message, until none is due."""
        oldest = sa.select(sa.func.min(notices.c.id)).where(notices.c.due_at > 0).group_by(notices.c.url)
        query = sa.select(notices).where(notices.c.id.in_(oldest), notices.c.due_at <= sa.bindparam("now"))
        if not self._options.webhook_url:
            query = query.where((notices.c.url != "") | _STORED_DEFAULT.exists())
        while due := await self._db.rows(query, {"now": time.time()}):
            await asyncio.gather(*map(self._send, due))

    async def _send(self, notice: Any) -> None:
        this = notices.update().where(notices.c.id == notice.id)
        lease = {"attempts": notice.attempts + 1, "due_at": time.time() + 3 * _TIMEOUT_SECONDS}
        if not await self._db.execute(this.where(notices.c.attempts == notice.attempts).values(lease)):
            return
        error, wait = await self._deliver(notice.url, notice.text, notice.data)
        again = wait is not None and time.time() < notice.created_at + _GIVE_UP_SECONDS
        if error:
            log.warning("The webhook %s. The message is %s.", error, "kept" if again else "dropped")
        due_at = time.time() + max(wait or 0, min(2**notice.attempts, 600)) if again else None
        await self._db.execute(this.values(due_at=due_at, error=error))

    async def _deliver(self, url: str, text: str, data: Any) -> tuple[str | None, int | None]:
        """Post a message to `url`, or for "" to the default webhook, and store whether it arrived."""
        default = await self._db.read(self._default_url)
        address = url or default or ""
        error, wait = await self._post(address, "auto" if url else self._options.webhook_format, text, data)
        row = self._db.insert(webhooks).values(url=url, is_default=False, error=error)
        await self._db.execute(row.on_conflict_do_update(index_elements=["url"], set_={"error": error}))
        return error, wait

    async def _post(self, address: str, style: str, text: str, data: Any) -> tuple[str | None, int | None]:
        """Post a message. Return any error, and the least seconds to wait if a retry could succeed."""
        import httpx2

        url = _destination(address, style)
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS), httpx2.AsyncClient(timeout=None) as client:
                reply = await client.post(url, json=payload(url, style, text, data))
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            return f"could not be reached ({type(error).__name__})", 0
        if reply.is_success:
            return None, None
        passing = reply.status_code in (408, 429) or reply.is_server_error
        asked = reply.headers.get("Retry-After", "")[:9]
        wait = min(int(asked), _LONGEST_WAIT_SECONDS) if asked.isdecimal() else 0
        return f"answered {reply.status_code}", wait if passing else None
