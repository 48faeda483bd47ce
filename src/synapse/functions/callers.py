"""Finds the functions that call a function."""

from __future__ import annotations

from dataclasses import dataclass

import sqlalchemy as sa

from synapse.functions import queries, repository
from synapse.functions.linker import Visibility
from synapse.functions.types import may_change


@dataclass(frozen=True)
class CallingFunction:
    """A function that calls another. It is `outdated` if the version that it calls has been replaced."""

    name: str
    calls_version: int
    outdated: bool
    may_change: bool


def callers_of(connection: sa.Connection, name: str, visibility: Visibility) -> list[CallingFunction]:
    """List the functions in use that call `name` directly, of those that the caller may see."""
    callee, found = queries.named(connection, name, visibility)[0], []
    for version in queries.newest(connection, visibility):
        called = repository.version_by_id(connection, version.pins[name]) if name in version.pins else None
        if called and called.function_id == callee.function_id:
            changeable = may_change(version.owner, version.role, visibility.run.caller)
            found.append(CallingFunction(version.name, called.number, called.id != callee.id, changeable))
    return found
