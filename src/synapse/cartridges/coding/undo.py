"""Undo and redo of a run's file changes and commits.

Both reverse a list of changes, and log what they did as new changes for the other to reverse. So whatever either
one removes can be brought back.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import sqlalchemy as sa

from synapse.cartridges.coding import atomic_io, edits, staging
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES, FileEntry
from synapse.cartridges.coding.blobs import BlobStore
from synapse.cartridges.coding.changes import Change, ChangeLog, FileDiff, diffs, in_session, joined
from synapse.cartridges.coding.hidden_paths import git_folders
from synapse.cartridges.coding.interrupts import to_completion
from synapse.cartridges.coding.mounts import Access
from synapse.cartridges.coding.repository import Repository
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.core.threads import in_thread
from synapse.errors import NotFound, ToolError
from synapse.policy.scope import Scope
from synapse.store import Database
from synapse.store.tables.coding import file_changes
from synapse.store.tables.runs import runs


@dataclass
class UndoReport:
    """What an undo or redo did, or would do. Files are named from the working directory."""

    run_id: str
    request: str
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    #: Files and commits that were left as they are, each with the reason. If there are any, it was partial.
    kept: dict[str, str] = field(default_factory=dict)
    #: The commits that were taken back or brought back.
    commits: list[str] = field(default_factory=list)
    #: Filled by a dry run. Secrets are not masked.
    diffs: list[FileDiff] = field(default_factory=list)


@dataclass(frozen=True)
class _Direction:
    verb: str
    #: The statuses of the rows to reverse, of those that could not be, and of the rows that log the reversal.
    open: str
    stuck: str
    logged: str


_UNDO = _Direction("undo", "made", "kept", "reverted")
_REDO = _Direction("redo", "reverted", "not redone", "made")


class _Conflict(Exception):
    """A change cannot be reversed. The message says why."""


async def undo(
    db: Database,
    scope: Scope,
    run_id: str | None = None,
    *,
    force: bool = False,
    dry_run: bool = False,
    session_id: str = "",
) -> UndoReport | None:
    """Undo a run, by default the workspace's last that changed anything. Return None if there is none.

    `force` restores files even over later edits, which `redo` then brings back. If the conversation `session_id`
    has changed anything, only its runs are considered.
    """
    return await to_completion(_in_turn(ChangeLog(db, scope), _UNDO, run_id, force, dry_run, session_id))


async def redo(
    db: Database,
    scope: Scope,
    run_id: str | None = None,
    *,
    force: bool = False,
    dry_run: bool = False,
    session_id: str = "",
) -> UndoReport | None:
    """Bring back what `undo` removed, by default for the run undone last. Return None if there is none."""
    return await to_completion(_in_turn(ChangeLog(db, scope), _REDO, run_id, force, dry_run, session_id))


async def _in_turn(
    log: ChangeLog, direction: _Direction, run_id: str | None, force: bool, dry_run: bool, session_id: str
) -> UndoReport | None:
    """Reverse a run once no other undo or redo is under way in the workspace, in any process."""
    with await in_thread(_open_lock, log.blobs.folder.with_suffix(".lock")) as lock:
        await in_thread(fcntl.flock, lock, fcntl.LOCK_EX)
        return await _reverse(log, direction, run_id, force, dry_run, session_id)


def _open_lock(path: Path) -> BinaryIO:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))


async def _reverse(
    log: ChangeLog, direction: _Direction, run_id: str | None, force: bool, dry_run: bool, session_id: str
) -> UndoReport | None:
    row, scope = file_changes.c, log.scope
    is_open = row.status.in_([direction.open, *[direction.stuck] * bool(run_id or force)])
    query = sa.select(row.run_id).where(log.here, is_open, row.run_id == run_id if run_id else sa.true())
    ours = in_session(session_id)
    if session_id and not run_id and await log.db.rows(sa.select(row.id).where(log.here, ours).limit(1)):
        query = query.where(ours)
    for last in await log.db.rows(query.group_by(row.run_id).order_by(sa.func.max(row.id).desc())):
        changes = await log.select(is_open, row.run_id == last.run_id)
        if run_id or joined(changes.values()):  # A run may have put back all that it changed.
            break
    else:
        if run_id:
            raise NotFound(f"Run {run_id} has no changes to {direction.verb} in this workspace.")
        return None
    requests = await log.db.rows(sa.select(runs.c.request).where(runs.c.id == last.run_id))
    report = UndoReport(last.run_id, requests[0].request if requests else "")
    files = _FileReversal(scope, report, force, dry_run, trusting=force or direction is _REDO)
    sandbox = Sandbox(scope)
    commits: list[Change] = []
    try:
        repository, staged = None, []
        if await in_thread(git_folders, scope.workspace.root):
            repository = Repository(sandbox, await sandbox.session(Access(writes=not dry_run, git=True)))
            made = [change for change in changes.values() if change.kind == "commit"]
            commits = await _move_branch(repository, made, direction, report, dry_run)
            with contextlib.suppress(ToolError):
                staged = list({*await repository.differing("--cached")} - {*await repository.differing()})
        await in_thread(files.reverse, [change for change in changes.values() if change.kind != "commit"])
        if dry_run:
            report.diffs = await in_thread(diffs, scope, files.done)
            return report
        await log.add(report.run_id, [*files.done, *commits], direction.logged)
        stuck = {n for n, change in changes.items() if change.kind != "commit" and change.path in files.stuck}
        statuses = [{"number": n, "status": direction.stuck if n in stuck else "undone"} for n in changes]
        await log.db.execute(file_changes.update().where(row.id == sa.bindparam("number")), statuses)
        # What the run staged would otherwise be committed after all.
        paths = [path for c in files.done if not c.is_folder for path in (c.path, c.destination)]
        if repository:
            await staging.unstage(log, report.run_id, repository, paths, staged)
    finally:
        await sandbox.close()
    return report


async def _move_branch(
    repository: Repository,
    changes: Sequence[Change],
    direction: _Direction,
    report: UndoReport,
    dry_run: bool,
) -> list[Change]:
    """Reverse the changes to the branch's commit, leaving the files alone, and return what was done."""
    head, done = await repository.commit_id(), []
    for change in reversed(changes):
        target, expected = change.commits
        commit = expected if direction is _UNDO else target
        label = f"commit {commit[:7]}"
        if head != expected:
            if await repository.contains(head, commit) == (direction is _UNDO):
                report.kept[label] = "there are newer commits"
        elif direction is _UNDO and await repository.is_pushed(commit):
            report.kept[label] = "it has been pushed"
        elif target and not await repository.commit_id(target):
            report.kept[label] = "git no longer has it"
        else:
            if not dry_run:
                await repository.move_branch(target)
            done.append(Change.commit(repository.root, head, target))
            report.commits.append(commit)
            head = target
    return done


