"""Find log files, and their rotated copies, in the scope and under the log roots."""

import os
import re
from pathlib import Path

from synapse.cartridges.system.settings import SystemSettings
from synapse.errors import BadArguments
from synapse.policy.scope import Scope

MAX_LOGS = 500

_PACKED = r"(?:\.(?:gz|bz2|xz|zst))?"
_DATE = r"\d{8,14}|\d{4}-\d\d-\d\d(?:[T_.-][\d.:-]*\d)?"
#: What logrotate and Python's handlers add to a name: `.1`, `.2.gz`, `-20250131`, `.2025-01-31`.
_ROTATED = rf"[.-](\d{{1,3}}|{_DATE}){_PACKED}"
_BINARY = re.compile(rf".*\.journal~?|(?:[bw]tmp|(?:last|fail|tally)log)(?:\.db)?(?:{_ROTATED})?")


def log_roots(scope: Scope) -> list[Path]:
    """Return the folders that the log tools may read beside the scope."""
    return [scope.absolute(root) for root in scope.settings.section(SystemSettings).log_roots]


def locate(scope: Scope, path: str) -> Path:
    """Resolve a log's or a folder's path. A name that is not in the working directory is tried in the roots."""
    roots = log_roots(scope)
    guesses = [scope.absolute(root / f"{path}{end}") for root in roots for end in ("", ".log")]
    here = os.path.exists(scope.absolute(path))
    real = scope.resolve(path if here else next(filter(os.path.exists, guesses), path), also=roots)
    if not os.path.exists(real):
        raise BadArguments(f"There is no log {path} on {scope.workspace.host}.")
    if not real.is_file() and not real.is_dir():
        raise BadArguments(f"{path} is not a regular file.")
    return real


def describe(scope: Scope, target: Path | None) -> str:
    """Name what a tool was pointed at. None is all of the roots."""
    return str(target) if target else ", ".join(map(str, log_roots(scope)))


def _readable(scope: Scope, file: Path) -> bool:
    return os.path.isfile(file) and scope.refusal(scope.absolute(file), also=log_roots(scope)) is None


def rotated_copies(scope: Scope, log: Path) -> list[Path]:
    """Return a log's older files that the scope allows, newest first."""
    # Log4j, Logback and lumberjack put the date before the extension. `app-2.log` may be another instance's.
    inside = rf"{re.escape(log.stem)}(?:[._-]({_DATE})|\.(\d{{1,3}})){re.escape(log.suffix)}{_PACKED}"
    pattern = re.compile(rf"{re.escape(log.name)}{_ROTATED}|{inside}")
    older = []
    try:
        names = os.listdir(log.parent)
    except OSError:
        return []
    for name in names:
        if found := pattern.fullmatch(name):
            digits = re.sub(r"\D", "", found[found.lastindex or 0])
            older.append((int(digits) if len(digits) < 4 else -int(digits.ljust(20, "0")), name))
    return [copy for _, name in sorted(older) if _readable(scope, copy := log.with_name(name))]


def is_rotated(file: Path) -> bool:
    """Return whether a file's name ends as that of a rotated copy does."""
    return bool(re.fullmatch(rf".*{_ROTATED}", file.name))


def logs_under(scope: Scope, folder: Path | None) -> list[Path]:
    """Return the text logs under a folder or the roots, rotated ones included, most recently written first."""
    found = []
    for root in [folder] if folder else log_roots(scope):
        for parent, folders, names in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            files = (Path(parent, name) for name in names if not _BINARY.fullmatch(name))
            found += [file for file in files if _readable(scope, file)]
            if len(found) > 20 * MAX_LOGS:
                raise BadArguments(
                    f"{root} holds more than {20 * MAX_LOGS:,} files. Name a log or a subfolder."
                )
    # A link such as `current.log` would have its target's lines counted twice.
    distinct = {os.path.realpath(file): file for file in sorted(found, key=os.path.islink, reverse=True)}
    return sorted(distinct.values(), key=modified, reverse=True)


def modified(file: Path) -> float:
    """Return when a file was last written, or 0 if it has just been rotated away."""
    try:
        return file.stat().st_mtime
    except OSError:
        return 0


def listing(files: list[Path], most: int = 5) -> str:
    """Name the first few files, and count the rest."""
    names = ", ".join(file.name for file in files[:most])
    return names + (f" and {len(files) - most:,} more" if len(files) > most else "")
