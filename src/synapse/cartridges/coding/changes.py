"""The log of what each run did to files, and its diffs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from synapse.cartridges.coding import edits, file_walker
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES, FileEntry
from synapse.cartridges.coding.blobs import BlobStore
from synapse.core import Context
from synapse.core.events import FileChanged, Note
from synapse.core.threads import in_thread
from synapse.policy.scope import Scope
from synapse.policy.secrets import Secrets
from synapse.store import Database
from synapse.store.tables.coding import file_changes
from synapse.store.tables.runs import runs

#: How many of a workspace's runs can be undone, and how many times the undo limit their copies may fill.
KEPT_RUNS = 50
_KEPT_LIMITS = 5
_MAX_SHOWN = 20
_BRIEF_LINES = 30
#: A new file that shares more than this part of its lines with a deleted one is shown as moved.
_MOVED_SHARE = 0.5


@dataclass(frozen=True)
class Change:
    """A path before and after. A move has the new path in `after`, and a commit has commit ids in both."""

    path: Path
    before: FileEntry | None
    after: FileEntry | None
    kind: Literal["file", "move", "commit", "stage"] = "file"
    #: False if someone other than the run may have made it.
    certain: bool = True

    @staticmethod
    def move(source: Path, destination: Path) -> Change:
        return Change(source, None, FileEntry(os.fsencode(destination), 0), "move")

    @staticmethod
    def commit(root: Path, parent: str, commit: str) -> Change:
        return Change(root, FileEntry(parent.encode(), 0), FileEntry(commit.encode(), 0), "commit")

    @property
    def destination(self) -> Path:
        """Where the entry is afterwards."""
        return Path(os.fsdecode(self.after.data)) if self.kind == "move" and self.after else self.path

    @property
    def commits(self) -> tuple[str, str]:
        """The branch's commit before and after. An unborn branch has an empty id."""
        assert self.before and self.after
        return self.before.data.decode(), self.after.data.decode()

    @property
    def is_folder(self) -> bool:
        return all(entry.is_folder for entry in (self.before, self.after) if entry)


@dataclass(frozen=True)
class FileDiff:
    """One changed file, named from the working directory, with a unified diff."""

    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    diff: str


@dataclass
class _Pruned:
    """Whether this run has already dropped the workspace's oldest changes."""

    done: bool = False


