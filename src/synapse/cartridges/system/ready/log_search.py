# example: search the logs for timeout -> {"text": "timeout"}
# example: search logs for timeout -> {"text": "timeout"}
# example: grep the logs for timeout -> {"text": "timeout"}
# example: search /var/log/syslog for timeout -> {"text": "timeout", "path": "/var/log/syslog"}
# example: search for timeout in the log /var/log/syslog -> {"text": "timeout", "path": "/var/log/syslog"}
# example: grep the log /var/log/syslog for timeout -> {"text": "timeout", "path": "/var/log/syslog"}
# example: find "connection refused" in the logs -> {"text": "connection refused"}
# example: look for "connection refused" in the logs -> {"text": "connection refused"}
# example: search the logs for 404 -> {"text": "404"}
# example: search syslog for timeout -> {"text": "timeout", "path": "syslog"}
# example: grep /var/log/syslog for timeout -> {"text": "timeout", "path": "/var/log/syslog"}
def log_search(text: str, path: str = "") -> str:
    """The latest lines that hold some text, in one log file or in all of them."""
    log = search_log(pattern=text, path=path, limit=30, literal=True)
    place = f"`{log['path']}` on {log['host']}"
    title = (
        f"The latest lines with `{text}` in {place}:" if log["lines"] else f"No line in {place} has `{text}`."
    )
    rows = ["    " + line for line in log["lines"]]
    return "\n".join([title, "", *rows, "", *log["notes"][:5]]).strip()
