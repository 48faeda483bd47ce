"""Constructors of `datetime` that the sandbox lacks, or has with fewer forms."""

import datetime
import re

UTC = datetime.timezone.utc
_NANOSECONDS = re.compile(r"(\.\d{6})\d+")


def timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0):
    micro = microseconds + milliseconds * 1000
    whole = 0
    for amount, unit in ((weeks, 604800), (days, 86400), (hours, 3600), (minutes, 60), (seconds, 1)):
        whole += int(amount) * unit
        micro += (amount - int(amount)) * unit * 1000000
    return datetime.timedelta(days=whole // 86400, seconds=whole % 86400, microseconds=round(micro))


def _times(left, right):
    span, factor = (left, right) if isinstance(left, datetime.timedelta) else (right, left)
    return timedelta(seconds=span.total_seconds() * factor) if isinstance(factor, float) else left * right


def datetime__fromisoformat(text):
    try:
        return datetime.datetime.fromisoformat(_NANOSECONDS.sub(r"\1", text))
    except ValueError:
        return _cpython("datetime.datetime.fromisoformat", text)


def _in_zone(moment, zone):
    if not hasattr(zone, "key"):
        return moment.astimezone(zone)
    offset, name = _cpython("zoneinfo._offset", zone.key, moment.timestamp())
    return moment.astimezone(datetime.timezone(offset, name))


def datetime__now(tz=None):
    return datetime.datetime.now() if tz is None else _in_zone(datetime.datetime.now(UTC), tz)


def datetime__fromtimestamp(timestamp, tz=None):
    if tz is None:
        return datetime.datetime.fromtimestamp(timestamp)
    return _in_zone(datetime.datetime.fromtimestamp(timestamp, UTC), tz)


def datetime__today():
    return datetime.datetime.now()


def datetime__utcnow():
    return datetime.datetime.now(UTC).replace(tzinfo=None)


def datetime__utcfromtimestamp(timestamp):
    return datetime.datetime.fromtimestamp(timestamp, UTC).replace(tzinfo=None)
