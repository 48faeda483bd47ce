"""Classifies a request by kernel ridge regression over its nearest examples.

Nothing is trained in advance, so adding or removing an example takes effect at once, and each caller's request is
compared only with the examples that may serve them.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from synapse.reuse.classifier.lbfgs import Floats

Label = TypeVar("Label", bound=Hashable)

NEIGHBOURS = 96
_WORD_SHARE = 0.25
_RIDGE = 0.1


@dataclass(frozen=True)
class Vote(Generic[Label]):
    """The winning label, and the evidence for it."""

    label: Label
    #: The label that came second, or the winner if there was no other.
    rival: Label
    score: float
    margin: float
    #: From 0 where the examples cover the request to 1 where none is like it.
    novelty: float
    nearest: float
    #: How much nearer the label's nearest example is than any other label's.
    lead: float


def classify(
    vector: Floats,
    terms: Sequence[int],
    vectors: Floats,
    others: Sequence[Sequence[int]],
    labels: Sequence[Label],
) -> Vote[Label]:
    """Vote among neighbours, given the vector and terms of the request and of each neighbour."""
    points = np.vstack([vectors, vector])
    likeness = (1 - _WORD_SHARE) * (points @ points.T) + _WORD_SHARE * _shared_terms([*others, terms])
    kernel = np.exp(likeness.astype(float) - 1)
    weights = np.linalg.solve(kernel[:-1, :-1] + _RIDGE * np.eye(len(labels)), kernel[-1, :-1])
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    owners = np.array([numbers[label] for label in labels])
    scores = np.bincount(owners, weights)
    best, *rest = np.argsort(-scores, kind="stable")[:2].tolist()
    nearest = float(likeness[-1, :-1][owners == best].max())
    return Vote(
        label=list(numbers)[best],
        rival=list(numbers)[rest[0] if rest else best],
        score=float(scores[best]),
        margin=float(scores[best] - np.delete(scores, best).max(initial=0)),
        novelty=float(1 - weights @ kernel[-1, :-1]),
        nearest=nearest,
        lead=nearest - float(likeness[-1, :-1][owners != best].max(initial=0.3)),
    )


def _shared_terms(documents: Sequence[Sequence[int]]) -> Floats:
    """Return the cosine similarity of each pair of term sets."""
    sizes = np.array([len(terms) for terms in documents])
    rows = np.repeat(np.arange(len(documents)), sizes)
    _, columns = np.unique(np.fromiter(chain.from_iterable(documents), np.int64), return_inverse=True)
    table = np.zeros((len(documents), columns.max(initial=0) + 1), np.float32)
    table[rows, columns] = sizes[rows] ** -0.5
    return table @ table.T
