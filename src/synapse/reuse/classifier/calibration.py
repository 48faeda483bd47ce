"""Estimates how likely a match is to be wrong, and how much risk the error budget allows.

A check sends a matched request to the language model and compares its call with the match. Two logistic models,
fitted to the checks, give each match a risk. They only have to put matches in order: `risk_curve` estimates the
error at each threshold. Noise is the rate at which the language model itself slips, and so fails a match that was
right.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from synapse.reuse.classifier.risk_curve import Doubles, Flags, Point, risk_curve, sigmoid
from synapse.reuse.classifier.risk_features import RiskFeatures, Signs
from synapse.reuse.matching.hint_checks import MODEL_NOISE

#: What the model disagreed with, or "marked" if a user called the answer wrong.
Verdict = Literal["right", "function", "arguments", "marked"]

#: No match is accepted if its risk is over this multiple of the budget, however safe the others are.
_RISKIEST = 12
#: An estimate is raised by twice the amount by which its standard deviation exceeds this share of the budget.
_SURE = 0.6
#: A threshold needs at least `_PROOF / budget` checks of matches below it.
_PROOF = 0.5
#: The smallest and largest share of the matches within the budget that are still checked.
_FEWEST_CHECKED, _MOST_CHECKED = 0.03, 0.08
#: How many recent matches represent the current traffic.
RECENT = 600
#: Of the checks before those, this many of the newest are kept, and this many of the newest safe ones.
_KEPT_CHECKS, _KEPT_SAFE_CHECKS = 2000, 500
#: Noise is measured on this safest share of the matches, of which `_OWN_ERROR` are assumed to be really wrong.
_SAFEST = 0.4
_OWN_ERROR = 0.008
#: Noise is modelled only with at least this many slips, this rate, and this gain in log likelihood.
_FEWEST_SLIPS, _LEAST_NOISE, _NOISE_EVIDENCE = 5, 0.008, 3.0
_MOST_SIGNS = 200
_PRIOR = {"bias": -1.5, "margin": -1.0, "score": -0.5, "strange words": 0.5}
_PRIOR |= {"rival's phrasing": 0.5, "rival's sureness": 0.5, "centre lead": -0.5}
_ARGUMENT_PRIOR = {"bias": 0.0, "sureness": -1.2, "strange words": 0.5, "inexperience": 1}
_ARGUMENT_PRIOR |= {"misfit": 0.3, "shared places": 0.3}


@dataclass(frozen=True)
class Trial:
    """A match that the classifier made, and the result of its check if there was one."""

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
    #: How often the model disagrees with itself. Such disagreements do not count against the budget.
    noise: float = 0.0

    def dump(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @classmethod
    def load(cls, stored: bytes) -> "Calibration":
        fields = json.loads(stored)
        return cls(**{**fields, "curve": [Point(*point) for point in fields["curve"]]})

    def risk(self, evidence: RiskFeatures) -> float:
        """Return the probability that a match is wrong."""
        right = 1 - _chance(self.function, evidence.function)
        return 1 - right * (1 - _chance(self.arguments, evidence.arguments))

    def threshold(self, budget: float) -> Point | None:
        """Return the highest risk threshold within the budget, or None if the checks support none."""
        return next((point for point in reversed(self.curve) if _within(point, budget)), None)


def _within(point: Point, budget: float) -> bool:
    allowance = budget / point.share
    return (
        point.error + 2 * max(point.spread - _SURE * allowance, 0) <= allowance
        and point.risk <= _RISKIEST * allowance
        and point.checks * allowance >= _PROOF
    )


def checked_share(threshold: Point, budget: float) -> float:
    """Return the share of accepted matches to check. It is larger while their error is uncertain."""
    doubt = threshold.spread * threshold.share / budget
    return min(max(0.4 * doubt**2, _FEWEST_CHECKED), _MOST_CHECKED)


def worth_keeping(trials: Sequence[Trial], last: Calibration) -> list[int]:
    """Return the positions of the trials that the next calibration should rest on. Trials come oldest first.

    Safe matches are seldom checked once they are answered. Their checks are kept longer, or those of risky
    matches would crowd out the only evidence of the model's noise.
    """
    first_recent = max(len(trials) - RECENT, 0)
    checks = [at for at in range(first_recent) if trials[at].verdict]
    if len(checks) > _KEPT_CHECKS:
        risks = [last.risk(trial.evidence) for trial in trials]
        median = np.median(risks[first_recent:])
        safe = [at for at in checks if risks[at] <= median]
        checks = sorted({*checks[-_KEPT_CHECKS:], *safe[-_KEPT_SAFE_CHECKS:]})
    return [*checks, *range(first_recent, len(trials))]


def calibrate(
    trials: Sequence[Trial], newest: int = 0, repeats: float = 0.0, noise: float = 0.0
) -> Calibration:
    """Fit the risk models to recent trials, oldest first, and estimate the error at each threshold.

    `repeats` is the number of exact repeats for each other request. `noise` is the previous calibration's.
    """
    verdicts = np.array([trial.verdict or "" for trial in trials])
    checked = verdicts != ""
    if not checked.any():
        return Calibration()
    wrong, excusable = checked & (verdicts != "right"), verdicts != "marked"
    of_function = wrong & (verdicts != "arguments")
    tagged = np.array([bool(trial.evidence.arguments) for trial in trials])
    function = _Regression([trial.evidence.function for trial in trials], checked, _PRIOR)
    arguments = _Regression(
        [trial.evidence.arguments for trial in trials], checked & tagged & ~of_function, _ARGUMENT_PRIOR
    )

    def fit(level: float, share: float) -> _Fit:
        """Fit both models, given that the model picks another function in this `share` of its slips."""
        function_weights, function_risk = function.fit(of_function, level * share * excusable)
        argument_weights, argument_risk = arguments.fit(wrong & ~of_function, level * (1 - share) * excusable)
        risks = 1 - (1 - function_risk) * (1 - argument_risk * tagged)
        failing = (level * excusable + (1 - level * excusable) * risks)[checked]
        likelihood = float(np.log(np.where(wrong[checked], failing, 1 - failing) + 1e-12).sum())
        return _Fit(function_weights, argument_weights, risks, level, likelihood)

    best = fit(0.0, 1.0)
    # A model's slips fall on safe and risky matches alike, so they show best among the safest.
    safest = checked & excusable & (best.risks <= np.quantile(best.risks[-RECENT:], _SAFEST))
    slips = int(wrong[safest].sum())
    level = min(slips / max(safest.sum(), 1) - _OWN_ERROR, MODEL_NOISE)
    if slips >= _FEWEST_SLIPS and level >= _LEAST_NOISE:
        noisy = fit(level, of_function[safest].sum() / slips)
        best = noisy if noisy.likelihood > best.likelihood + (0 if noise else _NOISE_EVIDENCE) else best
    curve = risk_curve(
        best.risks[checked], wrong[checked], excusable[checked], best.risks[-RECENT:], repeats, best.noise
    )
    return Calibration(best.function, best.arguments, curve, int(checked.sum()), newest, best.noise)


def _chance(weights: Signs, signs: Signs) -> float:
    if not signs:
        return 0.0
    total = sum(weights.get(name, 0.0) * value for name, value in signs.items())
    return 1 / (1 + math.exp(-max(total, -30)))


class _Fit(NamedTuple):
    function: Signs
    arguments: Signs
    risks: Doubles
    noise: float
    likelihood: float


class _Regression:
    """Logistic regression around a prior, on the rows whose outcome is `known`."""

    def __init__(self, rows: Sequence[Signs], known: Flags, prior: Signs) -> None:
        counts = Counter(name for row, use in zip(rows, known, strict=True) if use for name in row)
        self._names = list(dict.fromkeys([*prior, *(name for name, _ in counts.most_common(_MOST_SIGNS))]))
        columns = {name: column for column, name in enumerate(self._names)}
        self._table = np.zeros((len(rows), len(columns)))
        for index, row in enumerate(rows):
            for name, value in row.items():
                if name in columns:
                    self._table[index, columns[name]] = value
        self._known = known
        self._centre = np.array([prior.get(name, 0.0) for name in self._names], float)

    def fit(self, wrong: Flags, noise: Doubles) -> tuple[Signs, Doubles]:
        """Return the weights, and each row's risk had it been left out. `noise` is each row's chance of a slip."""
        stiffness = np.array([0.3 if name == "bias" else 2.0 for name in self._names])
        features, outcomes, noise = self._table[self._known], wrong[self._known], noise[self._known]
        weights = self._centre.copy()
        for _ in range(25):
            chances = sigmoid(features @ weights)
            failing = noise + (1 - noise) * chances
            # The share of each row's chance of failing that is the classifier's own. It is 1 without noise.
            own = chances / failing
            residuals, curvature = (failing - outcomes) * own, own * (1 - noise) * chances * (1 - chances)
            spread = np.linalg.inv((features.T * curvature) @ features + np.diag(stiffness))
            step = spread @ (features.T @ residuals + stiffness * (weights - self._centre))
            weights -= step / max(1.0, float(np.abs(step).max()))
            if np.abs(step).max() < 1e-2:
                break
        scores, leverage = self._table @ weights, ((features @ spread) * features).sum(axis=1)
        scores[self._known] += leverage * residuals / np.maximum(1 - leverage * curvature, 0.05)
        return dict(zip(self._names, weights.tolist(), strict=True)), sigmoid(scores)
