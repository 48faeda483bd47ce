# example: what is new in /var/log/app.log -> {"path": "/var/log/app.log"}
# example: what is new in app.log in the last 2 hours -> {"path": "app.log", "since": "2h"}
# example: what is new in syslog -> {"path": "syslog"}
# phrasing: what is new in {path}
# phrasing: anything new in {path}
# phrasing: new messages in {path}
# phrasing: new kinds of message in {path}
# phrasing: anything new in {path} in the last {since}
# phrasing: what is new in {path} in the last {since}
# terms: new, unusual, unfamiliar
# harmless: message, kind, pattern, log
# unlike: new errors in app.log
# unlike: newest lines in app.log
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
from datetime import datetime, timedelta


def log_new_messages(path: str, since: str = "") -> str:
    """The kinds of message that first appear in a given period, or in a log's final hour (or quarter, if less)."""
    start, period = since, f"in the last {since}"
    if not since:
        whole = summarize_log(path=path, limit=1)
        if not whole["last"]:
            raise NotSure(f"No dates could be read in {path}")
        last = datetime.fromisoformat(whole["last"])
        span = last - datetime.fromisoformat(whole["first"] or whole["last"])
        seconds = min(3600, max(int(span.total_seconds()) // 4, 0))
        start = (last - timedelta(seconds=seconds)).isoformat()
        period = f"from {start} to its last entry ({whole['last']})"
    found = summarize_log(path=path, new_since=start, limit=20)
    place = f"`{found['path']}` on {found['host']}"
    if found["count"] and not found["earlier"]:
        raise NotSure(
            f"All of {place} was written {period}, so there is nothing to compare it with. Name a shorter period"
        )
    new = f"{'' if found['complete'] else 'at least '}**{found['distinct']:,}**"
    title = (
        f"Kinds of message that first appear in {place} {period}: {new}, among {found['count']:,} entries."
    )
    rows = [f"    {group['count']:>7,}  {group['value']}" for group in found["groups"]]
    return "\n".join([title, "", *rows, "", *found["notes"][:5]]).strip()
