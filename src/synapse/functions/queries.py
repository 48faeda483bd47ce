"""Reads stored functions as a given caller may see them. Everything here takes an open connection."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller
from synapse.core.callers import rank
from synapse.errors import NotFound
from synapse.functions import repository
from synapse.functions.file_format import write_function
from synapse.functions.linker import Visibility
from synapse.functions.types import SHIPPED, Example, Function, Hints, Use, Version, may_change
from synapse.store.tables.functions import executions, versions
from synapse.store.tables.runs import runs

HIDDEN_ERROR = "It failed on an earlier request. An admin can see the error."

_MOST_USES = 20


def for_caller(version: Version, caller: Caller) -> Version:
    """Return a version without what may quote other callers' requests: its last error, and its hints."""
    if caller.has("admin"):
        return version
    changeable = may_change(version.owner, version.role, caller)
    # Only a requester's own version runs for one caller alone.
    if version.last_error and not (changeable and version.role == "requester"):
        version = replace(version, last_error=HIDDEN_ERROR)
    return version if changeable or version.ready_made else replace(version, hints=Hints())


def author_of(version: Version, editor: Caller) -> Caller:
    """Return the author of an edit. A lower role's version stays its owner's, so editing never publishes it."""
    return Caller(version.owner, version.role) if rank(version.role) < rank(editor.role) else editor


def newest(connection: sa.Connection, audience: Visibility) -> list[Version]:
    """Return the version that each name refers to, sorted by name."""
    found = {v.name: v for v in reversed(_shown(repository.current_versions(connection), audience))}
    return sorted(found.values(), key=lambda version: version.name)


def named(connection: sa.Connection, name: str, audience: Visibility) -> list[Version]:
    """Return the versions of that name. Another workspace's count only if this one has none."""
    found = _shown(repository.current_versions(connection, name=name), audience)
    if not found:
        raise NotFound(f"There is no function named {name}. See `synapse functions list`.")
    return [version for version in found if version.workspace in (None, audience.workspace)] or found


def _shown(found: Iterable[Version], audience: Visibility) -> list[Version]:
    """Return the versions that the caller may run, then those that they may only change; newest first in each."""
    caller = audience.run.caller
    shown = [
        for_caller(version, caller)
        for version in found
        if may_change(version.owner, version.role, caller) or audience.may_use(version)
    ]
    return sorted(shown, key=lambda version: not audience.may_use(version))


def describe(connection: sa.Connection, name: str, audience: Visibility) -> Function:
    """Return a function with its examples and latest executions."""
    found, caller = named(connection, name, audience), audience.run.caller
    function_ids = {version.function_id for version in found}
    rows = [row for row in repository.examples_of(connection, function_ids) if _readable(row, caller)]
    latest = (
        sa.select(versions.c.number, *executions.c["run_id", "at", "how", "arguments", "status", "error"])
        .add_columns(executions.c.elapsed_ms)
        .join(versions, versions.c.id == executions.c.version_id)
        .where(versions.c.function_id.in_(function_ids))
        .order_by(executions.c.at.desc())
        .limit(_MOST_USES)
    )
    if not caller.has("admin"):
        latest = latest.join(runs, runs.c.id == executions.c.run_id).where(runs.c.caller == caller.id)
    uses = [Use(*row) for row in connection.execute(latest)]
    return Function(name, found, [Example(row.request, row.arguments) for row in rows], uses)


def _readable(example: Any, caller: Caller) -> bool:
    """Return whether the caller may read an example. It quotes a request, so a lower role may not."""
    own = example.owner == caller.id or example.owner.startswith(SHIPPED)
    return own or may_change(example.owner, example.role, caller)


def in_file(example: Any, caller: Caller) -> bool:
    """Return whether an example goes in the caller's file.

    Other requesters' examples do not, because saving the file would make them the caller's and share them.
    """
    return _readable(example, caller) and (example.role != "requester" or example.owner == caller.id)


def file_of(connection: sa.Connection, version: Version, caller: Caller) -> str:
    """Return a version and its examples as the text of a `.py` file."""
    rows = [row for row in repository.examples_of(connection, [version.function_id]) if in_file(row, caller)]
    return write_function(version.code, [Example(row.request, row.arguments) for row in rows], version.hints)


def revision_of(connection: sa.Connection, version: Version, caller: Caller) -> str:
    """Return a tag that changes whenever the file that the caller would edit does."""
    text = file_of(connection, version, author_of(version, caller))
    return hashlib.sha256(f"{version.id}\n{text}".encode(errors="replace")).hexdigest()[:12]


def source_of(connection: sa.Connection, version: Version, caller: Caller) -> str:
    """Return the file to edit. Its last line names its revision, by which a stale save is recognised."""
    text = file_of(connection, version, author_of(version, caller))
    return f"{text}\n# revision: {revision_of(connection, version, caller)}\n"


def export(connection: sa.Connection, names: Sequence[str], audience: Visibility) -> dict[str, str]:
    """Return the files of some functions and of those that they call. By default, all learned ones here."""
    wanted = [named(connection, name, audience)[0] for name in names] or [
        version
        for version in newest(connection, audience)
        if audience.may_use(version) and not version.ready_made
    ]
    files: dict[str, str] = {}
    for version in wanted:
        if f"{version.name}.py" not in files:
            files[f"{version.name}.py"] = file_of(connection, version, audience.run.caller)
            callees = (repository.version_by_id(connection, pin) for pin in version.pins.values())
            wanted += _shown((callee for callee in callees if callee and not callee.ready_made), audience)
    return files
