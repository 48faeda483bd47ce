"""Formats sizes, durations and times for people, and checks counts against their limits."""

import datetime

from synapse.errors import BadArguments


def size(count: float) -> str:
    """Format bytes in binary units: `1.5 GiB`."""
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} PiB"


def span(seconds: float) -> str:
    """Format a duration in its two largest units: `3 days, 4 hours`."""
    parts, left = [], int(seconds)
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        count, left = divmod(left, length)
        if count:
            parts.append(f"{count} {unit}{'s' * (count != 1)}")
    return ", ".join(parts[:2]) or "under a minute"


def moment(timestamp: float) -> str:
    """Format a time as ISO 8601, in this machine's time zone."""
    return datetime.datetime.fromtimestamp(timestamp).astimezone().isoformat(timespec="seconds")


def check_count(name: str, count: int, most: int) -> None:
    """Refuses a count that is not between 1 and `most`."""
    if not 1 <= count <= most:
        raise BadArguments(f"{name} must be between 1 and {most:,}, not {count}.")
