"""Log files in the scope and under the log roots."""

import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypedDict

from synapse.cartridges.system import logfiles
from synapse.cartridges.system.formatting import check_count, moment, size
from synapse.cartridges.system.settings import SystemSettings
from synapse.core import Context
from synapse.core.patterns import compile_pattern
from synapse.errors import BadArguments, Unavailable
from synapse.policy.scope import Scope

MAX_LINES = 10_000
MAX_LOGS = 500
MAX_SEARCH_SECONDS = 20
_MAX_MATCH_SECONDS = 2


class Lines(TypedDict):
    host: str
    path: str
    lines: list[str]
    notes: list[str]
    truncated: bool


def tail_log(context: Context, path: str, lines: int = 20) -> Lines:
    """The last lines of a log file, oldest first. A bare name, such as "syslog", is looked for in /var/log."""
    check_count("lines", lines, MAX_LINES)
    log = _locate(context.scope, path)
    if log.is_dir():
        raise BadArguments(
            f"{log} is a folder. Its logs: {', '.join(map(str, _logs(context.scope, log)[:20]))}"
        )
    return _read(context, log, lines, lambda _: True)


def search_log(
    context: Context, pattern: str, path: str = "", limit: int = 50, literal: bool = False
) -> Lines:
    """The last `limit` lines that match a regular expression (or `literal` text), in any case, oldest first.

    `path` is a log, whose rotated files are searched too; or a folder, or empty for all logs, and then each
    line starts with its file's path. `notes` says what could not be searched.
    """
    check_count("limit", limit, MAX_LINES)
    matches = matcher(pattern, literal)
    return _read(context, _locate(context.scope, path) if path else None, limit, matches)


def matcher(pattern: str, literal: bool = False) -> Callable[[str], object]:
    """Return a test for lines, which refuses a pattern that takes too long."""
    if literal or re.fullmatch(r"[\w :/=-]*", pattern):
        wanted = pattern.casefold()
        return lambda line: wanted in line.casefold()
    search = compile_pattern(pattern, ignore_case=True).search

    def matches(line: str) -> object:
        try:
            return search(line, timeout=_MAX_MATCH_SECONDS)
        except TimeoutError:
            raise BadArguments(f"{pattern!r} takes too long on one line. Simplify it.") from None

    return matches


class Log(TypedDict):
    path: str
    size: str
    bytes: int
    modified: str


class Logs(TypedDict):
    host: str
    logs: list[Log]
    truncated: bool


def list_logs(context: Context, path: str = "") -> Logs:
    """The log files in a folder, or under the log roots, most recently written first."""
    scope = context.scope
    found = [(log, log.stat()) for log in _logs(scope, _locate(scope, path) if path else None)]
    return Logs(
        host=scope.workspace.host,
        logs=[
            Log(path=str(log), size=size(s.st_size), bytes=s.st_size, modified=moment(s.st_mtime))
            for log, s in found[:MAX_LOGS]
        ],
        truncated=len(found) > MAX_LOGS,
    )


def _roots(scope: Scope) -> list[Path]:
    return [scope.absolute(root) for root in scope.settings.section(SystemSettings).log_roots]


def _locate(scope: Scope, path: str) -> Path:
    roots = _roots(scope)
    guesses = [scope.absolute(root / f"{path}{end}") for root in roots for end in ("", ".log")]
    here = os.path.exists(scope.absolute(path))
    real = scope.resolve(path if here else next(filter(os.path.exists, guesses), path), also=roots)
    if not os.path.exists(real):
        raise BadArguments(f"There is no log {path} on {scope.workspace.host}.")
    if not real.is_file() and not real.is_dir():
        raise BadArguments(f"{path} is not a regular file.")
    return real


def _readable(scope: Scope, file: Path) -> bool:
    return os.path.isfile(file) and scope.refusal(scope.absolute(file), also=_roots(scope)) is None


def _logs(scope: Scope, folder: Path | None) -> list[Path]:
    """Current logs that the scope allows, most recently written first."""
    not_text = re.compile(rf"(.*{logfiles.ROTATED}|.*\.journal~?|[bw]tmp|(last|fail|tally)log)")
    found = []
    for root in [folder] if folder else _roots(scope):
        for parent, folders, names in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            files = (Path(parent, name) for name in names if not not_text.fullmatch(name))
            found += [file for file in files if _readable(scope, file)]
            if len(found) > 20 * MAX_LOGS:
                raise BadArguments(
                    f"{root} holds more than {20 * MAX_LOGS:,} files. Name a log or a subfolder."
                )
    return sorted(found, key=os.path.getmtime, reverse=True)


def _read(context: Context, target: Path | None, limit: int, matches: Callable[[str], object]) -> Lines:
    scope = context.scope
    one = target if target and target.is_file() else None
    files = [f for f in logfiles.with_rotations(one) if _readable(scope, f)] if one else _logs(scope, target)
    truncated = len(files) > MAX_LOGS
    notes = [f"Only the {MAX_LOGS} most recently written logs were searched."] if truncated else []
    found: list[str] = []
    deadline = time.monotonic() + MAX_SEARCH_SECONDS
    for file, line in _lines(files[:MAX_LOGS], one, notes):
        if matches(line):
            if len(found) == limit:
                truncated = True
                break
            found.append(line if one else f"{file}: {line}")
        if time.monotonic() > deadline:
            notes.append(f"Stopped after {MAX_SEARCH_SECONDS} s, in {file}. Older lines were not searched.")
            truncated = True
            break
    path = str(target) if target else ", ".join(map(str, _roots(scope)))
    shown = context.gate.secrets.clip_lines(found[::-1], logfiles.MAX_LINE_CHARS)
    return Lines(host=scope.workspace.host, path=path, lines=shown, notes=notes, truncated=truncated)


def _lines(files: list[Path], named: Path | None, notes: list[str]) -> Iterator[tuple[Path, str]]:
    """A file that cannot be read is an error if it is the one that was `named`, and otherwise a note."""
    for file in files:
        try:
            for line in logfiles.newest_first(file):
                yield file, line
        except OSError as error:
            hint = " Add Synapse's user to the file's group (often adm)." * isinstance(error, PermissionError)
            notes.append(f"Cannot read {file}: {error.strerror}.{hint}")
            if file == named:
                raise Unavailable(notes[-1]) from None
        except BadArguments as error:
            if file == named:
                raise
            notes.append(str(error))
