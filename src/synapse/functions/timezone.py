"""Finds the IANA name of the local time zone, which Monty needs in order to apply its daylight-saving rules."""

from __future__ import annotations

import datetime
import functools
import os
import time

_WEEK = 7 * 86400


def local_zone() -> str | None:
    """Return the zone's name, or None where a fixed offset is right or no named zone agrees."""
    named = os.environ.get("TZ", "/etc/localtime").lstrip(":")
    return _zone(named, time.tzname)


@functools.lru_cache(maxsize=4)
def _zone(named: str, _abbreviations: tuple[str, str]) -> str | None:
    now = int(time.time())
    offsets = {at: time.localtime(at).tm_gmtoff for at in range(now - 260 * _WEEK, now + 52 * _WEEK, _WEEK)}
    if len(set(offsets.values())) == 1:
        return None
    import zoneinfo

    def agrees(name: str) -> bool:
        try:
            zone = zoneinfo.ZoneInfo(name)
        except (ValueError, KeyError, OSError):
            return False
        return all(
            datetime.datetime.fromtimestamp(at, zone).utcoffset() == datetime.timedelta(seconds=offset)
            for at, offset in offsets.items()
        )

    name = os.path.realpath(named).rpartition("zoneinfo/")[2] if named.startswith("/") else named
    # A container's /etc/localtime is often a copy with no name, and TZ may spell out the rules.
    return name if agrees(name) else next(filter(agrees, sorted(zoneinfo.available_timezones())), None)
