"""An optional cache in Redis. Everything in it can be made again, so a failure is only a miss."""

from __future__ import annotations

import hashlib
import json
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from synapse.errors import ConfigError, MissingExtra
from synapse.settings import Settings
from synapse.store.settings import CacheSettings

log = logging.getLogger(__name__)

_DAY = 24 * 3600
_TIMEOUT_SECONDS = 0.5
#: How long Redis is left alone after a failure, so that an outage does not slow every request.
_REST_SECONDS = 5.0


class Cache:
    """A cache keyed by namespace and key. With `REDIS_ENABLED` off it holds nothing and imports nothing.

    Entries are never invalidated: put whatever a value depends on, such as a version, into its key.
    """

    def __init__(self, settings: Settings) -> None:
        self._options = settings.section(CacheSettings)
        self._settings = settings
        self.enabled = self._options.enabled
        self._client: Any = None
        self._resting_until = 0.0

    async def get_many(self, space: str, keys: Sequence[str]) -> list[bytes | None]:
        """Return each key's cached value, or None."""
        found = await self._attempt(lambda redis: redis.mget(self._names(space, keys))) if keys else None
        return found or [None] * len(keys)

    async def set_many(self, space: str, values: Mapping[str, bytes], seconds: int = _DAY) -> None:
        """Cache values for at most `seconds`."""

        async def store(redis: Any) -> None:
            pipeline = redis.pipeline(transaction=False)
            for name, value in zip(self._names(space, list(values)), values.values(), strict=True):
                pipeline.set(name, value, ex=seconds)
            await pipeline.execute()

        await self._attempt(store)

    async def get_json(self, space: str, key: str) -> Any:
        """Return a key's cached JSON data, or None."""
        (value,) = await self.get_many(space, [key])
        return None if value is None else json.loads(value)

    async def set_json(self, space: str, key: str, data: Any, seconds: int = _DAY) -> None:
        """Cache JSON data for at most `seconds`."""
        if self.enabled:
            await self.set_many(space, {key: json.dumps(data).encode()}, seconds)

    async def reachable(self) -> bool:
        """Return whether Redis answers."""
        return bool(await self._attempt(lambda redis: redis.ping()))

    async def close(self) -> None:
        if self._client is not None:
            await self._client.aclose()
            self._client = None

    def _names(self, space: str, keys: Sequence[str]) -> list[str]:
        # Several stores may share one Redis.
        store = self._settings.data.database_url or f"{self._settings.host}:{self._settings.db_path}"
        digests = (hashlib.sha256(f"{store}\n{key}".encode(errors="surrogatepass")) for key in keys)
        return [f"synapse:{space}:{digest.hexdigest()[:32]}" for digest in digests]

    async def _attempt(self, command: Callable[[Any], Awaitable[Any]]) -> Any:
        if not self.enabled or time.monotonic() < self._resting_until:
            return None
        client = self._client = self._client or self._connect()
        from redis import RedisError

        try:
            return await command(client)
        except (RedisError, OSError) as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            log.warning("Redis failed, so Synapse goes on without its cache: %s", error)
            return None

    def _connect(self) -> Any:
        try:
            from redis.asyncio import Redis
            from redis.asyncio.retry import Retry
            from redis.backoff import NoBackoff
        except ImportError:
            raise MissingExtra("REDIS_ENABLED", "redis") from None
        try:
            return Redis.from_url(
                self._options.url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 1),
            )
        except ValueError:
            raise ConfigError("REDIS_URL must look like redis://host:6379/0.") from None
