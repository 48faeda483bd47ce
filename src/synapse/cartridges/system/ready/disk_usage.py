# example: how full is the disk?
# example: how full is my disk
# example: how full is the drive
# example: how full is my hard drive
# example: how full is the root partition
# example: disk usage
# example: disk space
# example: disk
# example: free disk space
# example: check disk space
# example: check the disk space
# example: check disk usage
# example: check the disk
# example: show disk usage
# example: show me the disk usage
# example: show disk space
# example: what is the disk usage
# example: what's my disk usage
# example: what is the current disk usage
# example: how much disk space is left
# example: how much disk space do I have
# example: how much disk space do I have left
# example: how much disk space is free
# example: how much disk space is used
# example: how much disk space is available
# example: how much free disk space is there
# example: how much free space do I have
# example: how much space is left
# example: how much space is left on the disk
# example: how much space do I have left
# example: how much storage is left
# example: how much disk is free
# example: is the disk full
# example: is my disk full
# example: is the disk almost full
# example: am I running out of disk space
# example: are we running out of disk space
# example: are we low on disk
# example: how full is /var -> {"path": "/var"}
# example: how full is the disk on /var -> {"path": "/var"}
# example: how full is the disk at /var -> {"path": "/var"}
# example: how full is the /var partition -> {"path": "/var"}
# example: disk usage on /var -> {"path": "/var"}
# example: disk usage of /var -> {"path": "/var"}
# example: disk usage for /var -> {"path": "/var"}
# example: disk space on /var -> {"path": "/var"}
# example: disk on /var -> {"path": "/var"}
# example: check disk space on /var -> {"path": "/var"}
# example: check disk usage on /var -> {"path": "/var"}
# example: what is the disk usage on /var -> {"path": "/var"}
# example: free space on /var -> {"path": "/var"}
# example: how much space is left on /var -> {"path": "/var"}
# example: how much space is free on /var -> {"path": "/var"}
# example: how much free space is on /var -> {"path": "/var"}
# example: how much disk space is left on /var -> {"path": "/var"}
# example: is /var full -> {"path": "/var"}
# example: df /var -> {"path": "/var"}
# example: df -h /var -> {"path": "/var"}
# example: disk space left
# example: free space
# example: storage usage
# example: how is the disk
# example: how is disk space
# example: how big is the disk
# example: how much disk is left
# example: how much disk is used
# example: how much disk do I have left
# example: how much of the disk is used
# example: what percentage of the disk is used
# example: how much disk space am I using
# example: do I have enough disk space
# example: is the disk filling up
# example: is disk space low
# example: how much space do I have on /var -> {"path": "/var"}
# example: how much free space is there on /var -> {"path": "/var"}
# example: how much space is used on /var -> {"path": "/var"}
# example: space left on /var -> {"path": "/var"}
# example: is /var filling up -> {"path": "/var"}
# example: is /var running out of space -> {"path": "/var"}
# example: check how full the disk is
# example: how much of the disk is free
# example: is the root partition full
# example: how much space do I have left on /var -> {"path": "/var"}
# example: how much disk am I using
# example: what is the disk space
# example: am I low on disk space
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
