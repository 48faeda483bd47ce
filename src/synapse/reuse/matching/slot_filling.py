"""Finds the ways in which a request's words can be a function's arguments."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

from synapse.functions import lexicon
from synapse.functions.normalizer import STATUS_CODES, Word, stem
from synapse.functions.quantities import UNITS, measure, number
from synapse.functions.shapes import INFLECTED, NAME, is_descriptive, shapes_of, suits_parameter
from synapse.functions.slot_transforms import CASES, read
from synapse.functions.tokenizer import GRAMMAR_WORDS, PRONOUNS
from synapse.reuse.matching.phrasings import END, START, Phrasing, choice_words, find_run, slot_of, with_slot
from synapse.reuse.matching.profile import FunctionProfile, SlotProfile

MOST_VALUE_WORDS = 6
_MOST_FILLINGS = 200
_CLAUSE_WORDS = lexicon.NEGATIONS | lexicon.CONDITIONS | lexicon.JOINERS | lexicon.QUESTION_WORDS | {","}
_NOT_NAMES = (
    _CLAUSE_WORDS
    | lexicon.QUALIFIERS
    | lexicon.PERIODS
    | lexicon.FILLER
    | set(lexicon.OPPOSITES)
    | GRAMMAR_WORDS
    | PRONOUNS
)
_NOT_NAME_STEMS = frozenset(map(stem, {*lexicon.PERIODS, "count", "size", "much", "whatuses"}))


@dataclass(frozen=True)
class Value:
    """The characters from `start` up to `end` give an argument."""

    parameter: str
    start: int
    end: int
    value: Any
    #: Any word could be such a value, so only its place shows that it is one.
    is_name: bool = False
    #: It is accepted only where both of its neighbours are those of a phrasing.
    doubtful: bool = False


@dataclass(frozen=True)
class Filling:
    """A request with some of its words taken as arguments."""

    phrasing: Phrasing
    values: tuple[Value, ...]


def fillings(
    profile: FunctionProfile, request: str, words: Sequence[Word], unknown: Sequence[Word]
) -> list[Filling]:
    """Return each way to fill the slots that uses every `unknown` word, with each value in a likely place."""
    options = [[None, *_values(profile, slot, request, words)] for slot in profile.slots.values()]
    if math.prod(map(len, options)) > _MOST_FILLINGS:
        return []
    found = []
    for chosen in product(*options):
        values = sorted(filter(None, chosen), key=lambda value: value.start)
        if any(a.end > b.start for a, b in pairwise(values)):
            continue
        if not all(any(v.start <= word.start and word.end <= v.end for v in values) for word in unknown):
            continue
        slotted = list(words)
        for value in values:
            slotted = with_slot(slotted, value.start, value.end, value.parameter)
        phrasing = Phrasing(tuple(slotted))
        if all(_is_placed(profile, phrasing, value) for value in values):
            found.append(Filling(phrasing, tuple(values)))
    return found


def _values(
    profile: FunctionProfile, slot: SlotProfile, request: str, words: Sequence[Word]
) -> Iterator[Value]:
    parameter = slot.parameter
    if parameter.choices:
        for stems, choice in choice_words(parameter).items():
            for at in find_run(words, stems):
                yield Value(parameter.name, words[at].start, words[at + len(stems) - 1].end, choice)
    elif slot.measure or parameter.type in ("int", "float"):
        yield from _amounts(slot, request, words)
    elif parameter.type == "str":
        for run in _runs(words):
            if value := _text(profile, slot, request, run):
                yield value


def _runs(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    for start in range(len(words)):
        for end in range(start + 1, min(start + MOST_VALUE_WORDS, len(words)) + 1):
            yield words[start:end]


def _amounts(slot: SlotProfile, request: str, words: Sequence[Word]) -> list[Value]:
    """Return the numbers, or the durations or sizes, that are not part of a longer one."""
    parameter, found, spans = slot.parameter, [], []
    counts = not slot.measure or any(seen.kind == "number" for seen in slot.seen)
    for run in _runs(words):
        start, end = run[0].start, run[-1].end
        text, value = request[start:end], None
        if measure(text) and (slot.measure or not STATUS_CODES.fullmatch(text)):
            # "The last hour" is a length of time. "This week" and "per day" are not.
            before = next((word.text for word in reversed(words) if word.end <= start), "")
            if slot.measure and (text.lower() not in UNITS or before in ("last", "next")):
                value = read(text, parameter.type, slot.measure)
        elif number(text) is None:
            continue
        elif counts and _is_year(text) <= (
            not slot.seen or any(_is_year(s.seen) for s in slot.seen) or _is_id(slot)
        ):
            value = read(text, parameter.type, "")
            value = None if "year" in parameter.name and not _is_year(text) else value
        spans.append((start, end))
        if value is not None:
            found.append(Value(parameter.name, start, end, value, doubtful=text.lower() == "one"))
    return [
        v for v in found if not any(a <= v.start and v.end <= b and b - a > v.end - v.start for a, b in spans)
    ]


def _is_year(text: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", text))


def _is_id(slot: SlotProfile) -> bool:
    """Return whether the slot has seen numbers as large as a year, such as ports."""
    return any((number(seen.seen) or 0) >= 100 for seen in slot.seen)


def _text(profile: FunctionProfile, slot: SlotProfile, request: str, run: Sequence[Word]) -> Value | None:
    name, start, end = slot.parameter.name, run[0].start, run[-1].end
    text = request[start:end]
    shapes, quoted = shapes_of(text), any(word.quoted for word in run)
    free = any(seen.kind == "quoted" for seen in slot.seen)
    if quoted:
        fits = len(run) == 1 and (free or shapes == NAME or bool(shapes & slot.shapes))
        return Value(name, start, end, text) if fits else None
    if not shapes & slot.shapes or (" " in text and shapes == {"path"}):
        return None
    changed = {seen.form for seen in slot.seen if seen.form in CASES}
    value = read(text, "str", changed.pop() if len(changed) == 1 else "")
    if shapes != NAME:
        return Value(name, start, end, value)
    if re.search(r"\S\s+(The|An?)\s+$", request[:start]):
        return None  # That article begins the title.
    if len(run) > 1:
        doubtful = _phrase_doubt(profile, slot, request, run)
        return None if doubtful is None else Value(name, start, end, value, True, doubtful)
    word, typed = run[0], text.casefold()
    if typed in _NOT_NAMES or word.text in _NOT_NAMES or word.stem in _NOT_NAME_STEMS or " " in text:
        return None
    if is_descriptive(text, slot.seen[0].seen if slot.seen else "") or not suits_parameter(name, text):
        return None
    if any(typed == seen.seen.casefold() for seen in slot.seen):
        return Value(name, start, end, value, True, word.stem in profile.known)
    if word.stem == stem(name.rpartition("_")[2]) and typed.endswith("s"):
        return None  # "Branches" is not the name of a branch.
    if word.stem in profile.core or word.stem in profile.term_stems or word.text in lexicon.USUALLY_HARMLESS:
        return None
    doubtful = word.stem in profile.known or bool(INFLECTED.fullmatch(text)) or typed in lexicon.ACTIONS
    lower = start > 0 and all(seen.seen.islower() for seen in slot.seen) and bool(slot.seen)
    other_case = text.isalpha() and (slot.is_titled if text.islower() else lower and text.istitle())
    return Value(name, start, end, value, True, doubtful or other_case)


def _phrase_doubt(
    profile: FunctionProfile, slot: SlotProfile, request: str, run: Sequence[Word]
) -> bool | None:
    """Return whether several words are a doubtful value, or None if they are no value at all."""
    widest = max((seen.width for seen in slot.seen if seen.kind == "words"), default=0)
    typed = [request[word.start : word.end] for word in run]
    if any(shapes_of(text) - {"name", "number"} for text in typed) or any(w.text == "," for w in run):
        return None
    if not widest and not (slot.seen and all(seen.seen.istitle() for seen in slot.seen)):
        return None
    # Capitals mark a title or a person's name, but not at the start of a sentence.
    capitals = [text[0].isupper() or text.isdigit() for text in typed]
    small = (word.text for word, capital in zip(run, capitals, strict=True) if not capital)
    if typed[0][0].isupper() and capitals[-1] and set(small) <= {"of", "the", "a", "van", "von", "de", "del"}:
        leads = run[0].start == 0 and (
            run[0].stem in profile.known or run[0].text in _NOT_NAMES | lexicon.ACTIONS
        )
        return (
            None
            if leads or any(w.text in _CLAUSE_WORDS - lexicon.QUESTION_WORDS for w in run)
            else not widest and run[0].start == 0
        )
    plain = not any(
        word.text in _NOT_NAMES
        or word.stem in profile.known
        or word.stem in _NOT_NAME_STEMS
        or INFLECTED.fullmatch(word.text)
        for word in run
    )
    return True if plain and len(run) <= widest and not any(capitals) else None


def _is_placed(profile: FunctionProfile, phrasing: Phrasing, value: Value) -> bool:
    """Return whether a value's neighbours are like those that its slot has had."""
    slot = profile.slots[value.parameter]
    if slot.parameter.choices:
        return True
    if value.is_name and (profile.version.ready_made or profile.version.effect != "read"):
        return _is_placed_exactly(profile, phrasing, value.parameter)
    if value.is_name and _is_common_noun(profile, phrasing, value):
        return False
    (before,), (after,) = (profile.grouped([word]) for word in phrasing.neighbours(value.parameter))
    befores, afters = (profile.grouped(pair[side] for pair in slot.neighbours) for side in (0, 1))
    # "At 6" is a time, and "bus 3" is one bus where "3 buses" is a count.
    is_label = before == "at" or (slot.is_count and before in afters and _follows_singular(phrasing, value))
    if is_label and before not in befores and not isinstance(value.value, str):
        return False
    if sense := lexicon.PREPOSITIONS.get(before):
        senses = {lexicon.PREPOSITIONS.get(word) for word in befores}
        # "The size of X" says what "X size" does. But "from X" is not "to X", and "in 5" is no count.
        implied = sense == "of" and isinstance(value.value, str) and not slot.measure
        follows = sense in senses or (implied and senses <= {None, "of"} and slot.parameter.required)
        if not follows and not (implied and not value.is_name and senses <= {None, "of"}):
            return False
    else:
        follows = before in befores
    precedes = after in afters
    if len(phrasing.sequence) > 2 and any(each.sequence == phrasing.sequence for each in profile.phrasings):
        follows = precedes = True
    if value.doubtful:
        # Small words at the start may describe what follows, as in "short films", and nothing marks their end.
        text = str(value.value)
        describes = " " in text or (text.islower() and slot.is_titled)
        return follows and precedes and not (before in {START, *lexicon.READ_VERBS} and describes)
    rivals = [other for other in profile.slots.values() if other is not slot and _are_alike(slot, other)]
    if not value.is_name and not rivals:
        return True
    # "Ann's logins" says what "the logins of Ann" does.
    owns = any(slot_of(a) == value.parameter and b.text == "'s" for a, b in pairwise(phrasing.words))
    if owns and before == START and not rivals and "of" in map(lexicon.PREPOSITIONS.get, befores):
        return True
    if (follows and before != START) or (precedes and after != END):
        return (
            slot.parameter.required or follows or (len(slot.neighbours) > 0 and after not in lexicon.FILLER)
        )
    # A terse request, such as "nginx version", puts its one name first or last.
    terse = not any(word.is_filler for word in phrasing.bare[1:])
    return slot.parameter.required and not rivals and terse and (before == START or after == END)


