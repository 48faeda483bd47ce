"""Collects what a function's hints and examples say about its wording and its values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from synapse.functions import lexicon
from synapse.functions.normalizer import Word, content, normalize, stem, usual_form
from synapse.functions.shapes import NAME, expected_shapes, is_path_parameter
from synapse.functions.slot_transforms import is_measure, unit_in_name
from synapse.functions.templates import RequestTemplate, Slot
from synapse.functions.types import Parameter, Version
from synapse.reuse.matching.phrasings import END, Phrasing, find_run, from_example, from_hint

#: Words that change the question, so that being listed as harmless or in a docstring does not admit them.
_NEVER_HARMLESS = frozenset(
    map(stem, lexicon.NEGATIONS | lexicon.CONDITIONS | lexicon.JOINERS | lexicon.PERIODS)
) | {"why", "howto", "should", "will"}
#: A docstring also says how the answer is ordered, limited or made, which a request cannot then ask for.
_NOT_FROM_DESCRIPTIONS = frozenset(map(stem, lexicon.QUALIFIERS | lexicon.QUESTION_WORDS | {"count", "size"}))
_OPPOSITES = {stem(word): set(map(stem, others)) for word, others in lexicon.OPPOSITES.items()}


@dataclass
class SlotProfile:
    """The values that a parameter has had, and the words that stood beside them."""

    parameter: Parameter
    seen: list[Slot] = field(default_factory=list)
    neighbours: set[tuple[str, str]] = field(default_factory=set)

    @property
    def shapes(self) -> frozenset[str]:
        """The shapes that it takes. A parameter that has had no value goes by its name."""
        known = [expected_shapes(self.parameter.name, slot.seen) for slot in self.seen]
        unseen = frozenset({"path"}) if is_path_parameter(self.parameter.name) else NAME
        return frozenset().union(*known) or unseen

    @property
    def is_titled(self) -> bool:
        """Whether every value that it has had began with a capital."""
        return bool(self.seen) and all(slot.seen[:1].isupper() for slot in self.seen)

    @property
    def is_count(self) -> bool:
        """Whether it is an optional number of things, as in "top 5 hosts"."""
        after_preposition = any(before in lexicon.PREPOSITIONS for before, _ in self.neighbours)
        plain = self.parameter.type == "int" and not self.parameter.required and not self.measure
        return plain and not after_preposition and all(after != END for _, after in self.neighbours)

    @property
    def measure(self) -> str:
        """The form in which it reads a duration or a size, if it does."""
        forms = (slot.form for slot in self.seen if is_measure(slot.form))
        return next(forms, "" if self.parameter.type == "str" else unit_in_name(self.parameter.name))


class FunctionProfile:
    """One function's phrasings, vocabulary and slots. `examples` are rows of the examples table."""

    def __init__(self, version: Version, examples: Sequence[Any]) -> None:
        self.version = version
        self.slots = {parameter.name: SlotProfile(parameter) for parameter in version.parameters}
        shown = []
        for row in examples:
            template = RequestTemplate.from_json(row.template)
            if any(slot.kind == "title" for slot in template.slots):
                continue  # Such a title is safe to take only in the example's own wording.
            for slot in template.slots:
                if slot.name in self.slots:
                    self.slots[slot.name].seen.append(slot)
            shown.append(from_example(row.request, template, row.arguments, version.parameters))
        hinted = self._hinted(shown)
        self.phrasings = [*shown, *hinted]
        for phrasing in self.phrasings:
            for name in phrasing.slots & self.slots.keys():
                self.slots[name].neighbours.add(phrasing.neighbours(name))

        plain = [phrasing for phrasing in self.phrasings if not phrasing.fixed]
        #: The stems of the phrasings that leave every unnamed argument at its default.
        self.core = frozenset().union(*(phrasing.stems for phrasing in plain))
        #: Each group's alternatives, as stems.
        self.terms = self._terms(examples) if plain else []
        self.term_stems = frozenset(term[0] for group in self.terms for term in group if len(term) == 1)
        self._groups = {
            t[0]: f"group {n}" for n, group in enumerate(self.terms) for t in group if len(t) == 1
        }
        values = {s for slot in self.slots.values() for seen in slot.seen for s in _stems(seen.seen)}
        self.unlike = [frozenset(_stems(text)) - (values - self.core) for text in version.hints.unlike]
        self.harmless = self._harmless(values)
        used = frozenset().union(*(phrasing.stems for phrasing in self.phrasings))
        self.known = used | self.term_stems | self.harmless
        written = " ".join(
            [*(row.request for row in examples), *version.hints.phrasings, *chain(*version.hints.terms)]
        )
        #: The long words that it knows as they are typed, each with its usual form.
        self.spellings = {
            word: usual_form(word)
            for word in re.findall(r"[a-z]{6,}", written.lower())
            if stem(usual_form(word)) in self.known
        }

    def grouped(self, stems: Iterable[str]) -> frozenset[str]:
        """Return the stems, with the alternatives of each group of terms made equal."""
        return frozenset(self._groups.get(each, each) for each in stems)

    def term_positions(self, words: Sequence[Word]) -> list[set[int]]:
        """Return, for each group of terms, the positions of the words that are one of its alternatives."""
        places = [at for at, word in enumerate(words) if word.text not in lexicon.ARTICLES]
        bare = [words[at] for at in places]
        return [
            {
                places[at]
                for term in group
                for start in find_run(bare, term)
                for at in range(start, start + len(term))
            }
            for group in self.terms
        ]

    def _hinted(self, shown: Sequence[Phrasing]) -> list[Phrasing]:
        """Return the `phrasings` hints whose arguments are certain: they carry no arguments of their own."""
        version = self.version
        measures = [name for name, slot in self.slots.items() if slot.measure]
        hinted = [
            from_hint(self._with_placeholders(text), version.parameters, measures)
            for text in version.hints.phrasings
        ]
        if version.ready_made:
            return hinted
        if shown and shown[0].fixed:
            return []
        choices = {parameter.name for parameter in version.parameters if parameter.choices}
        flags = self._flag_words(shown)
        return [each for each in hinted if choices <= each.slots and flags.isdisjoint(each.stems)]

    def _with_placeholders(self, text: str) -> str:
        """Put `{parameter}` where a phrasing repeats the first example's value, as weak models do."""
        for name, slot in self.slots.items():
            if slot.seen and f"{{{name}}}" not in text and not self.version.ready_made:
                text = re.sub(
                    rf"(?<!\S){re.escape(slot.seen[0].seen)}(?![^\s?,'])", f"{{{name}}}", text, count=1
                )
        return text

    def _flag_words(self, shown: Sequence[Phrasing]) -> set[str]:
        """Return the words that may set a `bool` or a `Literal` without naming its value."""
        switches = [p for p in self.version.parameters if p.type == "bool" or p.choices]
        used = {each for phrasing in shown if not phrasing.fixed for each in phrasing.stems}
        words = {s for p in switches if p.type == "bool" for s in _stems(p.name.replace("_", " "))}
        words |= {each for phrasing in shown if phrasing.fixed for each in phrasing.stems}
        words |= {other for each in used for other in _OPPOSITES.get(each, ()) if switches}
        return words - used

    def _terms(self, examples: Sequence[Any]) -> list[list[tuple[str, ...]]]:
        flags = set() if self.version.ready_made else self._flag_words(self.phrasings[: len(examples)])
        groups = [
            [tuple(w.stem for w in normalize(term) if w.text not in lexicon.ARTICLES) for term in group]
            for group in self.version.hints.terms
        ]
        return [[term for term in group if term and flags.isdisjoint(term)] for group in groups]

    def _harmless(self, values: set[str]) -> frozenset[str]:
        version = self.version
        words = {each for text in version.hints.harmless for each in _stems(text)}
        if not version.hints:
            about = f"{version.name.replace('_', ' ')} {version.description.splitlines()[0]}"
            words = (
                set(filter(str.isalpha, _stems(about))) - _NOT_FROM_DESCRIPTIONS - set(_OPPOSITES) - values
            )
        words -= _NEVER_HARMLESS | {other for each in self.core for other in _OPPOSITES.get(each, ())}
        if not version.ready_made:
            words -= self._flag_words(self.phrasings)
        # If these words would admit one of the function's own look-alikes, they are what tells it apart.
        sure = self.core | self.term_stems
        for stems in self.unlike:
            if stems <= sure | words and all(any(set(t) <= stems for t in group) for group in self.terms):
                words -= stems - sure
        return frozenset(words | set(map(stem, lexicon.USUALLY_HARMLESS)))


def _stems(text: str) -> list[str]:
    return content(normalize(text))
