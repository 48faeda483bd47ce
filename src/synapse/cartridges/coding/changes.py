"""The record of what each run did to files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from synapse.cartridges.coding import edits
from synapse.cartridges.coding.atomic_io import Entry
from synapse.core import Context
from synapse.core.events import FileChanged, Note
from synapse.core.threads import in_thread
from synapse.store import Database
from synapse.store.tables.coding import file_changes
from synapse.store.tables.runs import runs

#: How many of a workspace's runs can be undone.
KEPT_RUNS = 50
_MAX_SHOWN = 20
_BRIEF_LINES = 30


class _ChangedPaths(set[str]):
    """The paths that this attempt at a run has changed."""


@dataclass(frozen=True)
class Change:
    """A file before and after. A move has the new path in `after`, and a commit has commit ids in both."""

    path: Path
    before: Entry | None
    after: Entry | None
    kind: Literal["file", "move", "commit"] = "file"

    @staticmethod
    def move(source: Path, destination: Path) -> Change:
        return Change(source, None, Entry(os.fsencode(destination), 0), "move")

    @staticmethod
    def commit(root: Path, parent: str, commit: str) -> Change:
        return Change(root, Entry(parent.encode(), 0), Entry(commit.encode(), 0), "commit")

    @property
    def destination(self) -> Path:
        """Where the entry is afterwards."""
        return Path(os.fsdecode(self.after.data)) if self.kind == "move" and self.after else self.path

    def to_row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"kind": self.kind, "path": os.fsencode(self.path)}
        for name, entry in (("before", self.before), ("after", self.after)):
            row |= {name: entry.data if entry else b"", f"{name}_mode": entry.mode if entry else None}
        return row

    @staticmethod
    def from_row(row: Any) -> Change:
        before, after = (
            None if mode is None else Entry(data, mode)
            for data, mode in ((row.before, row.before_mode), (row.after, row.after_mode))
        )
        return Change(Path(os.fsdecode(row.path)), before, after, row.kind)


class Changes:
    """Stores changes, and shows them as diffs."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def record(self, context: Context, changes: Sequence[Change], *, brief: bool = False) -> str:
        """Keeps changes that were just made, tells the user of them, and returns their diff.

        `brief` shows only the start of a long diff: nobody reads the lock file that a command wrote.
        """
        if not changes:
            return ""
        workspace, first = context.scope.workspace.id, not context.state[_ChangedPaths]
        owner = {"workspace": workspace, "run_id": context.run.id, "status": "made"}

        def write(connection: sa.Connection) -> None:
            connection.execute(file_changes.insert(), [{**owner, **change.to_row()} for change in changes])
            if first:
                _forget_old(connection, workspace)

        await self._db.write(write)
        touched = context.state[_ChangedPaths]
        files = (change for change in changes if change.kind != "commit")
        touched.update(str(path) for change in files for path in (change.path, change.destination))
        shown = []
        for change in changes[:_MAX_SHOWN]:
            name = context.scope.shown(change.destination)
            if text := await in_thread(_diff, name, context.scope.shown(change.path), change):
                shown.append(context.gate.redacted_json(_start_of(text) if brief else text))
                context.emit(FileChanged(path=context.gate.redacted_json(name), diff=shown[-1]))
        if len(changes) > _MAX_SHOWN:
            context.emit(Note(text=f"{len(changes) - _MAX_SHOWN:,} more files changed."))
        return "".join(shown)

    async def left_by_session(self, context: Context) -> set[str]:
        """The paths that the session has changed since its last commit, less what was undone."""
        row = file_changes.c
        session = sa.select(runs.c.id).where(runs.c.session_id == context.run.session_id)
        query = sa.select(row.kind, row.path, sa.case((row.kind == "move", row.after), else_=row.path)).where(
            row.workspace == context.scope.workspace.id, row.status == "made", row.run_id.in_(session)
        )
        paths: set[str] = set()
        for kind, *names in await self._db.rows(query.order_by(row.id.desc())):
            if kind == "commit":
                break
            paths.update(map(os.fsdecode, names))
        return paths

    async def diff_of_run(self, context: Context) -> str:
        """Everything that the context's run has changed so far, as one diff."""
        query = (
            sa.select(file_changes).where(file_changes.c.run_id == context.run.id).order_by(file_changes.c.id)
        )
        net: dict[tuple[Path, str], Change] = {}
        for change in map(Change.from_row, await self._db.rows(query)):
            earliest = net.get((change.path, change.kind), change)
            net[change.path, change.kind] = Change(change.path, earliest.before, change.after, change.kind)
        shown = context.scope.shown
        return await in_thread(
            lambda: "".join(
                _diff(shown(change.destination), shown(change.path), change) for change in net.values()
            )
        )


def touched_by(context: Context) -> set[str]:
    """The paths that this attempt at the run has changed."""
    return set(context.state[_ChangedPaths])


def _diff(name: str, old_name: str, change: Change) -> str:
    if change.kind == "move":
        return f"rename from {old_name}\nrename to {name}\n"
    before, after = (
        entry.data if entry and entry.is_file else None for entry in (change.before, change.after)
    )
    return "" if before == after else edits.diff(name, before, after)


def _start_of(diff: str) -> str:
    lines = edits.lines_of(diff)
    return "".join(lines[:_BRIEF_LINES]) + "[The diff goes on.]\n" * (len(lines) > _BRIEF_LINES)


def _forget_old(connection: sa.Connection, workspace: str) -> None:
    here = file_changes.c.workspace == workspace
    runs = sa.select(file_changes.c.run_id).where(here).group_by(file_changes.c.run_id)
    old = connection.scalars(runs.order_by(sa.func.max(file_changes.c.id).desc()).offset(KEPT_RUNS)).all()
    if old:
        connection.execute(file_changes.delete().where(here, file_changes.c.run_id.in_(old)))
