"""Detects code that holds a name that the model picked from a listing, where it should look the name up."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from synapse.core import ToolResult
from synapse.functions.hardcoded_values import constants
from synapse.functions.parser import ParsedFunction

_NAME_KEYS = ("name", "path", "title", "user", "unit", "container", "pod")
_FILE_NAME = re.compile(r"(?<![\w.-])\w[\w.-]{0,100}\.[A-Za-z]\w{0,7}(?![\w-])")
_RANKS_FILES = re.compile(r"\b(newest|oldest|latest|largest|biggest|smallest|most recent)", re.IGNORECASE)
_RANKS = re.compile(
    rf"{_RANKS_FILES.pattern}|\b(which|who|most|least|top|\w+iest|(high|low|few)est)\b", re.IGNORECASE
)
#: A service has these by convention, so naming several of them copies no listing.
_USUAL_LOGS = ("access.log", "error.log", "stdout.log", "stderr.log")
_MAX_NAME_CHARS = 100


def hardcoded_name(
    definition: ParsedFunction,
    request: str,
    seen: Sequence[ToolResult],
    calls: Sequence[ToolResult],
    answer: str,
) -> str | None:
    """Return a name from `seen` that the code holds and the request does not, if the answer rests on it.

    A name that only says where to look, as `access.log` does, is allowed: if it goes, the function fails.
    """
    literals = [value for value in constants(definition.tree) if isinstance(value, str)]
    written = "\n".join(literals)
    listed = {name for call in seen if call.ok for name in _names(call.value, True)}
    held = sorted(
        name for name in listed if name in written and _has(written, name) and not _asked(request, name)
    )
    passed = json.dumps([call.arguments for call in calls], ensure_ascii=False)
    for name in held:
        is_word = name.isalpha()
        stated = not is_word or name in literals or bool(_RANKS.search(request))
        if stated and _has(answer, name) and not _has(passed, name):
            return name
        suffix = os.path.splitext(name)[1]
        alike = [other for other in listed if suffix and other != name and other.endswith(suffix)]
        enumerated = name not in _USUAL_LOGS and set(alike) & set(held)
        if alike and _has(passed, name) and (_RANKS_FILES.search(request) or enumerated):
            return name
    return None


def _names(value: Any, names_things: bool) -> Iterator[str]:
    """Yield the names in a result: the items of a list, the values of naming keys, and file names in text."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _names(item, key in _NAME_KEYS or (isinstance(item, list) and key != "lines"))
    elif isinstance(value, list):
        for item in value:
            yield from _names(item, names_things)
    elif isinstance(value, str):
        if names_things and 2 < len(value) <= _MAX_NAME_CHARS and "\n" not in value:
            yield os.path.basename(value.rstrip("/")) or value
        else:
            yield from _FILE_NAME.findall(value)


def _has(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))


def _asked(request: str, name: str) -> bool:
    """Return whether the request has the name, or each word of it but the suffix, in singular or plural."""
    words = {word.rstrip("s") for word in re.findall(r"[^\W_]+", request.casefold())}
    return {
        word.rstrip("s") for word in re.findall(r"[^\W_]+", os.path.splitext(name)[0].casefold())
    } <= words
