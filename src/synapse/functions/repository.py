"""Reads and writes stored functions. Everything here takes an open connection, and runs off the event loop."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller
from synapse.functions.templates import RequestTemplate
from synapse.functions.tokenizer import phrase_key
from synapse.functions.types import Example, Hints, Version
from synapse.store.tables.functions import (
    examples,
    functions,
    misses,
    models,
    profiles,
    rejections,
    snapshots,
    vectors,
    versions,
)

_MOST_MISSES = 1000
_MOST_TEMPLATES = 500
_MOST_REJECTIONS = 50
_POSTGRES_LOCK = 0x53594F

_CURRENT = sa.select(versions).where(~versions.c.retired).order_by(versions.c.id.desc())
_OF_FUNCTIONS = _CURRENT.where(versions.c.function_id.in_(sa.bindparam("ids", expanding=True)))
_RECORD = ("successes", "failures", "total_ms", "last_run_at", "last_error")
_RECORDS = sa.select(*versions.c["id", *_RECORD]).where(
    versions.c.id.in_(sa.bindparam("ids", expanding=True))
)
_BY_ENDS = (
    sa.select(examples)
    .where(examples.c.head.in_(sa.bindparam("heads", expanding=True)))
    .where(examples.c.tail.in_(sa.bindparam("tails", expanding=True)))
    .order_by(examples.c.id.desc())
    .limit(_MOST_TEMPLATES)
)
_BY_PHRASE = sa.select(examples).where(examples.c.phrase == sa.bindparam("phrase"))
_ANY = sa.select(versions.c.id).where(~versions.c.retired).limit(1)
_LAST_REVISION = sa.select(sa.func.max(functions.c.revision))
_TOUCH = (
    functions.update()
    .where(functions.c.id.in_(sa.bindparam("ids", expanding=True)))
    .values(revision=sa.bindparam("next"))
)
_REJECTIONS = sa.select(rejections).where(rejections.c.phrase == sa.bindparam("phrase"))


def _versions(rows: Iterable[Any]) -> list[Version]:
    return [Version.from_json(row._mapping) for row in rows]


def current_versions(connection: sa.Connection, **equal: Any) -> list[Version]:
    """Return the versions that are not retired, newest first. Keywords filter by column."""
    return _versions(connection.execute(_CURRENT.where(*(versions.c[k] == v for k, v in equal.items()))))


def newest_versions(connection: sa.Connection, limit: int, *where: sa.ColumnElement[bool]) -> list[Version]:
    """Return up to `limit` versions that are not retired, newest first."""
    return _versions(connection.execute(_CURRENT.where(*where).limit(limit)))


def versions_of(connection: sa.Connection, function_ids: Iterable[int]) -> list[Version]:
    """Return the current versions of some functions, newest first."""
    return _versions(connection.execute(_OF_FUNCTIONS, {"ids": list(function_ids)}))


def with_records(connection: sa.Connection, known: list[Version]) -> list[Version]:
    """Return the same versions with up-to-date counts of runs."""
    rows = connection.execute(_RECORDS, {"ids": [version.id for version in known]}).all()
    records = {row[0]: dict(zip(_RECORD, row[1:], strict=True)) for row in rows}
    return [Version(**{**vars(version), **records[version.id]}) for version in known]


def version_by_id(connection: sa.Connection, version_id: int) -> Version | None:
    """Return a version, retired or not."""
    return next(
        iter(_versions(connection.execute(sa.select(versions).where(versions.c.id == version_id)))), None
    )


def examples_by_ends(connection: sa.Connection, heads: list[int], tails: list[int]) -> list[Any]:
    """Return the examples whose templates begin and end as a request does, oldest first."""
    return list(connection.execute(_BY_ENDS, {"heads": heads, "tails": tails}))[::-1]


def examples_by_phrase(connection: sa.Connection, phrase: int) -> list[Any]:
    """Return the examples that match a request word for word."""
    return list(connection.execute(_BY_PHRASE, {"phrase": phrase}))


def has_functions(connection: sa.Connection) -> bool:
    return connection.scalar(_ANY) is not None


def lock(connection: sa.Connection) -> None:
    """Serialise changes to functions until the transaction ends. SQLite already has only one writer."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))


def touch(connection: sa.Connection, function_ids: Iterable[int]) -> None:
    """Raise some functions' revisions, so that every process sees that they have changed."""
    lock(connection)
    revision = (connection.scalar(_LAST_REVISION) or 0) + 1
    connection.execute(_TOUCH, {"ids": list(function_ids), "next": revision})


def examples_of(connection: sa.Connection, function_ids: Iterable[int]) -> list[Any]:
    """Return the examples of some functions, oldest first."""
    query = sa.select(examples).where(examples.c.function_id.in_(list(function_ids))).order_by(examples.c.id)
    return list(connection.execute(query))


def rejections_of(connection: sa.Connection, phrase: int) -> list[Any]:
    """Return the answers to a phrase that callers have marked wrong."""
    return list(connection.execute(_REJECTIONS, {"phrase": phrase}))


def rejections_of_version(connection: sa.Connection, version_id: int) -> list[Any]:
    """Return the newest of a version's answers that callers have marked wrong."""
    query = sa.select(rejections).where(rejections.c.version_id == version_id)
    return list(connection.execute(query.order_by(rejections.c.id.desc()).limit(_MOST_REJECTIONS)))


