# example: how many errors are in /var/log/app.log -> {"path": "/var/log/app.log"}
# example: how many errors are in app.log -> {"path": "app.log"}
# example: how many errors are in app.log in the last 2 hours -> {"path": "app.log", "since": "2h"}
# example: how many errors are in syslog -> {"path": "syslog"}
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
# phrasing: how many errors were logged in {path}
# phrasing: how many errors did {path} get in the last {since}
# terms: error
# terms: count, number, total, tally
# harmless: line, entry, log, file, logged, contain
# unlike: how many warnings are in app.log
# unlike: how many kinds of error are in app.log
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
def log_error_count(path: str, since: str = "") -> str:
    """How many entries of a log are at error level or worse."""
    try:
        found = summarize_log(path=path, level="error", since=since, limit=1)
    except ValueError as error:
        raise NotSure(str(error)) from None
    if not found["count"] and found["without_level"] * 2 > found["entries"]:
        raise NotSure(
            f"Most lines of {path} have no level. Ask for any errors in it, to see those that mention one"
        )
    period = {"": "", "today": " today"}.get(since, f" in the last {since}")
    place = f"`{found['path']}` on {found['host']}{period}"
    errors = found["count"]
    meaning = (
        "responses with a 5xx status" if found["format"] == "access" else "entries at error level or worse"
    )
    least = "" if found["complete"] else "At least "
    title = f"{least}**{errors:,}** error{'' if errors == 1 else 's'} in {place} ({meaning})."
    # No other figure is given, so that a schedule which watches the answer is quiet until this one changes.
    return "\n\n".join([title, *found["notes"][:5]])
