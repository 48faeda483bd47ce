"""Forget functions, and list and restore their earlier versions. Everything here takes an open connection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from synapse.core import Caller
from synapse.errors import NotFound
from synapse.functions import repository
from synapse.functions.editing import accepts
from synapse.functions.linker import Visibility
from synapse.functions.queries import for_caller
from synapse.functions.templates import make_template
from synapse.functions.types import Version, may_change
from synapse.store.tables.functions import examples, snapshots, versions

MAX_LISTED = 1000


def _changeable(connection: sa.Connection, caller: Caller, *where: sa.ColumnElement[bool]) -> list[Version]:
    query = sa.select(versions).where(*where).order_by(versions.c.id.desc())
    found = (Version.from_json(row._asdict()) for row in connection.execute(query))
    return [for_caller(each, caller) for each in found if may_change(each.owner, each.role, caller)]


def list_versions(connection: sa.Connection, name: str, audience: Visibility) -> list[Version]:
    """Return every version of that name that the caller may change, retired or not, newest first."""
    if found := _changeable(connection, audience.run.caller, versions.c.name == name):
        return found[:MAX_LISTED]
    raise NotFound(f"There has been no function named {name} that you may change.")


def list_forgotten(connection: sa.Connection, audience: Visibility) -> list[Version]:
    """Return the version last in use of each function that has none now, the latest to be forgotten first."""
    in_use = sa.select(versions.c.function_id).where(~versions.c.retired)
    unused = _changeable(connection, audience.run.caller, versions.c.function_id.not_in(in_use))
    last: dict[int, Version] = {}
    for version in _last_retired_first(connection, unused):
        last.setdefault(version.function_id, version)
    return list(last.values())[:MAX_LISTED]


def _last_retired_first(connection: sa.Connection, found: Sequence[Version]) -> list[Version]:
    times = {
        row.version_id: row.retired_at
        for row in connection.execute(sa.select(snapshots.c.version_id, snapshots.c.retired_at))
    }
    return sorted(found, key=lambda version: (times.get(version.id, 0), version.id), reverse=True)


def forget(connection: sa.Connection, named: Sequence[Version], number: int | None) -> Version:
    """Retire one function: the first of those named, or the one that has version `number`."""
    chosen = next((version for version in named if number in (None, version.number)), None)
    if chosen is None:
        raise NotFound(f"{named[0].name} has no version {number} in use.")
    same = [version for version in named if version.function_id == chosen.function_id]
    if chosen.role == "requester":
        same = [version for version in same if (version.owner, version.role) == (chosen.owner, chosen.role)]
    repository.retire(connection, same)
    return chosen


def restore(connection: sa.Connection, name: str, number: int | None, audience: Visibility) -> Version:
    """Put a retired version back in use, for its own owner and role, with the examples that it had.

    By default it is the one retired last. The versions that it replaces are retired, and can be restored in turn.
    """
    repository.lock(connection)
    known = list_versions(connection, name, audience)
    wanted = (
        each
        for each in _last_retired_first(connection, known)
        if (each.retired if number is None else each.number == number)
    )
    if (version := next(wanted, None)) is None:
        raise NotFound(f"{name} has no {'earlier version' if number is None else f'version {number}'}.")
    owner = Caller(version.owner, version.role)
    replaced = [
        each
        for each in known
        if not each.retired
        and each.id != version.id
        and may_change(each.owner, each.role, owner)
        and (each.function_id == version.function_id or _same_holder(each, version))
    ]
    connection.execute(versions.update().where(versions.c.id == version.id).values(retired=False))
    repository.retire(connection, replaced)
    _restore_examples(
        connection, version, owner, reshaped=any(each.parameters != version.parameters for each in replaced)
    )
    repository.touch(connection, [version.function_id])
    return replace(version, retired=False)


def _same_holder(one: Version, other: Version) -> bool:
    return (one.owner, one.role, one.workspace) == (other.owner, other.role, other.workspace)


def _restore_examples(connection: sa.Connection, version: Version, owner: Caller, *, reshaped: bool) -> None:
    """Bring back a version's examples, and keep those learned since if they fit its parameters."""
    query = sa.select(snapshots.c.examples).where(snapshots.c.version_id == version.id)
    kept = {(row["phrase"], row["owner"], row["role"]): row for row in connection.scalar(query) or ()}
    for row in repository.examples_of(connection, [version.function_id]):
        key = (row.phrase, row.owner, row.role)
        if not may_change(row.owner, row.role, owner):
            kept.pop(key, None)
        elif key in kept or not accepts(version, row.arguments):
            repository.remove_example(connection, row)
        elif reshaped:
            template = make_template(row.request, version.parameters, row.arguments)
            repository.rewrite_example(connection, row, template)
    connection.execute(snapshots.delete().where(snapshots.c.version_id == version.id))
    if kept:
        connection.execute(examples.insert(), list(kept.values()))
