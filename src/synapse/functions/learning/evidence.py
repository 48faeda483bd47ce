"""The signs of whether a match is right, as the named numbers that the error budget learns from."""

import math
from dataclasses import dataclass
from typing import Any

from synapse.functions.learning.classifier import Vote
from synapse.functions.learning.phrasing import Labelled
from synapse.functions.learning.usage import Usage, edges

Signs = dict[str, float]


@dataclass(frozen=True)
class Evidence:
    """Signs about the choice of function, and about its arguments if it takes any from the request."""

    function: Signs
    arguments: Signs


def weigh(key: str, vote: Vote[Any], request: Labelled, usage: Usage, probability: float | None) -> Evidence:
    """The evidence for reading `request` as a call of the function `key`.

    `probability` is the tagger's, or None for a function that has no parameter to tag.
    """
    phrasing = request.phrasing
    wording = [w for index in phrasing.outside(request.slots) if (w := phrasing.folded[index])[0].isalnum()]
    strange = sum(word not in usage.wording for word in wording)
    experience = math.log(usage.examples + 1) - 3
    function = {
        "bias": 1.0,
        "score": 4 * (vote.score - 0.6),
        "margin": 4 * (min(vote.margin, 1.0) - 0.5),
        "novelty": 10 * (vote.novelty - 0.2),
        "nearest": 5 * (vote.nearest - 0.6),
        "lead": 5 * min(vote.lead, 0.4),
        "strange words": math.log1p(strange),
        "strange share": 2 * strange / max(len(wording), 1),
        "experience": experience,
        f"@{key}": 1.0,
    }
    if probability is None:
        return Evidence(function, {})
    sureness = min(math.log(max(probability, 1e-3) / max(1 - probability, 1e-6)), 11.0)
    function["tagged"] = 1.0
    function["sureness"] = sureness / 4
    arguments = {
        "bias": 1.0,
        "sureness": sureness / 2,
        "great sureness": max(sureness - 4, 0) / 2,
        "experience": experience,
        "inexperience": 4 / (usage.examples + 1),
        "strange words": math.log1p(strange),
        "new pattern": 1 / (1 + usage.patterns[tuple(sorted(slot.parameter for slot in request.slots))]),
        "margin": function["margin"],
        f"@{key}": 1.0,
    }
    return Evidence(function, arguments | _value_signs(key, request, usage))


def _value_signs(key: str, request: Labelled, usage: Usage) -> Signs:
    """A new value is riskier than a known one, and far more so for some parameters than for others."""
    signs = dict.fromkeys(("new values", "disputed values", "rare parameters", "new edges"), 0.0)
    for slot in request.slots:
        uses = usage.values.get(request.phrasing.value(slot))
        signs["rare parameters"] += 3 / (2 + usage.filled[slot.parameter])
        if uses and uses[slot.parameter]:
            signs["disputed values"] += 2 * (1 - uses[slot.parameter] / uses.total())
        else:
            signs["new values"] += 1
            signs["new edges"] += sum(1 / (1 + usage.edges[edge]) for edge in edges(request.phrasing, slot))
            signs[f"@{key} {slot.parameter}"] = 1.0
    signs["any new value"] = min(signs["new values"], 1.0)
    for index in request.phrasing.outside(request.slots):
        if uses := usage.values.get((word := request.phrasing.folded[index],)):
            signs["ignored values"] = uses.total() / (uses.total() + usage.wording[word]) * 2
    return signs