def add_version(connection: sa.Connection, version: Version, cartridge: str | None = None) -> Version:
    """Stores a version. With no `function_id`, it starts a new function."""
    lock(connection)
    now = time.time()
    function_id = version.function_id or _insert(
        connection, functions, {"name": version.name, "cartridge": cartridge, "created_at": now}
    )
    last = connection.scalar(sa.select(sa.func.max(versions.c.number)).where(versions.c.name == version.name))
    version = replace(version, function_id=function_id, number=(last or 0) + 1, created_at=now)
    row = {column: value for column, value in version.to_json().items() if column != "id"}
    touch(connection, [function_id])
    return replace(version, id=_insert(connection, versions, row))


def set_hints(connection: sa.Connection, version: Version, hints: Hints) -> Version:
    """Replace a stored version's hints. They are not part of its code, so it keeps its number and record."""
    if hints != version.hints:
        touch(connection, [version.function_id])
        connection.execute(versions.update().where(versions.c.id == version.id).values(hints=vars(hints)))
    return replace(version, hints=hints)


def update_version(connection: sa.Connection, version: Version, **columns: Any) -> Version:
    """Change what is known of a stored version, apart from its code."""
    touch(connection, [version.function_id])
    connection.execute(versions.update().where(versions.c.id == version.id).values(**columns))
    return replace(version, **columns)


def add_example(
    connection: sa.Connection,
    function_id: int,
    example: Example,
    template: RequestTemplate,
    owner: str,
    role: str,
    run_id: str | None = None,
) -> int:
    """Stores an example in place of the same owner's earlier one of that phrase and function."""
    row = example_row(function_id, example, template, owner, role)
    touch(connection, [function_id])
    connection.execute(misses.delete().where(misses.c.phrase == row["phrase"], misses.c.owner == owner))
    same = (examples.c[name] == row[name] for name in ("phrase", "function_id", "owner", "role"))
    connection.execute(examples.delete().where(*same))
    return _insert(connection, examples, {**row, "run_id": run_id})


def example_row(
    function_id: int, example: Example, template: RequestTemplate, owner: str, role: str
) -> dict[str, Any]:
    """Build an example's table row."""
    head, tail = template.ends
    row = {"function_id": function_id, "phrase": phrase_key(example.request), "owner": owner, "role": role}
    return {
        **row,
        **vars(example),
        "template": template.to_json(),
        "head": head,
        "tail": tail,
        "created_at": time.time(),
    }


def rewrite_example(
    connection: sa.Connection, row: Any, template: RequestTemplate | None = None, **changes: Any
) -> None:
    """Replace an example with a changed copy. It gets a new id, because caches assume that rows never change."""
    remove_example(connection, row)
    if template:
        changes |= dict(zip(("head", "tail"), template.ends, strict=True), template=template.to_json())
    _insert(connection, examples, {k: v for k, v in {**row._mapping, **changes}.items() if k != "id"})


def remove_example(connection: sa.Connection, row: Any) -> None:
    touch(connection, [row.function_id])
    connection.execute(examples.delete().where(examples.c.id == row.id))


def add_miss(
    connection: sa.Connection,
    request: str,
    caller: Caller,
    workspace: str,
    record: dict[str, Any] | None = None,
) -> None:
    """Store a request that no function answers, as a negative example for the classifier."""
    row = {"phrase": phrase_key(request), "request": request[:2000], "owner": caller.id, "role": caller.role}
    newest = _insert(connection, misses, {**row, "workspace": workspace, "record": record})
    old = misses.c.id <= newest - _MOST_MISSES
    connection.execute(vectors.delete().where(vectors.c.phrase.in_(sa.select(misses.c.phrase).where(old))))
    connection.execute(misses.delete().where(old))


def retire(connection: sa.Connection, retired: Iterable[Version]) -> None:
    """Takes versions out of use, with the examples of any function that then has none."""
    retired, now = list(retired), time.time()
    touch(connection, {version.function_id for version in retired})
    connection.execute(
        versions.update().where(versions.c.id.in_([v.id for v in retired])).values(retired=True)
    )
    for version in retired:
        rows = examples_of(connection, [version.function_id])
        kept = [{name: value for name, value in row._mapping.items() if name != "id"} for row in rows]
        connection.execute(snapshots.delete().where(snapshots.c.version_id == version.id))
        connection.execute(
            snapshots.insert(), {"version_id": version.id, "examples": kept, "retired_at": now}
        )
    function_ids = {version.function_id for version in retired}
    function_ids -= {version.function_id for version in versions_of(connection, function_ids)}
    theirs = examples.c.function_id.in_(function_ids)
    connection.execute(
        vectors.delete().where(vectors.c.phrase.in_(sa.select(examples.c.phrase).where(theirs)))
    )
    connection.execute(examples.delete().where(theirs))
    connection.execute(profiles.delete().where(profiles.c.function_id.in_(function_ids)))
    for function_id in function_ids:
        connection.execute(models.delete().where(models.c.name.startswith(f"tagger {function_id} ")))


def _insert(connection: sa.Connection, table: sa.Table, row: dict[str, Any]) -> int:
    return int(connection.execute(table.insert().returning(table.c.id), row).scalar_one())
