"""`glob`, on top of `Path.glob`."""

import fnmatch
import os
import pathlib
import re

_MAGIC = re.compile(r"[*?[]")


def _visible(names, parts):
    """Match names to a pattern's parts, where no wildcard matches a leading dot."""
    if not parts:
        return not names
    if parts[0] == "**":
        deeper = bool(names) and not names[0].startswith(".") and _visible(names[1:], parts)
        return deeper or _visible(names, parts[1:])
    if not names or (names[0].startswith(".") and not parts[0].startswith(".")):
        return False
    return fnmatch.fnmatchcase(names[0], parts[0]) and _visible(names[1:], parts[1:])


def glob(pathname, root_dir=None, recursive=False, include_hidden=False):
    pathname = os.fspath(pathname)
    magic = _MAGIC.search(pathname)
    if not magic:
        return [pathname] if os.path.exists(os.path.join(root_dir or "", pathname)) else []
    head = pathname[: pathname.rfind("/", 0, magic.start()) + 1]
    parts = [part for part in pathname[len(head) :].split("/") if part]
    parts = [part if recursive and part == "**" else part.replace("**", "*") for part in parts]
    base = pathlib.Path(os.path.join(root_dir or "", head) or ".")
    ending = "/" if pathname.endswith("/") else ""
    found = []
    for path in base.glob("/".join(parts) + ending):
        names = list(path.parts[len(base.parts) :])
        if (head or names) and (include_hidden or _visible(names, parts)):
            found.append(head + "/".join(names) + (ending if names else ""))
    return found


def iglob(pathname, **options):
    return iter(glob(pathname, **options))
