"""Finds the paths to hide from a command, and those to make read-only. Everything here blocks."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from synapse.errors import Denied
from synapse.policy.scope import ALLOW_HINT, OWN_CONFIG, Scope, inside
from synapse.policy.secrets import is_secret_folder

MAX_ENTRIES = 2_000_000
#: Each hidden path needs mounts, and bubblewrap accepts at most 9,000 arguments.
MAX_HIDDEN = 1000
#: A folder with more files than this holds data, and opening each would delay every command.
_MAX_INSPECTED_FILES = 1000

#: Installed packages need their own `cacert.pem` and `credentials.py`.
_DEPENDENCIES = frozenset(("node_modules", "site-packages", "__pycache__"))
_NOT_PROJECTS = frozenset(("/proc", "/sys", "/dev", "/usr", "/etc/ssl", "/etc/pki"))


@dataclass
class Survey:
    """The paths to hide from a command or make read-only. All are real paths, and exist."""

    hidden: list[str] = field(default_factory=list)
    #: Config of Synapse and of git, and repositories other than the workspace's own.
    fixed: list[str] = field(default_factory=list)
    #: Source code outside the workspace that commands may read.
    sources: Sequence[str] = ()


def survey(scope: Scope, sources: Sequence[str] = ()) -> Survey:
    """Walk the workspace, the scope and any further `sources`, ignored files included."""
    tops = sorted(
        {str(each) for each in (scope.workspace.root, *scope.roots, *map(Path, sources)) if each.exists()}
    )
    own_data = {str(path) for path in scope.hidden if path.exists()}
    found = Survey(fixed=[str(path) for path in (*scope.own_config, *scope.git_config()) if path.exists()])
    pending = [top for top in tops if not inside(os.path.dirname(top), tops) or top == "/"]
    has_patterns = bool(scope.settings.scope.deny_paths)
    seen = 0
    while pending:
        entries: list[os.DirEntry[str]] = []
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            folder = pending.pop()
            try:
                entries = list(os.scandir(folder))
            except PermissionError:
                found.hidden.append(folder)  # Its owner could make it readable again.
        if (seen := seen + len(entries)) > MAX_ENTRIES:
            raise Denied(f"The workspace holds over {MAX_ENTRIES:,} files, too many to check for secrets.")
        for entry in entries:
            name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
            if is_folder:
                secret = is_secret_folder(entry.path) and not any(
                    inside(p, [entry.path]) for p in scope.allowed
                )
            else:
                secret = scope.is_secret(entry.path, by_content=len(entries) <= _MAX_INSPECTED_FILES)
            if secret or (has_patterns and scope.denies(entry.path, is_folder)):
                found.hidden.append(os.path.realpath(entry.path))
            elif name in (".git", ".gitconfig", *OWN_CONFIG):
                found.fixed.append(os.path.realpath(entry.path))
            elif is_folder and not (
                name in _DEPENDENCIES or entry.path in _NOT_PROJECTS or entry.path in own_data
            ):
                pending.append(entry.path)
    hidden = {
        path for path in found.hidden if inside(path, tops) and path not in tops and os.path.exists(path)
    }
    if len(hidden) > MAX_HIDDEN:
        raise Denied(
            f"Over {MAX_HIDDEN:,} files are secret or denied, too many to hide. Deny their folders instead."
        )
    found.hidden, found.sources = sorted(hidden | own_data), sources
    found.fixed = [path for path in found.fixed if inside(path, tops) and os.path.exists(path)]
    return found


def hidden_note(scope: Scope, hidden: Sequence[str], output: str) -> str:
    """Name the workspace's files that were hidden from a failed command, those in its output first."""
    own = [path for path in hidden if not inside(path, scope.hidden)]
    if not own:
        return ""
    own.sort(key=lambda path: os.path.basename(path) not in output)
    names = ", ".join(map(scope.shown, own[:5])) + (f" and {len(own) - 5} more" if len(own) > 5 else "")
    return f"Commands see secret and denied files as empty: {names}. If one is the cause: {ALLOW_HINT}"


def git_folders(root: Path) -> list[Path]:
    """Return a repository's git folders: for a worktree, its own and then the shared one."""
    own = root / ".git"
    with contextlib.suppress(OSError, UnicodeError):
        if own.is_file():
            own = root / own.read_text().removeprefix("gitdir:").strip()
        shared = own / (own / "commondir").read_text().strip() if (own / "commondir").is_file() else own
        if (own / "HEAD").is_file() and (shared / "objects").is_dir():
            return list(dict.fromkeys((own.resolve(), shared.resolve())))
    return []
