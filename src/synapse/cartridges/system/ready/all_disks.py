# example: df
# example: df -h
# example: how full are the disks
# example: how full are my disks
# example: how full are the drives
# example: list disks
# example: list the disks
# example: show all disks
# example: show disks
# example: list filesystems
# example: show mounted filesystems
# example: which filesystems are mounted
# example: disk usage for all mounts
# example: disk usage of all filesystems
# example: which disk is fullest
# example: is any disk full
# example: are any disks nearly full
# example: inode usage
# example: df -i
# example: are we running out of inodes
# example: which disks are full
# example: disk usage per disk
# example: are the disks full
# example: show all the disks
def all_disks() -> str:
    """How full every mounted filesystem is, in space and inodes, fullest first."""
    disks = list_disks()
    rows = [
        f"| {d['mount']} | {d['percent']}% | {d['used']} | {d['free']} | {d['total']} | {d['inodes_percent']}% |"
        for d in disks
    ]
    head = ["| Mount | Full | Used | Free | Size | Inodes |", "|---|---|---|---|---|---|"]
    return "\n".join([f"Filesystems on {disks[0]['host']}:", "", *head, *rows])
