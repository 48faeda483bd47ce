"""The tools that list logs and return their last lines."""

import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from synapse.cartridges.system.formatting import check_count, moment, size
from synapse.cartridges.system.logs import files
from synapse.cartridges.system.logs.matching import LogPattern, shown
from synapse.cartridges.system.logs.reader import LogFile
from synapse.core import Context
from synapse.errors import BadArguments, Unavailable

MAX_LINES = 10_000
MAX_SEARCH_SECONDS = 20


class Lines(TypedDict):
    host: str
    path: str
    lines: list[str]
    notes: list[str]
    truncated: bool


def tail_log(context: Context, path: str, lines: int = 20, rotated: bool = False) -> Lines:
    """The last lines of a log file, oldest first. A bare name, such as "syslog", is looked for in /var/log."""
    check_count("lines", lines, MAX_LINES)
    log = files.locate(context.scope, path)
    if log.is_dir():
        inside = ", ".join(map(str, files.logs_under(context.scope, log)[:20]))
        raise BadArguments(f"{log} is a folder. Its logs: {inside}")
    return _last_lines(context, log, lines, None, rotated)


def search_log(
    context: Context,
    pattern: str,
    path: str = "",
    limit: int = 50,
    literal: bool = False,
    rotated: bool = False,
) -> Lines:
    """The last `limit` lines that match a regular expression (or `literal` text), in any case, oldest first.

    `path` is a log, whose older copies are searched too if `rotated`; or a folder, or empty for all logs, and then
    each line starts with its file's path. `notes` says what was not searched. To count, use summarize_log.
    """
    check_count("limit", limit, MAX_LINES)
    wanted = LogPattern(pattern, literal=literal)
    return _last_lines(context, files.locate(context.scope, path) if path else None, limit, wanted, rotated)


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
    logs = files.logs_under(scope, files.locate(scope, path) if path else None)
    found = [(log, log.stat()) for log in logs if not files.is_rotated(log)]
    return Logs(
        host=scope.workspace.host,
        logs=[
            Log(path=str(log), size=size(s.st_size), bytes=s.st_size, modified=moment(s.st_mtime))
            for log, s in found[: files.MAX_LOGS]
        ],
        truncated=len(found) > files.MAX_LOGS,
    )


def _last_lines(
    context: Context, target: Path | None, limit: int, pattern: LogPattern | None, rotated: bool
) -> Lines:
    scope = context.scope
    named = target if target and target.is_file() else None
    copies = files.rotated_copies(scope, named) if named else []
    paths = [named, *(copies if rotated else [])] if named else files.logs_under(scope, target)
    deadline = time.monotonic() + MAX_SEARCH_SECONDS
    found: list[str] = []
    notes: list[str] = []
    truncated = unreadable = False
    for index, path in enumerate(paths):
        log = LogFile(path)
        try:
            for line in _newest_first(log, pattern, limit + 1, deadline):
                found.append(line if named else f"{path}: {line}")
                if len(found) > limit:
                    break
        except TimeoutError:
            unread = f", nor {files.listing(paths[index + 1 :])}" if paths[index + 1 :] else ""
            log.note(f"Stopped after {MAX_SEARCH_SECONDS} s. The rest of {path} was not searched{unread}.")
            truncated = True
        except (BadArguments, Unavailable) as error:
            if path == named or str(path) not in str(error):
                raise
            log.note(str(error))
            unreadable |= isinstance(error, Unavailable)
        notes += log.notes
        if truncated := truncated or len(found) > limit:
            break
    if copies and not rotated and not truncated:
        notes.append(f"Its rotated copies were not read: {files.listing(copies)}.")
    return Lines(
        host=scope.workspace.host,
        path=files.describe(scope, target),
        lines=shown(found[:limit][::-1], context.gate.secrets, pattern),
        notes=notes,
        truncated=truncated or unreadable,
    )


def _newest_first(log: LogFile, pattern: LogPattern | None, most: int, deadline: float) -> Iterator[str]:
    """Yield a file's matching lines from last to first. Raise `TimeoutError` at the deadline."""

    def matching(batches: Iterator[list[str]]) -> Iterator[str]:
        for lines in batches:
            if pattern is None:
                yield from lines
            elif pattern.scans_blocks:
                rows = pattern.matching_rows("\n".join(lines))
                yield from (lines[row] for row in rows if pattern.search(lines[row]))
            else:
                for line in lines:
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if pattern.search(line):
                        yield line
            if time.monotonic() > deadline:
                raise TimeoutError

    if backward := log.lines_backward():
        return matching(backward)
    return reversed(deque(matching(log.lines_forward()), maxlen=most))