class ChangeLog:
    """Stores and reads one workspace's changes."""

    def __init__(self, db: Database, scope: Scope) -> None:
        self.db = db
        self.scope = scope
        self.here = file_changes.c.workspace == scope.workspace.id

    @property
    def blobs(self) -> BlobStore:
        return BlobStore(self.scope)

    async def record(self, context: Context, changes: Sequence[Change], *, brief: bool = False) -> str:
        """Store changes that were just made, emit an event for each, and return their diff.

        `brief` is for a command's changes. It shows only the start of a long diff, such as a lock file's, a
        moved file as a move, and no diff of what git ignores, such as a build's output.
        """
        if not changes:
            return ""
        await self.add(context.run.id, changes)
        if not context.state[_Pruned].done:
            context.state[_Pruned].done = True
            await self._prune()
        files = [change for change in changes if change.kind != "commit" and not change.is_folder]
        shown, ignored = [], set[Path]()
        if brief:
            ignored = await in_thread(file_walker.ignored_among, self.scope, [c.path for c in files])
            files = await in_thread(self._with_moves, [c for c in files if c.path not in ignored])
        for found in await in_thread(_masked_diffs, self.scope, context.gate.secrets, files[:_MAX_SHOWN]):
            if found.diff:
                shown.append(_start_of(found.diff) if brief else found.diff)
                context.emit(FileChanged(path=found.path, diff=shown[-1]))
        if len(files) > _MAX_SHOWN:
            context.emit(Note(text=f"{len(files) - _MAX_SHOWN:,} more files changed."))
        if ignored:
            count = f"{len(ignored):,} file{'s' * (len(ignored) > 1)}"
            context.emit(Note(text=f"Changed {count} that git ignores."))
        return "".join(shown)

    def _with_moves(self, changes: Sequence[Change]) -> list[Change]:
        """Replace each deletion and creation of much the same file by a move and its edit, for display."""
        visible = [c for c in changes[: 2 * _MAX_SHOWN] if not self.scope.concealment(str(c.path))]
        gone = {c: _lines(c.before) for c in visible if not c.after}
        replaced: dict[Change, list[Change]] = {}
        for new in (c for c in visible if gone and not c.before):
            lines = _lines(new.after)
            shared = {old: len(lines & gone[old]) / (len(lines | gone[old]) or 1) for old in gone}
            if shared and shared[old := max(shared, key=shared.__getitem__)] > _MOVED_SHARE:
                del gone[old]
                edit = [Change(new.path, old.before, new.after)] * (old.before != new.after)
                replaced |= {old: [], new: [Change.move(old.path, new.path), *edit]}
        return [each for change in changes for each in replaced.get(change, [change])]

    async def add(self, run_id: str, changes: Sequence[Change], status: str = "made") -> None:
        """Store changes without showing them."""
        blobs, owner = self.blobs, {"workspace": self.scope.workspace.id, "run_id": run_id, "status": status}
        if rows := await in_thread(lambda: [owner | _row(change, blobs) for change in changes]):
            await self.db.execute(file_changes.insert(), rows)

    async def select(self, *conditions: sa.ColumnElement[bool]) -> dict[int, Change]:
        """Return the workspace's changes that meet the conditions, oldest first, by row id."""
        query = sa.select(file_changes).where(self.here, *conditions).order_by(file_changes.c.id)
        folder = self.blobs.folder
        return {row.id: _change(row, folder) for row in await self.db.rows(query)}

    async def of_conversation(self, context: Context) -> list[Change]:
        """Return what the context's conversation has certainly changed, less what was undone."""
        row = file_changes.c
        ours = in_session(context.run.session_id) | (row.run_id == context.run.id)
        return [c for c in (await self.select(ours, row.status == "made")).values() if c.certain]

    async def has_changes(self, run_id: str) -> bool:
        """Return whether a run has changed anything."""
        row = file_changes.c
        query = sa.select(row.id).where(row.run_id == run_id, row.kind != "stage")
        return bool(await self.db.rows(query.limit(1)))

    async def _prune(self) -> None:
        row, blobs = file_changes.c, self.blobs
        digests = [sa.case((row.in_blobs, column)) for column in (row.before, row.after)]
        query = sa.select(row.run_id, *digests).where(self.here).order_by(row.id.desc())
        used: dict[str, set[str]] = {}
        for run_id, *names in await self.db.rows(query):
            used.setdefault(run_id, set()).update(os.fsdecode(name) for name in names if name)
        sizes, total, old = await in_thread(blobs.sizes), 0, []
        for number, (run_id, names) in enumerate(used.items()):
            if number >= KEPT_RUNS or total > _KEPT_LIMITS * blobs.limit:
                old.append(run_id)
            else:
                total += sum(sizes.pop(name, 0) for name in names)
        if old:
            await self.db.execute(file_changes.delete().where(self.here, row.run_id.in_(old)))
        await in_thread(blobs.discard, sizes)


async def changed_files(db: Database, scope: Scope, secrets: Secrets, run_id: str) -> list[FileDiff]:
    """Return each file that a run has changed, with its masked diff, less secret files and what was undone."""
    row = file_changes.c
    changes = await ChangeLog(db, scope).select(row.run_id == run_id, row.status.in_(["made", "kept"]))
    return await in_thread(_masked_diffs, scope, secrets, joined(c for c in changes.values() if c.certain))


async def is_undone(db: Database, scope: Scope, run_id: str) -> bool:
    """Return whether a run has been undone, so that `redo` has something to bring back."""
    row = file_changes.c
    return bool(await ChangeLog(db, scope).select(row.run_id == run_id, row.status == "reverted"))


async def conversation_diffs(db: Database, scope: Scope, session_id: str) -> list[FileDiff]:
    """Return the diffs of what a conversation has changed, less what was undone. Secrets are not masked."""
    row = file_changes.c
    changes = await ChangeLog(db, scope).select(in_session(session_id), row.status.in_(["made", "kept"]))
    return await in_thread(diffs, scope, joined(change for change in changes.values() if change.certain))


