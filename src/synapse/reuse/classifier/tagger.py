"""The slot tagger, which finds the words of a request that give each of a function's parameters."""

import io
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synapse.reuse.classifier import crf
from synapse.reuse.classifier.lbfgs import Floats
from synapse.reuse.classifier.utterance import LabelledUtterance, SlotSpan, Utterance
from synapse.reuse.classifier.vocabulary import ExampleStats
from synapse.reuse.embedding import Embedding, Halves

_VECTOR_WEIGHT = 2.4
_LONGEST_VALUE = 8
_RIDGE = 0.5
# Below this many examples, features that were seen only once are kept too.
_PRUNE_FROM = 60


@dataclass(frozen=True)
class Tagger:
    """A trained tagger for one function."""

    parameters: list[str]
    features: dict[str, int]
    centre: Floats
    weights: crf.Crf
    #: Weights that map a value's vector to a score for each parameter, regardless of the words around it.
    kinds: Floats
    #: How many examples there were, and the id of the newest.
    examples: int
    newest: int

    @classmethod
    def train(
        cls, examples: Sequence[LabelledUtterance], embedding: Embedding, count: int, newest: int
    ) -> "Tagger":
        """Learn from examples, of which at least one has a slot."""
        usage = ExampleStats(examples)
        parameters = sorted({slot.parameter for example in examples for slot in example.slots})
        described = [_describe(example.phrasing, usage, example.slots) for example in examples]
        counts = Counter(feature for words in described for word in words for feature in word)
        least = 2 if len(examples) >= _PRUNE_FROM else 1
        kept = (feature for feature, count in counts.items() if count >= least or feature[0] == "=")
        features = {feature: number for number, feature in enumerate(kept, 1)}
        scaled = [_scale(embedding.example_words(example.phrasing)) for example in examples]
        centre = np.vstack(scaled).mean(axis=0)
        chains = [_chain(w, features, rows - centre) for w, rows in zip(described, scaled, strict=True)]
        spans = [[(s.start, s.end, parameters.index(s.parameter)) for s in each.slots] for each in examples]
        weights, kinds = crf.fit(chains, spans, len(parameters)), _kinds(usage, parameters, embedding)
        return cls(parameters, features, centre, weights, kinds, count, newest)

    def tag(
        self, phrasing: Utterance, embedding: Embedding, usage: ExampleStats
    ) -> tuple[tuple[SlotSpan, ...], float]:
        """Return the request's slots, and the tagger's probability that all are right."""
        vectors = _scale(embedding.words(phrasing)) - self.centre
        spans, probability = self.weights.decode(_chain(_describe(phrasing, usage), self.features, vectors))
        return tuple(
            SlotSpan(start, end, self.parameters[number]) for start, end, number in spans
        ), probability

    def fit(self, value: Halves, parameter: str) -> float:
        """Score how much more a value resembles this parameter's values than any other's, from about -1 to 1."""
        scores, own = np.append(value, 1) @ self.kinds, self.parameters.index(parameter)
        return float(scores[own] - np.delete(scores, own).max(initial=0))

    def dump(self) -> bytes:
        """Serialise the tagger as plain arrays and JSON, so that loading it runs no code."""
        header = json.dumps([self.parameters, list(self.features), self.examples, self.newest]).encode()
        file = io.BytesIO()
        np.savez(
            file,
            header=np.frombuffer(header, np.uint8),
            centre=self.centre,
            kinds=self.kinds,
            sparse=self.weights.sparse.astype(np.float16),
            dense=self.weights.dense,
            transitions=self.weights.transitions,
        )
        return file.getvalue()

    @classmethod
    def load(cls, stored: bytes) -> "Tagger":
        """Load a tagger that `dump` wrote."""
        arrays = np.load(io.BytesIO(stored), allow_pickle=False)
        parameters, features, examples, newest = json.loads(arrays["header"].tobytes())
        weights = crf.Crf(arrays["sparse"].astype(np.float32), arrays["dense"], arrays["transitions"])
        numbers = {feature: number for number, feature in enumerate(features, 1)}
        return cls(parameters, numbers, arrays["centre"], weights, arrays["kinds"], examples, newest)


def _kinds(usage: ExampleStats, parameters: Sequence[str], embedding: Embedding) -> Floats:
    """Fit a ridge regression from each distinct value's vector to the parameters that it was given for."""
    table = np.array([np.append(embedding.value(value), 1) for value in usage.values], np.float32)
    shares = np.array([[uses[name] / uses.total() for name in parameters] for uses in usage.values.values()])
    stiffened = table.T @ table + _RIDGE * np.eye(table.shape[1])
    return np.linalg.solve(stiffened, table.T @ shares).astype(np.float32)


def _scale(vectors: Halves) -> Floats:
    # A sentence encoder mixes the sentence's topic into every word, which says nothing about slots.
    rows = vectors.astype(np.float32)
    rows -= 0.5 * rows.mean(axis=0)
    rows *= _VECTOR_WEIGHT / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
    return rows


def _chain(described: list[list[str]], features: dict[str, int], vectors: Floats) -> crf.Chain:
    known = [[features[feature] for feature in word if feature in features] for word in described]
    width = max(map(len, known))
    return crf.Chain(np.array([row + [0] * (width - len(row)) for row in known], np.intp), vectors)


def _describe(
    phrasing: Utterance, usage: ExampleStats, own: tuple[SlotSpan, ...] | None = None
) -> list[list[str]]:
    """Return each word's features. A training example passes its `own` slots, to be left out of the counts."""
    words = ["^", "^", *phrasing.folded, "$", "$"]
    shapes = ["^", *phrasing.shapes, "$"]
    own_wording = {phrasing.folded[index] for index in phrasing.outside(own)} if own is not None else set()
    described = []
    for at in range(len(phrasing.words)):
        second_last, last, word, following, second_next = words[at : at + 5]
        shape = shapes[at + 1]
        familiar = min(usage.wording[word] - (word in own_wording), 2)
        described.append(
            [
                *("bias", f"={word}", f"suffix {word[-3:]}", f"prefix {word[:3]}", f"wording {familiar}"),
                *(f"-1 {last}", f"+1 {following}", f"-2 {second_last}", f"+2 {second_next}"),
                *(f"pair- {last} {word}", f"pair+ {word} {following}", f"size {min(len(word), 5)}{shape}"),
                *(f"shape {shape}", f"shape- {shapes[at]} {shape}", f"shape+ {shape} {shapes[at + 2]}"),
            ]
        )
    for start in range(len(described)):
        for end in range(start + 1, min(len(described), start + _LONGEST_VALUE) + 1):
            for parameter, count in usage.values.get(tuple(phrasing.folded[start:end]), {}).items():
                if count > (SlotSpan(start, end, parameter) in (own or ())):
                    for at in range(start, end):
                        described[at].append(f"known {parameter} {at == start} {at == end - 1}")
    return described
