"""Reads a request as a call of one function, if that function's hints account for every word."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from synapse.functions import lexicon
from synapse.functions.hints import allows_values
from synapse.functions.normalizer import Word, stem
from synapse.reuse.matching.phrasings import Phrasing, slot_of
from synapse.reuse.matching.profile import FunctionProfile
from synapse.reuse.matching.question_type import asks_for_something_else
from synapse.reuse.matching.slot_filling import MOST_VALUE_WORDS, Filling, fillings
from synapse.reuse.matching.syntax import changes_meaning

_USUALLY_HARMLESS = frozenset(map(stem, lexicon.USUALLY_HARMLESS))
_ASKING = lexicon.READ_VERBS | {"me", "us"}
_SHORTEST_TYPO = 6


@dataclass(frozen=True)
class HintReading:
    """A call that accounts for a request."""

    arguments: dict[str, Any]
    #: The request has the words of one phrasing, and not only the function's terms.
    is_phrasing: bool
    #: How many arguments are plain names, which any unknown word could be.
    names: int
    #: In how many words it differs from the nearest phrasing, endings included.
    distance: int
    #: The request's stems, without its filler and arguments.
    stems: frozenset[str]


def read_request(profile: FunctionProfile, request: str, words: Sequence[Word]) -> HintReading | None:
    """Return the one call of the function that the request can be, if there is one."""
    corrected = [_corrected(profile, word) for word in words]
    for spelled in (words, corrected)[: 1 + (corrected != words)]:
        # A misspelt word and a name look alike, so the spelling is corrected only if nothing fits without that.
        in_terms = set().union(*profile.term_positions(spelled))
        unknown = [
            word
            for at, word in enumerate(spelled)
            if word.quoted or not (word.is_filler or word.stem in profile.known or at in in_terms)
        ]
        if len(unknown) > MOST_VALUE_WORDS * len(profile.slots):
            continue
        found = [
            (reading.is_phrasing, len(filling.values), reading)
            for filling in fillings(profile, request, spelled, unknown)
            if (reading := _reading(profile, filling))
            and allows_values(profile.version.hints, request, reading.arguments)
        ]
        if found:
            best = max(each[:2] for each in found)
            first, *others = (reading for *rank, reading in found if tuple(rank) == best)
            return first if all(other.arguments == first.arguments for other in others) else None
    return None


def _corrected(profile: FunctionProfile, word: Word) -> Word:
    """Undo two swapped letters or a missing one, inside a long word that the function does not know."""
    text = word.text
    if word.quoted or word.is_filler or len(text) < _SHORTEST_TYPO or word.stem in profile.known:
        return word
    swaps = {text[:at] + text[at + 1] + text[at] + text[at + 2 :] for at in range(1, len(text) - 1)}
    for spelling in profile.spellings:
        gaps = (spelling[:at] + spelling[at + 1 :] for at in range(2, len(spelling) - 2))
        if spelling in swaps or (len(spelling) == len(text) + 1 > _SHORTEST_TYPO + 1 and text in gaps):
            return replace(word, text=profile.spellings[spelling])
    return word


def _reading(profile: FunctionProfile, filling: Filling) -> HintReading | None:
    asked = filling.phrasing
    if not asked.sequence or changes_meaning(profile, asked) or asks_for_something_else(profile, asked):
        return None
    same = [each for each in profile.phrasings if _is_rewording(profile, filling, each)]
    if profile.terms and not profile.version.ready_made and not all(profile.term_positions(asked.words)):
        same = [each for each in same if _texts(each, _ASKING) == _texts(asked, _ASKING)]
    if _is_mostly_names(filling) and not any(
        _texts(each, _ASKING) == _texts(asked, _ASKING) for each in same
    ):
        return None
    if not same and (_says_too_little(profile, filling) or not _has_terms(profile, asked)):
        return None
    distance = min(asked.distance(each) for each in same or profile.phrasings)
    fixed, *others = [each.fixed for each in same if asked.distance(each) == distance] or [{}]
    arguments = {**fixed, **{value.parameter: value.value for value in filling.values}}
    lacking = (p.required and not p.optional and p.name not in arguments for p in profile.version.parameters)
    if any(other != fixed for other in others) or any(lacking):
        return None
    if not any(each.stems == asked.stems for each in same) and _is_nearer_to_unlike(profile, asked):
        return None
    return HintReading(arguments, bool(same), sum(v.is_name for v in filling.values), distance, asked.stems)


def _is_rewording(profile: FunctionProfile, filling: Filling, known: Phrasing) -> bool:
    """Return whether the request has a phrasing's words and slots, and otherwise only harmless words."""
    asked, version = filling.phrasing, profile.version
    needed = known.stems if known.fixed or len(known.sequence) <= 2 else known.stems - {"all"}
    if not needed <= asked.stems or not asked.stems - known.stems <= profile.harmless:
        return False
    # A count may be left out ("top 5 hosts", "top hosts"). Any other value would leave a gap in the sentence.
    optional = {name for name, slot in profile.slots.items() if slot.is_count}
    if not known.slots - optional <= asked.slots <= known.slots:
        return False
    if _means_one(asked, known):
        return False
    has_name = any(value.is_name for value in filling.values)
    if version.effect != "read" or (version.ready_made and has_name and len(known.sequence) <= 2):
        return _texts(asked) == _texts(known)
    if len(known.sequence) == 1 or not known.stems:
        # One word says little, so the words around it must agree: "what is memory?" is not "memory".
        asking = _ASKING if asked.words[-1].text.endswith("s") else _ASKING - {"list"}
        return _texts(known) in (_texts(asked), _texts(asked, asking))
    return True


