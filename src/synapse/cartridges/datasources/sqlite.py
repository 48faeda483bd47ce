"""Read-only tools for SQLite files."""

import contextlib
import re
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from synapse.cartridges.datasources import sql
from synapse.cartridges.datasources.sources import DataSource, DataSources
from synapse.cartridges.datasources.sql import DatabaseSchema, Rows, Variables
from synapse.core import Context
from synapse.errors import BadArguments

_STRINGS = r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]"""
_MAX_VALUE_BYTES = 64 * 2**20
#: Pragmas that read whatever their argument is. Any other is allowed only if it is one of `_SETTINGS` with none.
_LOOKUPS = re.compile(r"(table|index)_(x?info|list)|foreign_key_(list|check)|(integrity|quick)_check")
_SETTINGS = re.compile(
    r"page_(count|size)|freelist_count|journal_mode|(user|schema|data)_version|encoding|auto_vacuum"
)


def _authorise(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    """Deny what the read-only mode would allow: opening other files, and changing a setting."""
    pragma = (first or "").lower()
    if action == sqlite3.SQLITE_PRAGMA:
        allowed = _LOOKUPS.fullmatch(pragma) or (_SETTINGS.fullmatch(pragma) and second is None)
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


class SqliteTools:
    """The tools for all SQLite sources. A relative path starts at `folder`."""

    def __init__(self, sources: DataSources, folder: Path) -> None:
        self._sources, self._folder = sources, folder
        self.tools = (self.sqlite_query, self.sqlite_schema)

    def _path(self, source: DataSource) -> Path:
        path = re.sub(r"^(sqlite3?|file):(//)?", "", source.url)
        # SQLAlchemy reads `sqlite:///app.db` as relative, and other tools as absolute.
        guesses = [path[1:], path] if path != source.url and path.startswith("/") else [path]
        files = [self._folder / Path(guess).expanduser() for guess in guesses]
        if found := next((file for file in files if file.is_file()), None):
            return found
        raise source.unreachable(f"{files[-1]} is not a file")

    @contextlib.contextmanager
    def _open(self, source: DataSource) -> Iterator[sqlite3.Connection]:
        deadline = time.monotonic() + source.timeout
        uri = f"{self._path(source).as_uri()}?mode=ro"
        try:
            with contextlib.closing(
                sqlite3.connect(uri, timeout=2, uri=True, isolation_level=None)
            ) as connection:
                connection.execute("PRAGMA query_only = ON")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
                connection.text_factory = lambda data: data.decode(errors="replace")
                connection.set_authorizer(_authorise)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
                yield connection
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name in ("SQLITE_READONLY", "SQLITE_AUTH"):
                raise sql.refusal(str(error)) from None
            if name == "SQLITE_INTERRUPT":
                raise source.timed_out() from None
            if re.match(r"SQLITE_(CANTOPEN|NOTADB|BUSY|CORRUPT|READONLY_|IOERR)", name):
                raise source.unreachable(error) from None
            raise BadArguments(f"SQLite: {error}") from None

    def sqlite_query(
        self,
        context: Context,
        query: str,
        source: str = "",
        variables: Variables | None = None,
        limit: int = 100,
    ) -> Rows:
        """Runs one SELECT or EXPLAIN on a SQLite file, read-only. `variables` fill each unquoted `$name`."""
        sql.check_limit(limit)
        sql.first_keyword(query, also=["pragma"])
        statement = sql.bind(query, variables or {}, _STRINGS, lambda name: f"${name}")
        found = self._sources.get(source)
        with self._open(found) as connection:
            cursor = connection.execute(statement, variables or {})
            names = [column[0] for column in cursor.description or ()]
            return sql.collect(found.name, names, cursor, limit, context.gate.secrets)

    def sqlite_schema(self, table: str = "", source: str = "") -> DatabaseSchema:
        """A SQLite file's tables with their columns; or one `table` with its indexes."""
        found = self._sources.get(source)
        with self._open(found) as connection:

            def texts(statement: str, *values: str) -> list[str]:
                return [text for (text,) in connection.execute(statement, values)]

            def columns(name: str) -> list[str]:
                try:
                    return texts("SELECT trim(name || ' ' || type) FROM pragma_table_info(?)", name)
                except (
                    sqlite3.OperationalError
                ):  # A virtual table whose module is not loaded, or a broken view.
                    return []

            indexes = "SELECT coalesce(sql, name) FROM sqlite_master WHERE type = 'index' AND tbl_name = ?"
            names = texts(
                "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            )
            tables = [
                sql.TableSummary(
                    name=name, rows=None, bytes=None, columns=columns(name), indexes=texts(indexes, name)
                )
                for name in names
            ]
        return sql.schema(found.name, tables, table)
