"""Classifies a value by its shape, so that a slot that has seen a name does not take an address or a date."""

from __future__ import annotations

import re
from functools import lru_cache

from synapse.functions import lexicon
from synapse.functions.quantities import number

_DOMAINS = "com|org|net|edu|gov|info|biz|dev|io|xyz|cloud|tech|site|online|lan|internal|arpa"
_EXTENSIONS = (
    "log|txt|md|rst|py|js|ts|sh|rb|go|rs|pl|cs|cc|so|gz|xz|db|c|h|csv|tsv|json|jsonl|ya?ml|toml|ini|conf|cfg|xml"
    "|html|css|sql|pem|crt|key|pdf|zip|tar|out|err|java|php|lock|service|png|jpg|mp4|mkv"
)
_LONG_EXTENSIONS = "jpeg|webp|heic|tiff|flac|webm|docx|xlsx|pptx|epub|scss|ipynb|parquet|swift|scala"
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in (*lexicon.MONTHS, "may"))
#: The first pattern that matches gives the shapes. A dotted name can be a file's or a host's.
_SHAPES = [
    (re.compile(pattern, re.IGNORECASE), frozenset(shapes.split()))
    for pattern, shapes in {
        r"\w+://\S*": "url",
        r"\d{1,3}(\.\d{1,3}){3}(:\d+|/\d+)?": "ip",
        r"\d{4}[-/]\d\d?([-/]\d\d?([T ][\d:.+Z-]+)?)?|\d\d?([-/])\d\d?\3\d{2,4}|\d\d?\.\d\d?\.\d{4}": "date",
        rf"({_MONTH}) \d\d?(st|nd|rd|th)?(,? \d{{4}})?|(\d\d?(st|nd|rd|th)? (of )?)({_MONTH})( \d{{4}})?": "date",
        rf"((last|this|next) )?({'|'.join(lexicon.DAYS)})|(last|this|next) (week|month|year|night)": "date",
        rf"({'|'.join(lexicon.MONTHS)})( \d{{4}})?": "date",
        r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?|\d\d? ?[ap]m|noon|midnight": "time",
        r"([0-9a-f]{2}:){5}[0-9a-f]{2}": "mac",
        r"(?=.*:.*:)[0-9a-f:]+(/\d+)?": "ip",
        r"[^\s@/]+@[^\s@/]+\.[a-z]+": "email",
        r"v?\d+(\.\d+)+([-+][\w.]+)?": "version",
        r"(make|docker|jenkins|vagrant|gem|proc|just|caddy)file|readme|license|changelog": "path name",
        r"--?[a-z][\w-]*": "option",
        r"[\w.-]+:\d+(/\S*)?": "host",
        rf"([\w-]+\.)+({_DOMAINS})(/\S*)?": "host",
        rf"[~.]\S*|/.*|\S*\.({_EXTENSIONS})(\.\d+)?": "path",
        r"\S*/\S*": "path",
        r"\S*\w\.[a-z]\w*": "path host",
    }.items()
]
NAME = frozenset({"name"})
_PATH_PARAMETERS = frozenset({"path", "file", "filename", "folder", "directory", "dir"})
_EXTENSION_PARAMETERS = frozenset({"extension", "ext"})
_GIT_PARAMETERS = frozenset({"branch", "tag", "ref", "revision"})
_SUPERLATIVE = re.compile(
    r"(?!request|manifest|ingest|digest|harvest|forest|contest|pytest|unittest)[a-z]{3,}est"
)
#: Adjectives and adverbs, as far as their endings show.
INFLECTED = re.compile(r"[a-z]{3,}(ed|ly|able|ful|less)")
_LONGEST = 500


@lru_cache(maxsize=4096)
def shapes_of(text: str) -> frozenset[str]:
    """Return what the text could be: a number, url, ip, date, time, mac, email, version, host, path or name."""
    if number(text) is not None:
        return frozenset({"number", "version"} if "." in text else {"number"})
    return next((shapes for pattern, shapes in _SHAPES if pattern.fullmatch(text[:_LONGEST])), NAME)


def expected_shapes(parameter: str, seen: str) -> frozenset[str]:
    """Return the shapes that a parameter takes after seeing a value. `Makefile` as a `path` is a path too."""
    shapes = shapes_of(seen)
    if parameter.lower().rpartition("_")[2] in _GIT_PARAMETERS:
        return shapes | {"name", "version", "path"}  # As in main, v2.1 and feature/login.
    return shapes | {"path"} if shapes == NAME and is_path_parameter(parameter) else shapes


def is_descriptive(text: str, seen: str) -> bool:
    """Return whether a word describes things ("largest", "failed") where the `seen` value named one."""

    def describes(word: str) -> bool:
        return word in lexicon.QUALIFIERS or word in lexicon.PERIODS or bool(_SUPERLATIVE.fullmatch(word))

    if seen.islower() and (describes(seen) or INFLECTED.fullmatch(seen)):
        return False
    return describes(text) or (seen[:1].isupper() and bool(INFLECTED.fullmatch(text)))


def suits_parameter(parameter: str, text: str) -> bool:
    """Return whether a word can be what the parameter's name says. "Python" and "PDFs" are no extensions."""
    if parameter.lower().rpartition("_")[2] not in _EXTENSION_PARAMETERS or not text.isalpha():
        return True
    return len(text) <= 3 or bool(re.fullmatch(f"{_EXTENSIONS}|{_LONG_EXTENSIONS}", text, re.IGNORECASE))


def is_path_parameter(parameter: str) -> bool:
    """Return whether the parameter's name says that it is a path."""
    return parameter.lower().rpartition("_")[2] in _PATH_PARAMETERS
