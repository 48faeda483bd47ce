"""The tools that read and change files."""

from __future__ import annotations

import asyncio
import difflib
import itertools
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict

from synapse.cartridges.coding import atomic_io, edits
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES, Entry
from synapse.cartridges.coding.changes import Change, Changes
from synapse.core import Assessment, Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, Denied, ToolError
from synapse.policy.scope import Scope


class Edit(TypedDict):
    old_string: str
    new_string: str
    replace_all: NotRequired[bool]


def read_file(context: Context, path: str, start_line: int = 1, end_line: int | None = None) -> str:
    """Read a text file, or lines start_line to end_line of it (from 1, both included)."""
    real = context.scope.resolve(path)
    _require_file(real, path)
    start = max(start_line, 1)
    if end_line is not None and end_line < start:
        raise BadArguments(f"end_line ({end_line}) is before start_line ({start}).")
    with real.open("rb") as stream:
        _require_text(stream.peek(1)[:8000], path)
        lines = iter(lambda: stream.readline(MAX_FILE_BYTES + 1), b"")
        passed = sum(1 for _ in zip(range(start - 1), lines, strict=False))
        data = bytearray(stream.read(MAX_FILE_BYTES + 1) if end_line is None else b"")
        for _, line in zip(range(start, (end_line or 0) + 1), lines, strict=False):
            data += line
            if len(data) > MAX_FILE_BYTES:
                break
    if len(data) > MAX_FILE_BYTES:
        raise BadArguments(
            f"That much of {path} is over the limit of {MAX_FILE_BYTES:,} bytes. Give a range of lines, or search it."
        )
    if start > 1 and not data:
        raise BadArguments(f"{path} has only {passed} lines.")
    return data.decode("utf-8-sig", errors="replace")


def unasked(context: Context, arguments: dict[str, Any]) -> Assessment:
    """An edit in the scope: the gate has checked its paths, and it can be undone."""
    return Assessment("write", asks=False)


async def assess_deletion(context: Context, arguments: dict[str, Any]) -> Assessment:
    entry = _entry_path(context.scope, arguments["path"])
    if (await in_thread(entry.lstat)).st_size > MAX_FILE_BYTES:
        return Assessment("destructive", reason="The file is too large to keep for undo.")
    return unasked(context, arguments)


def assess_move(context: Context, arguments: dict[str, Any]) -> Assessment:
    for path in arguments.values():
        _entry_path(context.scope, path)
    return unasked(context, arguments)


