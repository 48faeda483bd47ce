"""Keeps refused files out of what git prints: its history has copies that no mount can hide."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence

from synapse.policy.scope import Scope, inside
from synapse.policy.secrets import MASK

_SECTION = re.compile(r"^(?=diff --(?:git|cc|combined) |commit [0-9a-f]{7})", re.MULTILINE)
_NAMES = re.compile(r'^(?:(?:---|\+\+\+) "?(?:[a-z12]/)?|(?:rename|copy) from "?)([^"\t\n]+)', re.MULTILINE)
_GREP_LINE = re.compile(r"^(?:([^:\n]+):)([^:\n]+[:-])?.*\n?", re.MULTILINE)
_MAX_SECRET_BYTES = 100_000
_SHORTEST_LINE = 8


def redact(scope: Scope, output: str, hidden: Sequence[str], *, grep: bool = False) -> str:
    """Remove the diffs of refused files, and each whole line that a hidden file now has. It blocks."""
    place = scope.workspace

    def section(text: str) -> str:
        head = text.partition("\n@@")[0].partition("\nGIT binary patch")[0]
        names = [name for name in _NAMES.findall(head) if name != "/dev/null"]
        refused = text.startswith("diff --") and next(
            filter(None, (scope.refusal(place.root / n) for n in names)), ""
        )
        return f"{text.partition(chr(10))[0]}\n[Left out: the file {refused}.]\n" if refused else text

    def line(match: re.Match[str]) -> str:
        names = [match[1], *([match[2][:-1]] if match[2] else [])]
        return "" if any(scope.concealment(f"{place.cwd}/{name}") for name in names) else match[0]

    output = "".join(map(section, _SECTION.split(output)))
    output = _GREP_LINE.sub(line, output) if grep else output
    for file in filter(os.path.isfile, hidden):
        with contextlib.suppress(OSError), open(file, encoding="utf-8", errors="replace") as stream:
            text = stream.read(_MAX_SECRET_BYTES)
            if "\0" in text and inside(file, scope.hidden):
                continue  # The store holds earlier results, and the lines of those are no secrets.
            for secret in map(str.strip, text.splitlines()):
                output = output.replace(secret, MASK) if len(secret) >= _SHORTEST_LINE else output
    return output
