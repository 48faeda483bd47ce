# example: how full is the disk?
# example: how full is /var -> {"path": "/var"}
# phrasing: how full is {path}
# phrasing: is {path} full
# phrasing: how much space do I have on {path}
# phrasing: how much storage do I have
# phrasing: how much room do I have
# phrasing: disk space on {path}
# phrasing: storage
# phrasing: disk
# phrasing: disk usage
# phrasing: disk space
# phrasing: disk on {path}
# phrasing: df {path}
# phrasing: free space
# phrasing: how is the disk
# phrasing: how big is the disk
# phrasing: free disk space
# phrasing: df -h {path}
# phrasing: is {path} filling up
# phrasing: how full is the disk on {path}
# phrasing: how much space is used on {path}
# terms: disk, space, storage, room
# terms: full, usage, use, free, left, available, filling up, running out, low, enough, percent
# harmless: much, gigs, root, getting, almost, nearly, how, count, out, disk space
# unlike: what is using the disk space
# unlike: how full are the disks
# values: path is /*, ~*, .*, */*
def disk_usage(path: str = "/") -> str:
    """How full the disk or filesystem holding a path is, and how much space is free."""
    disk = check_disk_space(path=path)
    answer = (
        f"`{path}` on {disk['host']} is **{disk['percent']}% full**: "
        f"{disk['used']} used of {disk['total']}, {disk['free']} free."
    )
    if disk["inodes_percent"] >= 80:
        answer += f" {disk['inodes_percent']}% of its inodes are used."
    return answer
