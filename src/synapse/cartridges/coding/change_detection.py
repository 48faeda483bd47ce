"""Finds changed files by comparing the scope before and after a command, where seccomp is not available.

A comparison cannot tell who made a change, so undo leaves these alone unless it is forced.
"""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from synapse.cartridges.coding import atomic_io, file_walker
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES, FileEntry
from synapse.cartridges.coding.changes import Change
from synapse.cartridges.coding.hidden_paths import git_folders
from synapse.cartridges.coding.repository import Repository
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.cartridges.coding.write_monitor import GENERATED_FOLDERS
from synapse.core.threads import in_thread
from synapse.errors import ToolError
from synapse.policy.scope import inside

#: The most that is held in memory of files that git has no copy of, and that is kept of one command's changes.
MAX_HELD_BYTES = 100_000_000
#: File times come from a coarser clock than `time.time_ns`.
_CLOCK_SLACK_NS = 20_000_000


class _Stamp(NamedTuple):
    size: int
    mode: int
    changed_ns: int
    inode: int


@dataclass
class Snapshot:
    """The scope's files before a command. Ignored files are left out, unless the command names them."""

    sandbox: Sandbox
    repository: Repository | None = None
    #: The paths that the command is known to change.
    named: Collection[str] = ()
    started_ns: int = 0
    stamps: dict[str, _Stamp] = field(default_factory=dict)
    #: Git's id for each file that is as git has it. Only the others need to be read.
    blobs: dict[str, str] = field(default_factory=dict)
    held: dict[str, bytes] = field(default_factory=dict)
    #: Changed files that cannot be put back.
    missed: int = 0

    @staticmethod
    async def begin(sandbox: Sandbox, named: Collection[str]) -> Snapshot:
        snapshot, root = Snapshot(sandbox, named=named), sandbox.scope.workspace.root
        if await in_thread(git_folders, root):
            with contextlib.suppress(ToolError):  # The command may be the one that repairs the repository.
                repository = Repository(sandbox, await sandbox.plain_session())
                listed = [
                    item.split("\t", 1)
                    for item in await repository.names("ls-files", "-v", "--stage", "--modified", "--cached")
                ]
                doubtful = {name for about, name in listed if not about.startswith("H ")}
                snapshot.blobs = {
                    f"{root}/{name}": about.split()[2] for about, name in listed if name not in doubtful
                }
                snapshot.repository = repository
        snapshot.stamps = await in_thread(_stamps, await snapshot._files())
        await in_thread(snapshot._hold)
        snapshot.started_ns = time.time_ns() - _CLOCK_SLACK_NS
        return snapshot

    async def _files(self) -> list[str]:
        scope = self.sandbox.scope
        files = await file_walker.files_under(scope, scope.roots)
        start = len(str(scope.workspace.root))
        files = [file for file in files if GENERATED_FOLDERS.isdisjoint(file[start:].split("/"))]
        return [*files, *(path for path in self.named if not scope.refusal(path))]

    def _hold(self) -> None:
        unknown = [path for path in self.stamps if path not in self.blobs]
        for path in _within_budget(unknown, self.stamps):
            with contextlib.suppress(OSError):
                self.held[path] = Path(path).read_bytes()

    async def end(self) -> list[Change]:
        """Return what has changed since `begin`."""
        now = await in_thread(_stamps, {*self.stamps, *await self._files()})
        changed = [path for path, stamp in self.stamps.items() if now.get(path) != stamp]
        # A file that is older than the command has only stopped being ignored, unless its folder was moved.
        moved = {self.stamps[path].inode for path in changed}
        changed += [
            path
            for path, stamp in now.items()
            if path not in self.stamps and (stamp.changed_ns >= self.started_ns or stamp.inode in moved)
        ]
        kept = _within_budget(
            [p for p in changed if p not in self.stamps or p in self.held or p in self.blobs],
            {**self.stamps, **now},
        )
        self.missed = len(changed) - len(kept)
        await self._hold_from_git([path for path in kept if path in self.stamps and path not in self.held])

        def compare() -> list[Change]:
            pairs = [
                Change(
                    Path(p),
                    FileEntry(self.held[p], self.stamps[p].mode) if p in self.stamps else None,
                    atomic_io.load(p),
                    certain=inside(p, self.named),
                )
                for p in sorted(kept)
            ]
            return [change for change in pairs if change.before != change.after]

        return await in_thread(compare)

    async def _hold_from_git(self, paths: list[str]) -> None:
        if not (self.repository and paths):
            return
        wanted = "".join(f"{self.blobs[path]}\n" for path in paths).encode()
        output = (await self.repository.run("cat-file", "--batch=%(objectsize)", stdin=wanted)).encode(
            errors="surrogateescape"
        )
        position = 0
        for path in paths:
            start = output.index(b"\n", position) + 1
            position = start + int(output[position:start]) + 1
            self.held[path] = output[start : position - 1]
            if len(self.held[path]) != self.stamps[path].size:  # Git changes line ends, or LFS holds it.
                name = Path(path).relative_to(self.repository.root)
                text = await self.repository.run("cat-file", "--filters", f"--path={name}", self.blobs[path])
                self.held[path] = text.encode(errors="surrogateescape")


def _stamps(paths: Iterable[str]) -> dict[str, _Stamp]:
    found = {}
    for path in paths:
        try:
            status = os.lstat(path)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            found[path] = _Stamp(status.st_size, status.st_mode, status.st_ctime_ns, status.st_ino)
    return found


def _within_budget(paths: Iterable[str], stamps: dict[str, _Stamp]) -> list[str]:
    """Return as many of the files as fit in memory, the smallest first."""
    kept, total = [], 0
    for path in sorted(paths, key=lambda path: stamps[path].size):
        total += stamps[path].size + 1000
        if total > MAX_HELD_BYTES or stamps[path].size > MAX_FILE_BYTES:
            break
        kept.append(path)
    return kept
