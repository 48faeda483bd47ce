"""Tools that query Loki. They use only its GET endpoints for queries and labels."""

import datetime
import math
import re
import time
from typing import Any, TypedDict
from urllib.parse import parse_qsl, urlsplit

from synapse.cartridges.datasources.sources import DataSource, DataSources
from synapse.cartridges.datasources.sql import check_limit
from synapse.cartridges.http_client import HttpClient, RemoteService
from synapse.core import Context
from synapse.core.durations import parse_moment
from synapse.core.query_variables import fill_variables
from synapse.errors import BadArguments

#: One less than Loki's default limit, because one more line is asked for to tell whether there are more.
MAX_LINES = 4999
_MAX_LINE_CHARS = 2000


class LokiLine(TypedDict):
    time: str
    labels: dict[str, str]
    line: str


class LokiLines(TypedDict):
    source: str
    query: str
    lines: list[LokiLine]
    truncated: bool


class LokiValue(TypedDict):
    labels: dict[str, str]
    value: float | None


class LokiValues(TypedDict):
    source: str
    query: str
    total: int
    results: list[LokiValue]


class LokiLabels(TypedDict):
    source: str
    total: int
    values: list[str]


class LokiTools:
    """The tools for all Loki sources."""

    def __init__(self, sources: DataSources) -> None:
        self._sources = sources
        self.tools = (self.loki_logs, self.loki_query, self.loki_labels)

    async def loki_logs(
        self,
        context: Context,
        query: str,
        since: str = "1h",
        until: str = "now",
        variables: dict[str, str] | None = None,
        source: str = "",
        limit: int = 50,
    ) -> LokiLines:
        """The last lines that a LogQL query such as `{app="$app"} |= "error"` selects, oldest first.

        `variables` fill each `$name`. To count lines, use loki_query.
        """
        check_limit(limit, MAX_LINES)
        found, query = self._sources.get(source), fill_variables(query, variables or {})
        options = {"query": query, "limit": limit + 1, "direction": "backward", **_window(since, until)}
        data = await _get(found, "query_range", options)
        if data["resultType"] != "streams":
            raise BadArguments("The query gives numbers, not lines. Use loki_query.")
        streams = data["result"] or []
        rows = [(int(at), line, each["stream"]) for each in streams for at, line, *_ in each["values"]]
        kept = sorted(rows, key=lambda row: row[0])[-limit:]
        texts = context.gate.secrets.clip_lines([line for _, line, _ in kept], _MAX_LINE_CHARS)
        lines = [
            LokiLine(time=_moment(at), labels=labels, line=text)
            for (at, _, labels), text in zip(kept, texts, strict=True)
        ]
        return LokiLines(source=found.name, query=query, lines=lines, truncated=len(rows) > limit)

    async def loki_query(
        self, query: str, variables: dict[str, str] | None = None, source: str = "", limit: int = 20
    ) -> LokiValues:
        """The highest values now of a LogQL metric query, such as `sum by (app) (count_over_time({env="a"}[1h]))`."""
        check_limit(limit, MAX_LINES)
        found, query = self._sources.get(source), fill_variables(query, variables or {})
        if query.lstrip().startswith("{"):
            raise BadArguments("The query gives lines, not numbers. Use loki_logs.")
        data = await _get(found, "query", {"query": query})
        rows = [{"metric": {}, "value": data["result"]}] if data["resultType"] == "scalar" else data["result"]
        results = [LokiValue(labels=row["metric"], value=_number(row["value"][1])) for row in rows or []]
        results.sort(key=lambda each: math.inf if each["value"] is None else -each["value"])
        return LokiValues(source=found.name, query=query, total=len(results), results=results[:limit])

    async def loki_labels(
        self, label: str = "", since: str = "6h", source: str = "", limit: int = 100
    ) -> LokiLabels:
        """The names of Loki's labels; or, with `label`, that label's values."""
        check_limit(limit, MAX_LINES)
        if not re.fullmatch(r"\w*", label, re.ASCII):
            raise BadArguments(f"{label!r} is not a label's name.")
        found = self._sources.get(source)
        values = (
            await _get(found, f"label/{label}/values" if label else "labels", _window(since, "now")) or []
        )
        return LokiLabels(source=found.name, total=len(values), values=values[:limit])


async def _get(source: DataSource, path: str, query: dict[str, Any]) -> Any:
    try:
        url = urlsplit(source.url if "://" in source.url else f"http://{source.url}")
    except ValueError:
        raise source.malformed("http://user:password@host:3100") from None
    base = re.sub(r"(/loki/api/v1.*|/)$", "", url._replace(query="", fragment="").geturl())
    tenant = dict(parse_qsl(url.query)).get("tenant")
    service = RemoteService("Loki", source.variable, f"the password and tenant in {source.variable}")
    client = HttpClient(service, timeout=source.timeout)
    try:
        headers = {"X-Scope-OrgID": tenant} if tenant else {}
        response = await client.fetch("GET", f"{base}/loki/api/v1/{path}", query=query, headers=headers)
    finally:
        await client.close()
    reply = client.json(client.check(response))
    if not isinstance(reply, dict) or reply.get("status") != "success":
        raise service.misplaced("answered with something other than a result")
    return reply.get("data")


def _window(since: str, until: str) -> dict[str, int]:
    start, end = parse_moment(since), parse_moment(until or "now")
    if start >= min(end, time.time()):
        raise BadArguments("`since` must be in the past, and earlier than `until`.")
    return {"start": int(start * 1e9), "end": int(end * 1e9)}


def _moment(nanoseconds: int) -> str:
    return datetime.datetime.fromtimestamp(nanoseconds / 1e9, datetime.UTC).isoformat(timespec="milliseconds")


def _number(text: str) -> float | None:
    value = float(text)
    return None if not math.isfinite(value) else int(value) if value.is_integer() else value
