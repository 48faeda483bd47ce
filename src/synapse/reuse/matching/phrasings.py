"""Parses a function's examples and phrasings into the form that requests are compared with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from synapse.functions import lexicon
from synapse.functions.normalizer import PLACEHOLDER, Word, content, normalize
from synapse.functions.quantities import UNITS
from synapse.functions.templates import RequestTemplate
from synapse.functions.types import Parameter

START, END = "^", "$"


@dataclass(frozen=True)
class Phrasing:
    """Words, with `{name}` where a parameter's value stands."""

    words: tuple[Word, ...]
    #: The arguments that the wording as a whole stands for, such as `errors=True`.
    fixed: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def slots(self) -> frozenset[str]:
        return frozenset(filter(None, map(slot_of, self.words)))

    @cached_property
    def sequence(self) -> list[str]:
        """The stems and slots in order, without filler."""
        return content(self.words)

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(content([word for word in self.words if not slot_of(word)]))

    @cached_property
    def bare(self) -> list[Word]:
        """The words without articles and courtesy, which say nothing about their neighbours."""
        return [word for word in self.words if word.quoted or word.text not in _UNSTRESSED]

    @cached_property
    def _telling(self) -> Counter[str]:
        return Counter(word.text for word in self.words if not word.is_filler or word.text in ("any", "here"))

    def distance(self, other: Phrasing) -> int:
        """Return how many words only one of the two has. "Disk" and "disks" differ, and "any" and "here" count."""
        return (self._telling - other._telling).total() + (other._telling - self._telling).total()

    def has_article(self, name: str) -> bool:
        """Return whether an article stands before a slot."""
        return any(a.text in lexicon.ARTICLES and slot_of(b) == name for a, b in pairwise(self.words))

    def neighbours(self, name: str) -> tuple[str, str]:
        """Return the words before and after a slot."""
        words = [START, *(_as_neighbour(word) for word in self.bare), END]
        at = words.index(f"{{{name}}}")
        return words[at - 1], words[at + 1]


_UNSTRESSED = (
    lexicon.ARTICLES | lexicon.COURTESY | {"any", "some", "'s", "now", "currently", "current", "still"}
)


def _as_neighbour(word: Word) -> str:
    return word.text if word.is_filler else word.stem


def slot_of(word: Word) -> str:
    """Return the parameter that a word stands for, or an empty string."""
    return found[1] if not word.quoted and (found := PLACEHOLDER.fullmatch(word.text)) else ""


def with_slot(words: Sequence[Word], start: int, end: int, name: str) -> list[Word]:
    """Replace the words between two character offsets with a parameter's slot."""
    before, after = [w for w in words if w.end <= start], [w for w in words if w.start >= end]
    return [*before, Word(f"{{{name}}}", start, end), *after]


def choice_words(parameter: Parameter) -> dict[tuple[str, ...], Any]:
    """Map the words that name each of a `Literal`'s choices to that choice."""
    named = {tuple(content(normalize(str(c).replace("_", " ")))): c for c in parameter.choices or ()}
    return {words: choice for words, choice in named.items() if words}


def find_run(words: Sequence[Word], stems: Sequence[str]) -> list[int]:
    """Return each position at which the stems stand in a row."""
    own, size = [word.stem for word in words], len(stems)
    return [at for at in range(len(own) - size + 1) if own[at : at + size] == list(stems)]


def from_example(
    request: str, template: RequestTemplate, arguments: Mapping[str, Any], parameters: Sequence[Parameter]
) -> Phrasing:
    """Return an example with slots where its template has them, and where it names a choice."""
    words = normalize(request)
    for slot in template.slots:
        starts = (word.start for word in words if request.startswith(slot.seen, word.start))
        ends = {word.end for word in words}
        if (start := next((at for at in starts if at + len(slot.seen) in ends), None)) is not None:
            words = with_slot(words, start, start + len(slot.seen), slot.name)
    given = {parameter.name: arguments.get(parameter.name, parameter.default) for parameter in parameters}
    phrasing = Phrasing(tuple(_with_choices(words, parameters, given)))
    unexplained = (p for p in parameters if p.name not in phrasing.slots and given[p.name] != p.default)
    return replace(phrasing, fixed={parameter.name: given[parameter.name] for parameter in unexplained})


def from_hint(text: str, parameters: Sequence[Parameter], measures: Sequence[str]) -> Phrasing:
    """Return a `phrasings` hint. A unit after one of the `measures` is part of its value."""
    words: list[Word] = []
    for word in normalize(text):
        typed = text[word.start : word.end]
        if found := PLACEHOLDER.match(typed):
            words.append(Word(found[0], word.start, word.end))
        elif not (words and slot_of(words[-1]) in measures and word.text in UNITS):
            words.append(word)
    return Phrasing(tuple(_with_choices(words, parameters, None)))


def _with_choices(
    words: list[Word], parameters: Sequence[Parameter], given: Mapping[str, Any] | None
) -> list[Word]:
    for parameter in parameters:
        for stems, choice in choice_words(parameter).items():
            places = find_run(words, stems) if given is None or given[parameter.name] == choice else []
            if len(places) == 1 and parameter.name not in map(slot_of, words):
                last = words[places[0] + len(stems) - 1]
                words = with_slot(words, words[places[0]].start, last.end, parameter.name)
    return words
