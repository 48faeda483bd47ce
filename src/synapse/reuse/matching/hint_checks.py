"""Keeps hint matches within the error budget, by sending some to the model and comparing its call."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from synapse.store.tables.functions import trials

#: Stands in the `embedder` column of the trials that are hint matches.
HINTS = "hints"
#: Disagreements up to this rate are attributed to the model's own inconsistency, and not to reuse.
MODEL_NOISE = 0.05
_MOST_CHECKS = 200
#: One match in this many is checked at a budget of 1%, and up to three times as many once checks fail.
_PERIOD = 30
#: After a failed check, a function's matches are all checked until this many agree for each failure.
_PROBATION = 3

_OURS = trials.c.embedder == HINTS
_CHECKS = (
    sa.select(trials.c.id, trials.c.evidence, trials.c.verdict)
    .where(_OURS, trials.c.verdict.is_not(None))
    .order_by(trials.c.id.desc())
    .limit(_MOST_CHECKS)
)
_SINCE = sa.select(sa.func.count()).where(_OURS, trials.c.id > sa.bindparam("after"))


@dataclass(frozen=True)
class HintTrial:
    """What is stored of a hint match: the function, and a digest of the request's wording."""

    function: int
    wording: int


def is_check_due(connection: sa.Connection, trial: HintTrial, budget: float) -> bool:
    """Return whether this match should go to the model."""
    checks = connection.execute(_CHECKS).all()
    own = [row for row in checks if row.evidence["function"] == trial.function]
    agreed = list(takewhile(_agreed, own))
    if len(agreed) < _PROBATION * sum(not _agreed(row) for row in own):
        return True
    if not all(_agreed(row) for row in [row for row in own if row.evidence["wording"] == trial.wording][:1]):
        return True
    failed, allowed = sum(not _agreed(row) for row in checks), (budget + MODEL_NOISE) * len(checks)
    if failed > allowed + 2 * math.sqrt(allowed) + 1:
        return True
    period = _PERIOD * math.sqrt(budget / 0.01) / min(1 + failed / (1 + budget * len(checks)), 3)
    unchecked = connection.execute(_SINCE, {"after": checks[0].id if checks else 0}).scalar_one()
    return bool(unchecked + 1 >= period)


def prune(connection: sa.Connection) -> None:
    """Delete the trials that `is_check_due` no longer reads."""
    if checks := connection.execute(_CHECKS).all():
        spent = (trials.c.verdict.is_(None) & (trials.c.id < checks[0].id - 1000)) | (
            trials.c.id < checks[-1].id
        )
        connection.execute(trials.delete().where(_OURS, spent if len(checks) == _MOST_CHECKS else sa.false()))


def _agreed(row: Any) -> bool:
    return bool(row.verdict == "right")
