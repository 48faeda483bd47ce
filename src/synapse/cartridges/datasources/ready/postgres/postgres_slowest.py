# example: slowest queries in postgres
# example: slowest queries in the orders postgres -> {"source": "orders"}
# phrasing: slow queries in postgres
# phrasing: postgres slow queries
# phrasing: which queries are slow in postgres
# terms: postgres, postgresql, pg
# terms: slow, slowest, most expensive, heaviest
# terms: query, statement, sql
# harmless: database, top
# unlike: why is this postgres query slow
# unlike: long running queries in postgres
def postgres_slowest(source: str = "") -> str:
    """The statements that have taken most time in Postgres."""
    found = postgres_slow_queries(source=source, limit=10)
    rows = [
        f"    {each['total_ms']:.0f} ms in {each['calls']} calls: {' '.join(each['query'].split())}"
        for each in found["queries"]
    ]
    return "\n".join(
        [f"The statements that took most time in Postgres ({found['source']}), up to 10:", "", *rows]
    )
