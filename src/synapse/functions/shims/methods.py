"""Methods and attributes that the sandbox's own types lack. `x.name(...)` becomes `name(x, ...)`."""

import builtins
import collections
import datetime
import io
import os
import pathlib
import re
import time

_Week = collections.namedtuple("IsoCalendarDate", "year week weekday")


def sort(items, key=None, reverse=False):
    items[:] = [items[at] for at in builtins._ranked(sorted, items, key, reverse=reverse)]


def decode(data, encoding="utf-8", errors="strict"):
    try:
        return data.decode(encoding, errors)
    except LookupError:
        return _cpython("codecs._decode", data, encoding, errors)


def translate(text, table):
    mapped = [table.get(ord(letter), letter) for letter in text]
    return "".join([chr(new) if isinstance(new, int) else new or "" for new in mapped])


def difference_update(items, other):
    for item in list(other):
        items.discard(item)


def _error_parts(error):
    found = re.match(r"\[Errno (\d+)\] ([^:]+)", str(error))
    return (int(found[1]), found[2]) if found else (None, None)


def errno(error):
    return _error_parts(error)[0]


def strerror(error):
    return _error_parts(error)[1]


def re__sub(pattern, repl, string, count=0):
    return re.sub(pattern, repl, string, count)


def re__subn(pattern, repl, string, count=0):
    return re.subn(pattern, repl, string, count)


def datetime__astimezone(moment, tz=None):
    return datetime._in_zone(moment, tz)


def datetime__isocalendar(day):
    return _Week(*[int(part) for part in day.strftime("%G %V %u").split()])


def datetime__timetuple(moment):
    return time.strptime(moment.strftime("%Y-%m-%d %H:%M:%S"), "%Y-%m-%d %H:%M:%S")


def datetime__ctime(moment):
    return moment.strftime("%a %b %e %H:%M:%S %Y")


def pathlib__open(path, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
    return io._open(path, mode, encoding, errors, newline, False)


def pathlib__read_text(path, encoding=None, errors=None):
    return io._open(path, "r", encoding, errors, None, False).read()


def pathlib__read_bytes(path):
    return _read_bytes(os.fspath(path), False)


def pathlib__expanduser(path):
    return pathlib.Path(os.path.expanduser(path))


def pathlib__is_relative_to(path, other):
    parts = pathlib.Path(other).parts
    return path.parts[: len(parts)] == parts and path.is_absolute() == pathlib.Path(other).is_absolute()


def pathlib__relative_to(path, other):
    if not pathlib__is_relative_to(path, other):
        raise ValueError(f"{str(path)!r} is not in the subpath of {str(other)!r}")
    return pathlib.Path(*path.parts[len(pathlib.Path(other).parts) :])


def pathlib__parents(path):
    fewest = 1 if path.is_absolute() else 0
    return [pathlib.Path(*path.parts[:count]) for count in range(len(path.parts) - 1, fewest - 1, -1)]
