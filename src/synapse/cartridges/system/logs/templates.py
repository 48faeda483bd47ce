"""Cluster log messages into templates, such as `Connection to <*> timed out after <*>`.

Values that are plainly variable are masked first. As in Drain (He et al., ICWS 2017), a message then joins the
most similar template of its length, and the words in which the two differ become wildcards.
"""

import re

WILDCARD = "<*>"
MAX_TEMPLATES = 5000
_MAX_WORDS = 80
_MAX_REMEMBERED = 20_000
_MAX_COMPARED = 200
#: The share of a template's fixed words that a message must have too.
_SIMILARITY = 0.75

_WORDS = re.compile(r"""[^\s=,;()\[\]{}"'|]+""")
_VARIABLE = re.compile(
    r"\d|^(?:[/~]|\w+://|[A-Za-z]:\\)|.@.|\.(?:com|net|org|io)\b(?!\.\w)|^[a-f]{8,}$|^(?:true|false|null|None)$"
    r"|^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)$"
)
_EXCEPTION = re.compile(r"[A-Za-z][\w.$]*(?:Error|Exception):?")
#: `user=alice` and `'alice'`.
_VALUES = re.compile(r"""(?<=\w=)[^\s,;)\]}"']+|(?<!\w)'[^'\s]*'(?!\w)|(?<![\w:{,])"[^"\s]*"(?![\w:])""")
_RUNS = re.compile(r"<\*>(?:[ ,]+(?:<\*>|(?:[KMGT]i?B|bytes|ms|sec)\b))+")
#: Messages that differ in one of these words report different outcomes, however alike they are otherwise.
_OUTCOMES = re.compile(
    r"not?|fail\w*|succe\w*|ok|error|[\w.$]*(?:Error|Exception)|denied|refused|reset|rejected|accepted|timeout|invalid"
    r"|up|down|st(?:art|opp?)(?:ed|ing)?|open(?:ed)?|closed?|(?:dis)?connected|(?:en|dis)abled|lost|expired"
    r"|(?-i:GET|HEAD|POST|PUT|PATCH|DELETE)",
    re.IGNORECASE,
)


def _mask_word(word: re.Match[str]) -> str:
    text = word[0]
    return (
        WILDCARD + ":" * text.endswith(":")
        if _VARIABLE.search(text) and not _EXCEPTION.fullmatch(text)
        else text
    )


def mask(message: str) -> list[str]:
    """Split a message into words, with numbers, paths, addresses and quoted values replaced by the wildcard."""
    masked = _WORDS.sub(_mask_word, _VALUES.sub(WILDCARD, message[: _MAX_WORDS * 20]))
    return _RUNS.sub(WILDCARD, masked).split()[:_MAX_WORDS]


class LogTemplate:
    """A cluster of messages. Its words become more general as messages join it."""

    __slots__ = ("words",)

    def __init__(self, words: list[str]) -> None:
        self.words = words

    def __str__(self) -> str:
        return " ".join(self.words)

    def similarity(self, words: list[str]) -> float:
        """Return the share of words that a message of the same length has in common with this template."""
        same = different = 0.0
        for ours, theirs in zip(self.words, words, strict=True):
            if ours == theirs:
                same += ours != WILDCARD
            elif _OUTCOMES.fullmatch(ours.strip('.:,"')) or _OUTCOMES.fullmatch(theirs.strip('.:,"')):
                return 0
            else:
                different += 1 if WILDCARD not in (ours, theirs) else 0.5
        return same / (same + different) if different else 1


class TemplateMiner:
    """Assigns messages to templates, in bounded memory."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[object, ...], list[LogTemplate]] = {}
        self._remembered: dict[tuple[int, str], LogTemplate] = {}
        self._count = 0

    def add(self, message: str, level: int = 0) -> LogTemplate | None:
        """Return the message's template, or None if it needs a new one and there are too many."""
        key = (level, message[: _MAX_WORDS * 20].translate(_ZEROED))
        if template := self._remembered.get(key):
            return template
        words = mask(message)
        bucket = self._buckets.setdefault((level, len(words), *words[:1]), [])
        scored = ((each.similarity(words), -at) for at, each in list(enumerate(bucket))[-_MAX_COMPARED:])
        score, at = max(scored, default=(0, 0))
        if score >= _SIMILARITY:
            template = bucket[-at]
            template.words = [a if a == b else WILDCARD for a, b in zip(template.words, words, strict=True)]
        elif self._count < MAX_TEMPLATES:
            bucket.append(template := LogTemplate(words))
            self._count += 1
        else:
            if not bucket:
                del self._buckets[(level, len(words), *words[:1])]
            return None
        if len(self._remembered) >= _MAX_REMEMBERED:
            self._remembered.clear()
        self._remembered[key] = template
        return template


_ZEROED = str.maketrans("123456789", "000000000")
