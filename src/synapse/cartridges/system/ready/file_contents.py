# example: show the lines and checksum of nginx.conf -> {"path": "nginx.conf"}
# example: show the lines and checksum of /srv/shop/hosts -> {"path": "/srv/shop/hosts"}
# phrasing: show the lines and checksum of {path}
# unlike: show the checksum of nginx.conf
# unlike: show the lines of nginx.conf
def file_contents(path: str) -> str:
    """A file's CRC-32 checksum and, if it is short text, its lines. A schedule that watches a file asks for this."""
    found = os_read(path=path, errors="replace")
    text = found["text"]
    is_shown = "\0" not in text and len(text) <= 50_000 and len(text.splitlines()) <= 500
    rows = ["    " + line for line in text.splitlines()] if is_shown else []
    return "\n".join([f"`{path}` has the CRC-32 checksum {found['crc32']:08x}.", "", *rows]).strip()
