# example: list logs
# phrasing: which logs are there
# phrasing: list log files
# phrasing: what logs are available
# phrasing: which logs were written recently
def log_files() -> str:
    """The log files on this machine, most recently written first."""
    found = list_logs()
    if not found["logs"]:
        return f"There are no log files on {found['host']}."
    rows = [f"    {log['modified'][:16]}  {log['size']:>10}  {log['path']}" for log in found["logs"][:40]]
    return "\n".join([f"The {len(rows)} latest logs on {found['host']}:", "", *rows])
