"""`synapse backup`."""

from __future__ import annotations

import asyncio
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from synapse.core import LOCAL
from synapse.errors import RequestError
from synapse.frontends.cli.options import Config, Json, Trust, load_settings, print_json
from synapse.frontends.cli.runs import with_runtime
from synapse.frontends.cli.terminal import note

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime


def backup(
    words: Annotated[
        list[str] | None, Argument(metavar="[restore] [FILE]", help="Unset: synapse-DATE-TIME.db, here.")
    ] = None,
    restore: Annotated[bool, Option("--restore", help="The same as the word `restore`.")] = False,
    force: Annotated[bool, Option("--force", help="Replace the file, or the data in the store.")] = False,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """Write the store to one file, or restore it from one, on SQLite or Postgres."""
    from synapse.store import Database
    from synapse.store import backup as backups

    names = list(words or [])
    if names[:1] == ["restore"]:
        restore, names = True, names[1:]
    if len(names) > 1 or (restore and not names):
        raise RequestError("Use `synapse backup [FILE]` or `synapse backup restore FILE`.")
    given, dated = Path(names[0] if names else "."), time.strftime("synapse-%Y%m%d-%H%M%S.db")
    is_folder = given.is_dir() or names[0].endswith("/")
    file = given / dated if is_folder and not restore else given
    if file.exists() and not restore and not force:
        raise RequestError(f"{file} exists. Name another file, or add --force.")

    async def record(runtime: Runtime, counts: dict[str, int]) -> None:
        details = {"file": str(file.absolute()), "rows": sum(counts.values())}
        await runtime.synapse.audit.record_change(
            LOCAL, runtime.synapse.settings.host, "backup.restore", **details
        )

    async def copy(runtime: Runtime) -> tuple[dict[str, int], str]:
        settings, db = runtime.synapse.settings, runtime.synapse.db
        if not restore:
            return await backups.back_up(settings, db, file), db.name
        if live := await runtime.workers.live():
            hosts = ", ".join(sorted({worker.host for worker in live}))
            raise RequestError(f"Stop the servers and workers first. Some are running on {hosts}.")
        counts = await backups.restore(settings, db, file, force=force)
        await record(runtime, counts)
        return counts, db.name

    aside = None
    if restore and backups.is_damaged(db := Database(settings := load_settings(config, trust))):
        if not force:
            raise RequestError(f"{db.name} is damaged. Add --force to replace it; the file is kept aside.")
        counts, aside = asyncio.run(backups.replace_damaged(settings, Path(store := db.name), file))
        note(f"The damaged store is kept as {aside}.")
        with_runtime(config, trust, lambda runtime: record(runtime, counts))
    else:
        counts, store = with_runtime(config, trust, copy)
    if as_json:
        print_json({"file": file, "store": store, "rows": counts, "damaged": aside})
    else:
        way = f"Restored {file} to {store}" if restore else f"Backed up {store} to {file}"
        print(f"{way}: {sum(counts.values()):,} rows.")
