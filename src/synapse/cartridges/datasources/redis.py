"""Tools that inspect Redis. Each sends fixed commands that only read; none passes a caller's command on."""

import contextlib
import datetime
import re
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, TypedDict

from synapse.cartridges.datasources.sources import DataSource, DataSources
from synapse.cartridges.datasources.sql import check_limit, plain
from synapse.core import Context
from synapse.errors import BadArguments, MissingExtra
from synapse.policy.secrets.values import MASK, is_secret_field

MAX_LISTED = 1000
MAX_SCANNED = 20_000
_MAX_STRING_BYTES = 65_536
_MAX_SHOWN_CHARS = 2000
_LENGTHS = {
    "string": "STRLEN",
    "list": "LLEN",
    "set": "SCARD",
    "zset": "ZCARD",
    "hash": "HLEN",
    "stream": "XLEN",
}


class RedisInfo(TypedDict):
    source: str
    info: dict[str, Any]
    clients: dict[str, int]


class SlowCommand(TypedDict):
    time: str
    ms: float
    command: str
    client: str


class SlowLog(TypedDict):
    source: str
    total: int
    commands: list[SlowCommand]


class KeySummary(TypedDict):
    key: str
    type: str
    bytes: int
    ttl: int | None


class KeyPrefix(TypedDict):
    prefix: str
    keys: int
    bytes: int
    without_ttl: int


class Keys(TypedDict):
    source: str
    total: int
    keys: list[KeySummary]
    prefixes: list[KeyPrefix]
    complete: bool
    truncated: bool


class KeyContents(KeySummary):
    source: str
    length: int | None
    value: Any
    truncated: bool


@contextlib.contextmanager
def _connect(source: DataSource) -> Iterator[Any]:
    try:
        import redis
    except ImportError:
        raise MissingExtra(source.variable, "redis") from None
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    timeouts = {"socket_timeout": source.timeout, "socket_connect_timeout": 10}
    try:
        # Surrogates let a key that is not UTF-8 be passed back to the server.
        client = redis.Redis.from_url(
            source.url, decode_responses=True, encoding_errors="surrogateescape", protocol=2,
            retry=Retry(NoBackoff(), 0), **timeouts,
        )  # fmt: skip
    except ValueError:
        raise source.malformed("redis://:password@host:6379/0") from None
    try:
        yield client
    except redis.ResponseError as error:
        raise BadArguments(f"Redis: {error}") from None
    except redis.RedisError as error:
        raise source.unreachable(str(error).rstrip(".")) from None
    finally:
        client.close()


