# example: top ips in /var/log/nginx/access.log -> {"path": "/var/log/nginx/access.log"}
# example: top 5 ips in access.log -> {"path": "access.log", "count": 5}
# phrasing: top ip addresses in {path}
# phrasing: top {count} ip addresses in {path}
# phrasing: top clients in {path}
# phrasing: top client ips in {path}
# phrasing: which ips made the most requests in {path}
# phrasing: top {count} ips in {path}
# terms: ip, ips, client, visitor
# terms: top, busiest, most active, most common, most frequent, most requests, most hits
# harmless: made, sent, log, source
# unlike: top ips with errors in access.log
# values: count is not [2-5]0[0-9], 41[0-9], 42[0-9], 499
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
def log_top_ips(path: str, count: int = 10) -> str:
    """The client addresses that made most requests in an access log."""
    found = summarize_log(path=path, group_by="ip", limit=count)
    distinct = f"{'' if found['complete'] else 'at least '}{found['distinct']:,}"
    title = f"Requests in `{found['path']}` on {found['host']}, for the busiest of {distinct} addresses:"
    rows = [f"    {group['count']:>9,}  {group['value']}" for group in found["groups"]]
    return "\n".join([title, "", *rows, "", *found["notes"][:5]]).strip()
