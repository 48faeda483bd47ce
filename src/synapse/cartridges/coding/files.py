"""The tools that change files, and a preview of what a call to one would do."""

from __future__ import annotations

import asyncio
import os
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict

from synapse.cartridges.coding import atomic_io, edits
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES, FileEntry
from synapse.cartridges.coding.blobs import BlobStore
from synapse.cartridges.coding.changes import Change, ChangeLog, FileDiff, diffs
from synapse.cartridges.coding.interrupts import to_completion
from synapse.cartridges.coding.read_log import ReadLog
from synapse.cartridges.coding.reading import require_file, require_text
from synapse.cartridges.coding.write_monitor import GENERATED_FOLDERS
from synapse.core import Assessment, Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, Denied, ToolError
from synapse.policy.scope import Scope, inside
from synapse.policy.secrets import MASK, Secrets

_MAX_PREVIEWED = 50


class Edit(TypedDict):
    old_string: str
    new_string: str
    replace_all: NotRequired[bool]


async def assess(tool: str, context: Context, arguments: dict[str, Any]) -> Assessment:
    """Let a file tool run without asking if it can be undone. A run that confirms every write gets the diff."""
    scope = context.scope
    if tool == "delete_file" and not (await in_thread(_doomed, scope, arguments["path"]))[1]:
        return Assessment("destructive", reason="It is too large to keep for undo (SYNAPSE_UNDO_LIMIT_MB).")
    for path in arguments.values() if tool == "move_file" else ():
        _entry_path(scope, path)
    found = await preview(scope, context.gate.secrets, tool, arguments) if context.run.confirm_writes else []
    return Assessment("write", asks=False, preview="".join(each.diff for each in found))


