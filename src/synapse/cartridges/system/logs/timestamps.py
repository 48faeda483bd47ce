"""Recognise the timestamps that logs use, and convert them to Unix time."""

import datetime
import functools
from collections.abc import Iterable

import regex

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?P<month>(?i:{'|'.join(_MONTHS)}))"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
_FRACTION = r"(?:[.,:](?P<fraction>\d{1,9}))?"
_CLOCK = rf"(?P<clock>\d\d?:\d\d?:\d\d?){_FRACTION}(?:(?: |\u202f)?(?P<half>[AP]M))?"
_ZONE = r"(?: ?(?P<zone>[+-]\d\d:?\d\d|Z|UTC|GMT)| ?(?P<zone>[+-]\d\d)(?=[ \]]|$))?"
_LAYOUTS = (
    rf"{_WEEKDAY}(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"  # ISO 8601
    rf"(?:[T_@-]| - |,?  ?){_CLOCK}{_ZONE}",
    rf"{_WEEKDAY}{_MONTH}  ?(?P<day>\d\d?)(?:,? (?P<year>\d{{4}}),?)? {_CLOCK}{_ZONE}"  # syslog, ctime, Java
    r"(?:(?: [A-Z]{3,4})? (?P<year>\d{4})(?=[ \]:]|$))?",
    rf"{_WEEKDAY}(?P<day>\d\d?)[-/ ]{_MONTH}[-/ ](?P<year>\d{{4}})[: ]{_CLOCK}{_ZONE}",  # Web servers, Tomcat
    rf"(?P<year>\d{{4}})-{_MONTH}-(?P<day>\d\d) {_CLOCK}{_ZONE}",  # Boost
    rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{{4}}),? {_CLOCK}{_ZONE}",
    rf"(?P<year>\d\d)[-/](?P<month>\d\d)[-/](?P<day>\d\d) {_CLOCK}",  # Spark
    rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)-(?P<clock>\d\d\.\d\d\.\d\d){_FRACTION}",  # Db2
    rf"(?P<year>\d\d(?:\d\d)?)?(?P<month>\d\d)(?P<day>\d\d)(?:[T-]|  ?){_CLOCK}{_ZONE}",  # glog, MySQL 5
    rf"(?P<year>\d\d(?:\d\d)?)(?P<month>\d\d)(?P<day>\d\d)[T ](?P<clock>\d{{6}}){_FRACTION}{_ZONE}",
    rf"(?P<month>\d\d)[-./](?P<day>\d\d) {_CLOCK}{_ZONE}",  # Android
    r"(?P<epoch>\d{10})(?:\.?(?P<fraction>\d{3}|\d{6}|\d{9})|\.(?P<fraction>\d{1,9}))?",
    rf"{_CLOCK}|\d\d?:\d\d[AP]M",  # A time of day marks a header, but gives no date.
)
TIMESTAMP = regex.compile(rf"(?:{'|'.join(_LAYOUTS)})(?![\dA-Za-z])", regex.ASCII)

Timestamp = regex.Match[str]


class TimeReader:
    """Converts one file's timestamps.

    One with no year is placed in the year before `modified`, and one with no zone is local time. `samples`
    settle whether 01/02/2026 is in January or February; where they do not, it has no time.
    """

    def __init__(self, modified: float, samples: Iterable[Timestamp] = ()) -> None:
        self._latest = modified + 2 * 86400
        self._day_first = _is_day_first([sample for sample in samples if sample["first"]])
        #: Whether a date was met whose day and month could not be told apart.
        self.ambiguous = False
        self._whole_seconds = functools.lru_cache(maxsize=256)(self._convert)

    def read(self, found: Timestamp) -> float | None:
        """Return Unix time, or None if the timestamp has no date or an impossible one."""
        fraction, epoch, first = found.group("fraction", "epoch", "first")
        year, month, day, clock, half, zone = found.group("year", "month", "day", "clock", "half", "zone")
        if first:
            second = found["second"]
            day_first = int(first) > 12 or (int(second) <= 12 and (first == second or self._day_first))
            if day_first is None:
                self.ambiguous = True
                return None
            day, month = (first, second) if day_first else (second, first)
        whole: float | None
        if epoch:
            whole = int(epoch) if 10**9 <= int(epoch) < self._latest + 365 * 86400 else None
        else:
            whole = self._whole_seconds(year, month, day, clock, half, zone) if day else None
        return None if whole is None else whole + float(f"0.{fraction or 0}")

    def _convert(
        self, year: str | None, month: str, day: str, clock: str, half: str | None, zone: str | None
    ) -> float | None:
        hour, minute, second = map(int, regex.findall(r"\d\d?", clock))
        hour = hour % 12 + 12 * (half == "PM") if half else hour
        number = int(month) if month.isdigit() else _MONTHS.index(month.title()) + 1
        last = datetime.date.fromtimestamp(self._latest).year
        years = [int(year) + 2000 * (len(year) == 2)] if year else range(last, last - 5, -1)
        for each in years:
            try:
                moment = datetime.datetime(
                    each, number, int(day), hour, minute, min(second, 59), 0, _zone(zone)
                )
                seconds = moment.timestamp()
            except (ValueError, OverflowError, OSError):
                continue
            if 1 < each < 9999 and (year or seconds <= self._latest):
                return seconds
        return None


def _zone(text: str | None) -> datetime.tzinfo | None:
    if not text:
        return None
    if text[0] not in "+-":
        return datetime.UTC
    offset = datetime.timedelta(hours=int(text[1:3]), minutes=int(text[3:].lstrip(":") or 0))
    return datetime.timezone(offset if text[0] == "+" else -offset)


def _is_day_first(samples: list[Timestamp]) -> bool | None:
    for sample in samples:
        if max(int(sample["first"]), int(sample["second"])) > 12:
            return int(sample["first"]) > 12
    if any(sample["mark"] == "." for sample in samples):
        return True
    return False if any(sample["half"] for sample in samples) else None
