# example: how many errors are in /var/log/app.log -> {"path": "/var/log/app.log"}
# example: how many errors are in app.log -> {"path": "app.log"}
# example: how many errors are in app.log in the last 2 hours -> {"path": "app.log", "since": "2h"}
# phrasing: how many errors in {path}
# phrasing: how many errors are there in {path}
# phrasing: how many errors does {path} have
# phrasing: how many error lines are in {path}
# phrasing: count the errors in {path}
# phrasing: count errors in {path}
# phrasing: number of errors in {path}
# phrasing: error count for {path}
# phrasing: how many errors in {path} in the last {since}
# phrasing: count the errors in {path} in the last {since}
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
def log_error_count(path: str, since: str = "") -> str:
    """How many entries of a log are at error level or worse."""
    found = summarize_log(path=path, since=since, limit=1)
    place = f"`{found['path']}` on {found['host']}" + (f" in the last {since}" if since else "")
    errors = found["levels"].get("error", 0) + found["levels"].get("critical", 0)
    unlevelled = found["levels"].get("none", 0)
    if unlevelled and unlevelled == found["count"]:
        raise NotSure(
            f"The lines of {place} have no level field, so its errors cannot be counted. Search it for a word"
        )
    meaning = (
        "responses with a 5xx status" if found["format"] == "access" else "entries at error level or worse"
    )
    lines = [
        f"{'' if found['complete'] else 'At least '}**{errors:,}** error{'' if errors == 1 else 's'} in {place} "
        f"({meaning}), of {found['count']:,} entries."
    ]
    lines += (
        [f"Entries with no level field, which are not counted as errors: {unlevelled:,}."]
        if unlevelled
        else []
    )
    return "\n\n".join(lines + found["notes"][:5])
