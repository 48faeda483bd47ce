"""Works out when a cron line is next due, in a time zone."""

from __future__ import annotations

import os
from datetime import datetime
from zoneinfo import ZoneInfo

from synapse.errors import RequestError

_FIELDS = 'Give minute, hour, day, month and weekday, in quotes: "*/5 * * * *".'


def check_cron(cron: str) -> str:
    """Return a cron line with single spaces. Raise `RequestError` if it has a field for seconds or years."""
    fields = cron.split()
    if len(fields) > 5:
        raise RequestError(
            f"{cron!r} has {len(fields)} fields, and a schedule takes five: it runs at most once a minute. {_FIELDS}"
        )
    return " ".join(fields)


def next_time(cron: str, timezone: str, after: float) -> float:
    """Return the first due time in a later minute than `after`.

    When the clocks change, a line that names its hours runs once for each: in the first of a repeated hour, and
    an hour late for a skipped one. A line for every hour keeps its interval.
    """
    from croniter import croniter

    try:
        zone = ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise RequestError(f"There is no time zone {timezone!r}. Use a name like Europe/Paris.") from None
    after = after // 60 * 60 + 59
    start = datetime.fromtimestamp(after, zone)
    try:
        times = croniter(cron, start.replace(tzinfo=None))
        hours = times.expanded[1]
        if hours == ["*"] or len(hours) == 24:
            return float(croniter(cron, start).get_next(float))
        while (due := times.get_next(datetime).replace(tzinfo=zone, fold=0).timestamp()) <= after:
            pass
        return float(due)
    except Exception:  # croniter raises several kinds of error for odd input.
        raise RequestError(f"{cron!r} is not a cron schedule that comes due. {_FIELDS}") from None


def local_timezone() -> str:
    """Return the name of this machine's time zone, or UTC."""
    for name in (os.environ.get("TZ", "").lstrip(":"), os.path.realpath("/etc/localtime")):
        try:
            return ZoneInfo(name.rpartition("zoneinfo/")[2]).key
        except (KeyError, ValueError, OSError):
            continue
    return "UTC"
