# example: what is taking up space
# example: what is taking up disk space
# example: what's taking up all the space
# example: what is filling the disk
# example: what's filling up the disk
# example: what's eating my disk
# example: where did my disk space go
# example: largest folders
# example: biggest directories
# example: how big is this folder -> {"path": "."}
# example: how big is this directory -> {"path": "."}
# example: size of this directory -> {"path": "."}
# example: how big is /var/log -> {"path": "/var/log"}
# example: how large is /var/log -> {"path": "/var/log"}
# example: size of /var/log -> {"path": "/var/log"}
# example: what is the size of /var/log -> {"path": "/var/log"}
# example: du /var/log -> {"path": "/var/log"}
# example: du -sh /var/log -> {"path": "/var/log"}
# example: how much space does /var/log use -> {"path": "/var/log"}
# example: how much space does /var/log take -> {"path": "/var/log"}
# example: how much space is /var/log using -> {"path": "/var/log"}
# example: what is taking up space in /var/log -> {"path": "/var/log"}
# example: what is filling /var/log -> {"path": "/var/log"}
# example: largest folders in /var/log -> {"path": "/var/log"}
# example: biggest directories in /var/log -> {"path": "/var/log"}
# example: what is using the most disk space
# example: what is using all the disk
# example: what is using the disk space
# example: which folders are the largest
# example: which folders use the most space
# example: what is taking up space on /var/log -> {"path": "/var/log"}
# example: what is using the most space in /var/log -> {"path": "/var/log"}
# example: which folders are using the most space
# example: what is filling up /var/log -> {"path": "/var/log"}
# example: what takes the most space in /var/log -> {"path": "/var/log"}
def folder_size(path: str = "/") -> str:
    """How much space a folder takes, and which of its subfolders and files take the most."""
    found = find_largest_files(path=path, limit=10)
    least = "" if found["complete"] and not found["unreadable"] else "at least "
    inside = [file for file in found["files"] if file["path"].rsplit("/", 1)[0] == found["path"].rstrip("/")]
    parts = [(part["bytes"], part["size"], part["path"] + "/") for part in found["folders"]]
    parts += [(file["bytes"], file["size"], file["path"]) for file in inside]
    rows = [f"    {part[1]:>10}  {part[2]}" for part in sorted(parts, reverse=True)[:10]]
    title = f"`{found['path']}` on {found['host']} takes {least}**{found['total']}**."
    return "\n".join([title, "", *rows]).strip()
