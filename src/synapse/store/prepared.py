"""Statements that are compiled once, for a transaction that is repeated thousands of times a second."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa


class PreparedStatement:
    """A statement with a fixed set of parameter names, which `Database.execute_prepared` runs."""

    def __init__(self, statement: Any, names: Collection[str], dialect: sa.Dialect) -> None:
        self.statement: sa.Executable = statement
        compiled = statement.compile(dialect=dialect, column_keys=list(names))
        self.sql: str = compiled.string
        self._binds = [
            (name, compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
            for name in compiled.positiontup or ()
        ]

    def positional(self, parameters: Mapping[str, Any]) -> list[Any]:
        """Return the parameters in the order of `sql`, converted by their columns' types."""
        return [convert(parameters[name]) if convert else parameters[name] for name, convert in self._binds]
