"""Predicts the function and arguments for a request that no template fits, and the risk of an error."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from synapse.errors import BadArguments
from synapse.functions import slot_transforms
from synapse.functions.coercion import check_arguments
from synapse.functions.linker import Visibility
from synapse.functions.tokenizer import key
from synapse.functions.types import Parameter, Version
from synapse.reuse.classifier.calibration import Calibration
from synapse.reuse.classifier.kernel_ridge import NEIGHBOURS, Vote, classify
from synapse.reuse.classifier.lbfgs import Floats
from synapse.reuse.classifier.model_store import ModelStore
from synapse.reuse.classifier.risk_features import Parse, RiskFeatures, weigh
from synapse.reuse.classifier.tagger import Tagger
from synapse.reuse.classifier.utterance import LabelledUtterance, Utterance
from synapse.reuse.classifier.vocabulary import ExampleStats
from synapse.reuse.embedding import Embedding
from synapse.reuse.example_cache import NO_FUNCTION, VisibleExamples
from synapse.reuse.index import FunctionIndex

#: A longer request is unlikely to be answered by one call.
MAX_WORDS = 64
_CANDIDATES = 20

#: A function's id, and the arguments that the phrasing chose, as JSON. None is "no function".
Call = tuple[int, str] | None


@dataclass(frozen=True)
class Prediction:
    """The likeliest function. Without `evidence`, the request could not be read as a call of it."""

    versions: list[Version]
    arguments: dict[str, Any]
    evidence: RiskFeatures | None = None
    risk: float = 1.0


def calibration_name(embedder: str) -> str:
    return f"calibration {embedder}"


def tagger_name(embedder: str, function_id: int, view: VisibleExamples) -> str:
    """Return a tagger's key in the store.

    A tagger holds its examples' values, so there is one for each set of people whose examples it read.
    """
    return f"tagger {function_id} {key([embedder, *map(str, sorted(view.audiences))])}"


class IntentParser:
    """Combines the classifier, the taggers and the risk models. It blocks; hold the index's lock."""

    def __init__(self, index: FunctionIndex, embedding: Embedding, stored: ModelStore) -> None:
        self._index = index
        self._embedding = embedding
        self._stored = stored

    def calibration(self, connection: sa.Connection) -> Calibration:
        found = self._stored.get(connection, calibration_name(self._embedding.name), Calibration.load)
        return found or Calibration()

    def guess(
        self, connection: sa.Connection, request: str, audience: Visibility, calibration: Calibration
    ) -> Prediction | None:
        phrasing = Utterance(request)
        if not 0 < len(phrasing.words) <= MAX_WORDS or self._index.behind:
            return None
        vector = self._embedding.vector(request)
        versions = self._index.usable(connection, self._index.by_meaning(vector), audience, _CANDIDATES)
        example_sets = self._index.example_sets(connection, [*versions, NO_FUNCTION])
        views = {
            function_id: example_set.view(audience.run.caller)
            for function_id, example_set in example_sets.items()
        }
        vote = _vote(phrasing, vector, views, versions)
        if vote is None or vote.label is None:
            return None

        def read(function_id: int, choices: str) -> tuple[Parse | None, Tagger | None]:
            view = views[function_id]
            usage = view.usage(versions[function_id][0].parameters)
            if not usage.filled:
                return Parse(LabelledUtterance(phrasing, (), choices), usage), None
            name = tagger_name(self._embedding.name, function_id, view)
            if (tagger := self._stored.get(connection, name, Tagger.load)) is None:
                return None, None
            slots, probability = tagger.tag(phrasing, self._embedding, usage)
            return Parse(LabelledUtterance(phrasing, slots, choices), usage, probability), tagger

        function_id, (reading, tagger) = vote.label[0], read(*vote.label)
        chosen = versions[function_id]
        if reading is None or reading.usage.objection(reading.request):
            return Prediction(chosen, {})
        if (arguments := _arguments(chosen[0], reading.request, reading.usage)) is None:
            return Prediction(chosen, {})
        rival = read(*vote.rival)[0] if vote.rival and vote.rival[0] != function_id else None
        fits = (
            tagger.fit(self._embedding.value(value), slot.parameter)
            for slot in reading.request.slots
            if tagger and slot.parameter not in reading.usage.values.get(value := phrasing.value(slot), ())
        )
        lead = self._centre_lead(vector, function_id, versions)
        evidence = weigh(str(function_id), vote, reading, rival, min(fits, default=1.0), lead)
        return Prediction(chosen, arguments, evidence, calibration.risk(evidence))

    def _centre_lead(self, vector: Floats, function_id: int, candidates: Iterable[int]) -> float:
        centres = {key: self._index.centre(key) for key in candidates}
        likeness = {key: float(centre @ vector) for key, centre in centres.items() if centre is not None}
        return likeness.pop(function_id, 0.0) - max(likeness.values(), default=0.0)


def _vote(
    phrasing: Utterance,
    vector: Floats,
    views: Mapping[int, VisibleExamples],
    versions: Mapping[int, list[Version]],
) -> Vote[Call] | None:
    stocked = [(function_id, view) for function_id, view in views.items() if view.entries]
    if not stocked:
        return None
    likeness = np.concatenate([view.vectors @ vector for _, view in stocked])
    ends = np.cumsum([len(view.entries) for _, view in stocked])
    nearest = np.argsort(-likeness)[:NEIGHBOURS]
    rows, terms = [], []
    labels: list[Call] = []
    for index, owner in zip(nearest.tolist(), np.searchsorted(ends, nearest, "right").tolist(), strict=True):
        function_id, view = stocked[owner]
        at = index - int(ends[owner])
        entry = view.entries[at]
        labelled = entry.labelled(versions[function_id][0].parameters) if function_id in versions else None
        rows.append(view.vectors[at])
        terms.append(entry.phrasing.terms)
        labels.append((function_id, labelled.choices) if labelled else None)
    return classify(vector, phrasing.terms, np.array(rows), terms, labels)


def _arguments(version: Version, reading: LabelledUtterance, usage: ExampleStats) -> dict[str, Any] | None:
    """Convert the tagged slots to typed arguments, or return None if they do not make a whole call."""
    given = json.loads(reading.choices)
    kinds = {parameter.name: parameter.type for parameter in version.parameters}
    for slot in reading.slots:
        if slot.parameter in given or slot.parameter not in kinds:
            return None
        text = reading.phrasing.quote(slot)
        values = (
            slot_transforms.read(text, kinds[slot.parameter], form) for form in usage.forms_of(slot.parameter)
        )
        given[slot.parameter] = next((value for value in values if value is not None), None)
        if given[slot.parameter] is None:
            return None
    if _names_another_choice(version.parameters, given, reading):
        return None
    try:
        return check_arguments(version.name, version.parameters, given)
    except BadArguments:
        return None


def _names_another_choice(
    parameters: Sequence[Parameter], given: Mapping[str, Any], reading: LabelledUtterance
) -> bool:
    """Return whether the request names another choice than the call has: "by cpu" for a call "by memory"."""
    words = {reading.phrasing.folded[at] for at in reading.phrasing.outside(reading.slots)}
    for parameter in parameters:
        chosen = given.get(parameter.name, parameter.default)
        if any(str(choice).casefold() in words for choice in parameter.choices or () if choice != chosen):
            return True
    return False