def _printable(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


class RedisTools:
    """The tools for all Redis sources."""

    def __init__(self, sources: DataSources) -> None:
        self._sources = sources
        self.tools = (self.redis_info, self.redis_slow_log, self.redis_keys, self.redis_key)

    def redis_info(self, section: str = "", source: str = "") -> RedisInfo:
        """Redis's INFO (used_memory, maxmemory, maxmemory_policy, evicted_keys, connected_clients, role, ...).

        `section` is one of INFO's, such as memory or commandstats. `clients` counts connections by name or address.
        """
        found = self._sources.get(source)
        clients: list[dict[str, str]] = []
        with _connect(found) as client:
            from redis import ResponseError

            info = client.info(section or None)
            if not info:
                raise BadArguments(
                    f"Redis has no section {section!r}. Try memory, clients, stats or keyspace."
                )
            with contextlib.suppress(ResponseError):  # Hosted servers often forbid CLIENT.
                clients = client.client_list() if section in ("", "clients") else []
        others = (each for each in clients if not each.get("cmd", "").startswith("client|list"))
        names = Counter(each.get("name") or each["addr"].rpartition(":")[0] for each in others)
        return RedisInfo(source=found.name, info=plain(info), clients=dict(names.most_common()))

    def redis_slow_log(self, context: Context, source: str = "", limit: int = 20) -> SlowLog:
        """The latest commands in Redis's slow log, newest first."""
        check_limit(limit, MAX_LISTED)
        found = self._sources.get(source)
        with _connect(found) as client:
            total, entries = client.slowlog_len(), client.execute_command("SLOWLOG", "GET", limit)
        commands = [
            SlowCommand(
                time=datetime.datetime.fromtimestamp(at, datetime.UTC).isoformat(),
                ms=microseconds / 1000,
                command=context.gate.secrets.clip_lines([_command(words)], _MAX_SHOWN_CHARS)[0],
                client=next((each for each in reversed(origin) if each and isinstance(each, str)), ""),
            )
            for _, at, microseconds, words, *origin in entries
        ]
        return SlowLog(source=found.name, total=total, commands=commands)

    def redis_keys(self, pattern: str = "*", source: str = "", limit: int = 20) -> Keys:
        """The largest of the `total` keys that match a glob, and the `prefixes` that take most memory."""
        check_limit(limit, MAX_LISTED)
        found = self._sources.get(source)
        deadline, cursor = time.monotonic() + found.timeout, 0
        keys: dict[str, KeySummary] = {}
        with _connect(found) as client:
            while True:
                cursor, names = client.scan(cursor, match=pattern, count=1000)
                keys |= {each["key"]: each for each in _describe(client, names) if each["type"] != "none"}
                if not cursor or len(keys) >= MAX_SCANNED or time.monotonic() > deadline:
                    break
        prefixes: dict[str, KeyPrefix] = {}
        for key in keys.values():
            name = _prefix(key["key"])
            prefix = prefixes.setdefault(name, KeyPrefix(prefix=name, keys=0, bytes=0, without_ttl=0))
            prefix["keys"] += 1
            prefix["bytes"] += key["bytes"]
            prefix["without_ttl"] += key["ttl"] is None
        return Keys(
            source=found.name,
            total=len(keys),
            keys=sorted(keys.values(), key=lambda key: (-key["bytes"], key["key"]))[:limit],
            prefixes=sorted(prefixes.values(), key=lambda prefix: -prefix["bytes"])[:limit],
            complete=not cursor,
            truncated=bool(cursor) or len(keys) > limit,
        )

    def redis_key(self, context: Context, key: str, source: str = "", limit: int = 20) -> KeyContents:
        """One key's type, size, seconds to live and length, with its `value` or the first `limit` items of it."""
        check_limit(limit, MAX_LISTED)
        found = self._sources.get(source)
        with _connect(found) as client:
            [summary] = _describe(client, [key])
            kind = summary["type"]
            length = client.execute_command(_LENGTHS[kind], key) if kind in _LENGTHS else None
            value = _sample(client, key, kind, limit)
        # Masked under the key's name, which may be what shows the value to be secret.
        [masked] = context.gate.secrets.mask({key: _mapped(value, _printable)}).values()
        shown = _mapped(masked, lambda text: text[:_MAX_SHOWN_CHARS] + "…" * (len(text) > _MAX_SHOWN_CHARS))
        truncated = shown != masked or (kind != "string" and (length or 0) > limit)
        return KeyContents(**summary, source=found.name, length=length, value=shown, truncated=truncated)


def _describe(client: Any, names: list[str]) -> list[KeySummary]:
    pipeline = client.pipeline(transaction=False)
    for name in names:
        pipeline.type(name).memory_usage(name).ttl(name)
    replies = iter(pipeline.execute())
    return [
        KeySummary(key=_printable(name), type=kind, bytes=size or 0, ttl=ttl if ttl >= 0 else None)
        for name, kind, size, ttl in zip(names, replies, replies, replies, strict=True)
    ]


def _prefix(key: str) -> str:
    """Reduce `session:8f3a` to `session:*`."""
    found = re.match(r"[^:\d]*:|[^:]*:|\D*(?=\d)", key)
    return f"{found[0]}*" if found else key


def _sample(client: Any, key: str, kind: str, limit: int) -> Any:
    match kind:
        case "string":
            return client.getrange(key, 0, _MAX_STRING_BYTES)
        case "list":
            return client.lrange(key, 0, limit - 1)
        case "set":
            return sorted(islice(client.sscan_iter(key, count=limit), limit))
        case "zset":
            return dict(client.zrange(key, 0, limit - 1, withscores=True))
        case "hash":
            return dict(islice(client.hscan_iter(key, count=limit), limit))
        case "stream":
            return dict(client.xrevrange(key, count=limit))
    return None


def _mapped(value: Any, change: Any) -> Any:
    """Apply `change` to each string in some data."""
    if isinstance(value, dict):
        return {change(key): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else plain(value)


def _command(words: list[str]) -> str:
    """Join a command's words, leaving out the arguments of those that can carry a password."""
    if words[0].upper() in ("AUTH", "HELLO", "ACL", "CONFIG", "MIGRATE"):
        return f"{words[0]} …"
    # As in `redis_key`, the name of its key or field may be what shows a value to be secret.
    values = (
        MASK if is_secret_field(words[1], word) or is_secret_field(before, word) else word
        for before, word in pairwise(words[1:])
    )
    return _printable(" ".join([*words[:2], *values]))
