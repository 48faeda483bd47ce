# example: largest files
# example: biggest files
# example: find large files
# example: find the largest files
# example: find the biggest files
# example: show the largest files
# example: show me the biggest files
# example: what are the largest files
# example: what are the biggest files
# example: which files take up the most space
# example: largest files here -> {"path": "."}
# example: biggest files in this folder -> {"path": "."}
# example: largest files in this directory -> {"path": "."}
# example: what are the largest files in this directory -> {"path": "."}
# example: what are the biggest files in this folder -> {"path": "."}
# example: largest files in /var -> {"path": "/var"}
# example: biggest files in /var -> {"path": "/var"}
# example: largest files under /var -> {"path": "/var"}
# example: find large files in /var -> {"path": "/var"}
# example: find the largest files in /var -> {"path": "/var"}
# example: show the largest files in /var -> {"path": "/var"}
# example: show me the biggest files in /var -> {"path": "/var"}
# example: what are the largest files in /var -> {"path": "/var"}
# example: what are the biggest files in /var -> {"path": "/var"}
# example: what is the largest file in /var -> {"path": "/var"}
# example: what is the biggest file in /var -> {"path": "/var"}
# example: 5 largest files in /var -> {"path": "/var", "limit": 5}
# example: 5 biggest files in /var -> {"path": "/var", "limit": 5}
# example: top 5 largest files in /var -> {"path": "/var", "limit": 5}
# example: find the 5 largest files in /var -> {"path": "/var", "limit": 5}
# example: show the 5 largest files in /var -> {"path": "/var", "limit": 5}
# example: show me the 5 biggest files in /var -> {"path": "/var", "limit": 5}
# example: list the 5 largest files in /var -> {"path": "/var", "limit": 5}
# example: what are the 5 largest files in /var -> {"path": "/var", "limit": 5}
# example: what are the 5 biggest files in /var -> {"path": "/var", "limit": 5}
# example: what are the 5 largest files under /var -> {"path": "/var", "limit": 5}
# example: top 5 largest files -> {"limit": 5}
# example: what are the 5 largest files -> {"limit": 5}
# example: find the 5 biggest files -> {"limit": 5}
# example: large files
# example: what is the largest file
# example: 5 largest files -> {"limit": 5}
# example: large files in /var -> {"path": "/var"}
# example: top 5 files by size in /var -> {"path": "/var", "limit": 5}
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
