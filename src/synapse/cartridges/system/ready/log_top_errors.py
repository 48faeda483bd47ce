# example: top errors in /var/log/app.log -> {"path": "/var/log/app.log"}
# example: top 5 errors in app.log -> {"path": "app.log", "count": 5}
# example: top errors in syslog -> {"path": "syslog"}
# example: top errors in app.log in the last 2 hours -> {"path": "app.log", "since": "2h"}
# phrasing: most common errors in {path}
# phrasing: most common errors in {path} in the last {since}
# phrasing: most frequent errors in {path}
# phrasing: what are the {count} most common errors in {path}
# phrasing: which errors are most common in {path}
# phrasing: group the errors in {path}
# phrasing: summarize the errors in {path}
# phrasing: top {count} errors in {path}
# terms: error
# terms: top, most common, most frequent, commonest, most often, recurring, group, summarize, summarise, breakdown
# harmless: message, kind, type, log, file, occur, happen, appear
# unlike: latest errors in app.log
# unlike: top warnings in app.log
# values: count is not [2-5]0[0-9], 41[0-9], 42[0-9], 499
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
def log_top_errors(path: str, count: int = 10, since: str = "") -> str:
    """The most common errors in a log, with similar messages counted together."""
    try:
        found = summarize_log(path=path, level="error", group_by="template", since=since, limit=count)
    except ValueError as error:
        raise NotSure(str(error)) from None
    if not found["count"] and found["without_level"] * 2 > found["entries"]:
        raise NotSure(
            f"Most lines of {path} have no level. Ask for any errors in it, to see those that mention one"
        )
    place = f"`{found['path']}` on {found['host']}" + (f" in the last {since}" if since else "")
    searched = place if found["complete"] else f"a partial search of {place}"
    title = f"No entry of {searched} is at error level or worse."
    if found["count"]:
        least = "" if found["complete"] else "At least "
        title = (
            f"{least}**{found['count']:,}** errors in {place}. Kinds: {found['distinct']:,}. The most common:"
        )
    rows = [f"    {group['count']:>7,}  {group['value']}" for group in found["groups"]]
    return "\n".join([title, "", *rows, "", *found["notes"][:5]]).strip()
