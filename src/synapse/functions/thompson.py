"""Chooses a function's version by Thompson sampling over its successes and failures."""

from __future__ import annotations

import random
from collections.abc import Sequence

from synapse.functions.types import Version

TRUSTED_DRAW = 0.7


def choose(versions: Sequence[Version], draws: random.Random) -> Version | None:
    """Return the newest version that has never failed; else the one with the highest draw, if high enough."""
    if sound := [version for version in versions if not version.failures]:
        return max(sound, key=lambda version: version.id)
    drawn = [
        (draws.betavariate(version.successes + 1, version.failures + 1), version) for version in versions
    ]
    draw, version = max(drawn, key=lambda pair: pair[0])
    return version if draw >= TRUSTED_DRAW else None