def _follows_singular(phrasing: Phrasing, value: Value) -> bool:
    return any(
        slot_of(b) == value.parameter and not a.is_filler and (a.text == a.stem or not a.text.endswith("s"))
        for a, b in pairwise(phrasing.words)
    )


def _is_common_noun(profile: FunctionProfile, phrasing: Phrasing, value: Value) -> bool:
    """Return whether an article shows that a word is no name: "the queue", unlike "the billing queue"."""
    name = value.parameter
    if not phrasing.has_article(name) or not str(value.value).isalpha() or not str(value.value).islower():
        return False
    after = phrasing.neighbours(name)[1]
    known = (each for each in profile.phrasings if name in each.slots and each.has_article(name))
    return (after == END or after in lexicon.FILLER) and not any(
        each.neighbours(name)[1] in lexicon.FILLER | {END} for each in known
    )


def _is_placed_exactly(profile: FunctionProfile, phrasing: Phrasing, name: str) -> bool:
    """Return whether a name stands as it does in a phrasing.

    Ready-made functions meet every request, so they must not guess: "is the train running" names no service.
    """
    before, after = phrasing.neighbours(name)
    for known in (each for each in profile.phrasings if name in each.slots):
        known_before, known_after = known.neighbours(name)
        if phrasing.has_article(name):
            if known.has_article(name) and after == known_after:
                return True
        elif before == known_before != START or (
            after == known_after != END and before not in lexicon.PREPOSITIONS
        ):
            return True
    return False


def _are_alike(one: SlotProfile, other: SlotProfile) -> bool:
    """Return whether a value of one slot could be taken for a value of the other."""
    if other.parameter.choices or bool(one.measure) != bool(other.measure):
        return False
    if one.parameter.type == other.parameter.type == "str":
        return bool(one.shapes & other.shapes)
    return {one.parameter.type, other.parameter.type} <= {"int", "float"}
