# example: any errors in the logs
# example: any errors in /var/log/syslog -> {"path": "/var/log/syslog"}
# example: any errors in syslog -> {"path": "syslog"}
# phrasing: recent errors
# phrasing: search the logs for errors
# phrasing: check the log {path} for errors
# phrasing: search {path} for errors
# harmless: recent
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*
def log_errors(path: str = "") -> str:
    """The latest errors in one log file, or in all log files and the journal."""
    log = search_log(
        pattern=r"(?<![\w-])(\w*error|fatal|panic|critical|failed)(?![\w-])", path=path, limit=20
    )
    place = f"`{log['path']}` on {log['host']}"
    lines = [f"The latest errors in {place}:" if log["lines"] else f"No errors were found in {place}.", ""]
    lines += ["    " + line for line in log["lines"]] + [""] + log["notes"][:5]
    if not path:
        try:
            entries = read_journal(priority="err", lines=20)["lines"]
            lines += ["", "In the journal:" if entries else "The journal has none.", ""]
            lines += ["    " + line for line in entries]
        except OSError as error:
            lines += ["", str(error)]
    return "\n".join(lines).replace("\n\n\n", "\n\n").strip()
