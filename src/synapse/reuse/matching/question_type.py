"""Detects a request that has a function's words but asks for another kind of answer."""

from __future__ import annotations

from itertools import dropwhile, takewhile

from synapse.functions import lexicon
from synapse.functions.normalizer import Word, normalize
from synapse.reuse.matching.phrasings import Phrasing, slot_of
from synapse.reuse.matching.profile import FunctionProfile

_VERBS = lexicon.AUXILIARIES | lexicon.PAST | {"'s"}
_AMOUNTS = ("left", "free", "available", "due", "spent")
_MOST_FOCUS_WORDS = 3
#: The kinds of question that a function taught by one kind does not answer, unless a phrasing shows that it does.
_UNLIKE = {"count": ("which", "who", "what", "list"), "who": ("what",)}


def asks_for_something_else(profile: FunctionProfile, asked: Phrasing) -> bool:
    """Return whether the request asks "which" of a function that counts, or picks out other things than it does."""
    kind, taught = _kind(asked), _kind(profile.phrasings[0])
    is_new = all(_kind(each) != kind for each in profile.phrasings)
    if is_new and kind in _UNLIKE.get(taught, ()):
        return True
    if _asks_price(asked) and not any(map(_asks_price, profile.phrasings)):
        return True
    if kind != "which" or not (focus := {word.stem for word in _focus(asked)}):
        return False
    # "Which pods run the image" asks for pods, and "which image do the pods run" for an image.
    known = {word.stem for each in profile.phrasings for word in _focus(each)}
    described = dropwhile(lambda word: word.is_filler, normalize(profile.version.description))
    subject = [word.stem for word in takewhile(lambda word: not word.is_filler, described)]
    own, wanted = profile.grouped(focus), profile.grouped([*known, *subject])
    return bool(known) and not own & wanted and not focus & profile.term_stems


def _asks_price(phrasing: Phrasing) -> bool:
    """Return whether it opens as "how much is toner" does, and not as "how much is left" or "how much is in it"."""
    texts = [word.text for word in phrasing.bare]
    if len(texts) < 3 or texts[0] != "much" or texts[1] not in ("is", "are"):
        return False
    return not any(text in _AMOUNTS or text.endswith(("ed", "ing")) for text in texts[2:]) and not (
        phrasing.bare[2].is_filler
    )


def _kind(phrasing: Phrasing) -> str:
    """Return "count", "who", "list", "which" (before a noun), "what" (before a verb), or an empty string."""
    words = phrasing.bare
    texts = [word.text for word in words]
    if found := next((kind for kind in ("count", "who", "list") if kind in texts), ""):
        return found
    if _focus(phrasing):
        return "which"
    passive = (
        len(texts) > 2 and texts[0] == "what" and texts[1] in _VERBS and texts[2].endswith(("ed", "ing"))
    )
    return "what" if passive and (len(words) == 3 or words[3].is_filler or texts[3] == "most") else ""


def _focus(phrasing: Phrasing) -> list[Word]:
    """Return the words that follow "which" or "what" as a noun phrase."""
    words = [word for word in phrasing.words if not slot_of(word) and word.text not in lexicon.COURTESY]
    at = next((at for at, word in enumerate(words[:3]) if word.text in ("which", "what")), len(words))
    after = list(dropwhile(lambda word: word.text in lexicon.ARTICLES | {"of"}, words[at + 1 :]))
    return list(takewhile(lambda word: not word.is_filler, after[:_MOST_FOCUS_WORDS]))
