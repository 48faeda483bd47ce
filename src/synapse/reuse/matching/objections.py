"""Fixed reasons not to answer a request with a function, whoever chose it. They know English only."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

from synapse.functions import lexicon
from synapse.functions.normalizer import Word, normalize, stem
from synapse.functions.quantities import number
from synapse.functions.shapes import NAME, shapes_of
from synapse.functions.slot_transforms import trace
from synapse.functions.tokenizer import PRONOUNS
from synapse.reuse.matching.phrasings import slot_of, with_slot
from synapse.reuse.matching.profile import FunctionProfile
from synapse.reuse.matching.syntax import ASKING, OPENERS, leading_order

_LIMITS = frozenset({"if", "unless", "whenever", "provided", "assuming", "only", "instead"})
_EXCLUSIONS = frozenset({"not", "without", "except", "excluding", "ignoring", "besides", "but"})
_NOUNS_AFTER_NOUNS = frozenset(map(stem, ("count", "history", "status", "rate", "time", "size", "failures")))
_OTHER_QUESTIONS = frozenset({"why", "howto", "should"})


def find_objection(profile: FunctionProfile, request: str, arguments: Mapping[str, Any]) -> str:
    """Return why the call cannot be the whole answer to the request, or an empty string."""
    words = normalize(request)
    bounds = [(word.start, word.end) for word in words]
    masked = list(words)
    for name, value in arguments.items():
        slot = profile.slots.get(name)
        if slot is None or slot.parameter.type == "bool" or slot.parameter.choices or value is None:
            continue
        items = value if isinstance(value, list) else [value]
        for item in items:
            places = trace(request, bounds, slot.parameter, item)
            if not places and value != slot.parameter.default:
                return f"{name}={item!r} is not in the request's words"
            if isinstance(item, str) and places and not slot.measure:
                free = not slot.seen or any(seen.kind == "quoted" for seen in slot.seen)
                if item.casefold() in PRONOUNS:
                    return f"{name} is a pronoun"
                if not free and not shapes_of(item) & slot.shapes:
                    return f"{item} is not the kind of value that {name} has had"
            for start, end, _ in places:
                masked = with_slot(masked, bounds[start][0], bounds[end - 1][1], name)
    parts = [
        list(part) for is_break, part in groupby(masked, lambda w: w.text in (",", ";", "-")) if not is_break
    ]
    main = max(parts, key=lambda part: _relevance(profile, part), default=[])
    for part in parts:
        if reason := _in_main_clause(profile, part) if part is main else _in_aside(profile, part):
            return reason
    return ""


def _relevance(profile: FunctionProfile, words: Sequence[Word]) -> int:
    return sum(2 * bool(slot_of(w)) + (w.stem in profile.core | profile.term_stems) for w in words)


def _in_main_clause(profile: FunctionProfile, words: Sequence[Word]) -> str:
    in_terms = set().union(*profile.term_positions(words))
    new = [
        w
        for at, w in enumerate(words)
        if w.stem not in profile.known and at not in in_terms and not slot_of(w)
    ]
    texts, stems = {word.text for word in new}, {word.stem for word in words}
    if order := _unknown_order(profile, words):
        return order
    if texts & (lexicon.NEGATIONS | {"but"}):
        return "it has a negation"
    if texts & _LIMITS:
        return "it has a condition"
    if texts & _OTHER_QUESTIONS:
        return "it asks another kind of question"
    for joiner, word in pairwise(words):
        if joiner.text in lexicon.JOINERS and joiner in new and (word.text in ASKING or word in new):
            return "it has a second task"
    for word in new:
        opposites = set(map(stem, lexicon.OPPOSITES.get(word.text, ()))) & profile.core
        if opposites - stems and word.text not in ("on", "off", "up", "down", "over", "next"):
            return f"it says {word.text}"
        if word.quoted or (
            shapes_of(word.text) != NAME and (number(word.text) is None or word.text[0].isdigit())
        ):
            return f"the call leaves out {word.text}"
    return ""


def _in_aside(profile: FunctionProfile, words: Sequence[Word]) -> str:
    """Judge a clause beside the one that asks. A remark ("I can't sleep") is harmless, and an instruction is not."""
    opening = next((word for word in words if word.text not in OPENERS), None)
    if opening is None:
        return ""
    if opening.stem not in profile.known:
        if opening.text in _EXCLUSIONS or [word.text for word in words[:2]] == ["do", "not"]:
            return "it has a negation"
        if opening.text in _LIMITS:
            return "it has a condition"
    # "Build broke" and "commit history" begin with a noun.
    order = leading_order(words)
    orders = bool(order) and (
        len(order) < 3 or order[1].text in lexicon.DETERMINERS or order[0] is not words[0]
    )
    strange = sum(
        not word.is_filler and not slot_of(word) and word.stem not in profile.known for word in words
    )
    asks = words[0].text in lexicon.JOINERS or opening.text in ASKING
    second = (orders and _unknown_order(profile, words)) or (asks and strange > (opening.text == "what"))
    return "it has a second task" if second else ""


def _unknown_order(profile: FunctionProfile, words: Sequence[Word]) -> str:
    verbs = {known[0].text for each in profile.phrasings if (known := leading_order(each.words))}
    order, writes = leading_order(words), profile.version.effect != "read"
    if not order:
        asks = bool(words) and words[0].text in ASKING | lexicon.AUXILIARIES | lexicon.PAST
        return "it is a question, and the function makes a change" if asks and verbs and writes else ""
    verb = order[0]
    if verb.text not in lexicon.ACTIONS or verb.text in verbs:
        return ""
    # In "install history", a word that the function knows is a noun.
    following = order[1] if len(order) > 1 else verb
    is_noun = following.text in lexicon.PREPOSITIONS or following.stem in _NOUNS_AFTER_NOUNS
    return "" if verb.stem in profile.known and (writes or is_noun) else f"it is an order to {verb.text}"
