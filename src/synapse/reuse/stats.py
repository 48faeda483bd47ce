"""Counts what reuse has saved. Each figure is a sum over stored runs, so it can be checked against them."""

from __future__ import annotations

import datetime
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller
from synapse.errors import RequestError
from synapse.runs.conversations import BOARD_SESSIONS
from synapse.store.tables.functions import distillations, examples, executions, rejections
from synapse.store.tables.runs import runs, sessions

MAX_DAYS = 3660
MATCHES = ("exact", "template", "hints", "classifier")

#: A direct call to a tool has no session, and is no request. Neither is a refresh of the board.
_ANSWERED = (
    (runs.c.status == "done")
    & ~runs.c.session_id.startswith(BOARD_SESSIONS)
    & sa.exists().where(sessions.c.id == runs.c.session_id)
)
_REUSED = (runs.c.source == "function") & ~runs.c.marked_wrong


@dataclass(frozen=True)
class Day:
    """The answered requests of one local day."""

    date: str
    requests: int
    reused: int
    model_calls: int
    cost_usd: float
    model_calls_saved: int
    cost_saved_usd: float
    seconds_saved: float


_AMOUNTS = list(Day.__annotations__)[1:]


@dataclass(frozen=True)
class FunctionSavings:
    """What one function's reused answers saved. Each is credited with the calls and cost of the run `taught_by`."""

    function: str
    taught_by: str | None
    calls_each: int
    cost_each_usd: float
    reused: int
    model_calls_saved: int
    cost_saved_usd: float


@dataclass(frozen=True)
class Savings:
    """What was spent and saved over `days`."""

    requests: int
    reused: int
    reuse_rate: float
    model_calls: int
    model_calls_saved: int
    cost_usd: float
    cost_saved_usd: float
    seconds_saved: float
    #: The part of `model_calls` and `cost_usd` that went on writing functions outside any run.
    background_calls: int
    background_cost_usd: float
    days: list[Day]
    by_function: list[FunctionSavings]


@dataclass(frozen=True)
class Stats(Savings):
    """The savings, and how matching did. `estimated_error` is for classifier matches, and None without them."""

    by_match: dict[str, int]
    marked_wrong: int
    estimated_error: float | None
    error_budget: float
    checks: int
    functions: int
    examples: int
    ranker: str


@dataclass(frozen=True)
class _Price:
    run_id: str | None
    calls: int
    cost_usd: float
    ms: float


def sum_savings(connection: sa.Connection, days: int, caller: Caller) -> Savings:
    """Add up the last `days`, today included. Only an admin counts other callers' runs."""
    dates, midnights = _last_days(days)
    start = midnights[0]
    # The longest period that divides every local day, some of which do not last 24 hours.
    period = math.gcd(86400, *(midnight - start for midnight in midnights))
    sums, by_function = _sum_runs(connection, _theirs(runs.c.caller, caller), start, period)
    background = connection.execute(
        sa.select(distillations).where(distillations.c.at >= start, _theirs(distillations.c.owner, caller))
    ).all()
    for call in background:
        sums[datetime.date.fromtimestamp(call.at)].update(model_calls=1, cost_usd=call.cost_usd)
    series = [Day(str(date), *(round(sums[date][name], 8) for name in _AMOUNTS)) for date in dates]
    total = {name: round(sum(getattr(day, name) for day in series), 8) for name in _AMOUNTS}
    return Savings(
        **total,
        reuse_rate=round(total["reused"] / max(total["requests"], 1), 4),
        background_calls=len(background),
        background_cost_usd=round(sum(call.cost_usd for call in background), 8),
        days=series,
        by_function=by_function,
    )


def tally(connection: sa.Connection, days: int, caller: Caller) -> dict[str, Any]:
    """Compute the fields of `Stats` that come from the store."""
    start = _last_days(days)[1][0]
    matches = (
        sa.select(executions.c.how, sa.func.count(sa.distinct(runs.c.id)))
        .join(runs, runs.c.id == executions.c.run_id)
        .where(_ANSWERED, _REUSED, _theirs(runs.c.caller, caller), runs.c.created_at >= start)
        .where(executions.c.how.in_(MATCHES))
    )
    counts = {row[0]: row[1] for row in connection.execute(matches.group_by(executions.c.how))}
    wrong = sa.select(sa.func.count()).where(rejections.c.at >= start, _theirs(rejections.c.owner, caller))
    return {
        **vars(sum_savings(connection, days, caller)),
        "by_match": {how: counts.get(how, 0) for how in MATCHES},
        "marked_wrong": connection.scalar(wrong),
        "examples": connection.scalar(sa.select(sa.func.count()).select_from(examples)),
    }


