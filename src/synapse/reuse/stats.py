"""What reuse has saved. A reused answer is credited with what its function's requests cost the model."""

from __future__ import annotations

import datetime
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller
from synapse.errors import RequestError
from synapse.store.tables.functions import distillations, examples, executions, rejections
from synapse.store.tables.runs import runs, sessions

MAX_DAYS = 3660
MATCHES = ("exact", "template", "hints", "classifier")
_COSTS = (runs.c.model_calls, runs.c.cost_usd, runs.c.elapsed_ms)


@dataclass(frozen=True)
class Day:
    """The answered requests of one local day."""

    date: str
    requests: int
    reused: int
    model_calls: int
    cost_usd: float
    model_calls_saved: float
    cost_saved_usd: float
    seconds_saved: float


_AMOUNTS = list(Day.__annotations__)[1:]
#: A counter of those amounts for each day.
_Sums = dict[datetime.date, Any]


@dataclass(frozen=True)
class Stats:
    """Totals over `days`. `estimated_error` is for classifier matches, and None while none are allowed."""

    requests: int
    reused: int
    reuse_rate: float
    by_match: dict[str, int]
    model_calls: int
    model_calls_saved: int
    cost_usd: float
    cost_saved_usd: float
    seconds_saved: float
    marked_wrong: int
    estimated_error: float | None
    error_budget: float
    checks: int
    functions: int
    examples: int
    ranker: str
    days: list[Day]


def tally(connection: sa.Connection, days: int, caller: Caller) -> dict[str, Any]:
    """The fields of `Stats` that the record of runs gives. Only an admin counts other callers' runs."""
    if not 1 <= days <= MAX_DAYS:
        raise RequestError(f"Give a number of days from 1 to {MAX_DAYS}.")
    first = datetime.date.today() - datetime.timedelta(days - 1)
    start = datetime.datetime.combine(first, datetime.time()).timestamp()
    everyone = caller.has("admin")
    theirs = sa.true() if everyone else runs.c.caller == caller.id
    # A direct call to a tool or a function has no session, and is no request.
    answered = sa.and_(theirs, runs.c.status == "done", sa.exists().where(sessions.c.id == runs.c.session_id))
    asides = sa.select(distillations).where(
        distillations.c.at >= start, sa.true() if everyone else distillations.c.owner == caller.id
    )
    sums = _sums(connection, theirs, answered, start)
    for aside in connection.execute(asides):
        spent = sums[datetime.date.fromtimestamp(aside.at)]
        spent.update(model_calls=1, cost_usd=aside.cost_usd)
    series = [_day(first + datetime.timedelta(offset), sums) for offset in range(days)]
    matches = (
        sa.select(executions.c.how, sa.func.count(sa.distinct(runs.c.id)))
        .join(runs, runs.c.id == executions.c.run_id)
        .where(
            answered, runs.c.created_at >= start, runs.c.source == "function", executions.c.how.in_(MATCHES)
        )
    )
    counts = {row[0]: row[1] for row in connection.execute(matches.group_by(executions.c.how))}
    wrong = sa.select(sa.func.count()).where(
        rejections.c.at >= start, sa.true() if everyone else rejections.c.owner == caller.id
    )
    total = {name: sum(getattr(day, name) for day in series) for name in _AMOUNTS}
    return {
        **{name: round(value, 6) for name, value in total.items()},
        "model_calls_saved": round(total["model_calls_saved"]),
        "reuse_rate": round(total["reused"] / max(total["requests"], 1), 4),
        "by_match": {how: counts.get(how, 0) for how in MATCHES},
        "marked_wrong": connection.scalar(wrong),
        "examples": connection.scalar(sa.select(sa.func.count()).select_from(examples)),
        "days": series,
    }


def _sums(
    connection: sa.Connection, theirs: sa.ColumnElement[bool], answered: sa.ColumnElement[bool], start: float
) -> _Sums:
    by_model = sa.select(*map(sa.func.avg, _COSTS)).where(answered, runs.c.source == "model")
    usual = [float(cost or 0) for cost in connection.execute(by_model).one()]
    own = connection.execute(by_model.add_columns(runs.c.function).group_by(runs.c.function))
    prices = {row.function: [float(cost or 0) for cost in row[:3]] for row in own}
    # Quarter hours, since a local day may begin at any of them and need not last 24 hours.
    quarter = sa.func.floor((runs.c.created_at - start) / 900).label("quarter")
    groups = sa.select(
        quarter, runs.c.source, runs.c.function, sa.func.count(), sa.func.sum(runs.c.elapsed_ms)
    )
    groups = groups.where(answered, runs.c.created_at >= start).group_by(
        "quarter", runs.c.source, runs.c.function
    )
    sums: _Sums = defaultdict(Counter)
    for at, source, function, count, ms in connection.execute(groups):
        day = sums[datetime.date.fromtimestamp(start + 900 * float(at))]
        day.update(requests=count)
        if source == "function":
            price = prices.get(function, usual)
            day.update(
                reused=count,
                model_calls_saved=max(price[0], 1) * count,
                cost_saved_usd=price[1] * count,
                seconds_saved=max(price[2] * count - (ms or 0), 0) / 1000,
            )
    spending = sa.select(quarter, sa.func.sum(runs.c.model_calls), sa.func.sum(runs.c.cost_usd))
    for at, calls, cost in connection.execute(
        spending.where(theirs, runs.c.created_at >= start).group_by("quarter")
    ):
        day = sums[datetime.date.fromtimestamp(start + 900 * float(at))]
        day.update(model_calls=int(calls or 0), cost_usd=cost or 0)  # Whatever became of the run.
    return sums


def _day(date: datetime.date, sums: _Sums) -> Day:
    return Day(str(date), *(round(sums[date][name], 6) for name in _AMOUNTS))
