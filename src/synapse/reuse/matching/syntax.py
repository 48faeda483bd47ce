"""Detects known words used in a new way: as an order, negated, in the past tense, or in reverse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from synapse.functions import lexicon
from synapse.functions.normalizer import Word, stem
from synapse.reuse.matching.phrasings import Phrasing, slot_of
from synapse.reuse.matching.profile import FunctionProfile

#: Words after which a new clause can begin.
OPENERS = lexicon.COURTESY | {"now", "just", "ok", "and", "then", "also"}
#: Words that begin a question.
ASKING = lexicon.READ_VERBS | lexicon.QUESTION_WORDS | {"what", "which", "whatuses", "count", "size", "much"}

_WISHES = (("i", "want", "to"), ("i", "need", "to"), ("we", "need", "to"), ("go", "ahead"), ("let", "'s"))
_NOT_VERBS = ASKING | OPENERS | lexicon.QUALIFIERS | lexicon.PERIODS | {"all"}
#: These hold only for the word that follows them.
_PIVOTS = frozenset(
    map(stem, lexicon.NEGATIONS | lexicon.CONDITIONS | lexicon.JOINERS | {"up", "down", "out", "off"})
)
_LOOKS_BACK = frozenset(map(stem, ("last", "latest", "recent", "since", "history")))
#: After these, "got" means "have".
_HAVING = ("have", "has", "is", "'s", "we", "i", "")
_ACTIONS = frozenset(map(stem, lexicon.ACTIONS))


def leading_order(words: Sequence[Word]) -> Sequence[Word]:
    """Return the words from the first clause that is an order, such as "restart nginx", or none."""
    texts = tuple(word.text for word in words)
    for at, word in enumerate(words):
        # "We need to renew it" is an order, and "when do we need to renew it" is not.
        wishes = any(texts[:at][-len(w) :] == w for w in _WISHES) and texts[0] not in ASKING
        opens = not at or texts[at - 1] in OPENERS or wishes
        if not opens or word.is_filler or word.quoted or slot_of(word):
            continue
        # A first word with no ending, before an article, is a verb even if it is not a listed one.
        bare = not at and word.text not in _NOT_VERBS and not word.text.endswith(("s", "ing", "ed"))
        if word.text in lexicon.ACTIONS or (bare and not lexicon.ARTICLES.isdisjoint(texts[1:2])):
            return words[at:]
    return ()


def changes_meaning(profile: FunctionProfile, asked: Phrasing) -> bool:
    """Return whether the request uses the function's words in a way that none of its phrasings does."""
    phrasings = profile.phrasings
    if (order := leading_order(asked.words)) and not any(_same_order(order, each) for each in phrasings):
        return True
    if _is_past(asked) and not any(map(_looks_back, phrasings)):
        return True
    return _has_new_pivot(profile, asked) or _has_new_relation(profile, asked) or _swaps_roles(profile, asked)


def _swaps_roles(profile: FunctionProfile, asked: Phrasing) -> bool:
    """Return whether a value and a word have changed sides: "ahead of X is main" for "ahead of main is X"."""

    def sides(phrasing: Phrasing) -> Iterator[tuple[str, str, str]]:
        words = phrasing.bare
        for before, left, verb, right in zip(words, words[1:], words[2:], words[3:], strict=False):
            if before.text in lexicon.PREPOSITIONS and verb.text in ("is", "are"):
                yield before.text, left.stem, right.stem

    known = {each for phrasing in profile.phrasings for each in sides(phrasing)}
    return any((a, c, b) in known and (a, b, c) not in known for a, b, c in sides(asked))


def _same_order(order: Sequence[Word], known: Phrasing) -> bool:
    """Return whether a phrasing opens as the request does: "open ports" is known, but "open the ports" is not."""
    own = leading_order(known.words)
    if not own or own[0].text != order[0].text:
        return False
    (first, second), (known_first, known_second) = (
        [*(word.stem for word in words[1:3]), "", ""][:2] for words in (order, own)
    )
    if known_first in lexicon.DETERMINERS:
        return True
    # "Open port 443" acts on one thing, as "open ports" does not.
    return first == known_first and (second == known_second or not second.startswith("{"))


def _is_past(phrasing: Phrasing) -> bool:
    texts = ["", *(word.text for word in phrasing.words)]
    return {"howlong", "been"} <= set(texts) or any(
        b in lexicon.PAST or (b == "got" and a not in _HAVING) for a, b in pairwise(texts)
    )


def _looks_back(phrasing: Phrasing) -> bool:
    # In "how long will it last", that word is a verb.
    return _is_past(phrasing) or bool(
        phrasing.stems & _LOOKS_BACK and not phrasing.stems & {"will", "howlong"}
    )


def _has_new_pivot(profile: FunctionProfile, asked: Phrasing) -> bool:
    in_terms = {asked.words[at].stem for group in profile.term_positions(asked.words) for at in group}
    if not (pivots := asked.stems & _PIVOTS - in_terms):
        return False
    known = {pair for each in profile.phrasings for pair in pairwise([*each.sequence, ""])}
    return any(a in pivots and (a, b) not in known for a, b in pairwise([*asked.sequence, ""]))


def _has_new_relation(profile: FunctionProfile, asked: Phrasing) -> bool:
    if not (own := list(_relations(asked))):
        return False
    known = {relation for each in profile.phrasings for relation in _relations(each)}
    targets = {(sense, after) for _, sense, after in known}
    for before, sense, after in own:
        if (after, sense, before) in known and (before, sense, after) not in known:
            return True  # "Paths by error" is not "errors by path".
        if (sense, after) in targets:
            continue
        if sense == "by" and after not in profile.core | profile.term_stems and not after.startswith("{"):
            return True  # A new grouping or order.
        if sense == "to" and after in _ACTIONS:
            return True  # "Packages to install".
        if sense != "by" and {("to", after), ("from", after)} & targets:
            return True
    return False


def _relations(phrasing: Phrasing) -> Iterator[tuple[str, str, str]]:
    """Yield the words on each side of "by", "to" and "from", whose order is their meaning."""
    senses = lexicon.PREPOSITIONS
    words = [w for w in phrasing.bare if not w.is_filler or senses.get(w.text) in ("by", "to", "from")]
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if word.is_filler:
            yield before.stem, senses[word.text], after.stem
