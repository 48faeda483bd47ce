"""Patterns over file names, such as `src/**/*.{ts,tsx}`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from synapse.errors import BadArguments

MAX_PATTERN_CHARS = 2000
_MAX_ALTERNATIVES = 64


class Glob:
    """Tests absolute paths against a pattern that starts at `base`. With no slash, it matches at any depth."""

    def __init__(self, pattern: str, base: Path) -> None:
        options = _alternatives(pattern)
        globs = [(each if "/" in each else f"**/{each}").removeprefix("./").split("/") for each in options]
        self._globs = [[*parts[:-1], "**", "*"] if parts[-1] in ("", "**") else parts for parts in globs]
        self._skipped = len(base.parts) - base.is_file()

    def matches(self, path: str) -> bool:
        names = path.split("/")[self._skipped :]
        return any(_fits(parts, names) for parts in self._globs)

    @property
    def ripgrep_options(self) -> list[str]:
        """They let ripgrep skip files whose names cannot match. A type, unlike `--glob`, keeps `.gitignore`."""
        names = [re.sub(r"\*+", "*", parts[-1]) for parts in self._globs]
        if not all(re.fullmatch(r"[\w.* -]+", name) for name in names):
            return []  # Ripgrep reads the other wildcards differently.
        return [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"]


def _alternatives(pattern: str) -> list[str]:
    options = [pattern]
    while len(options) <= _MAX_ALTERNATIVES and len(pattern) <= MAX_PATTERN_CHARS:
        braces = next(filter(None, (re.search(r"\{([^{}]*,[^{}]*)\}", each) for each in options)), None)
        if braces is None:
            return options
        options.remove(braces.string)
        options += [braces.string.replace(braces[0], choice, 1) for choice in braces[1].split(",")]
    raise BadArguments(f"The pattern is too long, or has more than {_MAX_ALTERNATIVES} alternatives.")


def _fits(parts: Sequence[str], names: Sequence[str]) -> bool:
    if not fnmatchcase(names[-1], parts[-1]):
        return False
    reached = {0}
    for part in parts:
        if part == "**" and reached:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
    return len(names) in reached
