# example: tail /var/log/syslog -> {"path": "/var/log/syslog"}
# example: last 50 lines of syslog -> {"path": "syslog", "lines": 50}
# phrasing: show the end of {path}
# phrasing: tail the log {path}
# phrasing: latest entries in {path}
# phrasing: tail the {path} log
# phrasing: tail -n {lines} {path}
# phrasing: tail the last {lines} lines of {path}
# values: path is */*, *.*, syslog, maillog, messages, auth, kern, dpkg, daemon, mail, cron, secure, boot
#   unless log
# values: path is not system, error, server, kernel
def log_tail(path: str, lines: int = 20) -> str:
    """The last lines of a log file."""
    log = tail_log(path=path, lines=lines)
    if not log["lines"]:
        return f"`{log['path']}` on {log['host']} is empty."
    rows = ["    " + line for line in log["lines"]]
    return "\n".join(
        [f"The end of `{log['path']}` on {log['host']}:", ""] + rows + [""] + log["notes"]
    ).strip()
