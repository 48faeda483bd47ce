"""A linear-chain CRF over sparse features and dense word vectors together.

Each parameter has four labels: the Beginning, Inside and End of a value, and a Single-word value.
Labels that share a parameter or an edge share part of their weights, so that where values start
and stop is learned once for all parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from synapse.reuse.classifier.lbfgs import Floats, minimise

Ints = NDArray[np.intp]
Doubles = NDArray[np.float64]
#: The first word, the word after the last, and the parameter's number.
Span = tuple[int, int, int]

_BEGIN, _INSIDE, _END, _SINGLE = range(4)
_PENALTY = 0.5
_TRANSITION_SCALE = 2.0
_STEPS = 60
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Chain:
    """A row for each word: its features' numbers, padded with zeros, and its vector."""

    features: Ints
    vectors: Floats


@dataclass(frozen=True)
class Crf:
    """The weights, with a column for each label."""

    sparse: Floats
    dense: Floats
    transitions: Floats

    def decode(self, chain: Chain) -> tuple[list[Span], float]:
        """Return the likeliest spans, and the probability that all of them are right."""
        allowed, opens, closes = _grammar(len(self.transitions))
        odds = _odds(self.sparse[chain.features].sum(axis=1) + chain.vectors @ self.dense)[0]
        odds[0] *= opens
        odds[-1] *= closes
        links = np.exp(self.transitions.astype(float)) * allowed
        total = best = odds[0]
        trail = []
        for row in odds[1:]:
            paths = best[:, None] * links
            trail.append(paths.argmax(axis=0))
            total = total @ links * row
            best, total = paths.max(axis=0) * row / total.sum(), total / total.sum()
        labels = [int(best.argmax())]
        for previous in reversed(trail):
            labels.append(int(previous[labels[-1]]))
        return _spans(labels[::-1]), float(best.max() / total.sum())


def fit(chains: Sequence[Chain], spans: Sequence[Sequence[Span]], parameters: int) -> Crf:
    """Train on chains of at least one word each."""
    problem = _Problem(chains, spans, 1 + 4 * parameters)
    return problem.unpack(minimise(problem.loss, problem.size, _STEPS))


