# example: top paths in /var/log/nginx/access.log -> {"path": "/var/log/nginx/access.log"}
# example: top 5 paths in access.log -> {"path": "access.log", "count": 5}
# phrasing: top urls in {path}
# phrasing: top {count} urls in {path}
# phrasing: top endpoints in {path}
# phrasing: most requested paths in {path}
# phrasing: most requested urls in {path}
# phrasing: most visited pages in {path}
# phrasing: busiest endpoints in {path}
# phrasing: top {count} paths in {path}
# terms: path, url, endpoint, page, route, uri
# terms: top, most requested, most visited, most popular, most hit, most common, most frequent, busiest
# harmless: get, log, request
# unlike: slowest paths in access.log
# unlike: top paths with errors in access.log
# values: count is not [2-5]0[0-9], 41[0-9], 42[0-9], 499
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
def log_top_paths(path: str, count: int = 10) -> str:
    """The most requested paths in an access log, without their query strings."""
    found = summarize_log(path=path, group_by="path", limit=count)
    distinct = f"{'' if found['complete'] else 'at least '}{found['distinct']:,}"
    title = f"Requests in `{found['path']}` on {found['host']}, for the busiest of {distinct} paths:"
    rows = [f"    {group['count']:>9,}  {group['value']}" for group in found["groups"]]
    return "\n".join([title, "", *rows, "", *found["notes"][:5]]).strip()
