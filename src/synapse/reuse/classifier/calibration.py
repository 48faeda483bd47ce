"""The error budget: how likely a match is to be wrong, and how much risk can be taken.

Two logistic models, fitted to the checks, give each match a risk. They only have to put matches in
order: `outlook` works out from the checks what error each threshold would really bring.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from synapse.reuse.classifier.risk_curve import Doubles, Flags, Point, outlook, sigmoid
from synapse.reuse.classifier.risk_features import RiskFeatures, Signs

Verdict = Literal["right", "function", "arguments"]

#: No single match is taken at a risk of more than this many budgets, however safe the others are.
_RISKIEST = 8
#: An estimate is raised by twice as much as its standard deviation is over this share of the budget.
_SURE = 0.35
#: A threshold needs this many checks within it, times one over the budget.
_PROOF = 0.5
#: The least and the most of the matches within the budget that are checked all the same.
_FEWEST_CHECKED, _MOST_CHECKED = 0.03, 0.12
#: The matches that stand for today's traffic.
RECENT = 600
_MOST_SIGNS = 200
_PRIOR = {"bias": -1.5, "margin": -1.0, "score": -0.5, "strange words": 0.5}
_PRIOR |= {"rival's phrasing": 0.5, "rival's sureness": 0.5, "centre lead": -0.5}
_ARGUMENT_PRIOR = {"bias": 0.0, "sureness": -1.2, "strange words": 0.5, "inexperience": 1}
_ARGUMENT_PRIOR |= {"misfit": 0.3, "shared places": 0.3}


@dataclass(frozen=True)
class Trial:
    """A match that the binder made, and what a check found to be wrong with it, if one was made."""

    evidence: RiskFeatures
    verdict: Verdict | None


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

    def risk(self, evidence: RiskFeatures) -> float:
        """The chance that a match is wrong."""
        right = 1 - _chance(self.function, evidence.function)
        return 1 - right * (1 - _chance(self.arguments, evidence.arguments))

    def threshold(self, budget: float) -> Point | None:
        """The highest risk that may be taken, once the checks allow any."""
        return next((point for point in reversed(self.curve) if _within(point, budget)), None)


def _within(point: Point, budget: float) -> bool:
    allowance = budget / point.share
    return (
        point.error + 2 * max(point.spread - _SURE * allowance, 0) <= allowance
        and point.risk <= _RISKIEST * allowance
        and point.checks * allowance >= _PROOF
    )


def checked_share(threshold: Point, budget: float) -> float:
    """How many of the matches within a threshold to check: more while their error is uncertain."""
    doubt = threshold.spread * threshold.share / budget
    return min(max(0.4 * doubt**2, _FEWEST_CHECKED), _MOST_CHECKED)


def calibrate(trials: Sequence[Trial], newest: int = 0, repeats: float = 0.0) -> Calibration:
    """Fit the risk models to recent trials, oldest first, and measure them.

    `repeats` is how many exact repeats have been answered for each other request.
    """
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
    curve = outlook(risks[checked], verdicts[checked] != "right", risks[-RECENT:], repeats)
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
        chances = sigmoid(signs @ weights)
        spread = np.linalg.inv((signs.T * (chances * (1 - chances))) @ signs + np.diag(stiffness))
        step = spread @ (signs.T @ (chances - outcomes) + stiffness * (weights - centre))
        weights -= step / max(1.0, float(np.abs(step).max()))
        if np.abs(step).max() < 1e-2:
            break
    scores, leverage = table @ weights, ((signs @ spread) * signs).sum(axis=1)
    scores[known] += (
        leverage * (chances - outcomes) / np.maximum(1 - leverage * chances * (1 - chances), 0.05)
    )
    return dict(zip(names, weights.tolist(), strict=True)), sigmoid(scores)