class _Problem:
    """The training set laid out by position, longest chain first, so that each step is one product."""

    def __init__(self, chains: Sequence[Chain], spans: Sequence[Sequence[Span]], labels: int) -> None:
        order = sorted(range(len(chains)), key=lambda index: -len(chains[index].features))
        lengths = np.array([len(chains[index].features) for index in order])
        self.counts = [int((lengths > position).sum()) for position in range(lengths[0])]
        self.offsets = np.concatenate([[0], np.cumsum(self.counts)])
        self.last = self.offsets[lengths - 1] + np.arange(len(order))
        words = int(lengths.sum())
        self.features = np.zeros((words, max(chain.features.shape[1] for chain in chains)), np.intp)
        self.vectors = np.zeros((words, chains[0].vectors.shape[1]), np.float32)
        self.truth = np.zeros((words, labels), np.float32)
        self.true_links = np.zeros((labels, labels), np.float32)
        for place, index in enumerate(order):
            rows, chain = self.offsets[: lengths[place]] + place, chains[index]
            truth = _labels(spans[index], len(rows))
            self.features[rows, : chain.features.shape[1]] = chain.features
            self.vectors[rows] = chain.vectors
            self.truth[rows, truth] = 1
            np.add.at(self.true_links, (truth[:-1], truth[1:]), 1)
        self.labels, self.vocabulary = labels, int(self.features.max()) + 1
        self.size = (self.vocabulary + self.vectors.shape[1] + labels) * labels
        self.sharing = _sharing(labels)

    def unpack(self, point: Floats) -> Crf:
        rows = point.reshape(-1, self.labels)
        shared = rows[: -self.labels] @ self.sharing
        shared[0] = 0
        transitions = rows[-self.labels :] * _TRANSITION_SCALE
        return Crf(shared[: self.vocabulary], shared[self.vocabulary :], transitions)

    def loss(self, point: Floats) -> tuple[float, Floats]:
        crf = self.unpack(point)
        scores = self.vectors @ crf.dense
        for column in self.features.T:
            scores += crf.sparse.take(column, axis=0)
        right = float((scores * self.truth).sum() + (crf.transitions * self.true_links).sum())
        everything, beliefs, links = self._expect(scores, crf.transitions)
        errors = (beliefs - self.truth).astype(np.float32)
        errors[np.abs(errors) < _NEGLIGIBLE] = 0
        shared = np.vstack([self._by_feature(errors), self.vectors.T @ errors]) @ self.sharing.T
        gradient = np.vstack([shared, (links - self.true_links) * _TRANSITION_SCALE], dtype=np.float32)
        return everything - right + _PENALTY / 2 * float(point @ point), gradient.ravel() + _PENALTY * point

    def _by_feature(self, errors: Floats) -> Floats:
        rows, labels = np.nonzero(errors)
        cells = (self.features[rows] * self.labels + labels[:, None]).ravel()
        weights = np.repeat(errors[rows, labels].astype(float), self.features.shape[1])
        sums = np.bincount(cells, weights, self.vocabulary * self.labels).reshape(-1, self.labels)
        sums[0] = 0
        return sums.astype(np.float32)

    def _expect(self, scores: Floats, transitions: Floats) -> tuple[float, Doubles, Doubles]:
        """Run forward-backward. Return the log partition, the label marginals and the expected transition counts."""
        allowed, opens, closes = _grammar(self.labels)
        links = np.exp(transitions.astype(float).clip(-30, 30)) * allowed
        odds, shift = _odds(scores)
        odds[: self.counts[0]] *= opens
        odds[self.last] *= closes
        steps = [
            (slice(before, before + count), slice(at, at + count))
            for before, at, count in zip(self.offsets, self.offsets[1:], self.counts[1:], strict=False)
        ]
        forward, scale = odds.copy(), odds.sum(axis=1, keepdims=True)
        forward[: self.counts[0]] /= scale[: self.counts[0]]
        for before, here in steps:
            reached = forward[before] @ links * odds[here]
            scale[here] = reached.sum(axis=1, keepdims=True)
            forward[here] = reached / scale[here]
        backward, used = np.ones_like(odds), np.zeros_like(links)
        for before, here in reversed(steps):
            ahead = backward[here] * odds[here] / scale[here]
            backward[before] = ahead @ links.T
            used += forward[before].T @ ahead
        return float(np.log(scale).sum()) + shift, forward * backward, used * links


def _odds(scores: Floats) -> tuple[Doubles, float]:
    top = scores.max(axis=1, keepdims=True)
    return np.exp(np.maximum(scores - top, -60)).astype(float), float(top.sum(dtype=float))


def _parts(labels: int) -> tuple[Ints, NDArray[np.bool_], NDArray[np.bool_]]:
    """Return each label's parameter (-1 outside any value), and whether a sequence may start or end with it."""
    parameter, place = np.divmod(np.arange(labels) - 1, 4)
    return parameter, np.isin(place, (_BEGIN, _SINGLE)), np.isin(place, (_END, _SINGLE))


@lru_cache
def _grammar(labels: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.bool_]]:
    parameter, opens, closes = _parts(labels)
    continues = np.outer(~closes, ~opens) & (parameter[:, None] == parameter)
    return np.outer(closes, opens) | continues, opens, closes


def _sharing(labels: int) -> Floats:
    parameter, opens, closes = _parts(labels)
    alike = (parameter[:, None] < 0) == (parameter < 0)
    edges = sum(0.5 * (alike & (edge[:, None] == edge)) for edge in (opens, closes))
    covariance = 0.3 * np.eye(labels) + (parameter[:, None] == parameter) + edges
    return np.linalg.cholesky(covariance).T.astype(np.float32)


def _labels(spans: Sequence[Span], length: int) -> Ints:
    labels = np.zeros(length, np.intp)
    for start, end, parameter in spans:
        places = [_SINGLE] if end - start == 1 else [_BEGIN, *[_INSIDE] * (end - start - 2), _END]
        labels[start:end] = 1 + 4 * parameter + np.array(places)
    return labels


def _spans(labels: Sequence[int]) -> list[Span]:
    spans, start = [], 0
    for position, label in enumerate(labels):
        parameter, place = divmod(label - 1, 4)
        if place in (_BEGIN, _SINGLE):
            start = position
        if label and place in (_END, _SINGLE):
            spans.append((start, position + 1, parameter))
    return spans
