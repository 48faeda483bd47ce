# example: status codes in /var/log/nginx/access.log -> {"path": "/var/log/nginx/access.log"}
# example: status codes in access.log -> {"path": "access.log"}
# example: status codes in access.log in the last 2 hours -> {"path": "access.log", "since": "2h"}
# phrasing: count the status codes in {path}
# phrasing: count requests by status in {path}
# phrasing: count requests by status code in {path}
# phrasing: status code breakdown of {path}
# phrasing: breakdown of status codes in {path}
# phrasing: which status codes are in {path}
# phrasing: top status codes in {path}
# phrasing: response codes in {path}
# phrasing: http statuses in {path}
# terms: status code, response code, http code, status, statuses
# terms: code, statuses, breakdown, distribution, request
# harmless: http, count, by, break down, summary, summarize, each, response, log
# unlike: how many requests in access.log got status 500
# unlike: status of access.log
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
def log_status_codes(path: str, since: str = "") -> str:
    """How many requests in an access log got each HTTP status."""
    found = summarize_log(path=path, group_by="status", since=since, limit=200)
    requests = sum([group["count"] for group in found["groups"]])
    rows = [
        f"    {group['value']}  {group['count']:>9,}  {100 * group['count'] / requests:5.1f}%"
        for group in found["groups"]
    ]
    least = "" if found["complete"] else "At least "
    place = f"`{found['path']}` on {found['host']}" + (f" in the last {since}" if since else "")
    title = f"{least}**{requests:,}** requests in {place}" + (", by status:" if rows else ".")
    return "\n".join([title, "", *rows, "", *found["notes"][:5]]).strip()
