"""The `remove_title` tool. Its approval names the files, and no others are deleted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.cartridges.media import request_store
from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.fulfilment import Fulfilment
from synapse.cartridges.media.parts import MediaFile, Record, format_size
from synapse.cartridges.media.request_store import UNSENT
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.sonarr import chosen_seasons
from synapse.cartridges.media.titles import Kind, label
from synapse.core import Assessment, Context
from synapse.errors import BadArguments
from synapse.store import Database

_MAX_NAMED_FILES = 50


@dataclass(frozen=True)
class _Target:
    arr: Arr
    stored: Record
    name: str
    seasons: list[int]
    files: list[MediaFile]

    @property
    def size(self) -> str:
        count = len(self.files)
        return f"{count} file{'s' * (count != 1)}, {format_size(sum(file.size for file in self.files))}"

    @property
    def fingerprint(self) -> list[int]:
        return [self.stored[self.arr.id_key], *sorted(file.id for file in self.files)]


class _Shown(dict[str, list[int]]):
    """The fingerprint of what each call's approval named, by the call's key."""


class Removal:
    def __init__(self, services: MediaServices, db: Database, fulfilment: Fulfilment) -> None:
        self._services = services
        self._db = db
        self._fulfilment = fulfilment

    async def _find(
        self,
        title: str,
        seasons: list[int] | None,
        kind: Kind | None,
        year: int | None,
        id: int | None,
        instance: str | None,
    ) -> _Target:
        arr, found, stored = await self._services.in_library(
            title, kind or ("series" if seasons else None), year, id, instance
        )
        if seasons and arr.kind == "movie":
            raise BadArguments(f"{found['title']} is a film, and has no seasons.")
        numbers = chosen_seasons(found, seasons) if seasons else []
        name = label(found["title"], found["year"], numbers, arr.instance)
        return _Target(arr, stored, name, numbers, await arr.files(stored, numbers))

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        target = await self._find(
            **{name: value for name, value in arguments.items() if name != "delete_files"}
        )

        async def fingerprint() -> list[int]:
            return target.fingerprint

        # A step, so that a run which resumes after its approval still knows what was shown.
        context.state[_Shown][context.key] = await context.step("files", fingerprint)
        if not arguments["delete_files"]:
            reason = f"It unmonitors {target.name} in {target.arr.name}, and keeps {target.size}."
        elif target.seasons:
            reason = f"It unmonitors {target.name} in {target.arr.name}, and deletes {target.size}."
        else:
            reason = (
                f"It removes {target.name} from {target.arr.name}, and deletes the folder "
                f"{target.stored.get('path')} with {target.size}, and anything else in it."
            )
        lines = [f"- {file}" for file in target.files[:_MAX_NAMED_FILES]]
        if rest := target.files[_MAX_NAMED_FILES:]:
            lines.append(f"- and {len(rest)} more ({format_size(sum(file.size for file in rest))})")
        return Assessment("destructive", reason="\n".join([reason, *lines]))

    async def remove_title(
        self,
        context: Context,
        title: str,
        delete_files: bool = False,
        seasons: list[int] | None = None,
        kind: Kind | None = None,
        year: int | None = None,
        id: int | None = None,
        instance: str | None = None,
    ) -> str:
        """Unmonitor a film, a series or some seasons. With `delete_files`, delete them from disk too."""
        target = await self._find(title, seasons, kind, year, id, instance)
        arr, stored = target.arr, target.stored
        if delete_files and context.state[_Shown].get(context.key) != target.fingerprint:
            raise BadArguments(
                f"The files of {target.name} have changed since the approval was asked for. "
                "Nothing was removed. Ask again to see the new list."
            )
        await self._db.write(lambda connection: self._cancel_unsent(connection, context, target))
        if delete_files and not target.seasons:
            await arr.delete_title(stored)
            return f"Removed {target.name} from {arr.name}, and deleted {target.size}."
        await arr.unmonitor(stored, target.seasons)
        for file in target.files if delete_files else []:
            await arr.delete_file(file)
        return f"Unmonitored {target.name} in {arr.name}, and {'deleted' if delete_files else 'kept'} {target.size}."

    def _cancel_unsent(self, connection: sa.Connection, context: Context, target: _Target) -> None:
        """Cancel the approved requests that would otherwise add the title again."""
        request_store.lock(connection)
        arr = target.arr
        same_title = request_store.of_title(arr.kind, target.stored[arr.id_key], arr.instance)
        for request in request_store.find(connection, same_title, UNSENT):
            if not target.seasons or request.numbers <= set(target.seasons):
                self._fulfilment.decide(connection, request, "cancelled", context.caller.id)
