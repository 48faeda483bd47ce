"""Splits a request into words, and lists the words that make it unsafe to replay."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


PRONOUNS = _set("it its they them their that those these this he him his she her there same former latter")
#: Words that negate, add a task or set a condition.
CLAUSE_WORDS = _set(
    "not no never without except excluding but unless if when whenever while until and or then also after "
    "before because instead only , ; & && | 不 没 别 和 并 或 如 再 除"
)
#: Words that are part of a phrasing, and so never a name.
GRAMMAR_WORDS = _set(
    "a an the i me my we us our you your on off up down in out at to of for from with by is are was be all "
    "any every each some none both everything anything something nothing everyone anyone others other "
    "another here now today yesterday tomorrow again what which who why how more less most least last next"
)

POSSESSIVE = "'s"

_FOLLOW_UP_OPENERS = _set(
    "and but or also now then so ok okay yes no on in for with without same again instead"
)
_FOLLOW_UP_WORDS = PRONOUNS - {"there"} | _set("again instead too above previous earlier else ones")
_NOT_A_REFERENCE = re.compile(
    r"\bthis (machine|host|server|box|system|computer|repo|repository|project|folder|directory|workspace|"
    r"morning|afternoon|evening|week|weekend|month|year)\b|\b(time|day|date) is it\b"
)
_ELLIPSIS = re.compile(
    r"^(what|how) about\b|\b(first|second|third|last|other|next|which) one$|(?<!are )(?<!is )there$"
)

#: Chinese and Japanese put no space between words, so each of their characters stands alone.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"""(?<![^\s{UNSPACED}])(?:"(?P<a>[^"]+)"|“(?P<b>[^”]+)”|`(?P<c>[^`]+)`|['‘](?P<d>[^'‘’]+)['’](?!\w))"""
    rf"|(?:~|\.\.?)?/[^\s{UNSPACED}]*(?:(?<=/)\S*)?|[{UNSPACED}]|[^\s{UNSPACED}]+"
)
_FIGURE_AND_UNIT = re.compile(r"(\d+(?:\.\d+)?)(%|[A-Za-z]{1,3})")
_POLITE_OPENERS = (("hey", "synapse"), ("please",), ("can", "you"), ("could", "you"), ("would", "you"))
_CONTRACTIONS = {f"{w}'s": (w, "is") for w in ("what", "who", "where", "how", "when")} | {
    "whats": ("what", "is")
}


@dataclass(frozen=True)
class Token:
    """`word` is what is compared; `start` and `end` place it in the request, inside any quotes."""

    word: str
    start: int
    end: int
    quoted: bool = False


def is_path(text: str) -> bool:
    """Whether a word looks like a path or a file's name."""
    return "://" not in text and bool(re.search(r"/|^[~.]|\w\.[A-Za-z]\w{0,7}$", text))


def tokenize(request: str) -> list[Token]:
    """Return the request's words without closing punctuation or politeness. Paths and quotes keep their case."""
    tokens: list[Token] = []
    for match in _TOKEN.finditer(request):
        if match.lastgroup:
            tokens.append(Token(match[match.lastgroup], *match.span(match.lastgroup), quoted=True))
        else:
            tokens += _split(match[0], match.start())
    for opener in (*_POLITE_OPENERS, ("please",)):
        if len(tokens) > len(opener) and tuple(token.word for token in tokens[: len(opener)]) == opener:
            tokens = tokens[len(opener) :]
            tokens = tokens[1:] if tokens[0].word == "," else tokens
    while len(tokens) > 1 and tokens[-1].word in ("please", ",") and not tokens[-1].quoted:
        tokens.pop()
    return tokens


def _split(text: str, start: int) -> list[Token]:
    bare = text.rstrip("?!,;…？！。，、；")
    if bare.strip("./") and not bare.endswith("/.."):  # `.` and `..` are paths, not full stops.
        bare = bare.rstrip(".")
    end = start + len(bare)
    comma = [Token(";" if text[-1] in ";；" else ",", end, end + 1)] if text[-1] in ",;，、；" else []
    if figure := _FIGURE_AND_UNIT.fullmatch(bare):
        middle = start + len(figure[1])
        return [Token(figure[1], start, middle), Token(figure[2].lower(), middle, end), *comma]
    word = _folded(bare)
    if len(bare) > 2 and bare[-2:] in ("'s", "’s") and word not in _CONTRACTIONS:
        return [Token(_folded(bare[:-2]), start, end - 2), Token(POSSESSIVE, end - 2, end), *comma]
    return [Token(part, start, end) for part in _CONTRACTIONS.get(word, (word,)) if part] + comma


def _folded(text: str) -> str:
    word = unicodedata.normalize("NFKC", text).replace("’", "'")
    return word if is_path(word) or "/" in word else word.casefold()


def key(words: Sequence[str]) -> int:
    """Hash some words to a value that fits a database integer."""
    digest = hashlib.blake2b("\0".join(words).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)


def phrase_key(request: str) -> int:
    """Hash a request, ignoring case, spacing, politeness and closing punctuation."""
    return key([token.word for token in tokenize(request)])


def may_lean_on_history(request: str) -> bool:
    """Return whether the request's meaning could depend on earlier turns."""
    words = ["_" if token.quoted else token.word for token in tokenize(request)]
    text = " ".join(words)
    if len(words) < 2 or words[0] in _FOLLOW_UP_OPENERS or _ELLIPSIS.search(text):
        return True
    return not _FOLLOW_UP_WORDS.isdisjoint(_NOT_A_REFERENCE.sub("", text).split())
