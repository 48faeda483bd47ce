# example: is any disk over 90% -> {"percent": 90}
# example: is /var over 90% -> {"percent": 90, "path": "/var"}
# example: is the disk over 90% -> {"percent": 90, "path": "/"}
# harmless: full, usage
# values: path is /*, ~*, .*, */*
def disks_over(percent: float, path: str = "") -> str:
    """Whether any disk, or the one that holds a path, is fuller than a percentage."""
    disks = [check_disk_space(path=path)] if path else list_disks()
    over = [disk for disk in disks if disk["percent"] > percent]
    shown = "; ".join(
        [f"`{d['mount']}` is {d['percent']}% full, {d['free']} free" for d in over or disks[:1]]
    )
    return f"{'Yes' if over else 'No'}. On {disks[0]['host']}, {shown}."