class _FileReversal:
    """Reverses changes to files. Every method blocks."""

    def __init__(self, scope: Scope, report: UndoReport, force: bool, dry_run: bool, trusting: bool) -> None:
        self._scope = scope
        self._report = report
        self._force = force
        #: Whether to reverse changes that may not be the run's.
        self._trusting = trusting
        self._disk = (_SimulatedDisk if dry_run else _Disk)(BlobStore(scope))
        self.done: list[Change] = []
        self.stuck: set[Path] = set()

    def reverse(self, changes: Sequence[Change]) -> None:
        for kind, group in itertools.groupby(reversed(joined(changes)), lambda change: change.kind):
            if kind == "move":
                for change in group:
                    self._attempt(change.path, [change])
                continue
            by_path: dict[Path, list[Change]] = {}
            for change in group:
                by_path.setdefault(change.path, []).append(change)
            # A folder is emptied before it goes, and is there before it is filled.
            going = {p for p, all_ in by_path.items() if not all_[-1].before or _ends_folder(all_)}
            for path in (*sorted(going, reverse=True), *sorted(by_path.keys() - going)):
                self._attempt(path, by_path[path])
        named = {c.destination for c in self.done if c.kind == "move" or not c.is_folder} - self.stuck
        for path in sorted(named):
            names = self._report.restored if self._disk.exists(path) else self._report.removed
            names.append(self._scope.shown(path))

    def _attempt(self, path: Path, newest_first: Sequence[Change]) -> None:
        if path in self.stuck:
            return
        change = newest_first[0]
        try:
            if any(self._disk.has_linked_parent(each) for each in (path, change.destination)):
                raise _Conflict("its folder has become a link")
            if change.kind == "move":
                self._move_back(change)
            else:
                self._restore(path, newest_first)
        except (_Conflict, OSError) as error:
            self.stuck.add(path)
            self._report.kept[self._scope.shown(path)] = getattr(error, "strerror", None) or str(error)

    def _move_back(self, change: Change) -> None:
        if self._disk.exists(change.path) or not self._disk.exists(change.destination):
            raise _Conflict("it has been moved or replaced since")
        self._disk.move(change.destination, change.path)
        self.done.append(Change.move(change.destination, change.path))

    def _restore(self, path: Path, newest_first: Sequence[Change]) -> None:
        """Take a path back through all of its changes, or through none."""
        now = target = self._disk.load(path)
        certain = True
        for change in newest_first:
            if target == change.before:
                continue
            if not (change.certain or self._trusting):
                raise _Conflict("it changed while a command ran, and the change may be yours")
            if any(isinstance(e.content, Path) and not e.content.exists() for e in (change.before,) if e):
                raise _Conflict("its copy is no longer on this machine")
            certain &= change.certain
            if target == change.after or (change.is_folder and (target is None or target.is_folder)):
                target = change.before
            elif merged := _merged(change, target):
                target = merged
            elif self._force:
                target, certain = change.before, False
            else:
                raise _Conflict("it has been changed since" if target else "it has been deleted since")
        if now and now.is_folder and target is None and not self._disk.is_empty(path):
            return  # Someone has put files in it, or those in it are reported themselves.
        if target != now:
            self._disk.replace(path, now, target)
            self.done.append(Change(path, now, target, certain=certain))


