"""Tools that run PromQL queries, summarise their results, and list metrics and labels."""

import contextlib
import math
import re
import time
from typing import Any, Literal, TypedDict

from synapse.cartridges.prometheus import promql
from synapse.cartridges.prometheus.client import Client
from synapse.core.durations import parse_duration
from synapse.core.query_variables import fill_variables
from synapse.errors import BadArguments, Unavailable

MAX_LISTED = 500
MAX_SERIES = 50
#: How many samples of a series are fetched for its statistics.
SAMPLES = 300
MAX_POINTS = 60
_POINTS_IN_ALL = 300
_FEWEST_POINTS = 10


class Sample(TypedDict):
    labels: dict[str, str]
    value: float | None
    text: str


class Samples(TypedDict):
    query: str
    total: int
    results: list[Sample]
    warnings: list[str]


class Series(TypedDict):
    name: str
    labels: dict[str, str]
    min: float | None
    max: float | None
    mean: float | None
    last: float | None
    points: list[list[float | None]]


class Range(TypedDict):
    kind: Literal["series"]
    query: str
    start: int
    end: int
    step: int
    total: int
    series: list[Series]
    warnings: list[str]


class Metric(TypedDict):
    name: str
    type: str
    help: str


class MetricNames(TypedDict):
    total: int
    metrics: list[Metric]


class Names(TypedDict):
    total: int
    values: list[str]


def check_limit(limit: int, most: int = MAX_LISTED) -> None:
    if not 1 <= limit <= most:
        raise BadArguments(f"limit must be between 1 and {most}.")


class Metrics:
    """The tools that read series."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.tools = (
            self.prometheus_query,
            self.prometheus_query_range,
            self.prometheus_metrics,
            self.prometheus_labels,
        )

    async def prometheus_query(
        self, query: str, variables: dict[str, str] | None = None, limit: int = 20, ago: str = ""
    ) -> Samples:
        """The value of a PromQL query now, or `ago` ("1h"): the `limit` highest of `total` series.

        `variables` fill each `$name` in the query. `value` is None where `text` is +Inf, -Inf or NaN.
        """
        check_limit(limit)
        query = fill_variables(query, variables or {})
        at = {"time": time.time() - parse_duration(ago)} if ago else {}
        data, warnings = await self._client.api("query", {"query": query, **at})
        if data["resultType"] not in ("vector", "scalar"):
            raise BadArguments(
                f"The query gives a {data['resultType']}, not values. For a span of time, leave out the "
                "[range] and use prometheus_query_range."
            )
        scalar = data["resultType"] == "scalar"
        rows = [{"metric": {}, "value": data["result"]}] if scalar else data["result"] or []
        if any("value" not in row for row in rows):
            warnings.append(_HISTOGRAMS)
        results = [_sample(row["metric"], row.get("value", (0, "NaN"))[1]) for row in rows]
        results.sort(
            key=lambda sample: _highest_first(None if sample["text"] == "NaN" else float(sample["text"]))
        )
        return Samples(query=query, total=len(results), results=results[:limit], warnings=warnings)

    async def prometheus_query_range(
        self, query: str, since: str = "1h", variables: dict[str, str] | None = None, limit: int = 10
    ) -> Range:
        """A PromQL query over the last `since` ("30m", "7d"): of `total` series, the `limit` that peak highest.

        `points` are [unix time, value], thinned so that spikes remain; the value is None in a gap.
        """
        check_limit(limit, MAX_SERIES)
        query = fill_variables(query, variables or {})
        length = parse_duration(since)
        step = math.ceil(length / SAMPLES)
        end = math.ceil(time.time())
        start = end - math.ceil(length / step) * step
        window = {"start": start, "end": end, "step": step}
        data, warnings = await self._client.api("query_range", {"query": query, **window})
        rows = data["result"] or []
        if any("values" not in row for row in rows):
            warnings.append(_HISTOGRAMS)
        if any(text.endswith("Inf") for row in rows for _, text in row.get("values", [])):
            warnings.append("Some samples are infinite. They are left out, and show as gaps.")
        found = [(row["metric"], _finite(row.get("values", []))) for row in rows]
        found.sort(key=lambda each: _highest_first(max((value for _, value in each[1]), default=None)))
        shown = found[:limit]
        points = min(max(_POINTS_IN_ALL // max(len(shown), 1), _FEWEST_POINTS), MAX_POINTS)
        return Range(
            kind="series",
            query=query,
            start=start,
            end=end,
            step=step,
            total=len(found),
            series=[summarise(labels, samples, step, points) for labels, samples in shown],
            warnings=warnings,
        )

    async def prometheus_metrics(self, search: str = "", limit: int = 40) -> MetricNames:
        """Metrics whose name or help has every word of `search`, those that match by name first."""
        check_limit(limit)
        names, _ = await self._client.api("label/__name__/values")
        metadata: dict[str, Any] = {}
        with contextlib.suppress(BadArguments, Unavailable):  # Some servers with this API have no metadata.
            metadata = (await self._client.api("metadata", {"limit_per_metric": 1}))[0] or {}
        words = search.casefold().split()
        found = []
        for name in names or []:
            known = (
                metadata.get(name) or metadata.get(re.sub(r"_(bucket|sum|count|total)$", "", name)) or [{}]
            )
            metric = Metric(name=name, type=known[0].get("type", ""), help=known[0].get("help", "")[:160])
            if all(word in f"{name} {metric['help']}".casefold() for word in words):
                found.append(metric)
        found.sort(key=lambda metric: -sum(word in metric["name"].casefold() for word in words))
        return MetricNames(total=len(found), metrics=found[:limit])

    async def prometheus_labels(self, metric: str = "", label: str = "", limit: int = 100) -> Names:
        """The names of the labels of a metric or selector; or, with `label`, that label's values."""
        check_limit(limit)
        path = f"label/{promql.escaped(label)}/values" if label else "labels"
        values, _ = await self._client.api(path, {"match[]": metric} if metric else None)
        values = [value for value in values or [] if value != "__name__"]
        return Names(total=len(values), values=values[:limit])


