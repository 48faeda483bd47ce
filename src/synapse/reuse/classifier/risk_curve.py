"""Estimates the error rate at each risk threshold, with its uncertainty.

Too few of the safest matches are checked to count their errors, and a logistic model underestimates them, because
some requests are ambiguous and some examples are wrong. So the true probability of an error is modelled as a
floor plus a scaled and shifted risk. Each such curve on a grid is weighted by its likelihood given the checks, so
that checks just above a threshold also inform the estimate below it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

#: The classifier's share of the reused answers counts as at least this, however many exact repeats there are.
_LEAST_SHARE = 1 / 3
#: The grid of risks, as log odds. Checks of riskier matches say little about safe ones.
_ODDS = np.linspace(-10, 0, 81)
_PIVOT = -2.0
#: Fitted risks vary less than the true probabilities, because the fit is regularised and uses older checks.
_STRETCH = 1.05
#: Noise this low cannot be measured, so the part of a floor in this range is attributed to the language model.
FAINT_NOISE = (0.003, 0.012)


class Point(NamedTuple):
    """The error to expect among the matches up to a risk, with its standard deviation."""

    risk: float
    error: float
    spread: float
    #: How many such matches have been checked.
    checks: int
    #: Their share of the reused answers, the rest being exact repeats.
    share: float


def sigmoid(scores: Doubles) -> Doubles:
    chances: Doubles = 1 / (1 + np.exp(-scores.clip(-30, 30)))
    return chances


@cache
def _curves() -> tuple[Doubles, Doubles, Doubles]:
    """Return each curve's chance of a failed check and of an error at each of `_ODDS`, and its log prior."""
    axes = np.geomspace(1e-4, 0.4, 20), np.linspace(0.7, 1.4, 11), np.linspace(-1, 1, 9)
    floor, stretch, shift = (axis.reshape(-1, 1) for axis in np.meshgrid(*axes))
    chances = floor + (1 - floor) * sigmoid(_PIVOT + shift + stretch * (_ODDS - _PIVOT))
    surprise = (np.log(floor / 3e-4) / 2.5) ** 2 + ((stretch - _STRETCH) / 0.08) ** 2 + (shift / 0.3) ** 2
    return chances, chances - (floor.clip(*FAINT_NOISE) - FAINT_NOISE[0]), -surprise.ravel() / 2


def risk_curve(
    tested: Doubles, wrong: Flags, excusable: Flags, recent: Doubles, repeats: float, noise: float
) -> list[Point]:
    """Return a point for each threshold, by rising risk, from the risks of checked and of recent matches.

    A check that is `excusable` also fails at the rate `noise`, which is not counted as an error.
    """
    risks = sigmoid(_ODDS)

    def counts(found: Doubles) -> NDArray[np.intp]:
        return np.bincount(np.searchsorted(risks, found), minlength=len(risks) + 1)[:-1]

    chances, own, prior = _curves()
    failing = noise + (1 - noise) * chances
    belief = (
        prior
        + np.log(failing) @ counts(tested[wrong & excusable])
        + np.log1p(-failing) @ counts(tested[~wrong])
    )
    belief += np.log(own) @ counts(tested[wrong & ~excusable])
    weights = np.exp(belief - belief.max())
    weights /= weights.sum()
    matches = np.cumsum(counts(recent))
    errors = np.cumsum(own * counts(recent), axis=1) / np.maximum(matches, 1)
    spreads = np.sqrt(weights @ (errors - weights @ errors) ** 2)
    # The geometric mean is near the median. The long tail of unlikely curves is counted in the spread.
    typical = np.exp(weights @ np.log(errors + 1e-9))
    shares = np.maximum(matches / (matches + repeats * len(recent) + 1e-9), _LEAST_SHARE)
    columns = (risks, typical, spreads, np.cumsum(counts(tested)), shares)
    return [Point(*row) for row in zip(*(column[matches > 0].tolist() for column in columns), strict=True)]