def in_session(session_id: str) -> sa.ColumnElement[bool]:
    """Return the condition that a change was made by a run of this conversation."""
    return file_changes.c.run_id.in_(sa.select(runs.c.id).where(runs.c.session_id == session_id))


def joined(changes: Iterable[Change]) -> list[Change]:
    """Combine each path's consecutive changes, and drop those that cancel out.

    Two changes stay apart if someone else changed the file between them.
    """
    found: list[Change] = []
    latest: dict[Path, int] = {}
    for change in changes:
        index = latest.get(change.path)
        if change.kind == "move":
            latest.clear()
        elif index is not None and (found[index].after, found[index].certain) == (
            change.before,
            change.certain,
        ):
            found[index] = replace(found[index], after=change.after)
            continue
        else:
            latest[change.path] = len(found)
        found.append(change)
    return [change for change in found if change.before != change.after]


def diffs(scope: Scope, changes: Iterable[Change]) -> list[FileDiff]:
    """Return the diff of each change to a file. It blocks."""
    return [_diff(scope, change) for change in changes if change.kind != "commit" and not change.is_folder]


def _masked_diffs(scope: Scope, secrets: Secrets, changes: Sequence[Change]) -> list[FileDiff]:
    """Return the diffs that a model or a server may show, which leaves out secret files. It blocks."""
    for change in changes:
        for entry in (change.before, change.after):
            if entry and isinstance(entry.content, Path):  # A hunk may show only part of a secret.
                secrets.learn_keys(entry.content, change.destination)
    found = diffs(scope, [c for c in changes if not scope.concealment(str(c.destination))])
    return [replace(each, path=secrets.mask(each.path), diff=secrets.mask(each.diff)) for each in found]


def _diff(scope: Scope, change: Change) -> FileDiff:
    name = scope.shown(change.destination)
    if change.kind == "move":
        return FileDiff(name, "renamed", f"rename from {scope.shown(change.path)}\nrename to {name}\n")
    sides = [entry if entry and entry.is_file else None for entry in (change.before, change.after)]
    try:
        if any(entry and entry.size > MAX_FILE_BYTES for entry in sides):
            text = f"Large file {name} changed.\n"
        else:
            before, after = (entry.data if entry else None for entry in sides)
            text = "" if before == after else edits.diff(name, before, after)
    except FileNotFoundError:
        text = f"The copies of {name} are no longer on this machine.\n"
    return FileDiff(name, "added" if not change.before else "modified" if change.after else "deleted", text)


def _lines(entry: FileEntry | None) -> set[int]:
    """Return the hashes of a file's lines, or none if it is too large to compare."""
    fits = entry and entry.is_file and entry.size <= MAX_FILE_BYTES
    return set(map(hash, entry.data.splitlines())) if entry and fits else set()


def _start_of(diff: str) -> str:
    lines = edits.lines_of(diff)
    return "".join(lines[:_BRIEF_LINES]) + "[The diff goes on.]\n" * (len(lines) > _BRIEF_LINES)


def _row(change: Change, blobs: BlobStore) -> dict[str, Any]:
    row: dict[str, Any] = {"kind": change.kind, "path": os.fsencode(change.path), "certain": change.certain}
    for name, entry in (("before", blobs.keep(change.before)), ("after", blobs.keep(change.after))):
        content = b"" if entry is None else entry.digest.encode() if entry.is_file else entry.data
        row |= {name: content, f"{name}_mode": entry.mode if entry else None}
    return row | {"in_blobs": True}


def _change(row: Any, folder: Path) -> Change:
    def entry(data: bytes, mode: int | None) -> FileEntry | None:
        if mode is None:
            return None
        return FileEntry(
            folder / data.decode() if row.in_blobs and FileEntry(data, mode).is_file else data, mode
        )

    before, after = entry(row.before, row.before_mode), entry(row.after, row.after_mode)
    return Change(Path(os.fsdecode(row.path)), before, after, row.kind, row.certain)
