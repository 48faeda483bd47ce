# example: slowest queries in mysql
# example: slowest queries in the orders mysql -> {"source": "orders"}
# phrasing: slow queries in mysql
# phrasing: mysql slow queries
# phrasing: which queries are slow in mysql
# terms: mysql, mariadb
# terms: slow, slowest, most expensive, heaviest
# terms: query, statement, sql
# harmless: database, top
# unlike: why is this mysql query slow
# unlike: long running queries in mysql
def mysql_slowest(source: str = "") -> str:
    """The statements that have taken most time in MySQL."""
    found = mysql_slow_queries(source=source, limit=10)
    rows = [
        f"    {each['total_ms']:.0f} ms in {each['calls']} calls: {' '.join(each['query'].split())}"
        for each in found["queries"]
    ]
    return "\n".join(
        [f"The statements that took most time in MySQL ({found['source']}), up to 10:", "", *rows]
    )
