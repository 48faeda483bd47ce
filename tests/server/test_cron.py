from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.errors import RequestError
from synapse.server.cron import check_cron, next_time


def ticks(cron, zone, start, count):
    """The next due times after a local time, as local times with their offsets."""
    at, found = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).timestamp(), []
    for _ in range(count):
        at = next_time(cron, zone, at + 0.3)
        found.append(datetime.fromtimestamp(at, ZoneInfo(zone)).strftime("%d %H:%M%z"))
    return found


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2026-10-24 12:00", ["25 02:30+0200", "26 02:30+0100"]),
        ("30 1-3 * * *", "2026-10-25 00:00", ["25 01:30+0200", "25 02:30+0200", "25 03:30+0100"]),
        ("30 2 * * *", "2026-03-28 12:00", ["29 03:30+0200", "30 02:30+0200"]),
        ("0 9 * * *", "2026-03-28 08:00", ["28 09:00+0100", "29 09:00+0200"]),
        ("*/30 * * * *", "2026-10-25 02:10", ["25 02:30+0200", "25 02:00+0100", "25 02:30+0100"]),
        ("@hourly", "2026-03-29 00:30", ["29 01:00+0100", "29 03:00+0200", "29 04:00+0200"]),
    ],
)
def test_a_clock_change_neither_doubles_nor_drops_a_tick(cron, start, expected):
    assert ticks(cron, "Europe/Paris", start, len(expected)) == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(["Europe/Paris", "America/New_York", "Australia/Lord_Howe", "America/Santiago"]),
    st.sampled_from(["2026-03-06", "2026-03-27", "2026-04-03", "2026-10-02", "2026-10-23", "2026-10-30"]),
    st.integers(0, 3),
    st.integers(0, 59),
)
def test_a_daily_line_runs_once_each_day(zone, day, hour, minute):
    start = datetime.fromisoformat(f"{day} 12:00")
    days = [tick[:2] for tick in ticks(f"{minute} {hour} * * *", zone, str(start), 4)]
    assert days == [f"{start + timedelta(n):%d}" for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("cron", ["* * * * * *", "*/5 * * * * *", "0 0 12 * * ? 2030"])
def test_a_field_for_seconds_is_refused(cron):
    with pytest.raises(RequestError, match="takes five"):
        check_cron(cron)


def test_a_stored_line_with_seconds_runs_once_a_minute():
    assert next_time("* * * * * *", "UTC", 600) == 660


@pytest.mark.parametrize("cron", ["", "every minute", "* * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *"])
def test_a_wrong_line_is_refused(cron):
    with pytest.raises(RequestError, match="not a cron schedule"):
        next_time(cron, "UTC", 0)
