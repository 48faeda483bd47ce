import datetime
import random
import time
from collections import Counter

import pytest

from synapse.core.callers import LOCAL
from synapse.reuse.stats import tally
from synapse.runs.conversations import BOARD_SESSIONS
from synapse.store.tables.runs import runs, sessions

DAYS = 400
BOARD = f"{BOARD_SESSIONS}1"


@pytest.fixture(params=["UTC", "Australia/Lord_Howe"])
def zone(request, monkeypatch):
    """The second zone's clocks move by half an hour."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def random_runs(count):
    """Make runs of each kind, many within an hour of midnight. `direct` has no session."""
    rng, midnight = random.Random(7), datetime.datetime.combine(datetime.date.today(), datetime.time())
    for number in range(count):
        at = midnight - datetime.timedelta(rng.choice([1, 2, 90, 180, 270]), rng.uniform(-3600, 3600))
        source, function = rng.choice([("function", "a"), ("function", "b"), ("model", "a"), ("model", None)])
        calls = rng.choice([0, 0, 1, 9] if source == "function" else [2, 3, 5])
        yield {
            **dict.fromkeys(("caller", "role", "host", "workspace", "request"), "x"),
            "id": str(number),
            "session_id": rng.choice(["chat", "chat", "chat", BOARD, "direct"]),
            "status": rng.choice(["done", "done", "done", "error", "incomplete"]),
            "source": source,
            "function": function,
            "model_calls": calls,
            "cost_usd": calls * rng.randint(1, 9999) / 1e6,
            "created_at": at.timestamp(),
            "marked_wrong": source == "function" and rng.random() < 0.2,
        }


def add_up(rows):
    """Apply the documented rules to one run at a time."""
    reused = [row for row in rows if row["source"] == "function" and not row["marked_wrong"]]
    others = [row for row in rows if row not in reused]
    average = sum(row["cost_usd"] for row in others) / sum(row["model_calls"] for row in others)
    lessons = [
        row for row in rows if (row["source"], row["function"], row["status"]) == ("model", "a", "done")
    ]
    prices = {
        "a": min(lessons, key=lambda row: row["created_at"]),
        "b": {"model_calls": 1, "cost_usd": average},
    }
    total = Counter()
    for row in rows:
        day = str(datetime.date.fromtimestamp(row["created_at"]))
        answered = row["status"] == "done" and row["session_id"] == "chat"
        amounts = {"requests": answered, "model_calls": row["model_calls"], "cost_usd": row["cost_usd"]}
        if answered and row in reused:
            price = prices[row["function"]]
            amounts["reused"] = 1
            amounts["model_calls_saved"] = max(price["model_calls"] - row["model_calls"], 0)
            amounts["cost_saved_usd"] = max(price["cost_usd"] - row["cost_usd"], 0)
        total.update({(day, name): value for name, value in amounts.items() if value})
    return total


async def test_each_days_figures_are_the_sums_over_its_runs(either_database, zone, app):
    rows = list(random_runs(500))
    session = {"caller": "x", "workspace": "x", "title": "x", "created_at": 0}

    def store(connection):
        connection.execute(sessions.insert(), [{"id": name, **session} for name in ("chat", BOARD)])
        connection.execute(runs.insert(), rows)

    await app.db.write(store)
    stats = await app.db.read(lambda connection: tally(connection, DAYS, LOCAL))
    found = {
        (day.date, name): value
        for day in stats["days"]
        for name, value in vars(day).items()
        if value and name != "date"
    }
    assert found == pytest.approx(dict(add_up(rows)), abs=1e-6)
