# example: how many warnings are in /var/log/app.log -> {"path": "/var/log/app.log"}
# example: how many warnings are in app.log -> {"path": "app.log"}
# example: how many warnings are in app.log in the last 2 hours -> {"path": "app.log", "since": "2h"}
# example: how many warnings are in syslog -> {"path": "syslog"}
# phrasing: how many warnings in {path}
# phrasing: how many warnings are there in {path}
# phrasing: how many warnings does {path} have
# phrasing: count the warnings in {path}
# phrasing: number of warnings in {path}
# phrasing: how many warnings in {path} in the last {since}
# unlike: how many errors are in app.log
# unlike: how many errors and warnings are in app.log
# unlike: how many kinds of warning are in app.log
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
def log_warning_count(path: str, since: str = "") -> str:
    """How many entries of a log are at warning level. Errors are not counted."""
    try:
        found = summarize_log(path=path, level="warning", since=since, limit=1)
    except ValueError as error:
        raise NotSure(str(error)) from None
    if found["without_level"] * 2 > found["entries"]:
        raise NotSure(f"Most lines of {path} have no level. Search it for a word instead")
    if "access" in found["format"] or "5xx status" in " ".join(found["notes"]):
        raise NotSure(f"{path} holds requests, which count by their status. Ask how many 4xx it has")
    place = f"`{found['path']}` on {found['host']}" + (f" in the last {since}" if since else "")
    count = found["levels"].get("warning", 0)
    least = "" if found["complete"] else "At least "
    title = f"{least}**{count:,}** warning{'' if count == 1 else 's'} in {place} (errors are not counted)."
    return "\n\n".join([title, *found["notes"][:5]])
