# example: what is taking up space
# example: how big is /var/log -> {"path": "/var/log"}
# example: how big is this folder -> {"path": "."}
# example: what is filling up /var/log -> {"path": "/var/log"}
# phrasing: what is using the storage
# phrasing: which folders are using the most space
# phrasing: what is filling the disk
# phrasing: what's eating my disk
# phrasing: largest folders
# phrasing: du {path}
# phrasing: what is filling {path}
# phrasing: what's filling up the disk
# phrasing: du -sh {path}
# phrasing: what is taking up space in {path}
# phrasing: largest folders in {path}
# phrasing: where did my disk space go
# phrasing: how much space does {path} use
# phrasing: how much space does {path} take
# phrasing: what takes the most space in {path}
# phrasing: how much space is {path} using
# harmless: most, disk, space, storage, much
# values: path is /*, ~*, .*, */*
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