def _says_too_little(profile: FunctionProfile, filling: Filling) -> bool:
    """Return whether a name has one term beside it, as in no phrasing. "Pending migrations" names no namespace."""

    def shape(phrasing: Phrasing) -> list[frozenset[str]]:
        return [profile.grouped([each]) for each in phrasing.sequence]

    asked = filling.phrasing
    is_short = len(asked.stems) < 2 and any(value.is_name for value in filling.values)
    return is_short and shape(asked) not in map(shape, profile.phrasings)


def _is_mostly_names(filling: Filling) -> bool:
    """Return whether two names have one word beside them, as in "how many X are in Y", which could ask anything."""
    return sum(value.is_name for value in filling.values) > 1 and len(filling.phrasing.stems) < 2


def _means_one(asked: Phrasing, known: Phrasing) -> bool:
    """Return whether the request is singular ("the failed service") where the phrasing is plural or has "any"."""
    own, other = (Counter(word.text for word in each.words) for each in (asked, known))
    if not any(own[article] > other[article] for article in ("the", "my", "our")):
        return False
    nouns = {word.text for word in asked.words if not word.is_filler}
    several = {b.text for a, b in pairwise(known.words) if a.text == "any" and b.text[-1] != "s"} - {
        b.text for a, b in pairwise(asked.words) if a.text == "any"
    }
    return any(
        noun in several or (not other[noun] and other[f"{noun}s"] + other[f"{noun}es"]) for noun in nouns
    )


def _texts(phrasing: Phrasing, ignored: frozenset[str] = frozenset()) -> list[str]:
    return [word.text for word in phrasing.bare if word.text not in ignored]


def _has_terms(profile: FunctionProfile, asked: Phrasing) -> bool:
    """Return whether the request has one term of each group, and no word that the hints do not allow."""
    version = profile.version
    if not profile.terms or version.effect != "read":
        return False
    # Another choice than the default may have been asked for in words that do not name it.
    if not version.ready_made and any(p.choices and p.name not in asked.slots for p in version.parameters):
        return False
    positions = profile.term_positions(asked.words)
    covered = set().union(*positions)
    rest = {
        w.stem for at, w in enumerate(asked.words) if at not in covered and not slot_of(w) and not w.is_filler
    }
    if not all(positions) or not rest <= profile.core | profile.harmless or len(asked.sequence) < 2:
        return False
    # "Which host has…" asks for hosts, so that word cannot be a merely harmless one.
    focus = next(
        (b for a, b in pairwise(asked.words) if a.text in ("which", "count") and not b.is_filler), None
    )
    return focus is None or bool(slot_of(focus)) or focus.stem not in rest - profile.core


def _is_nearer_to_unlike(profile: FunctionProfile, asked: Phrasing) -> bool:
    own = profile.grouped(asked.stems - _USUALLY_HARMLESS)

    def overlap(stems: frozenset[str]) -> float:
        other = profile.grouped(stems - _USUALLY_HARMLESS)
        return len(own & other) / max(len(own | other), 1)

    nearest = max(map(overlap, profile.unlike), default=0.0)
    return asked.stems in profile.unlike or nearest > max(overlap(each.stems) for each in profile.phrasings)
