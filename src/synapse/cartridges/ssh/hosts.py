"""Resolve a machine's name, from a person or an alert, to an allowed SSH destination."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from synapse.core.hostnames import host_of
from synapse.errors import Denied


def destination(entries: Sequence[str], host: str) -> str:
    """Return the destination for ssh, or raise `Denied`. The instance label `web1:9100` means `web1`."""
    bare = host_of(host)
    if re.fullmatch(r"[\w:][\w.:-]*", bare, re.ASCII) and "@" not in host:
        for wanted in (host.casefold(), bare):
            for entry in entries:
                name, _, target = (part.strip() for part in entry.partition("="))
                user, at, pattern = name.rpartition("@")
                if wanted == pattern.casefold() or (wanted == bare and fnmatchcase(bare, pattern.casefold())):
                    # OpenSSH matches a Host line by case, so a name is passed as it was configured.
                    return target or f"{user}{at}{pattern if wanted == pattern.casefold() else bare}"
    raise Denied(f"{host} is not among the hosts in SYNAPSE_SSH_HOSTS ({', '.join(names(entries))}).")


def names(entries: Sequence[str]) -> list[str]:
    """Return the configured hosts' names, as callers give them."""
    return [entry.partition("=")[0].strip().rpartition("@")[2] for entry in entries]
