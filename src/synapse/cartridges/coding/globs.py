"""Patterns over file names, such as `src/**/*.{ts,tsx}`."""

from __future__ import annotations

import re
from pathlib import Path

from synapse.errors import BadArguments

MAX_PATTERN_CHARS = 2000
_MAX_ALTERNATIVES = 64


class Glob:
    """Tests absolute paths against a pattern that starts at `base`. With no slash, it matches at any depth."""

    def __init__(self, pattern: str, base: Path) -> None:
        import bracex
        from wcmatch import glob

        if len(pattern) > MAX_PATTERN_CHARS:
            raise BadArguments(f"The pattern is longer than {MAX_PATTERN_CHARS:,} characters.")
        try:
            options = bracex.expand(pattern, keep_escapes=True, limit=_MAX_ALTERNATIVES)
        except (bracex.ExpansionLimitException, RecursionError):
            raise BadArguments(f"The pattern has more than {_MAX_ALTERNATIVES} alternatives.") from None
        self._globs = [each.removeprefix("./") + "**" * each.endswith("/") for each in options]
        self._matcher = glob.compile(
            [
                each if "/" in given else f"**/{each}"
                for given, each in zip(options, self._globs, strict=True)
            ],
            flags=glob.GLOBSTAR | glob.DOTGLOB,
        )
        self._skipped = len(base.parts) - base.is_file()

    def matches(self, path: str) -> bool:
        return self._matcher.match("/".join(path.split("/")[self._skipped :]))

    @property
    def ripgrep_options(self) -> list[str]:
        """Options that skip files whose names cannot match. A type, unlike `--glob`, keeps `.gitignore`."""
        names = [re.sub(r"\*+", "*", each.rpartition("/")[2]) for each in self._globs]
        if not names or not all(re.fullmatch(r"[\w.* -]+", name) for name in names):
            return []  # Ripgrep reads the other wildcards differently.
        return [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"]