def _ends_folder(newest_first: Sequence[Change]) -> bool:
    after, before = newest_first[0].after, newest_first[-1].before
    return bool(after and after.is_folder and not (before and before.is_folder))


def _merged(change: Change, now: FileEntry | None) -> FileEntry | None:
    before, after = change.before, change.after
    if before and after and now and all(e.is_file and e.size <= MAX_FILE_BYTES for e in (before, after, now)):
        data = edits.merge(after.data, before.data, now.data)
        if data is not None:
            return FileEntry(data, before.mode if now.mode == after.mode else now.mode)
    return None


class _Disk:
    """The filesystem. Whatever is loaded is copied, so that it can be brought back."""

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs

    def load(self, path: Path) -> FileEntry | None:
        return self._blobs.copy(path)

    def exists(self, path: Path) -> bool:
        return os.path.lexists(path)

    def is_empty(self, folder: Path) -> bool:
        return not any(folder.iterdir())

    def has_linked_parent(self, path: Path) -> bool:
        return os.path.realpath(path.parent) != str(path.parent)

    def move(self, source: Path, destination: Path) -> None:
        atomic_io.make_folders(destination.parent)
        shutil.move(source, destination)

    def replace(self, path: Path, now: FileEntry | None, target: FileEntry | None) -> None:
        if now and (target is None or now.is_folder != target.is_folder):
            atomic_io.remove(path)
        if target:
            atomic_io.make_folders(path.parent)
            atomic_io.store(path, target.content, target.mode)


class _SimulatedDisk(_Disk):
    """The filesystem as it would be after the writes of a dry run."""

    def __init__(self, blobs: BlobStore) -> None:
        super().__init__(blobs)
        self._written: dict[Path, FileEntry | None] = {}
        self._moves: list[tuple[Path, Path]] = []

    def _real(self, path: Path) -> Path | None:
        for source, destination in reversed(self._moves):
            if path.is_relative_to(source):
                return None
            path = source / path.relative_to(destination) if path.is_relative_to(destination) else path
        return path

    def load(self, path: Path) -> FileEntry | None:
        if path in self._written:
            return self._written[path]
        return super().load(real) if (real := self._real(path)) else None

    def exists(self, path: Path) -> bool:
        return self.load(path) is not None

    def is_empty(self, folder: Path) -> bool:
        real = self._real(folder)
        names = os.listdir(real) if real and real.is_dir() else []
        return not any(self.exists(folder / name) for name in names)

    def has_linked_parent(self, path: Path) -> bool:
        return not self._written.keys() & set(path.parents) and super().has_linked_parent(path)

    def move(self, source: Path, destination: Path) -> None:
        self._moves.append((source, destination))
        self._written = {
            destination / path.relative_to(source) if path.is_relative_to(source) else path: entry
            for path, entry in self._written.items()
            if not path.is_relative_to(destination)
        }

    def replace(self, path: Path, now: FileEntry | None, target: FileEntry | None) -> None:
        self._written[path] = target
