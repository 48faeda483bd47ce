"""Separates a conversation's uncommitted changes from the user's, so that a commit holds only the former."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from synapse.cartridges.coding import atomic_io, edits
from synapse.cartridges.coding.changes import Change, joined
from synapse.cartridges.coding.repository import Repository
from synapse.core.threads import in_thread


@dataclass
class Authorship:
    """Changed files, named from the repository's root, by whose changes they hold."""

    #: Only the conversation's.
    own: list[str] = field(default_factory=list)
    #: Both, on different lines. The value is the file with only the conversation's changes.
    separable: dict[str, bytes] = field(default_factory=dict)
    #: Both, on the same lines.
    entangled: list[str] = field(default_factory=list)
    #: None of the conversation's.
    foreign: list[str] = field(default_factory=list)


@dataclass
class _History:
    """A file's changes since the conversation last committed it, oldest first."""

    #: The name that it had before any move; None if it was moved away.
    origin: Path | None
    changes: list[Change]


async def attribute(
    repository: Repository, changes: Sequence[Change], names: Collection[str], base: str = "HEAD"
) -> Authorship:
    """Sort files that differ from the commit `base`, given all of the conversation's changes."""
    root, found = repository.root, Authorship()
    committed = {
        change.commits: {root / name for name in await repository.changed_between(*change.commits)}
        for change in changes
        if change.kind == "commit"
    }
    histories = await in_thread(_histories, [root / name for name in names], changes, committed)
    origins = {each.origin for each in histories.values() if each.origin and each.origin.is_relative_to(root)}
    stored = await repository.contents(base, [str(origin.relative_to(root)) for origin in origins])
    for name in names:
        if (history := histories.get(root / name)) is None:
            found.foreign.append(name)
            continue
        origin = str(history.origin.relative_to(root)) if history.origin in origins else ""
        start = stored.get(origin)
        outcome = await in_thread(_compare, root / name, start, history.changes)
        if outcome is not True and start is not None:  # Git may convert line ends, or LFS may hold the file.
            start = await repository.checked_out(base, origin)
            outcome = await in_thread(_compare, root / name, start, history.changes)
        if outcome is True:
            found.own.append(name)
        elif outcome is False:
            found.entangled.append(name)
        elif outcome == start and origin == name:
            found.foreign.append(name)
        else:
            found.separable[name] = outcome
    return found


def _histories(
    paths: Sequence[Path], changes: Sequence[Change], committed: dict[tuple[str, str], set[Path]]
) -> dict[Path, _History]:
    """Trace each path back through moves. A path that the conversation never changed is left out."""
    histories = {path: _History(path, []) for path in paths}
    traced = {path: [history] for path, history in histories.items()}
    for change in reversed(changes):
        if change.kind == "commit":
            traced = {path: each for path, each in traced.items() if path not in committed[change.commits]}
        elif change.kind == "move":
            for path in [path for path in traced if path.is_relative_to(change.path)]:
                for history in traced.pop(path):
                    history.origin = None
            for path in [path for path in traced if path.is_relative_to(change.destination)]:
                origin = change.path / path.relative_to(change.destination)
                traced[origin] = traced.pop(path)
                for history in traced[origin]:
                    history.origin = origin
        elif not change.is_folder:
            for history in traced.get(change.path, ()):
                history.changes.insert(0, change)
    return {path: each for path, each in histories.items() if each.changes or each.origin != path}


def _compare(path: Path, start: bytes | None, changes: Sequence[Change]) -> bool | bytes:
    """Apply the changes to the committed content. Return True if that gives the file as it is now.

    Otherwise return the result, or False if the changes do not apply without someone else's.
    """
    try:
        # The user may have committed some of the changes themselves.
        done = max((n for n, c in enumerate(changes, 1) if _data(c.after) == start), default=0)
        begun = max((n for n, c in enumerate(changes) if _data(c.before) == start), default=0)
        content = start
        for change in joined(changes[max(done, begun) :]):
            before, after = _data(change.before), _data(change.after)
            if content == before or after is None:
                content = after
            elif (
                content is None or before is None or (content := edits.merge(before, content, after)) is None
            ):
                return False
    except FileNotFoundError:  # The copies are on another machine, or were deleted.
        return False
    if content == _data(atomic_io.load(path)):
        return True
    return False if content is None or path.is_symlink() or not path.is_file() else content


def _data(entry: atomic_io.FileEntry | None) -> bytes | None:
    return entry.data if entry and not entry.is_folder else None
