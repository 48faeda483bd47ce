"""Records what a run stages in git's index, so that undo can unstage it and leave what the user staged."""

from __future__ import annotations

import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from synapse.cartridges.coding.atomic_io import FileEntry
from synapse.cartridges.coding.changes import Change, ChangeLog
from synapse.cartridges.coding.interrupts import to_completion
from synapse.cartridges.coding.repository import Repository
from synapse.errors import ToolError
from synapse.policy.scope import inside
from synapse.store.tables.coding import file_changes

_STAGED = "staged"


async def staged_entries(repository: Repository) -> dict[str, FileEntry]:
    """Return git's mode and blob id for each staged file. Both are zeros for a staged deletion."""
    try:
        items = await repository.names("diff", "--cached", "--raw", "--no-abbrev", "--no-renames")
    except ToolError:  # There is no repository yet, or it is broken.
        return {}
    fields = {name: about.split() for about, name in zip(items[::2], items[1::2], strict=True)}
    return {
        name: FileEntry(f"{mode} {blob}".encode(), 0)
        for name, (_, mode, _, blob, state) in fields.items()
        if state != "U"
    }


@contextlib.asynccontextmanager
async def recording(log: ChangeLog, run_id: str, repository: Repository) -> AsyncIterator[None]:
    """Log what is staged inside this block as the run's."""
    before = await staged_entries(repository)

    async def finish() -> None:
        changes = [
            Change(repository.root / name, before.get(name), entry, "stage")
            for name, entry in (await staged_entries(repository)).items()
            if entry != before.get(name)
        ]
        await log.add(run_id, changes, _STAGED)

    try:
        yield
    finally:
        await to_completion(finish())


async def unstage(
    log: ChangeLog, run_id: str, repository: Repository, paths: Sequence[Path], whole: Sequence[str]
) -> None:
    """Put back the index entries that a run replaced under `paths`, unless they have been replaced again.

    `whole` names the files that were staged just as the run left them. They are unstaged whoever staged them.
    """
    changes = await log.select(file_changes.c.run_id == run_id, file_changes.c.status == _STAGED)
    now = await staged_entries(repository) if changes else {}
    wanted: dict[str, FileEntry | None] = {}
    for change in reversed(changes.values()):
        name = str(change.path.relative_to(repository.root))
        if wanted.get(name, now.get(name)) == change.after and inside(change.path, paths):
            wanted[name] = change.before
    wanted = {name: None for name in whole if inside(repository.root / name, paths)} | wanted
    if cleared := [name for name, entry in wanted.items() if entry is None]:
        await repository.run_on(cleared, "reset", "--quiet")
    if lines := [b"%s\t%s\0" % (entry.data, os.fsencode(name)) for name, entry in wanted.items() if entry]:
        await repository.run("update-index", "-z", "--index-info", stdin=b"".join(lines))
