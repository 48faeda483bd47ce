"""Validates a function's hints. A bad hint is dropped with a note, and the function is still stored."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from synapse.core.signatures import decoded
from synapse.functions import lexicon
from synapse.functions.normalizer import PLACEHOLDER, content, normalize
from synapse.functions.types import Hints, Parameter, ValueRule

#: The most entries in each list, and in each group of terms.
MAX_ENTRIES = 80
MAX_GROUPS = 8
MAX_CHARS = 200
_MAX_TERM_WORDS = 5
_MAX_NOTES = 5
_NEVER_HARMLESS = lexicon.NEGATIONS | lexicon.CONDITIONS | lexicon.JOINERS | {"why", "howto"}
_VALUE_RULE = re.compile(r"(\w+) is (not )?(.+?)(?: unless (.+))?")


def clean_hints(given: Mapping[str, Any], parameters: Sequence[Parameter]) -> Hints:
    """Return the usable part of hints from a model or a file. Its `notes` say what was dropped."""
    notes: list[str] = []

    def kept(kind: str, value: Any, fault: Callable[[str], str]) -> list[str]:
        texts = []
        for entry in _listed(kind, value, MAX_ENTRIES, notes):
            text = " ".join(entry.split()) if isinstance(entry, str) else ""
            if why := _text_fault(text) or fault(text):
                notes.append(f"Dropped {str(entry)[:40]!r} from {kind}: {why}.")
            else:
                texts.append(text)
        return list(dict.fromkeys(texts))

    groups = _listed("terms", given.get("terms"), MAX_GROUPS, notes)
    if groups and all(isinstance(group, str) for group in groups):
        # A flat list does not say which words are alternatives, and as one group it would match too much.
        notes.append("Dropped terms: it must be a list of lists of words.")
        groups = []
    terms = [kept("terms", group, _term_fault) for group in groups]
    rules = kept("values", given.get("values"), lambda text: _rule_fault(text, parameters))
    hints = Hints(
        phrasings=kept("phrasings", given.get("phrasings"), lambda text: _phrasing_fault(text, parameters)),
        # The groups that are left would match more than all of them did.
        terms=terms if all(terms) else [],
        harmless=kept("harmless", given.get("harmless"), _harmless_fault),
        unlike=kept("unlike", given.get("unlike"), lambda _: ""),
        values=rules,
    )
    more = [f"Dropped {len(notes) - _MAX_NOTES} more hints."] if len(notes) > _MAX_NOTES else []
    return replace(hints, notes=notes[:_MAX_NOTES] + more)


def merge_hints(old: Hints, new: Hints, parameters: Sequence[Parameter]) -> Hints:
    """Return the new hints, with the old ones for each kind that is not given again."""
    kept = clean_hints({kind: getattr(new, kind) or value for kind, value in vars(old).items()}, parameters)
    return replace(kept, notes=new.notes)


def rename_placeholders(hints: Hints, names: Mapping[str, str]) -> Hints:
    """Return the hints with each `{parameter}` in the phrasings renamed."""
    renamed = [PLACEHOLDER.sub(lambda found: f"{{{names[found[1]]}}}", text) for text in hints.phrasings]
    return replace(hints, phrasings=renamed)


def value_rule(text: str) -> ValueRule | None:
    """Parse `NAME is [not] GLOB, ... [unless WORD, ...]`."""
    if not (found := _VALUE_RULE.fullmatch(text)):
        return None
    return ValueRule(found[1], split_list(found[3]), bool(found[2]), split_list(found[4] or ""))


def split_list(text: str) -> list[str]:
    """Split a list that is separated by commas."""
    return [item.strip() for item in text.split(",") if item.strip()]


def allows_values(hints: Hints, request: str, arguments: Mapping[str, Any]) -> bool:
    """Return whether the arguments taken from the request obey the `values` hints. Quoted ones always do."""
    words = normalize(request) if hints.values else []
    quoted = {word.text for word in words if word.quoted}
    for rule in filter(None, map(value_rule, hints.values)):
        value = str(arguments.get(rule.parameter) or "")
        if not value or value in quoted or value.casefold() not in request.casefold():
            continue
        others = {
            word.stem for word in words if request[word.start : word.end].casefold() != value.casefold()
        }
        if any(others.issuperset(word.stem for word in normalize(each)) for each in rule.unless):
            continue
        # A pattern with no capital letter ignores case.
        cased = ((value if glob != glob.lower() else value.lower(), glob) for glob in rule.globs)
        if any(fnmatchcase(*pair) for pair in cased) == rule.negated:
            return False
    return True


def _listed(kind: str, value: Any, most: int, notes: list[str]) -> list[Any]:
    value = decoded(value)
    if value is None:
        return []
    if not isinstance(value, list):
        notes.append(f"Dropped {str(value)[:40]!r} from {kind}: it is not a list.")
        return []
    if len(value) > most:
        notes.append(f"Dropped a list in {kind}: it has more than {most} entries.")
        return []
    return value


def _text_fault(text: str) -> str:
    if len(text) > MAX_CHARS * 4:
        return "it is too long"
    return "" if text.isprintable() and any(map(str.isalnum, text)) else "it is not words"


def _phrasing_fault(text: str, parameters: Sequence[Parameter]) -> str:
    named = PLACEHOLDER.findall(text)
    if len(text) > MAX_CHARS:
        return "it is too long"
    if unknown := set(named) - {parameter.name for parameter in parameters}:
        return f"there is no parameter {{{min(unknown)}}}"
    if len(set(named)) < len(named):
        return "it names a parameter twice"
    return "" if content(normalize(PLACEHOLDER.sub(" the ", text))) else "it matches everything"


def _term_fault(text: str) -> str:
    if len(text.split()) > _MAX_TERM_WORDS or "," in text:
        return "it is not one word or a short phrase"
    words = normalize(text)
    # "By" and "with" can be what tells two requests apart, and so can a phrase such as "are we on".
    telling = len(words) > 1 or (words and lexicon.PREPOSITIONS.get(words[0].text, "of") != "of")
    return "" if telling or content(words) else "it matches everything"


def _harmless_fault(text: str) -> str:
    if len(text.split()) > _MAX_TERM_WORDS or "," in text:
        return "it is not one word or a short phrase"
    return "it changes a request's meaning" if _NEVER_HARMLESS & {w.text for w in normalize(text)} else ""


def _rule_fault(text: str, parameters: Sequence[Parameter]) -> str:
    if (rule := value_rule(text)) is None:
        return "write PARAMETER is PATTERN, PATTERN"
    return "" if any(p.name == rule.parameter for p in parameters) else "there is no such parameter"
