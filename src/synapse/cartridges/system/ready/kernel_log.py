# example: dmesg
# example: kernel log
# example: kernel logs
# example: show kernel messages
# example: show the kernel log
# example: tail the kernel log
# example: latest kernel messages
def kernel_log() -> str:
    """The kernel's latest messages."""
    journal = read_journal(unit="kernel", lines=30)
    title = "The kernel's latest messages" if journal["lines"] else "The journal has no kernel messages"
    rows = ["    " + line for line in journal["lines"]]
    return "\n".join([f"{title} on {journal['host']}.", "", *rows, "", *journal["notes"]]).strip()