class FileWriter:
    """The tools that write. They hold one lock, so that agents working in parallel lose no edit."""

    def __init__(self, changes: ChangeLog, reads: ReadLog) -> None:
        self._changes = changes
        self._reads = reads
        self._lock = asyncio.Lock()

    async def write_file(self, context: Context, path: str, content: str) -> str:
        """Create a file, or replace all of its text."""
        real = context.scope.resolve(path, write=True)

        def write() -> list[Change]:
            return self._store(_planned_write(real, path, content, context.gate.secrets))

        await self._apply(context, write, replaced=[real])
        return f"Wrote {len(edits.lines_of(content))} lines to {context.scope.shown(real)}."

    async def edit_file(
        self, context: Context, path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> str:
        """Replace old_string, which must match exactly once (without line numbers), with new_string."""
        edit = Edit(old_string=old_string, new_string=new_string, replace_all=replace_all)
        return await self.multi_edit(context, path, [edit])

    async def multi_edit(self, context: Context, path: str, edits: list[Edit]) -> str:
        """Make several edits to one file, in order. If one fails, none is made."""
        real = context.scope.resolve(path, write=True)

        def edit() -> list[Change]:
            return self._store(_planned_edits(real, path, edits, context.gate.secrets))

        return await self._apply(context, edit) or "The edits cancel out: the file is as it was."

    async def delete_file(self, context: Context, path: str) -> str:
        """Delete a file, a link, or a folder with all that it holds."""
        doomed, fits = await in_thread(_doomed, context.scope, path)
        failures: list[OSError] = []

        def delete() -> list[Change]:
            blobs = self._changes.blobs
            copies, done = [blobs.copy(each) if fits else None for each in doomed], []
            for each, before in zip(doomed, copies, strict=True):
                try:
                    atomic_io.remove(each)
                except OSError as error:  # What is already gone must still be recorded.
                    failures.append(error)
                    break
                if before and stat.S_IFMT(before.mode) in atomic_io.RESTORABLE_TYPES:
                    done.append(Change(each, before, None))
            return done

        await self._apply(context, delete, replaced=doomed, brief=len(doomed) > 1)
        if failures:
            raise failures[0]
        return f"Deleted {context.scope.shown(doomed[-1])}."

    async def move_file(self, context: Context, source: str, destination: str) -> str:
        """Move or rename a file or folder. Nothing is overwritten."""
        scope = context.scope
        change = await in_thread(_planned_move, scope, source, destination)

        def move() -> list[Change]:
            _planned_move(scope, source, destination)  # Another call may have held the lock meanwhile.
            made = _make_folders(change.destination.parent)
            shutil.move(change.path, change.destination)
            return [*made, change]

        await self._apply(context, move)
        return f"Moved {scope.shown(change.path)} to {scope.shown(change.destination)}."

    async def mkdir(self, context: Context, path: str) -> str:
        """Create a folder, with any missing parents."""
        real = context.scope.resolve(path, write=True)
        await self._apply(context, lambda: _make_folders(real))
        return f"{context.scope.shown(real)} is there."

    def _store(self, planned: Change) -> list[Change]:
        assert planned.after
        before, made = self._changes.blobs.keep(planned.before), _make_folders(planned.path.parent)
        after = atomic_io.store(planned.path, planned.after.content, before.mode if before else None)
        return [*made, Change(planned.path, before, after)]

    async def _apply(
        self,
        context: Context,
        work: Callable[[], list[Change]],
        replaced: Sequence[Path] = (),
        brief: bool = False,
    ) -> str:
        """Do `work` and record it. `replaced` are the files whose whole content it discards."""

        async def apply() -> str:
            async with self._lock:
                await self._reads.require_current(context, replaced)
                changes = await in_thread(work)
                diff = await self._changes.record(context, changes, brief=brief)
                await self._reads.follow(context, changes, written=replaced if len(replaced) == 1 else ())
                return diff

        return await to_completion(apply())


async def preview(scope: Scope, secrets: Secrets, tool: str, arguments: Mapping[str, Any]) -> list[FileDiff]:
    """Return the diffs that a call to a file tool would make, with secrets masked. Nothing is written.

    The list is empty for any other tool, and for a call that would fail.
    """

    def plan() -> list[Change]:
        if tool == "move_file":
            return [_planned_move(scope, arguments["source"], arguments["destination"])]
        if tool == "delete_file":
            files = [each for each in _doomed(scope, arguments["path"])[0] if not each.is_dir()]
            return [Change(each, _for_preview(each), None) for each in files[:_MAX_PREVIEWED]]
        if tool not in ("write_file", "edit_file", "multi_edit"):
            return []
        path = arguments["path"]
        secrets.learn_keys(real := scope.resolve(path, write=True))
        if tool == "write_file":
            return [_planned_write(real, path, arguments["content"], secrets)]
        return [_planned_edits(real, path, arguments.get("edits", [arguments]), secrets)]

    try:
        found = await in_thread(lambda: diffs(scope, plan()))
    except (ToolError, OSError, KeyError, TypeError):
        return []
    return [replace(each, diff=secrets.mask(each.diff)) for each in found]


def _for_preview(path: Path) -> FileEntry | None:
    status = path.lstat()
    return FileEntry(path, status.st_mode) if status.st_size > MAX_FILE_BYTES else atomic_io.load(path)


def _planned_write(real: Path, path: str, content: str, secrets: Secrets) -> Change:
    before = _writable(real, path) if real.exists() else None
    old = before.data.decode(errors="replace") if before else ""
    data = _encoded(edits.rewrite(old, secrets.restore(content, old)))
    return Change(real, before, FileEntry(data, before.mode if before else stat.S_IFREG))


def _planned_edits(real: Path, path: str, wanted: Sequence[Edit], secrets: Secrets) -> Change:
    if not wanted:
        raise BadArguments("edits is empty.")
    before = _writable(real, path)
    require_text(before.data[:8000], path)
    text = before.data.decode(errors="surrogateescape")
    is_utf8 = text == before.data.decode(errors="replace")
    for number, edit in enumerate(wanted, 1):
        old, new, everywhere = edit["old_string"], edit["new_string"], edit.get("replace_all", False)
        _encoded(new)
        if not is_utf8 and not (old + new).isascii():
            raise BadArguments(
                f"{path} is not UTF-8, so only ASCII text can be matched or put in. Nothing was written."
            )
        try:
            if MASK in old + new:
                text = secrets.restore(
                    edits.replace(secrets.mask(text), old, new, everywhere=everywhere), text
                )
            else:
                text = edits.replace(text, old, new, everywhere=everywhere)
        except BadArguments as error:
            secrets.learn_keys(real)  # The error may quote a few lines of the file.
            which = f", edit {number} of {len(wanted)}" if len(wanted) > 1 else ""
            reason = str(error).removeprefix("Nothing was written: ")
            raise BadArguments(f"Nothing was written to {path}{which}: {reason}") from None
    return Change(real, before, FileEntry(text.encode(errors="surrogateescape"), before.mode))


def _planned_move(scope: Scope, source: str, destination: str) -> Change:
    old, new = _entry_path(scope, source), _entry_path(scope, destination)
    if destination.endswith("/") or new.is_dir():
        new = _entry_path(scope, os.path.join(destination, old.name))
    if not os.path.lexists(old):
        raise BadArguments(f"{source} does not exist.")
    if os.path.lexists(new):
        raise BadArguments(f"{scope.shown(new)} already exists. Delete it first, or choose another name.")
    if new.is_relative_to(old):
        raise BadArguments(f"{source} cannot be moved into itself.")
    # Under a new name, a file could stop matching the pattern that denies it.
    for inner in () if old.is_symlink() else old.rglob("*"):
        for place in (inner, new / inner.relative_to(old)):
            if reason := scope.refusal(place, write=True):
                raise Denied(f"{source} cannot be moved: {scope.shown(place)} {reason}.")
    return Change.move(old, new)


def _doomed(scope: Scope, path: str) -> tuple[list[Path], bool]:
    """Return all that deleting a path removes, innermost first, and whether undo could restore it."""
    entry = _entry_path(scope, path)
    if not os.path.lexists(entry):
        require_file(entry, path)
    if inside(scope.workspace.cwd, [entry]):
        raise BadArguments(f"{path} holds the working directory. Delete what is in it instead.")
    found = []
    for parent, folders, files in () if entry.is_symlink() else os.walk(entry, topdown=False):
        found += [Path(parent, name) for name in (*files, *folders)]
    for inner in found:
        # Installed packages come with their own `cacert.pem` and the like.
        is_installed = not GENERATED_FOLDERS.isdisjoint(inner.relative_to(entry.parent).parts[:-1])
        if (reason := scope.refusal(inner, write=True)) and (not is_installed or scope.denies(str(inner))):
            raise Denied(f"{path} cannot be deleted: {scope.shown(inner)} {reason}.")
    found.append(entry)
    return found, sum(each.lstat().st_size for each in found) <= BlobStore(scope).limit


def _entry_path(scope: Scope, path: str) -> Path:
    """Return the checked path of an entry itself: for a link, not that of its target."""
    parent, name = os.path.split(path.rstrip("/"))
    entry = scope.absolute(path) if name in ("", ".", "..", "~") else scope.absolute(parent) / name
    scope.absolute(path)
    if reason := scope.refusal(entry, write=True):
        raise Denied(f"{path} {reason}.")
    return entry


def _make_folders(folder: Path) -> list[Change]:
    try:
        return [Change(made, None, atomic_io.load(made)) for made in atomic_io.make_folders(folder)]
    except (FileExistsError, NotADirectoryError):
        raise BadArguments(f"Cannot make the folder {folder}: a file is in the way.") from None


def _writable(real: Path, path: str) -> FileEntry:
    require_file(real, path)
    status = real.stat()
    if status.st_size > MAX_FILE_BYTES:
        raise BadArguments(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    if not status.st_mode & 0o222 or not os.access(real, os.W_OK):
        raise ToolError(f"{path} is read-only. Ask the user to make it writable.")
    return FileEntry(real.read_bytes(), status.st_mode)


def _encoded(text: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise BadArguments("The text holds half of a surrogate pair, which no file can store.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadArguments(f"The text is longer than the limit of {MAX_FILE_BYTES:,} bytes.")
    return data
