"""Computes the named features from which the risk of a match is estimated."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from synapse.reuse.classifier.kernel_ridge import Vote
from synapse.reuse.classifier.utterance import LabelledUtterance
from synapse.reuse.classifier.vocabulary import ExampleStats, edges, frame

Signs = dict[str, float]


@dataclass(frozen=True)
class RiskFeatures:
    """Features of the choice of function, and of its arguments if it takes any from the request."""

    function: Signs
    arguments: Signs


@dataclass(frozen=True)
class Parse:
    """A request taken as a call of one function, whose examples `usage` describes."""

    request: LabelledUtterance
    usage: ExampleStats
    #: The tagger's, or None for a function that has no parameter to tag.
    probability: float | None = None

    @cached_property
    def wording(self) -> list[str]:
        """The words that give no argument."""
        phrasing = self.request.phrasing
        return [
            word for at in phrasing.outside(self.request.slots) if (word := phrasing.folded[at])[0].isalnum()
        ]

    @cached_property
    def strange(self) -> int:
        """How many of those words no example has used."""
        return sum(word not in self.usage.wording for word in self.wording)

    @property
    def sureness(self) -> float:
        """The log odds of the slots."""
        if self.probability is None:
            return 0.0
        return min(math.log(max(self.probability, 1e-3) / max(1 - self.probability, 1e-6)), 11.0)


def weigh(
    key: str, vote: Vote[Any], reading: Parse, rival: Parse | None, fit: float, centre_lead: float
) -> RiskFeatures:
    """Return the risk features of a parse as a call of the function `key`, compared with the runner-up.

    `fit` is the lowest similarity of a new value to its parameter's known values. `centre_lead` is how much
    nearer the request is to this function's centroid than to any other's. The centroid covers all examples and
    the description, whereas the vote uses only the nearest examples.
    """
    request, usage, strange, sureness = reading.request, reading.usage, reading.strange, reading.sureness
    experience = math.log(usage.examples + 1) - 3
    function = {
        "bias": 1.0,
        "score": 4 * (vote.score - 0.6),
        "margin": 4 * (min(vote.margin, 1.0) - 0.5),
        "novelty": 10 * (vote.novelty - 0.2),
        "nearest": 5 * (vote.nearest - 0.6),
        "lead": 5 * min(vote.lead, 0.4),
        "centre lead": 8 * (min(centre_lead, 0.3) - 0.1),
        "strange words": math.log1p(strange),
        "strange share": 2 * strange / max(len(reading.wording), 1),
        "experience": experience,
        f"@{key}": 1.0,
    }
    if rival:
        own, other = (each.usage.frames[frame(request)] for each in (reading, rival))
        function["rival's phrasing"] = 3 * other / (own + other + 1)
        function["rival's sureness"] = max(rival.sureness / 2, -1) / (1 + rival.strange)
        function["rival's strange words"] = math.log1p(rival.strange) - math.log1p(strange)
    if reading.probability is None:
        return RiskFeatures(function, {})
    function["tagged"] = 1.0
    # Confident slots, many slots and known values are all evidence for the function. "Find X" has none.
    known = (slot.parameter in usage.values.get(request.phrasing.value(slot), ()) for slot in request.slots)
    function["sureness"] = min(sureness / 4, 0.5)
    function["slots"] = min(len(request.slots), 4) - 2
    function["no known value"] = 2.0 * (not any(known))
    arguments = {
        "bias": 1.0,
        "sureness": sureness / 2,
        "great sureness": max(sureness - 4, 0) / 2,
        "experience": experience,
        "inexperience": 4 / (usage.examples + 1),
        "strange words": math.log1p(strange),
        "new pattern": 1 / (1 + usage.patterns[tuple(sorted(slot.parameter for slot in request.slots))]),
        "margin": function["margin"],
        "misfit": 3 * max(0.8 - fit, 0),
        f"@{key}": 1.0,
    }
    return RiskFeatures(function, arguments | _value_signs(key, request, usage))


def _value_signs(key: str, request: LabelledUtterance, usage: ExampleStats) -> Signs:
    """Return the risk features of the arguments. New values are riskier, by an amount that varies by parameter."""
    signs = dict.fromkeys(
        ("new values", "disputed values", "rare parameters", "new edges", "shared places"), 0.0
    )
    for slot in request.slots:
        uses = usage.values.get(request.phrasing.value(slot))
        signs["rare parameters"] += 3 / (2 + usage.filled[slot.parameter])
        if uses and uses[slot.parameter]:
            signs["disputed values"] += 2 * (1 - uses[slot.parameter] / uses.total())
        else:
            signs["new values"] += 1
            signs["new edges"] += sum(1 / (1 + usage.edges[edge]) for edge in edges(request.phrasing, slot))
            others = usage.openings.get(edges(request.phrasing, slot)[0][1], Counter())
            signs["shared places"] += 2 - (2 * others[slot.parameter] + 1) / (others.total() + 1)
            signs[f"@{key} {slot.parameter}"] = 1.0
    signs["any new value"] = min(signs["new values"], 1.0)
    for index in request.phrasing.outside(request.slots):
        if uses := usage.values.get((word := request.phrasing.folded[index],)):
            signs["ignored values"] = uses.total() / (uses.total() + usage.wording[word]) * 2
    return signs
