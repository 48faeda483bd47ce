"""Reduces a request to comparable words: contractions opened, synonyms merged, endings removed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise

from synapse.functions import lexicon
from synapse.functions.tokenizer import Token, is_path, tokenize

PLACEHOLDER = re.compile(r"\{(\w*)\}")
#: "404s" is the plural of an HTTP status.
STATUS_CODES = re.compile(r"[1-5]\d\ds")

_CONTRACTIONS = {
    **{f"{w}nt": (w, "not") for w in ("do", "does", "did", "is", "are", "was", "has", "have")},
    **{f"{w}s": (w, "is") for w in ("how", "who", "where", "there")},
    **dict.fromkeys(("can't", "cant", "cannot"), ("can", "not")),
    "won't": ("will", "not"),
    "im": ("i", "am"),
    "ive": ("i", "have"),
    "u": ("you",),
}
_ENDINGS = {"n't": "not", "'ve": "have", "'re": "are", "'m": "am", "'d": "would", "'ll": "will"}
_HERE = [f"{a} {b} machine" for a in ("on", "of", "for", "in") for b in ("this", "the", "my", "our")]
_REWRITES = {
    tuple(each.split()): tuple(group[0].split()) for group in lexicon.SYNONYMS for each in group[1:]
} | {tuple(phrase.split()): ("please",) for phrase in lexicon.FILLER_PHRASES}
_SECOND_REWRITES = {tuple(phrase.split()): ("now",) for phrase in _HERE} | {
    ("please", "if"): ("check",),
    # "What is using the memory" asks who, and "what memory is used" asks how much.
    ("what", "is", "using"): ("whatuses",),
    ("what", "uses"): ("whatuses",),
}
_MOST_CACHED = 300
_LONGEST = max(map(len, _REWRITES))


@dataclass(frozen=True)
class Word:
    """A word in its usual form. `start` and `end` place what was typed in the request."""

    text: str
    start: int
    end: int
    quoted: bool = False

    @cached_property
    def stem(self) -> str:
        return self.text if self.quoted else stem(self.text)

    @property
    def is_filler(self) -> bool:
        return not self.quoted and self.text in lexicon.FILLER


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Remove a plural or verb ending, so that "expires", "expired" and "expiring" are equal."""
    if (len(word) < 4 and word != "use") or not (word.isascii() and word.isalpha()):
        return word
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<![su])s$", "", word)
    if (cut := re.sub(r"(?<!e)ed$|ing$", "", word)) != word and re.search(r"[aeiouy].|.[aeiouy]", cut):
        word = re.sub(r"(?<=..)([^aeiouslz])\1$", r"\1", cut)
    return word.removesuffix("e") if len(word) > 3 or word == "use" else word


def normalize(request: str) -> list[Word]:
    """Return the request's words in their usual forms."""
    return list(_normalized(request) if len(request) <= _MOST_CACHED else _normalized.__wrapped__(request))


# A function's examples are all read again each time that it gains one.
@lru_cache(maxsize=2000)
def _normalized(request: str) -> Sequence[Word]:
    words = _rewritten(_rewritten(list(_opened(request, tokenize(request))), _REWRITES), _SECOND_REWRITES)
    for at, (word, following) in enumerate(pairwise(words)):
        if word.text == "under" and (is_path(following.text) or following.text.startswith("{path")):
            words[at] = replace(word, text="in")
    # "What is the load like?" and "how is memory looking?" ask no more than they would without the last word.
    said = [word for word in words if word.text not in lexicon.COURTESY and word.text != "now"]
    if len(said) > 2 and said[-1].text in ("like", "looking") and said[0].text in ("what", "how"):
        words.remove(said[-1])
    return words


def usual_form(word: str) -> str:
    """Return the word that stands for this one's group of synonyms."""
    return _REWRITES.get((word,), (word,))[-1]


def content(words: Sequence[Word]) -> list[str]:
    """Return the stems of the words that are not filler."""
    return [word.stem for word in words if not word.is_filler]


def _opened(request: str, tokens: Sequence[Token]) -> Iterator[Word]:
    at = 0
    while at < len(tokens):
        token, at = tokens[at], at + 1
        text, start, end = token.word, token.start, token.end
        if token.quoted:
            yield Word(text, start, end, quoted=True)
            continue
        # The tokenizer splits a figure from its letters, but "5xx" and "1080p" are single words.
        if (
            text[0].isdigit()
            and at < len(tokens)
            and tokens[at].start == end
            and _is_letters(tokens[at].word)
        ):
            if STATUS_CODES.fullmatch(text + tokens[at].word):
                yield Word(text, start, end)
                text, start = "'", end
            text, end, at = text + tokens[at].word, tokens[at].end, at + 1
        if len(text) > 1 and text.endswith(":") and text[:-1].isalpha():
            text, end = text[:-1], end - 1
        if text.endswith("}%"):
            yield Word(text[:-1], start, end - 1)
            text, start = "%", end - 1
        ending = next((each for each in _ENDINGS if text.endswith(each) and text != each), "")
        parts = (text.removesuffix(ending), _ENDINGS[ending]) if ending else (text,)
        for part in _CONTRACTIONS.get(text, parts):
            yield Word(part, start, end)
        if at < len(tokens) and request[end : end + 1] in (".", "?", "!"):
            yield Word(",", end, end + 1)


def _is_letters(text: str) -> bool:
    return text.isascii() and text.isalpha()


def _rewritten(words: list[Word], table: Mapping[tuple[str, ...], tuple[str, ...]]) -> list[Word]:
    texts = ["" if word.quoted else word.text for word in words]
    found, at = [], 0
    while at < len(words):
        sizes = range(min(_LONGEST, len(words) - at), 0, -1)
        size = next((size for size in sizes if tuple(texts[at : at + size]) in table), 0)
        if size:
            usual = table[tuple(texts[at : at + size])]
            found += [Word(text, words[at].start, words[at + size - 1].end) for text in usual]
        else:
            found.append(words[at])
        at += size or 1
    return found
