# example: dmesg
# phrasing: kernel log
# phrasing: show kernel messages
# phrasing: tail the kernel log
# phrasing: latest kernel messages
def kernel_log() -> str:
    """The kernel's latest messages."""
    journal = read_journal(unit="kernel", lines=30)
    title = "The kernel's latest messages" if journal["lines"] else "The journal has no kernel messages"
    rows = ["    " + line for line in journal["lines"]]
    return "\n".join([f"{title} on {journal['host']}.", "", *rows, "", *journal["notes"]]).strip()
