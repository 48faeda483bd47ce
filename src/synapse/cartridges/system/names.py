"""Match services and processes by their whole names, and suggest names that are merely close."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

_MAX_NEAR = 8
_INTERPRETERS = r"(python|node|ruby|perl|php|java|bash|sh)[\d.]*"
#: Programs whose names differ from those of their services by more than a `d` or a version.
_PROGRAMS = {
    "postgresql": ("postgres", "postmaster"),
    "mysql": ("mariadbd",),
    "apache": ("httpd", "apache2"),
    "redis": ("redis-server",),
    "valkey": ("valkey-server",),
    "mongodb": ("mongod",),
    "grafana": ("grafana-server",),
    "python": ("python3",),
}


def process_names(info: Mapping[str, Any]) -> list[str]:
    """Return a process's name, its program's, and for an interpreter that of the script, module or jar it runs."""
    name, words = info["name"] or "", info["cmdline"] or []
    names = [name, *(os.path.basename(word) for word in words[:1] if " " not in word and word[-1:] != ":")]
    if re.fullmatch(_INTERPRETERS, name) and not {"-c", "-e"} & set(words[1:2]):
        for script in [os.path.basename(word) for word in words[1:] if not word.startswith("-")][:1]:
            names += [script, re.sub(r"\.(py|js|rb|pl|php|jar|sh)$", "", script)]
    return list(dict.fromkeys(filter(None, names)))


def is_named(wanted: str, names: Iterable[str]) -> bool:
    """Return whether one of `names` is the wanted one, in any case, or its daemon (sshd) or version (python3.11)."""
    stem = wanted.removesuffix(".service").casefold()
    pattern = re.escape(stem) + (r"(?:d|\d*\.\d+)?" if len(stem) > 2 else "")
    return any(re.fullmatch(pattern, name.casefold()) or name in _PROGRAMS.get(stem, ()) for name in names)


def near_names(wanted: str, names: Iterable[str]) -> list[str]:
    """Return the names that hold the wanted one as a part, or differ from it by a typo."""
    stem, known = (
        wanted.removesuffix(".service").casefold(),
        sorted({name for name in names if "/" not in name}),
    )
    part = re.escape(stem) if len(stem) > 3 else rf"(?<![a-z]){re.escape(stem)}(?![a-z])"
    holding = [name for name in known if re.search(part, name.casefold())]
    return list(dict.fromkeys(holding + difflib.get_close_matches(stem, known, cutoff=0.8)))[:_MAX_NEAR]
