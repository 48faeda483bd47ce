# example: any errors in the logs
# example: any errors in /var/log/syslog -> {"path": "/var/log/syslog"}
# example: any errors in syslog -> {"path": "syslog"}
# phrasing: recent errors
# phrasing: search the logs for errors
# phrasing: check the log {path} for errors
# phrasing: search {path} for errors
# harmless: recent
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
WORDS = (
    r"(?<![\w-])(\w*error|\w*exception|fatal|panic|critical|failed|failure|segfault|out of memory)(?![\w-])"
)
REFUSALS = r"(?i)\b(can't|cannot|could not|unable to)\b"
TRACES = r"^[ \t]+at [\w$.<>/]+ ?\(|^Traceback \(most recent|^goroutine \d+ \["


def _section(title: str, found: dict) -> list[str]:
    if not found["count"]:
        return []
    latest = " (the latest 20)" if found["count"] > 20 else ""
    rows = ["    " + line for entry in found["latest"] for line in entry.split("\n")]
    return [f"{title}: **{found['count']:,}**{latest}.", "", *rows, ""]


def log_errors(path: str = "") -> str:
    """The latest errors in one log file, or in all log files and the journal."""
    whole = summarize_log(path=path, limit=1)
    place = f"`{whole['path']}` on {whole['host']}"
    lines = []
    if whole["levels"].get("error") or whole["levels"].get("critical"):
        lines += _section(f"Errors in {place}", summarize_log(path=path, level="error", limit=20))
    if whole["without_level"]:
        suspects = summarize_log(path=path, level="none", pattern=WORDS, limit=20)
        lines += _section(f"Entries in {place} that have no level, but mention a failure", suspects)
    if not lines:
        traces = summarize_log(path=path, pattern=TRACES, limit=20)
        lines += _section(f"Entries in {place} that are below error level, but have a stack trace", traces)
    if not lines:
        searched = place if whole["complete"] else f"a partial search of {place}"
        lines = [f"No errors were found in {searched}.", ""]
        # Some programs, such as Redis, have no level above warning.
        if whole["levels"].get("warning") and whole["format"] != "access":
            warnings = summarize_log(path=path, level="warning", pattern=f"{REFUSALS}|{WORDS}", limit=20)
            lines += _section("Warnings that mention a failure", warnings)
    lines += whole["notes"][:5]
    if not path:
        try:
            entries = read_journal(priority="err", lines=20)["lines"]
            lines += [
                "",
                "In the journal, the latest 20 at most:" if entries else "The journal has none.",
                "",
            ]
            lines += ["    " + line for line in entries]
        except OSError as error:
            lines += ["", str(error)]
    return "\n".join(lines).replace("\n\n\n", "\n\n").strip()
