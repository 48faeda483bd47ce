"""The error budget, on made-up matches whose true chance of being wrong is known."""

import math
import random

import pytest

from synapse.reuse.classifier.calibration import Calibration, Trial, calibrate, checked_share, worth_keeping
from synapse.reuse.classifier.risk_features import RiskFeatures


def match(draws, noise):
    """The signs of a match, and its chance of being wrong, which the prior has neither slope nor level of."""
    margin = draws.gauss(1, 1.5)
    chance = noise + (1 - noise) / (1 + math.exp(2 + 2 * margin))
    return RiskFeatures({"bias": 1.0, "margin": margin, "@irrelevant": draws.random()}, {}), chance


def stream(seed, noise=lambda _: 0.0, budget=0.01, repeats=0.0, size=4000):
    """Over the second half: the share answered, the errors to expect among all that, and the share checked."""
    draws, calibration, trials, taken, audits = random.Random(seed), Calibration(), [], [], 0
    for number in range(size):
        evidence, chance = match(draws, noise(number))
        threshold = calibration.threshold(budget)
        within = threshold is not None and calibration.risk(evidence) <= threshold.risk
        if within and draws.random() >= checked_share(threshold, budget):
            trials.append(Trial(evidence, None))
            taken += [chance] * (number >= size / 2)
        else:
            trials.append(Trial(evidence, "function" if draws.random() < chance else "right"))
            audits += within and number >= size / 2
        if number % 200 == 199:
            trials = [trials[at] for at in worth_keeping(trials, calibration)]
            calibration = Calibration.load(calibrate(trials, repeats=repeats).dump())
    return len(taken) / (size / 2), sum(taken) / max(len(taken), 1), audits / max(audits + len(taken), 1)


@pytest.mark.parametrize("budget", [0.01, 0.03])
def test_the_budget_is_used_and_kept_and_a_small_share_is_checked(budget):
    runs = [stream(seed, budget=budget) for seed in range(3)]
    assert all(answered > 0.3 and 0.02 < checked < 0.13 for answered, _, checked in runs)
    assert 0.5 * budget < sum(wrong for _, wrong, _ in runs) / 3 < 1.25 * budget


@pytest.mark.parametrize("seed", range(2))
def test_a_model_that_slips_now_and_then_does_not_switch_reuse_off(seed):
    answered, disagreeing, _ = stream(seed, lambda _: 0.03)
    assert answered > stream(seed)[0] / 2
    assert disagreeing - 0.03 < 0.02


def test_old_checks_of_safe_matches_outlast_a_flood_of_risky_ones():
    safe, risky = (RiskFeatures({"bias": 1.0, "margin": margin}, {}) for margin in (6.0, -2.0))
    checks = [*[Trial(safe, "right")] * 700, *[Trial(risky, "function")] * 3000]
    recent = [Trial(safe, None)] * 600
    kept = worth_keeping([*checks, Trial(safe, None), *recent], Calibration())
    assert kept == [*range(200, 700), *range(1700, 3700), *range(3701, 4301)]


@pytest.mark.parametrize("seed", range(2))
def test_more_disagreement_than_slips_explain_ends_classifier_matches(seed):
    assert stream(seed, lambda _: 0.12)[0] == 0


def test_matches_end_when_the_teacher_starts_to_disagree():
    assert stream(0, lambda number: 0.2 * (number > 2000), size=8000)[0] < 0.02


def test_exact_repeats_leave_more_of_the_budget_but_only_so_much():
    alone, among_repeats = stream(0), stream(0, repeats=1000)
    assert among_repeats[0] > alone[0] + 0.1
    assert among_repeats[1] < 0.04


def test_a_few_checks_allow_nothing_however_good_they_look():
    sure = Trial(RiskFeatures({"bias": 1.0, "margin": 6.0}, {}), "right")
    assert calibrate([sure] * 40).threshold(0.01) is None
    assert calibrate([Trial(sure.evidence, None)] * 500).threshold(0.01) is None
    assert calibrate([sure] * 300).threshold(0.01) is not None
