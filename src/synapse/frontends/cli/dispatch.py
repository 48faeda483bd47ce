"""Tells a command from a request, so that a mistyped command is not sent to a model with tools."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Callable, Collection

from synapse.errors import RequestError

_SWITCHES = ("--json", "--verbose", "-v", "--trust")
_VALUED = ("--config", "--cartridge")
_DASHED_TEXT = re.compile(r"-[^=\s]*\s")


def with_command(
    words: list[str], commands: Collection[str], subcommands: Callable[[str], Collection[str]]
) -> list[str]:
    """Return the arguments with their command first. It is `ask` unless they name another."""
    if words and words[0] in commands and words[0] != "ask":
        return words
    if words[:1] == ["ask"]:
        return _request(words[1:])
    if len(words) == 2 and words[0] == "help" and words[1] in commands:
        return [words[1], "--help"]
    at = 0
    while at < len(words) and words[at] in _SWITCHES + _VALUED:
        at += 2 if words[at] in _VALUED else 1
    flags, rest = words[:at], words[at:]
    meant = _resembling(rest[0], commands) if rest else None
    if meant and (len(rest) == 1 or rest[1].startswith("-") or rest[1] in subcommands(meant)):
        if meant != rest[0]:
            raise RequestError(
                f"There is no command {rest[0]}. Did you mean `synapse {meant}`? "
                f"To send it as a request, use `synapse ask {rest[0]}`."
            )
        return rest + flags
    return _request(words)


def _resembling(word: str, commands: Collection[str]) -> str | None:
    if word in commands:
        return word
    names = [name for name in commands if len(name) > 3]  # "task" is not a typo for "ask".
    swapped = [name for name in names if sorted(name) == sorted(word) and name[0] == word[0]]
    return next(iter(swapped or difflib.get_close_matches(word, names, 1, 0.82)), None)


def _request(words: list[str]) -> list[str]:
    options = list(itertools.takewhile("--".__ne__, words))
    for at, word in enumerate(options[:-1]):
        after_text = at > 0 and not any(earlier.startswith("-") for earlier in options[max(at - 2, 0) : at])
        if word in ("-y", "--yes") and after_text and not options[at + 1].startswith("-"):
            raise RequestError(
                f"{word} stands inside the request, where it would approve everything. Put the request in quotes."
            )
    # A request such as "- fix this" is not an option, and a leading space tells the parser so.
    return ["ask", *(f" {word}" if _DASHED_TEXT.match(word) else word for word in words)]
