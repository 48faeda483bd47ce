"""The third matching stage: finds the one function whose hints and examples account for every word."""

from __future__ import annotations

import random
from dataclasses import dataclass
from itertools import chain

import sqlalchemy as sa

from synapse.functions import repository
from synapse.functions.coercion import same_arguments
from synapse.functions.linker import Visibility
from synapse.functions.normalizer import content, normalize
from synapse.functions.templates import MAX_TEMPLATE_WORDS
from synapse.functions.tokenizer import key, phrase_key
from synapse.functions.types import Version, serves
from synapse.reuse.matching.candidates import ProfileCache, candidates
from synapse.reuse.matching.examples import Match, settle_match
from synapse.reuse.matching.hint_checks import HintTrial
from synapse.reuse.matching.profile import FunctionProfile
from synapse.reuse.matching.reading import HintReading, read_request

_MOST_CHARS = 1000
_MOST_OF_A_PHRASING = 0.6
#: The share of a request's words that a near function must know.
_LEAST_KNOWN = 0.25


@dataclass(frozen=True)
class _Fit:
    versions: list[Version]
    profile: FunctionProfile
    reading: HintReading

    @property
    def rank(self) -> tuple[bool, int, bool, int]:
        """Prefer what the user taught, then words that a function knows to ones that it takes for a name."""
        reading = self.reading
        return not self.versions[0].ready_made, -reading.names, reading.is_phrasing, -reading.distance

    def ties_with(self, other: _Fit) -> bool:
        """Return whether the other fits as well. A name and one word, as in "X status", cannot tell two apart."""
        is_terse = self.reading.names > 0 and len(self.reading.stems) < 2
        return self.rank == other.rank or (is_terse and self.rank[:2] == other.rank[:2])


def bind_hints(
    connection: sa.Connection,
    profiles: ProfileCache,
    request: str,
    visibility: Visibility,
    draws: random.Random,
) -> tuple[Match, HintTrial] | None:
    """Return the match and its record for the error budget. Functions that fit equally well give none."""
    if len(request) > _MOST_CHARS or len(words := normalize(request)) > MAX_TEMPLATE_WORDS:
        return None
    fits = []
    for group in candidates(connection, words, visibility):
        for versions in group:
            profile = profiles.get(connection, versions[0], visibility.run.caller)
            if profile and (reading := read_request(profile, request, words)):
                fits.append(_Fit(versions, profile, reading))
        if any(not fit.versions[0].ready_made for fit in fits):
            break  # The functions that are left know fewer of the words.
    if not fits:
        return None
    best, *others = sorted(fits, key=lambda fit: fit.rank, reverse=True)
    if any(map(best.ties_with, others)) or _was_rejected(connection, best, request, visibility):
        return None
    call = (best.versions, best.reading.arguments, "hints", None)
    match = settle_match(connection, phrase_key(request), visibility, draws, *call)
    trial = HintTrial(best.versions[0].function_id, key(sorted(best.reading.stems)))
    return (match, trial) if match else None


def sharing_terms(
    connection: sa.Connection, profiles: ProfileCache, request: str, visibility: Visibility
) -> list[Version]:
    """Return the functions of which the request has every term, or most of the words of one phrasing."""
    words = normalize(request[:_MOST_CHARS])
    stems, found = set(content(words)), []
    for versions in chain.from_iterable(candidates(connection, words, visibility)):
        if profile := profiles.get(connection, versions[0], visibility.run.caller):
            shared = max(len(each.stems & stems) / max(len(each.stems), 2) for each in profile.phrasings)
            known = len(stems & profile.known) / max(len(stems), 1)
            has_terms = bool(profile.terms) and all(profile.term_positions(words))
            if (has_terms or shared > _MOST_OF_A_PHRASING) and known >= _LEAST_KNOWN:
                found.append((has_terms + shared + known, versions[0]))
    return [version for _, version in sorted(found, key=lambda pair: -pair[0])]


def _was_rejected(connection: sa.Connection, fit: _Fit, request: str, visibility: Visibility) -> bool:
    """Return whether the caller has marked another request with these words wrong, whatever its values."""
    version = fit.versions[0]
    for row in () if version.ready_made else repository.rejections_of_version(connection, version.id):
        if row.phrase == phrase_key(request) or not serves(row.owner, row.role, visibility.run.caller):
            continue
        other = read_request(fit.profile, row.request, normalize(row.request))
        if other and other.stems == fit.reading.stems:
            return same_arguments(version.parameters, other.arguments, row.arguments)
    return False
