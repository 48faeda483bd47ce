"""Remembers which version of each file a conversation has seen, so that it cannot overwrite a newer one."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import sqlalchemy as sa

from synapse.cartridges.coding import atomic_io
from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES
from synapse.cartridges.coding.changes import Change
from synapse.core import Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, StoreError
from synapse.store import Database
from synapse.store.tables.coding import file_reads

_KEPT_SECONDS = 90 * 86400


class _Versions(dict[Path, str]):
    """The versions that this run has seen, which hold even if the store cannot be written."""


class ReadLog:
    """A version is a file's digest. A missing file's is empty."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def note(self, context: Context, versions: Mapping[Path, str]) -> None:
        """Record that the conversation has seen these versions."""
        known, row = context.state[_Versions], file_reads.c
        if not (new := {path: version for path, version in versions.items() if known.get(path) != version}):
            return
        first, now = not known, time.time()
        known.update(new)
        insert = self._db.insert(file_reads)
        upsert = insert.on_conflict_do_update(
            index_elements=[row.session_id, row.path], set_={"version": insert.excluded.version, "at": now}
        )
        owner = {"session_id": context.run.session_id, "at": now}

        def write(connection: sa.Connection) -> None:
            connection.execute(upsert, [{**owner, "path": os.fsencode(p), "version": new[p]} for p in new])
            if first:
                connection.execute(file_reads.delete().where(row.at < now - _KEPT_SECONDS))

        with contextlib.suppress(StoreError):  # A read must work with the store's disk full.
            await self._db.write(write)

    async def follow(
        self, context: Context, changes: Iterable[Change], written: Collection[Path] = ()
    ) -> None:
        """Count the conversation's own changes as seen, where it had seen the version that they started from.

        The model wrote the whole of each file in `written`, so it knows those in any case.
        """
        seen = await self._seen(context)
        updated: dict[Path, str] = {}
        for change in changes:
            before, after = (e.digest if e and e.is_file else "" for e in (change.before, change.after))
            if change.after and change.after.size > MAX_FILE_BYTES:
                continue
            if change.kind == "move":
                for path in [path for path in seen if path.is_relative_to(change.path)]:
                    updated |= {change.destination / path.relative_to(change.path): seen[path], path: ""}
            elif change.path in written or (change.certain and seen.get(change.path) == before):
                seen[change.path] = updated[change.path] = after
        await self.note(context, updated)

    async def require_current(self, context: Context, paths: Collection[Path]) -> None:
        """Raise `BadArguments` if a file has changed since the conversation last saw it."""
        seen = await self._seen(context) if paths else {}
        for path in paths:
            if path in seen and await in_thread(version_of, path) not in ("", seen[path]):
                raise BadArguments(
                    f"{context.scope.shown(path)} has changed since you last read it. "
                    "Nothing was written. Read it again, and keep what the user changed."
                )

    async def _seen(self, context: Context) -> dict[Path, str]:
        query = sa.select(file_reads).where(file_reads.c.session_id == context.run.session_id)
        stored = {Path(os.fsdecode(row.path)): row.version for row in await self._db.rows(query)}
        return stored | context.state[_Versions]


def version_of(path: Path) -> str:
    """Return a file's version; that of a large file is its size and time. It blocks."""
    if not path.is_file():
        return ""
    status = path.stat()
    large = status.st_size > MAX_FILE_BYTES
    return f"{status.st_size}:{status.st_mtime_ns}" if large else atomic_io.digest_of(path)
