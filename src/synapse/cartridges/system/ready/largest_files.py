# example: largest files
# example: 5 largest files in /var -> {"path": "/var", "limit": 5}
# example: largest files here -> {"path": "."}
# example: biggest files in this folder -> {"path": "."}
# phrasing: top {limit} files by size in {path}
# terms: largest, large, most space, by size
# terms: files
# harmless: top, using, size
# values: path is /*, ~*, .*, */*
def largest_files(path: str = "/", limit: int = 10) -> str:
    """The largest files under a folder."""
    found = find_largest_files(path=path, limit=limit)
    if not found["files"]:
        return f"No files can be seen under `{found['path']}` on {found['host']}."
    lines = [f"The largest files under `{found['path']}` on {found['host']}:", ""]
    lines += [f"    {file['size']:>10}  {file['path']}" for file in found["files"]]
    if not found["complete"]:
        lines += ["", "Time ran out before every folder was seen. Ask about a smaller one."]
    if found["unreadable"]:
        lines += ["", f"Folders that could not be read: {found['unreadable']}."]
    return "\n".join(lines)
