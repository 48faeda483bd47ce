"""The tools that find files and text."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from synapse.cartridges.coding import file_walker
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES
from synapse.cartridges.coding.globs import Glob
from synapse.core import Assessment, Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments
from synapse.policy.processes import run_program
from synapse.policy.scope import Scope
from synapse.policy.secrets import Secrets

MAX_MATCHES = 10_000
MAX_QUERY_CHARS = 2000
_MAX_LINE_CHARS = 300
_RIPGREP_LINE = re.compile(rb"([^\0]*)\0(\d+):([^\n]*)\n")


class SearchMatch(TypedDict):
    path: str
    line: int
    text: str


class Matches(TypedDict):
    matches: list[SearchMatch]
    truncated: bool


def assess(context: Context, arguments: dict[str, Any]) -> Assessment:
    file_walker.starts(context.scope, arguments["path"])
    return Assessment("read")


async def search(
    context: Context,
    query: str,
    path: str = ".",
    glob: str | None = None,
    ignore_case: bool = False,
    limit: int = 200,
) -> Matches:
    """Find lines by text or regular expression, in files that fit glob (*.py). Skips ignored files."""
    if not 0 < len(query) <= MAX_QUERY_CHARS or "\n" in query or "\0" in query:
        raise BadArguments(f"The query must be one line of 1 to {MAX_QUERY_CHARS:,} characters.")
    scope = context.scope
    folders = file_walker.starts(scope, path)
    wanted = Glob(glob, scope.absolute(path)) if glob else None
    found = _Found(scope, context.gate.secrets, wanted, min(max(limit, 1), MAX_MATCHES))
    ripgrep = file_walker.host_program(scope, "rg")
    if not (ripgrep and await _ripgrep(ripgrep, query, ignore_case, folders, found)):
        await in_thread(_scan, query, ignore_case, folders, found)
    return await in_thread(found.result)


async def glob(context: Context, pattern: str, path: str = ".") -> list[str]:
    """Find files by name, such as src/**/*.{ts,tsx}. A pattern with no slash matches at any depth."""
    scope = context.scope
    if os.path.isabs(pattern) or pattern.startswith(("../", "~")):
        fixed = re.match(r"[^*?[{]*/|", pattern)
        assert fixed
        path, pattern = os.path.join(path, fixed[0]), f"./{pattern[fixed.end() :]}"
    files = await file_walker.files_under(
        scope, file_walker.starts(scope, path), Glob(pattern, scope.absolute(path))
    )
    return await in_thread(lambda: list(map(scope.shown, files)))


async def list_files(context: Context, path: str = ".", pattern: str | None = None) -> list[str]:
    """List a folder, or the files at any depth that fit a pattern (*.py)."""
    if pattern:
        return await glob(context, pattern, path)
    scope = context.scope
    folders = file_walker.starts(scope, path)

    def listed() -> list[str]:
        if folders != [scope.absolute(path)] or not folders[0].is_dir():
            return [scope.shown(each) + "/" * each.is_dir() for each in folders]
        found = file_walker.entries(scope, folders[0])
        return [
            scope.shown(e.path) + "/" * e.is_dir()
            for e in found
            if not scope.concealment(e.path, by_content=False)
        ]

    return await in_thread(listed)


def matches_as_text(found: Matches, arguments: Mapping[str, Any], limit: int) -> str:
    """Render matches for a model, as grep prints them."""
    lines = [f"{match['path']}:{match['line']}:{match['text']}" for match in found["matches"]]
    more = ["[There are more matches. Narrow the search, or raise limit.]"] * found["truncated"]
    return "\n".join(lines + more) or "No matches."


def paths_as_text(paths: list[str], arguments: Mapping[str, Any], limit: int) -> str:
    """Render a list of files for a model, one a line."""
    return "\n".join(paths) or "No files."


class _Found:
    """Collects matches. Refused files are dropped before counting, so that the count reveals nothing."""

    def __init__(self, scope: Scope, secrets: Secrets, wanted: Glob | None, limit: int) -> None:
        self._secrets = secrets
        self.scope = scope
        self.limit = limit
        self.matches: list[SearchMatch] = []
        self.wanted = wanted
        self._verdicts: dict[str, bool] = {}

    @property
    def full(self) -> bool:
        return len(self.matches) > self.limit

    def takes(self, path: str) -> bool:
        if path not in self._verdicts:
            fits = not self.wanted or self.wanted.matches(path)
            self._verdicts[path] = fits and not self.scope.concealment(path)
        return self._verdicts[path]

    def add(self, path: str, line: int, text: str) -> None:
        self.matches.append({"path": path, "line": line, "text": text.rstrip("\r").removeprefix("\ufeff")})

    def result(self) -> Matches:
        """Sort the matches, and mask each line before cutting it. It blocks."""
        matches = sorted(self.matches, key=lambda match: (self.scope.shown(match["path"]), match["line"]))[
            : self.limit
        ]
        for path in {match["path"] for match in matches}:
            self._secrets.learn_keys(path)
        for match in matches:
            match["path"] = self.scope.shown(match["path"])
            match["text"] = self._secrets.clip_lines([match["text"]], _MAX_LINE_CHARS)[0]
        return {"matches": matches, "truncated": self.full}


def _patterns(query: str) -> list[str]:
    """Return the query both as an expression and as text, because `add(a, b)` is valid as either."""
    literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", query)
    try:
        re.compile(query)
    except (re.error, RecursionError, OverflowError):
        return [literal]
    return [query] if "\\" in query or literal == query else [query, literal]


async def _ripgrep(
    program: str, query: str, ignore_case: bool, folders: Sequence[Path], found: _Found
) -> bool:
    """Search with ripgrep. Return False if it does not accept the expression, as with a look-ahead."""
    pending = bytearray()

    def consume(chunk: bytes) -> bool:
        pending.extend(chunk)
        position = 0
        while (line := _RIPGREP_LINE.match(pending, position)) and not found.full:
            position = line.end()
            # A notice about a binary file has no NUL, and so runs into the next path.
            if found.takes(path := os.fsdecode(re.sub(rb"(?s)\A.* offset \d+\)\n", b"", line[1]))):
                found.add(path, int(line[2]), line[3].decode(errors="replace"))
        del pending[:position]
        return found.full

    options = ["--with-filename", "--line-number", "--crlf", "--max-columns=2000", "--max-columns-preview"]
    options += ["--ignore-case"] * ignore_case + [f"--regexp={pattern}" for pattern in _patterns(query)]
    options += found.wanted.ripgrep_options if found.wanted else []
    done = await run_program(
        [program, *file_walker.RIPGREP_OPTIONS, *options, "--", *map(str, folders)], consume=consume
    )
    return bool(found.matches) or done.code != 2 or "regex" not in done.stderr


def _scan(query: str, ignore_case: bool, folders: Sequence[Path], found: _Found) -> None:
    # Unlike `re`, this engine can be stopped, and lets other threads run while it backtracks.
    import regex

    flags = regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
    pattern = regex.compile("|".join(f"(?:{each})" for each in _patterns(query)), flags)
    deadline = time.monotonic() + found.scope.settings.agent.tool_timeout
    for path in filter(found.takes, file_walker.walk(found.scope, folders)):
        data = b""
        with contextlib.suppress(OSError), open(path, "rb") as stream:
            data = b"" if b"\0" in stream.peek(1) else stream.read(10 * MAX_FILE_BYTES)
        text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        if not pattern.search(text, timeout=max(deadline - time.monotonic(), 1e-6)) or not text:
            continue
        for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
            if pattern.search(line, timeout=max(deadline - time.monotonic(), 1e-6)):
                found.add(path, number, line)
                if found.full:
                    return
