"""The error budget: how likely a match is to be wrong, and how much risk can be taken.

Two logistic models, fitted to the checks, give each match a risk. They only have to put matches in
order: the threshold comes from what the checks below it showed, with a margin for how few they are.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synapse.functions.learning.evidence import Evidence, Signs

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
Verdict = Literal["right", "function", "arguments"]

#: No single match is taken at a risk of more than this many budgets, however safe the others are.
_RISKIEST = 8
#: The share of the budget to plan on spending, since the estimate has errors of its own.
_AIM = 0.95
#: A threshold needs this many checks within it, times one over the budget.
_PROOF = 0.5
#: Errors granted to both sides when those found are compared with those foreseen.
_BENEFIT = 3.0
#: The matches that stand for today's traffic.
RECENT = 600
_MOST_SIGNS = 200
_PRIOR = {"bias": -1.5, "margin": -1.0, "score": -0.5, "strange words": 0.5}
_ARGUMENT_PRIOR = {"bias": 0.0, "sureness": -1.2, "new values": 0.3, "strange words": 0.5, "inexperience": 1}


@dataclass(frozen=True)
class Trial:
    """A match that the binder made, and what a check found to be wrong with it, if one was made."""

    evidence: Evidence
    verdict: Verdict | None


class Point(NamedTuple):
    """The error to expect among the matches up to a risk, and how many of them were checked."""

    risk: float
    error: float
    checks: int


@dataclass(frozen=True)
class Calibration:
    """The risk models, and the error to expect at each threshold."""

    function: Signs = field(default_factory=lambda: dict(_PRIOR))
    arguments: Signs = field(default_factory=lambda: dict(_ARGUMENT_PRIOR))
    #: By rising risk.
    curve: list[Point] = field(default_factory=list)
    #: How many checks it rests on, and the id of the newest trial.
    checks: int = 0
    newest: int = 0

    def dump(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @classmethod
    def load(cls, stored: bytes) -> "Calibration":
        fields = json.loads(stored)
        return cls(**{**fields, "curve": [Point(*point) for point in fields["curve"]]})

    def risk(self, evidence: Evidence) -> float:
        """The chance that a match is wrong."""
        right = 1 - _chance(self.function, evidence.function)
        return 1 - right * (1 - _chance(self.arguments, evidence.arguments))

    def threshold(self, budget: float) -> float:
        """The highest risk that may be taken. It is zero until the checks allow some."""
        allowed = (
            point.risk
            for point in self.curve
            if point.error <= _AIM * budget
            and point.risk <= _RISKIEST * budget
            and point.checks * budget >= _PROOF
        )
        return max(allowed, default=0.0)

    def error(self, threshold: float) -> float | None:
        """The estimated share of wrong matches among those within a threshold."""
        return next((point.error for point in reversed(self.curve) if point.risk <= threshold), None)


def calibrate(trials: Sequence[Trial], newest: int = 0) -> Calibration:
    """Fit the risk models to recent trials, oldest first, and measure them."""
    checked = np.array([trial.verdict is not None for trial in trials])
    if not checked.any():
        return Calibration()
    verdicts = np.array([trial.verdict or "" for trial in trials])
    tagged = np.array([bool(trial.evidence.arguments) for trial in trials])
    function, function_risk = _fit(
        [t.evidence.function for t in trials], checked, verdicts == "function", _PRIOR
    )
    arguments, argument_risk = _fit(
        [trial.evidence.arguments for trial in trials],
        checked & tagged & (verdicts != "function"),
        verdicts == "arguments",
        _ARGUMENT_PRIOR,
    )
    risks = 1 - (1 - function_risk) * (1 - argument_risk * tagged)
    curve = _curve(risks, checked, checked & (verdicts != "right"))
    return Calibration(function, arguments, curve, int(checked.sum()), newest)


def _chance(weights: Signs, signs: Signs) -> float:
    if not signs:
        return 0.0
    total = sum(weights.get(name, 0.0) * value for name, value in signs.items())
    return 1 / (1 + math.exp(-max(total, -30)))


def _fit(rows: Sequence[Signs], known: Flags, wrong: Flags, prior: Signs) -> tuple[Signs, Doubles]:
    """Logistic regression around a prior, and each row's risk had it been left out of the fit."""
    counts = Counter(name for row, use in zip(rows, known, strict=True) if use for name in row)
    names = list(dict.fromkeys([*prior, *(name for name, _ in counts.most_common(_MOST_SIGNS))]))
    columns = {name: column for column, name in enumerate(names)}
    table = np.zeros((len(rows), len(names)))
    for index, row in enumerate(rows):
        for name, value in row.items():
            if name in columns:
                table[index, columns[name]] = value
    centre = np.array([prior.get(name, 0.0) for name in names], float)
    stiffness = np.array([0.3 if name == "bias" else 2.0 for name in names])
    signs, outcomes, weights = table[known], wrong[known], centre.copy()
    for _ in range(25):
        chances = _sigmoid(signs @ weights)
        spread = np.linalg.inv((signs.T * (chances * (1 - chances))) @ signs + np.diag(stiffness))
        step = spread @ (signs.T @ (chances - outcomes) + stiffness * (weights - centre))
        weights -= step / max(1.0, float(np.abs(step).max()))
        if np.abs(step).max() < 1e-2:
            break
    scores, leverage = table @ weights, ((signs @ spread) * signs).sum(axis=1)
    scores[known] += (
        leverage * (chances - outcomes) / np.maximum(1 - leverage * chances * (1 - chances), 0.05)
    )
    return dict(zip(names, weights.tolist(), strict=True)), _sigmoid(scores)


def _sigmoid(scores: Doubles) -> Doubles:
    return 1 / (1 + np.exp(-scores.clip(-30, 30)))


def _curve(risks: Doubles, checked: Flags, wrong: Flags) -> list[Point]:
    """For each threshold: the mean risk of recent matches within it, scaled by how such risks turned out.

    Few of the safest matches are checked, so the plain error rate of the checks would describe the
    risky ones. A teacher who disagrees at random shows up as more errors than the risks foresaw.
    """
    recent = np.sort(risks[-RECENT:])
    means = np.cumsum(recent) / np.arange(1, len(recent) + 1)
    order = np.argsort(risks[checked])
    tested = risks[checked][order]
    foreseen, found = np.cumsum([0, *tested]), np.cumsum([0, *wrong[checked][order]])
    points = []
    for at in np.unique(np.linspace(0, len(recent) - 1, 200).astype(int)):
        checks = int(np.searchsorted(tested, recent[at], "right"))
        # Slightly riskier matches are all checked, and say much about these.
        near = np.searchsorted(tested, 2 * recent[at], "right")
        surprise = (found[near] + _BENEFIT) / (foreseen[near] + _BENEFIT)
        # Noise in the labels is the same at every risk, so it adds to the safest matches most.
        noise = (found[checks] - foreseen[checks] - math.sqrt(foreseen[checks] + 1)) / max(checks, 1)
        error = max(means[at] * max(surprise, 0.5), means[at] + noise if noise > 0 else 0)
        points.append(Point(float(recent[at]), min(float(error), 1.0), checks))
    return points
