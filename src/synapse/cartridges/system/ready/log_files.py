# example: list logs
# example: list the logs
# example: list log files
# example: show log files
# example: which logs are there
# example: what logs are available
# example: what log files are there
# example: which logs were written recently
def log_files() -> str:
    """The log files on this machine, most recently written first."""
    found = list_logs()
    if not found["logs"]:
        return f"There are no log files on {found['host']}."
    rows = [f"    {log['modified'][:16]}  {log['size']:>10}  {log['path']}" for log in found["logs"][:40]]
    return "\n".join([f"The {len(rows)} latest logs on {found['host']}:", "", *rows])