def _last_days(days: int) -> tuple[list[datetime.date], list[int]]:
    """Return the last local dates, oldest first, and the time at which each began."""
    if not 1 <= days <= MAX_DAYS:
        raise RequestError(f"Give a number of days from 1 to {MAX_DAYS}.")
    today = datetime.date.today()
    dates = [today - datetime.timedelta(age) for age in reversed(range(days))]
    return dates, [int(datetime.datetime.combine(date, datetime.time()).timestamp()) for date in dates]


def _theirs(owner: sa.ColumnElement[str], caller: Caller) -> sa.ColumnElement[bool]:
    return sa.true() if caller.has("admin") else owner == caller.id


def _sum_runs(
    connection: sa.Connection, theirs: sa.ColumnElement[bool], start: int, period: int
) -> tuple[dict[datetime.date, Any], list[FunctionSavings]]:
    """Return each day's amounts, and each function's savings. No period of `period` seconds spans two days."""
    calls, cost, ms = (
        sa.func.coalesce(runs.c[name], 0) for name in ("model_calls", "cost_usd", "elapsed_ms")
    )
    periods = (runs.c.created_at - start) / period
    # SQLite's cast rounds down, and its `floor` would call Python for each row.
    whole_periods = periods if connection.dialect.name == "sqlite" else sa.func.floor(periods)
    keys: dict[str, sa.ColumnElement[Any]] = {
        "period": sa.cast(whole_periods, sa.BigInteger),
        "answered": _ANSWERED,
        "name": sa.case((_REUSED, sa.func.coalesce(runs.c.function, ""))),
        # The runs of a group are alike in these, so that its savings are the sum of each one's.
        "calls_each": calls,
        "reuse_cost": sa.case((_REUSED, cost)),
    }
    totals = (sa.func.count().label("runs"), sa.func.sum(cost).label("cost"), sa.func.sum(ms).label("ms"))
    groups = connection.execute(
        sa.select(*(key.label(label) for label, key in keys.items()), *totals)
        .where(theirs, runs.c.created_at >= start)
        .group_by(*keys)
    ).all()
    prices = _prices(connection, theirs)
    by_model = [row for row in groups if row.name is None and row.calls_each]
    made = sum(row.calls_each * row.runs for row in by_model) or 1
    one_call = _Price(
        None, 1, round(sum(row.cost for row in by_model) / made, 8), sum(row.ms for row in by_model) / made
    )
    sums: dict[datetime.date, Any] = defaultdict(Counter)
    saved: dict[str, Any] = defaultdict(Counter)
    for row in groups:
        day = sums[datetime.date.fromtimestamp(start + period * row.period)]
        day.update(model_calls=row.calls_each * row.runs, cost_usd=row.cost, requests=row.runs * row.answered)
        if row.answered and row.name is not None:
            price = prices.get(row.name, one_call)
            credit = {
                "reused": row.runs,
                "model_calls_saved": max(price.calls - row.calls_each, 0) * row.runs,
                "cost_saved_usd": max(price.cost_usd - row.reuse_cost, 0) * row.runs,
            }
            day.update(credit, seconds_saved=max(price.ms * row.runs - row.ms, 0) / 1000)
            saved[row.name].update(credit)
    return sums, [
        FunctionSavings(function, price.run_id, price.calls, price.cost_usd, **_rounded(saved[function]))
        for function in sorted(filter(None, saved), key=lambda each: -saved[each]["model_calls_saved"])
        for price in [prices.get(function, one_call)]
    ]


def _prices(connection: sa.Connection, theirs: sa.ColumnElement[bool]) -> dict[str, _Price]:
    """Return, for each function, the cost of the first run in which a model answered with it."""
    taught = (theirs, runs.c.status == "done", runs.c.source == "model", runs.c.model_calls > 0)
    firsts = sa.select(sa.func.min(runs.c.created_at)).where(*taught, runs.c.function.is_not(None))
    query = sa.select(*runs.c["function", "id", "model_calls", "cost_usd", "elapsed_ms"]).where(
        *taught, runs.c.created_at.in_(firsts.group_by(runs.c.function).correlate(None))
    )
    rows = connection.execute(query.order_by(runs.c.created_at.desc()))
    return {
        row.function: _Price(row.id, row.model_calls, row.cost_usd or 0, row.elapsed_ms or 0) for row in rows
    }


def _rounded(amounts: dict[str, Any]) -> dict[str, Any]:
    return {name: round(value, 8) for name, value in amounts.items()}