class Files:
    """The tools that write. They take turns, so that agents working side by side lose no edit."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._turn = asyncio.Lock()

    async def write_file(self, context: Context, path: str, content: str) -> str:
        """Create a file, with any missing folders, or replace all of its text. Prefer edit_file for a change."""
        real = context.scope.resolve(path, write=True)

        def write() -> list[Change]:
            before = _writable(real, path) if real.exists() else None
            old = before.data.decode(errors="replace") if before else ""
            data = _encoded(edits.rewrite(old, content))
            made = _make_folders(real.parent)
            return [*made, Change(real, before, atomic_io.store(real, data, before.mode if before else None))]

        await self._apply(context, write)
        return f"Wrote {len(edits.lines_of(content))} lines to {context.scope.shown(real)}."

    async def edit_file(
        self, context: Context, path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> str:
        """Replace old_string, which must match the file exactly and only once, with new_string. Returns the diff."""
        edit = Edit(old_string=old_string, new_string=new_string, replace_all=replace_all)
        return await self.multi_edit(context, path, [edit])

    async def multi_edit(self, context: Context, path: str, edits: list[Edit]) -> str:
        """Make several edits to one file, each on the result of the last. If one fails, none is made."""
        real = context.scope.resolve(path, write=True)
        if not edits:
            raise BadArguments("edits is empty.")

        def edit() -> list[Change]:
            before = _writable(real, path)
            return [
                Change(real, before, atomic_io.store(real, _edited(before.data, edits, path), before.mode))
            ]

        return await self._apply(context, edit) or "The edits cancel out: the file is as it was."

    async def delete_file(self, context: Context, path: str) -> str:
        """Delete a file, a link or an empty folder."""
        entry = _entry_path(context.scope, path)

        def delete() -> list[Change]:
            if entry.is_dir() and not entry.is_symlink() and any(entry.iterdir()):
                raise BadArguments(f"{path} is a folder that is not empty. Delete its files first.")
            before = atomic_io.load(entry) if entry.lstat().st_size <= MAX_FILE_BYTES else None
            atomic_io.remove(entry)
            return [Change(entry, before, None)] if before else []

        await self._apply(context, delete)
        return f"Deleted {context.scope.shown(entry)}."

    async def move_file(self, context: Context, source: str, destination: str) -> str:
        """Move or rename a file or folder. Nothing is overwritten."""
        scope = context.scope
        old, new = _entry_path(scope, source), _entry_path(scope, destination)
        if destination.endswith("/") or new.is_dir():
            new = _entry_path(scope, os.path.join(destination, old.name))

        def move() -> list[Change]:
            if not os.path.lexists(old):
                raise BadArguments(f"{source} does not exist.")
            if os.path.lexists(new):
                raise BadArguments(
                    f"{scope.shown(new)} already exists. Delete it first, or choose another name."
                )
            if new.is_relative_to(old):
                raise BadArguments(f"{source} cannot be moved into itself.")
            # Under a new name, a file could slip out from under the pattern that denies it.
            for inner in () if old.is_symlink() else old.rglob("*"):
                for place in (inner, new / inner.relative_to(old)):
                    if reason := scope.refusal(place, write=True):
                        raise Denied(f"{source} cannot be moved: {scope.shown(place)} {reason}.")
            made = _make_folders(new.parent)
            shutil.move(old, new)
            return [*made, Change.move(old, new)]

        await self._apply(context, move)
        return f"Moved {scope.shown(old)} to {scope.shown(new)}."

    async def mkdir(self, context: Context, path: str) -> str:
        """Create a folder, with any missing parents."""
        real = context.scope.resolve(path, write=True)
        await self._apply(context, lambda: _make_folders(real))
        return f"{context.scope.shown(real)} is there."

    async def _apply(self, context: Context, work: Callable[[], list[Change]]) -> str:
        async def apply() -> str:
            async with self._turn:
                return await self._changes.record(context, await in_thread(work))

        # An interrupt between the write and its record would leave a change that cannot be undone.
        task = asyncio.create_task(apply())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task], timeout=5)
            raise


def _entry_path(scope: Scope, path: str) -> Path:
    """The checked path of an entry itself: for a link, not that of its target."""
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


def _require_file(real: Path, path: str) -> None:
    if real.is_dir():
        raise BadArguments(f"{path} is a folder. Use list_files.")
    if not real.exists():
        names = [each.name for each in itertools.islice(real.parent.glob("*"), 2000)]
        close = difflib.get_close_matches(real.name, names, 1)
        hint = f" Did you mean {os.path.join(os.path.dirname(path), close[0])}?" if close else ""
        raise BadArguments(f"{path} does not exist.{hint}")
    if not real.is_file():
        raise BadArguments(f"{path} is a device, a pipe or a socket, not a file.")


def _require_text(start: bytes, path: str) -> None:
    if b"\0" in start:
        raise BadArguments(
            f"{path} is binary, or text in UTF-16 or UTF-32. Only UTF-8 and 8-bit text can be used."
        )


def _writable(real: Path, path: str) -> Entry:
    _require_file(real, path)
    status = real.stat()
    if status.st_size > MAX_FILE_BYTES:
        raise BadArguments(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    if not status.st_mode & 0o222 or not os.access(real, os.W_OK):
        raise ToolError(f"{path} is read-only. Ask the user to make it writable.")
    return Entry(real.read_bytes(), status.st_mode)


def _edited(data: bytes, wanted: list[Edit], path: str) -> bytes:
    _require_text(data[:8000], path)
    text = data.decode(errors="surrogateescape")
    is_utf8 = text == data.decode(errors="replace")
    for number, edit in enumerate(wanted, 1):
        old, new = edit["old_string"], edit["new_string"]
        _encoded(new)
        if not is_utf8 and not (old + new).isascii():
            raise BadArguments(
                f"{path} is not UTF-8, so only ASCII text can be matched or put in. Nothing was written."
            )
        try:
            text = edits.replace(text, old, new, everywhere=edit.get("replace_all", False))
        except BadArguments as error:
            which = f", edit {number} of {len(wanted)}" if len(wanted) > 1 else ""
            raise BadArguments(f"Nothing was written to {path}{which}: {error}") from None
    return text.encode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise BadArguments("The text holds half of a surrogate pair, which no file can store.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadArguments(f"The text is longer than the limit of {MAX_FILE_BYTES:,} bytes.")
    return data
