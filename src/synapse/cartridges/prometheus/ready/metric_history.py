# example: graph the metric node_load1 -> {"query": "node_load1"}
# example: graph "up" in prometheus -> {"query": "up"}
# example: graph node_load1 over the last 6 hours -> {"query": "node_load1", "since": "6h"}
# phrasing: plot {query} over the last {since}
# phrasing: chart {query} over the last {since}
# phrasing: plot the metric {query}
# phrasing: chart the metric {query}
# values: query is up, *_*, *:*, *(*, *{*
def metric_history(query: str, since: str = "1h") -> str:
    """How a metric or a PromQL query has moved lately."""
    found = prometheus_query_range(query=query, since=since)
    if not found["total"]:
        return f"`{query}` matches no series."
    lines = [f"`{query}` over {since}, {len(found['series'])} of {found['total']} series:", ""]
    for series in found["series"]:
        values = [point[1] for point in series["points"] if point[1] is not None]
        spread = (series["max"] - series["min"] if values else 0) or 1
        shape = "".join(["▁▂▃▄▅▆▇█"[int(7 * (value - series["min"]) / spread)] for value in values])
        lines.append(
            f"- `{series['name']}` {shape} from {series['min']} to {series['max']}, last {series['last']}"
        )
    return "\n".join([*lines, "", *found["warnings"]]).strip()
