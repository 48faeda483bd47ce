"""Finds the functions to offer while a request is being typed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from synapse.functions.tokenizer import GRAMMAR_WORDS, is_path
from synapse.functions.types import Version

_WORD = re.compile(r"[^\W\d_]{2,}")
#: A word matches another that begins with this many of the same letters, so "disks" finds "disk".
_STEM = 4


def suggest(versions: Sequence[Version], text: str, limit: int) -> list[Version]:
    """Return the functions whose name, description or hints have over half of the typed words, best first.

    The last word may be unfinished. Paths and numbers are taken for arguments, and are not sought.
    """
    typed = _WORD.findall(" ".join(part for part in text.casefold().split() if not is_path(part)))
    stems = [word[:_STEM] for word in dict.fromkeys(typed) if word not in GRAMMAR_WORDS]
    scored = []
    for version in versions if stems else ():
        terms = (term for group in version.hints.terms for term in group)
        about = " ".join(
            [version.name, version.description.partition("\n")[0], *version.hints.phrasings, *terms]
        )
        found, in_name = _count(stems, about), _count(stems, version.name)
        if found * 2 > len(stems) or (in_name and found * 2 == len(stems)):
            scored.append(((-found, -in_name, -version.successes, version.name), version))
    return [version for _, version in sorted(scored, key=lambda pair: pair[0])[:limit]]


def _count(stems: Sequence[str], text: str) -> int:
    words = " " + " ".join(_WORD.findall(text.casefold()))
    return sum(f" {stem}" in words for stem in stems)
