"""Lists the files that `.gitignore` leaves: with ripgrep where it is installed, else by itself."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from synapse.cartridges.coding.globs import Glob
from synapse.core.threads import in_thread
from synapse.errors import BadArguments
from synapse.policy.processes import run_program
from synapse.policy.scope import Scope, inside

MAX_FILES = 500_000
RIPGREP_OPTIONS = ("--no-config", "--hidden", "--no-require-git", "--no-messages", "--null", "--glob=!.git")

#: A folder, ending in a slash, and the patterns of an ignore file in it.
_Rules = list[tuple[str, Any]]


def host_program(scope: Scope, name: str) -> str | None:
    """Find a program on PATH, skipping folders in the scope, where the model could have planted one."""
    own = (*scope.roots, scope.workspace.root)
    folders = [
        each for each in os.get_exec_path() if os.path.isabs(each) and not inside(os.path.realpath(each), own)
    ]
    if inside("/usr/bin", own):
        folders.append("/usr/bin")
    return shutil.which(name, path=os.pathsep.join(folders))


def starts(scope: Scope, path: str) -> list[Path]:
    """Return where to search: the path, or those folders of a narrower scope that lie under it."""
    real = scope.absolute(path)
    below = [root for root in scope.roots if inside(root, [real]) and root.exists()]
    if below and not inside(real, scope.roots) and inside(real, [scope.workspace.root]):
        return [root for root in below if not inside(root.parent, below)]
    if not scope.resolve(path).exists():
        raise BadArguments(f"{path} does not exist.")
    return [real]


async def files_under(scope: Scope, folders: Sequence[Path], wanted: Glob | None = None) -> list[str]:
    """List every regular file that is neither ignored nor refused, as sorted absolute paths."""
    if ripgrep := host_program(scope, "rg"):
        listing = bytearray()

        def keep(chunk: bytes) -> bool:
            listing.extend(chunk)
            return len(listing) > MAX_FILES * 400

        options = [*RIPGREP_OPTIONS, *(wanted.ripgrep_options if wanted else ())]
        await run_program([ripgrep, *options, "--files", "--", *map(str, folders)], consume=keep)
        found: Iterator[str] = iter(os.fsdecode(bytes(listing)).split("\0")[:-1])
    else:
        found = walk(scope, folders)

    def permitted() -> list[str]:
        paths = [path for _, path in zip(range(MAX_FILES + 1), found, strict=False)]
        if len(paths) > MAX_FILES:
            raise BadArguments(f"There are more than {MAX_FILES:,} files. Give a narrower path.")
        fitting = filter(wanted.matches, paths) if wanted else paths
        return sorted(path for path in fitting if not scope.concealment(path, by_content=False))

    return await in_thread(permitted)


def walk(scope: Scope, folders: Sequence[Path]) -> Iterator[str]:
    """Yield files as `rg --files` lists them. Links are not followed."""
    for folder in folders:
        if folder.is_file():
            yield str(folder)
        else:
            yield from _walk(str(folder), _inherited(scope, folder))


def entries(scope: Scope, folder: Path) -> list[os.DirEntry[str]]:
    """List the entries of one folder that are not ignored."""
    return _entries(str(folder), _inherited(scope, folder))[0]


def ignored_among(scope: Scope, files: Iterable[Path]) -> set[Path]:
    """Return those of the files that a `.gitignore` covers, whether or not they still exist."""

    @functools.cache
    def rules_in(folder: Path) -> _Rules:
        if not inside(folder, [scope.workspace.root]):
            return []
        return (rules_in(folder.parent) if folder != folder.parent else []) + _rules(str(folder))

    return {file for file in files if _matches(str(file), rules_in(file.parent))}


def _walk(folder: str, inherited: _Rules) -> Iterator[str]:
    pending = [(folder, inherited)]
    while pending:
        with contextlib.suppress(OSError):
            found, rules = _entries(*pending.pop())
            pending += [(each.path, rules) for each in reversed(found) if each.is_dir(follow_symlinks=False)]
            yield from (each.path for each in found if each.is_file(follow_symlinks=False))


def _entries(folder: str, inherited: _Rules) -> tuple[list[os.DirEntry[str]], _Rules]:
    found = sorted(os.scandir(folder), key=lambda each: each.name)
    rules = (
        inherited + _rules(folder)
        if any(each.name in (".git", ".gitignore") for each in found)
        else inherited
    )
    return [each for each in found if each.name != ".git" and not _ignored(each, rules)], rules


def _ignored(entry: os.DirEntry[str], rules: _Rules) -> bool:
    return _matches(entry.path + "/" * entry.is_dir(follow_symlinks=False), rules)


def _matches(path: str, rules: _Rules) -> bool:
    for base, patterns in reversed(rules):
        if (verdict := patterns.check_file(path[len(base) :]).include) is not None:
            return bool(verdict)
    return False


def _inherited(scope: Scope, folder: Path) -> _Rules:
    rules: _Rules = []
    for parent in reversed(folder.parents):
        if inside(parent, [scope.workspace.root]):
            rules += _rules(str(parent))
    # A folder that was asked for by name is listed, ignored or not.
    return [(base, spec) for base, spec in rules if not spec.match_file(f"{folder}/"[len(base) :])]


def _rules(folder: str) -> _Rules:
    import pathspec

    patterns: list[Any] = []
    for file in (Path(folder, ".git/info/exclude"), Path(folder, ".gitignore")):
        with contextlib.suppress(OSError):
            for line in file.read_text("utf-8-sig", "surrogateescape").splitlines() if file.is_file() else ():
                with contextlib.suppress(ValueError):  # Git skips a malformed line too.
                    patterns += pathspec.GitIgnoreSpec.from_lines([line]).patterns
    return [(f"{folder.rstrip('/')}/", pathspec.GitIgnoreSpec(patterns))] if patterns else []
