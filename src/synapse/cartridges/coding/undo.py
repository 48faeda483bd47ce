"""Takes back what a run did to files, and leaves alone what anyone has done since."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import sqlalchemy as sa

from synapse.cartridges.coding import atomic_io, edits
from synapse.cartridges.coding.atomic_io import Entry
from synapse.cartridges.coding.changes import Change
from synapse.cartridges.coding.hidden_paths import git_folders
from synapse.cartridges.coding.mounts import Access
from synapse.cartridges.coding.repository import Repository
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.core.threads import in_thread
from synapse.errors import NotFound, ToolError
from synapse.policy.scope import Scope, inside
from synapse.store import Database
from synapse.store.tables.coding import file_changes
from synapse.store.tables.runs import runs


@dataclass
class Undone:
    """What an undo did. Files are named from the working directory."""

    run_id: str
    request: str
    restored: list[str] = field(default_factory=list)
    #: Files that the run had created.
    removed: list[str] = field(default_factory=list)
    #: Files and commits that were left as they are, each with the reason.
    kept: dict[str, str] = field(default_factory=dict)
    #: The commits that were taken back.
    commits: list[str] = field(default_factory=list)


class _Kept(Exception):
    """Why a change stays."""


async def undo(
    db: Database, scope: Scope, run_id: str | None = None, *, force: bool = False
) -> Undone | None:
    """Undoes a run, by default the workspace's last that changed anything. None if there is no such run.

    `force` puts files back even over later edits.
    """
    here = file_changes.c.workspace == scope.workspace.id
    open_ = file_changes.c.status.in_(["made", "kept"] if run_id or force else ["made"])
    last = sa.select(file_changes.c.run_id).where(here, open_).order_by(file_changes.c.id.desc()).limit(1)
    which = file_changes.c.run_id == (run_id or last.scalar_subquery())
    rows = await db.rows(sa.select(file_changes).where(here, open_, which).order_by(file_changes.c.id))
    if not rows:
        if run_id:
            raise NotFound(f"Run {run_id} has no changes to undo in this workspace.")
        return None
    requests = await db.rows(sa.select(runs.c.request).where(runs.c.id == rows[0].run_id))
    undone = Undone(rows[0].run_id, requests[0].request if requests else "")
    changes = {row.id: Change.from_row(row) for row in rows}
    files = {number: change for number, change in changes.items() if change.kind != "commit"}

    sandbox = Sandbox(scope)
    try:
        repository, staged = None, []
        if await in_thread(git_folders, scope.workspace.root):
            repository = Repository(sandbox, await sandbox.cell(Access(writes=True, git=True)))
            commits = [change for change in changes.values() if change.kind == "commit"]
            await _uncommit(repository, commits, undone)
            with contextlib.suppress(ToolError):
                staged = list({*await repository.differing("--cached")} - {*await repository.differing()})
        stuck = await in_thread(_restore_all, scope, files, undone, force)
        # What the run staged would otherwise be committed after all.
        restored = [
            p for n, change in files.items() if n not in stuck for p in (change.path, change.destination)
        ]
        if repository and (names := [name for name in staged if inside(repository.root / name, restored)]):
            await repository.run_on(names, "reset", "--quiet")
    finally:
        await sandbox.close()
    mark = file_changes.update().where(file_changes.c.id == sa.bindparam("number"))
    await db.execute(mark, [{"number": n, "status": "kept" if n in stuck else "undone"} for n in changes])
    return undone


async def _uncommit(repository: Repository, commits: Sequence[Change], undone: Undone) -> None:
    for change in reversed(commits):
        assert change.before and change.after
        parent, commit = change.before.data.decode(), change.after.data.decode()
        if await repository.commit_id() != commit:
            if not (await repository.attempt("merge-base", "--is-ancestor", commit, "HEAD")).code:
                undone.kept[f"commit {commit[:7]}"] = "there are newer commits"
        elif await repository.is_pushed():
            undone.kept[f"commit {commit[:7]}"] = "it has been pushed"
        else:
            held = await repository.names(
                "diff-tree", "-r", "--root", "--name-only", "--no-commit-id", commit
            )
            restaged = set(await repository.differing("--cached"))
            await repository.rewind(parent)
            if names := [name for name in held if name not in restaged]:
                await repository.run_on(names, "reset", "--quiet")
            undone.commits.append(commit)


def _restore_all(scope: Scope, changes: dict[int, Change], undone: Undone, force: bool) -> set[int]:
    """Goes back through the changes, and returns the numbers of those that stay."""
    stuck: set[int] = set()
    for numbers, change in reversed(_joined(changes)):
        name = scope.shown(change.path)
        try:
            if reason := undone.kept.get(name):
                raise _Kept(reason)
            _restore(change, force)
        except (_Kept, OSError) as error:
            stuck.update(numbers)
            undone.kept[name] = (
                error.strerror or "it cannot be written" if isinstance(error, OSError) else str(error)
            )
        else:
            is_folder = any(entry and stat.S_ISDIR(entry.mode) for entry in (change.before, change.after))
            undone.restored += [] if is_folder else [name]
    names = sorted(set(undone.restored) - set(undone.kept))
    undone.restored = [name for name in names if os.path.lexists(scope.workspace.cwd / name)]
    undone.removed = sorted(set(names) - set(undone.restored))
    return stuck


def _joined(changes: dict[int, Change]) -> list[tuple[list[int], Change]]:
    """Makes one change of a file's successive ones, so that it goes all the way back or not at all."""
    joined: list[tuple[list[int], Change]] = []
    latest: dict[Path, int] = {}
    for number, change in changes.items():
        index = latest.get(change.path)
        if change.kind == "move":
            latest.clear()
        elif index is not None and joined[index][1].after == change.before:
            joined[index] = ([*joined[index][0], number], replace(joined[index][1], after=change.after))
            continue
        else:
            latest[change.path] = len(joined)
        joined.append(([number], change))
    return joined


def _restore(change: Change, force: bool) -> None:
    path, before, after = change.path, change.before, change.after
    if any(os.path.realpath(each.parent) != str(each.parent) for each in (path, change.destination)):
        raise _Kept("its folder has become a link")
    if change.kind == "move":
        if os.path.lexists(path) or not os.path.lexists(change.destination):
            raise _Kept("it has been moved or replaced since")
        atomic_io.make_folders(path.parent)
        shutil.move(change.destination, path)
        return
    now = atomic_io.load(path)
    if now == before:
        return
    if before is None and now and stat.S_ISDIR(now.mode):
        with contextlib.suppress(OSError):  # A folder that someone has put files in stays, and needs no word.
            path.rmdir()
        return
    if now != after and not force:
        before = _merged(before, after, now)
    if before is None:
        atomic_io.remove(path)
    else:
        if now and stat.S_ISDIR(now.mode) != stat.S_ISDIR(before.mode):
            atomic_io.remove(path)
        atomic_io.make_folders(path.parent)
        atomic_io.store(path, before.data, before.mode)


def _merged(before: Entry | None, after: Entry | None, now: Entry | None) -> Entry:
    if before and after and now and before.is_file and after.is_file and now.is_file:
        data = edits.take_back(before.data, after.data, now.data)
        if data is not None:
            return Entry(data, before.mode if now.mode == after.mode else now.mode)
    raise _Kept("it has been changed since" if now else "it has been deleted since")
