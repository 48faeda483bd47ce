# example: journalctl
# example: show the journal
# example: tail the journal
# example: show the system journal
# example: latest journal entries
# example: journalctl -u nginx -> {"unit": "nginx"}
# example: show the journal for nginx -> {"unit": "nginx"}
# example: journal for nginx -> {"unit": "nginx"}
# example: show logs for the nginx service -> {"unit": "nginx"}
# example: show the nginx service logs -> {"unit": "nginx"}
# example: logs of the nginx service -> {"unit": "nginx"}
# example: last 50 journal lines for nginx -> {"unit": "nginx", "lines": 50}
# example: journalctl -u nginx -n 50 -> {"unit": "nginx", "lines": 50}
# example: errors in the journal -> {"errors": true}
# example: show journal errors -> {"errors": true}
# example: any errors in the journal -> {"errors": true}
# example: journalctl -p err -> {"errors": true}
# example: show the system log
# example: tail the system log
def journal_tail(unit: str = "", lines: int = 30, errors: bool = False) -> str:
    """The latest entries in the systemd journal: all of them, one service's, the kernel's, or only errors."""
    journal = read_journal(unit=unit, lines=lines, priority="err" if errors else "debug")
    what = ("errors" if errors else "entries") + (f" for {unit}" if unit else "")
    title = f"The latest journal {what}" if journal["lines"] else f"There are no journal {what}"
    rows = ["    " + line for line in journal["lines"]]
    return "\n".join([f"{title} on {journal['host']}.", ""] + rows + [""] + journal["notes"]).strip()
