# example: promql "up" -> {"query": "up"}
# example: query prometheus for "up" -> {"query": "up"}
# example: run the promql query "up" -> {"query": "up"}
# phrasing: what is the metric {query}
# values: query is up, *_*, *:*, *(*, *{*
def metric_value(query: str) -> str:
    """The present value of a metric or a PromQL query."""
    found = prometheus_query(query=query)
    if not found["total"]:
        return f"`{query}` matches no series."
    lines = [f"`{query}`, {len(found['results'])} of {found['total']} series:", ""]
    for row in found["results"]:
        labels = ", ".join([f"{key}={value}" for key, value in row["labels"].items() if key != "__name__"])
        lines.append(f"    {row['text']}  {labels}".rstrip())
    return "\n".join(lines)
