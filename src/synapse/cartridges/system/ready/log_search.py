# example: search the logs for timeout -> {"text": "timeout"}
# example: search the logs for 10.0.0.5 -> {"text": "10.0.0.5"}
# example: search /var/log/syslog for timeout -> {"text": "timeout", "path": "/var/log/syslog"}
# example: find "connection refused" in the logs -> {"text": "connection refused"}
# example: search the logs for 404 -> {"text": "404"}
# example: search syslog for timeout -> {"text": "timeout", "path": "syslog"}
# phrasing: grep the logs for {text}
# phrasing: grep {path} for {text}
# phrasing: search for {text} in the log {path}
# phrasing: grep the log {path} for {text}
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*
# values: text is not problems, issues, trouble, anomalies, failures, warnings, exceptions, crashes, clues,
#   secrets, passwords, attacks, intrusions, patterns, logins, timeouts, restarts, reboots, error, errors
def log_search(text: str, path: str = "") -> str:
    """The latest lines that hold some text, in one log file or in all of them."""
    log = search_log(pattern=text, path=path, limit=30, literal=True)
    place = f"`{log['path']}` on {log['host']}"
    title = f"The latest lines with `{text}` in {place}:"
    if not log["lines"]:
        title = f"No line {'of a partial search of' if log['truncated'] else 'in'} {place} has `{text}`."
    rows = ["    " + line for line in log["lines"]]
    return "\n".join([title, "", *rows, "", *log["notes"][-5:]]).strip()