_HISTOGRAMS = "Native histograms have no single value. Use histogram_quantile or histogram_count."


def _number(text: str | float) -> float | None:
    """Round to six significant digits, keeping the whole part so that byte counts stay exact."""
    value = float(text)
    if not math.isfinite(value):
        return None
    value = float(round(value)) if abs(value) >= 1e5 else float(f"{value:.6g}")
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _sample(labels: dict[str, str], text: str) -> Sample:
    value = _number(text)
    return Sample(labels=labels, value=value, text=text if value is None else str(value))


def _finite(values: list[list[Any]]) -> list[tuple[int, float]]:
    return [(int(at), number) for at, text in values if math.isfinite(number := float(text))]


def _highest_first(value: float | None) -> float:
    return math.inf if value is None else -value


def summarise(labels: dict[str, str], samples: list[tuple[int, float]], step: int, most: int) -> Series:
    """Compute a series's statistics from all samples, and downsample it to at most `most` points."""
    values = [value for _, value in samples]
    return Series(
        name=promql.series_name(labels),
        labels=labels,
        min=_number(min(values)) if values else None,
        max=_number(max(values)) if values else None,
        mean=_number(sum(values) / len(values)) if values else None,
        last=_number(values[-1]) if values else None,
        points=_thinned(samples, step, most) if samples else [],
    )


def _thinned(samples: list[tuple[int, float]], step: int, most: int) -> list[list[float | None]]:
    first, last = samples[0][0], samples[-1][0]
    width = step
    if (last - first) // step >= most:
        # Each bucket keeps its lowest and highest sample, and the last sample is always kept.
        width = math.ceil(((last - first) // step + 1) / ((most - 1) // 2)) * step
    buckets: dict[int, list[tuple[int, float]]] = {}
    for sample in samples:
        buckets.setdefault((sample[0] - first) // width, []).append(sample)
    points: list[list[float | None]] = []
    for index, bucket in buckets.items():
        if index and index - 1 not in buckets:
            points.append([first + (index - 1) * width, None])
        kept = {min(bucket, key=lambda each: each[1]), max(bucket, key=lambda each: each[1])}
        kept |= {samples[-1]} if bucket[-1] == samples[-1] else set()
        points += [[at, _number(value)] for at, value in sorted(kept)]
    return points
