"""Extracts a host name from an address or a monitoring label."""

import re


def host_of(address: str) -> str:
    """Return the host in `web1:9100`, `[::1]:9100`, `https://web1/health` or `web1`, in lower case."""
    place = re.sub(r"^\w+://([^/@]*@)?([^/?#]*).*", r"\2", address.strip().casefold())
    if bracketed := re.fullmatch(r"\[(.*)\](:\d+)?", place):
        return bracketed[1]
    return re.sub(r"^([^:]*):\d+$", r"\1", place)
