"""Parse durations and points in time as people and models write them."""

import datetime
import re
import time

from synapse.errors import BadArguments

MAX_DURATION_DAYS = 3650

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}
_UNIT = r"s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?|y"
_PART = rf"(\d{{1,9}}(?:\.\d{{1,9}})?) ?({_UNIT}) ?"


def parse_duration(duration: str) -> float:
    """Convert a duration such as `90s`, `1h30m`, `2 days` or `hour` to seconds."""
    text = re.sub(r"^(?:an? )?(minute|hour|day|week)$", r"1\1", duration.strip().lower())
    if re.fullmatch(f"(?:{_PART})+", text):
        total = sum(float(count) * _SECONDS[unit[0]] for count, unit in re.findall(_PART, text))
        if 0 < total <= MAX_DURATION_DAYS * 86400:
            return total
    raise BadArguments(f"{duration!r} is not a duration such as 30m, 2h or 7d, of at most ten years.")


def parse_moment(moment: str) -> float:
    """Convert `2h` (ago), `today`, `yesterday`, `14:30` or an ISO time to Unix time. No zone means local time."""
    text, today = moment.strip(), datetime.date.today()
    days = {"today": today, "yesterday": today - datetime.timedelta(days=1)}
    try:
        if text.lower() == "now":
            return time.time()
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            text = f"{today} {'0' * (text[1] == ':')}{text}"
        if text.lower() in days or re.match(r"\d{4}-\d\d-", text):
            return datetime.datetime.fromisoformat(str(days.get(text.lower(), text))).timestamp()
        return time.time() - parse_duration(text.removesuffix(" ago"))
    except (ValueError, OverflowError, BadArguments):
        raise BadArguments(
            f"{moment!r} is not a time. Write 30m or 2h (ago), today, 14:30 or 2026-01-31T14:30."
        ) from None
