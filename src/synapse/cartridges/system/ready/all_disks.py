# example: how full are the disks
# phrasing: df
# phrasing: list disks
# phrasing: show disks
# phrasing: df -h
# phrasing: show all disks
# phrasing: show mounted filesystems
# phrasing: which disk is fullest
# phrasing: is any disk full
# phrasing: inode usage
# phrasing: df -i
# phrasing: are we running out of inodes
# phrasing: disk usage per disk
# phrasing: disk usage for all mounts
# harmless: mounted, nearly, almost, getting
def all_disks() -> str:
    """How full every mounted filesystem is, in space and inodes, fullest first."""
    disks = list_disks()
    rows = [
        f"| {d['mount']} | {d['percent']}% | {d['used']} | {d['free']} | {d['total']} | {d['inodes_percent']}% |"
        for d in disks
    ]
    head = ["| Mount | Full | Used | Free | Size | Inodes |", "|---|---|---|---|---|---|"]
    return "\n".join([f"Filesystems on {disks[0]['host']}:", "", *head, *rows])
