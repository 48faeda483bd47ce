# example: tail /var/log/syslog -> {"path": "/var/log/syslog"}
# example: tail the log /var/log/syslog -> {"path": "/var/log/syslog"}
# example: show the end of /var/log/syslog -> {"path": "/var/log/syslog"}
# example: show the last lines of /var/log/syslog -> {"path": "/var/log/syslog"}
# example: latest entries in /var/log/syslog -> {"path": "/var/log/syslog"}
# example: tail syslog -> {"path": "syslog"}
# example: tail the syslog log -> {"path": "syslog"}
# example: last 50 lines of /var/log/syslog -> {"path": "/var/log/syslog", "lines": 50}
# example: show the last 50 lines of /var/log/syslog -> {"path": "/var/log/syslog", "lines": 50}
# example: show me the last 50 lines of /var/log/syslog -> {"path": "/var/log/syslog", "lines": 50}
# example: what are the last 50 lines of /var/log/syslog -> {"path": "/var/log/syslog", "lines": 50}
# example: tail the last 50 lines of /var/log/syslog -> {"path": "/var/log/syslog", "lines": 50}
# example: tail -n 50 /var/log/syslog -> {"path": "/var/log/syslog", "lines": 50}
# example: last 50 lines of syslog -> {"path": "syslog", "lines": 50}
def log_tail(path: str, lines: int = 20) -> str:
    """The last lines of a log file."""
    log = tail_log(path=path, lines=lines)
    if not log["lines"]:
        return f"`{log['path']}` on {log['host']} is empty."
    rows = ["    " + line for line in log["lines"]]
    return "\n".join(
        [f"The end of `{log['path']}` on {log['host']}:", ""] + rows + [""] + log["notes"]
    ).strip()
