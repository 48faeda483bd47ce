"""Read-only tools for MySQL and MariaDB."""

import contextlib
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from synapse.cartridges.datasources import sql
from synapse.cartridges.datasources.sources import DataSource, DataSources
from synapse.cartridges.datasources.sql import Activity, DatabaseSchema, Rows, SlowQueries, Variables
from synapse.core import Context
from synapse.errors import BadArguments, Unavailable

_STRINGS = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|#[^\n]*"""
#: What a read-only transaction allows, although it writes a file, takes a lock, or lifts the time limit.
_EFFECTS = re.compile(
    r"(?<![a-z_])(?:outfile|dumpfile|load_file|get_lock|(?:group_replication|asynchronous_connection|keyring"
    r"|version_tokens|service_get|audit_log|spider|mysql_firewall)_\w+(?=`?\s*[(/#-]))\b"
    r"|/\*M?[!+]|(?<![a-z_])for\s+(?:update|share)\b|\bshare\s+mode\b",
    re.IGNORECASE,
)
_CREDENTIALS = re.compile(
    r"\b(?:authentication_string|global_priv|slave_master_info|mysql\W+(?:user|servers)|show\s+(?:grants|create\s+user))\b",
    re.IGNORECASE,
)
_READ_ONLY, _LOCKED, _TIMED_OUT, _CLIENT_ERRORS = 1792, 1205, (1969, 3024), range(2000, 3000)
_OWN_SCHEMAS = "('mysql', 'information_schema', 'performance_schema', 'sys')"
_VISIBLE = f"table_schema = coalesce(database(), table_schema) AND table_schema NOT IN {_OWN_SCHEMAS}"

_SESSIONS = """
SELECT p.id, p.user, coalesce(p.db, ''), p.command, p.time, timestampdiff(SECOND, t.trx_started, now()),
  coalesce(p.state, ''), coalesce(p.info, '')
FROM information_schema.processlist p LEFT JOIN information_schema.innodb_trx t ON t.trx_mysql_thread_id = p.id
WHERE p.id <> connection_id() AND p.command <> 'Daemon'
"""
_ROW_LOCK_WAITS = "SELECT waiting_pid, blocking_pid FROM sys.innodb_lock_waits"
_MARIADB_ROW_LOCK_WAITS = """
SELECT r.trx_mysql_thread_id, b.trx_mysql_thread_id FROM information_schema.innodb_lock_waits w
JOIN information_schema.innodb_trx r ON r.trx_id = w.requesting_trx_id
JOIN information_schema.innodb_trx b ON b.trx_id = w.blocking_trx_id
"""
_TABLE_LOCK_WAITS = (
    "SELECT waiting_pid, blocking_pid FROM sys.schema_table_lock_waits WHERE waiting_pid <> blocking_pid"
)
_STORED_FUNCTIONS = """
SELECT routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys'
"""
_SLOWEST = """
SELECT digest_text, count_star, avg_timer_wait / 1e9, sum_timer_wait / 1e9
FROM performance_schema.events_statements_summary_by_digest ORDER BY sum_timer_wait DESC LIMIT %s
"""


def _options(source: DataSource) -> dict[str, Any]:
    """Convert a URL to PyMySQL's arguments."""
    malformed = source.malformed("mysql://user:password@host:3306/database")
    try:
        url = urlsplit(source.url)
        port = url.port or 3306
    except ValueError:
        raise malformed from None
    if not url.scheme.startswith(("mysql", "mariadb")) or "@" in url.path + url.fragment:
        raise malformed
    given = {key.replace("-", "_").lower(): value for key, value in parse_qsl(url.query)}
    options: dict[str, Any] = {
        key: given.pop(key) for key in ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key") if key in given
    }
    mode = given.pop("ssl_mode", "").upper()
    if given.keys() - {"charset"} or mode not in (
        "",
        "DISABLED",
        "PREFERRED",
        "REQUIRED",
        "VERIFY_CA",
        "VERIFY_IDENTITY",
    ):
        raise Unavailable(
            f"{source.variable} takes only unix_socket, ssl_mode, ssl_ca, ssl_cert and ssl_key as options."
        )
    if mode.startswith("VERIFY") or "ssl_ca" in options:
        options |= {"ssl_verify_cert": True, "ssl_verify_identity": mode != "VERIFY_CA"}
    elif mode in ("REQUIRED", "DISABLED"):
        options |= {"ssl": {"check_hostname": False}} if mode == "REQUIRED" else {"ssl_disabled": True}
    credentials = {"user": unquote(url.username or ""), "password": unquote(url.password or "").encode()}
    return {
        "host": url.hostname,
        "port": port,
        "database": unquote(url.path[1:]) or None,
        **credentials,
        **options,
    }


@contextlib.contextmanager
def _transaction(source: DataSource) -> Iterator[Any]:
    """Open a cursor in a read-only transaction, which is never committed. The connection takes one statement."""
    import pymysql

    try:
        connection = pymysql.connect(**_options(source), connect_timeout=10, read_timeout=source.timeout + 5)
    except (pymysql.Error, OSError) as error:
        raise source.unreachable(error.args[-1]) from None
    try:
        cursor = connection.cursor()
        limit = f"max_statement_time = {source.timeout}"
        if not _is_mariadb(cursor):
            limit = f"max_execution_time = {math.ceil(source.timeout * 1000)}"
        # An empty sql_mode fixes how strings are quoted, which `sql.bind` relies on.
        cursor.execute(
            f"SET SESSION {limit}, lock_wait_timeout = 2, innodb_lock_wait_timeout = 2, sql_mode = ''"
        )
        cursor.execute("SET SESSION TRANSACTION READ ONLY")
        yield cursor
    except pymysql.Error as error:
        code, said = error.args[0], error.args[-1]
        if code == _READ_ONLY:
            raise sql.refusal(said.rstrip(".")) from None
        if code == _LOCKED:
            raise Unavailable("Another session has locked that table. mysql_activity shows which.") from None
        if code in _TIMED_OUT:
            raise source.timed_out() from None
        raise source.unreachable(said) if code in _CLIENT_ERRORS else BadArguments(f"MySQL: {said}") from None
    finally:
        with contextlib.suppress(pymysql.Error):
            connection.close()


def _is_mariadb(cursor: Any) -> bool:
    return "MariaDB" in cursor.connection.get_server_info()


def _all(cursor: Any, statement: str, *values: Any) -> list[Any]:
    cursor.execute(statement, values or None)
    return list(cursor.fetchall())


def _if_permitted(cursor: Any, statement: str) -> list[Any] | None:
    """Return a statement's rows, or None if the server lacks its tables or the user may not read them."""
    import pymysql

    try:
        return _all(cursor, statement)
    except pymysql.Error as error:
        if error.args[0] in _CLIENT_ERRORS:
            raise
        return None


def _check(cursor: Any, query: str) -> None:
    """Refuse a query that could have an effect which its transaction does not prevent."""
    if found := _EFFECTS.search(query):
        raise sql.refusal(f"{found[0]} is not allowed")
    if found := _CREDENTIALS.search(query):
        raise sql.refusal(f"{found[0]} holds passwords, and is not shown")
    functions = [
        *_all(cursor, _STORED_FUNCTIONS),
        *(_if_permitted(cursor, "SELECT name FROM mysql.func") or ()),
    ]
    if name := sql.called(query, (name for (name,) in functions)):
        raise sql.refusal(f"{name}() is a stored or loadable function, which may have effects")


class MysqlTools:
    """The tools for all MySQL and MariaDB sources."""

    def __init__(self, sources: DataSources) -> None:
        self._sources = sources
        self.tools = (self.mysql_query, self.mysql_schema, self.mysql_activity, self.mysql_slow_queries)

    def mysql_query(
        self,
        context: Context,
        query: str,
        source: str = "",
        variables: Variables | None = None,
        limit: int = 100,
    ) -> Rows:
        """Runs one SELECT, SHOW or EXPLAIN on MySQL, read-only. `variables` fill each unquoted `$name`."""
        from pymysql.cursors import SSCursor

        sql.check_limit(limit)
        sql.first_keyword(query)
        found = self._sources.get(source)
        with _transaction(found) as cursor:
            _check(cursor, query)
            statement = sql.bind(
                query, variables or {}, _STRINGS, lambda name: _literal((variables or {})[name])
            )
            cursor.execute(f"SET SESSION sql_select_limit = {limit + 1}")
            started, streamed = time.monotonic(), cursor.connection.cursor(SSCursor)
            streamed.execute(statement)
            names = [column[0] for column in streamed.description or ()]
            rows = sql.collect(found.name, names, streamed, limit, context.gate.secrets)
            if rows["truncated"]:
                # The driver would otherwise read the remaining rows before it closed.
                cursor.connection._result.unbuffered_active = False
            # A SLEEP or BENCHMARK that is stopped gives a value and no error.
            if time.monotonic() - started >= found.timeout:
                raise found.timed_out()
        return rows

    def mysql_schema(self, table: str = "", source: str = "") -> DatabaseSchema:
        """MySQL's tables, largest first, with columns and estimated rows; or one `table` with its indexes."""
        found, name = self._sources.get(source), "concat(table_schema, '.', table_name)"
        with _transaction(found) as cursor:

            def by_table(what: str, view: str, rest: str) -> dict[str, list[str]]:
                grouped = defaultdict(list)
                for key, text in _all(
                    cursor, f"SELECT {name}, {what} FROM information_schema.{view} WHERE {_VISIBLE} {rest}"
                ):
                    grouped[key].append(text)
                return grouped

            columns = by_table(
                "concat(column_name, ' ', column_type)", "columns", "ORDER BY ordinal_position"
            )
            index = (
                "concat(index_name, ' (', coalesce(group_concat(column_name ORDER BY seq_in_index), ''), ')')"
            )
            indexes = by_table(index, "statistics", "GROUP BY 1, index_name") if table else defaultdict(list)
            figures = "table_rows, data_length + index_length"
            sizes = f"SELECT {name}, {figures} FROM information_schema.tables WHERE {_VISIBLE}"
            tables = [
                sql.TableSummary(name=key, rows=rows, bytes=size, columns=columns[key], indexes=indexes[key])
                for key, rows, size in _all(cursor, sizes)
            ]
        return sql.schema(found.name, tables, table)

    def mysql_activity(self, context: Context, source: str = "") -> Activity:
        """The whole server's connections, running and blocked queries, and the `blockers` that hold the locks."""
        found, notes = self._sources.get(source), []
        with _transaction(found) as cursor:
            rows = _all(cursor, _SESSIONS)
            waits = _if_permitted(cursor, _MARIADB_ROW_LOCK_WAITS if _is_mariadb(cursor) else _ROW_LOCK_WAITS)
            table_waits = _if_permitted(cursor, _TABLE_LOCK_WAITS) or []
            [(most,)] = _all(cursor, "SELECT @@max_connections")
        if waits is None:
            notes.append("Row locks cannot be seen. Grant this user SELECT on sys and performance_schema.")
        sessions = [_session(row, [*(waits or ()), *table_waits]) for row in rows]
        result = sql.activity(found.name, sessions, most, notes, context.gate.secrets)
        if unexplained := sum(
            each["waiting_for"].endswith(" lock") and not each["blocked_by"] for each in sessions
        ):
            result["blocked"] += unexplained
            notes.append("Some sessions wait for a table's lock, and the server does not say who holds it.")
        return result

    def mysql_slow_queries(self, context: Context, source: str = "", limit: int = 10) -> SlowQueries:
        """The statements that have taken most time in all, from performance_schema."""
        sql.check_limit(limit, 100)
        found = self._sources.get(source)
        with _transaction(found) as cursor:
            if _all(cursor, "SELECT @@performance_schema") == [(0,)]:
                raise BadArguments(
                    f"{found.name} keeps no history of statements: performance_schema is off. "
                    "mysql_activity shows what is running now."
                )
            return sql.slow_queries(found.name, _all(cursor, _SLOWEST, limit), context.gate.secrets)


def _literal(value: object) -> str:
    """Write a value as SQL. Text is written in hexadecimal, so that it is inert wherever it lands."""
    if isinstance(value, str):
        return f" _utf8mb4 0x{value.encode().hex()} " if value else " trim(' ') "
    return " NULL " if value is None else f" {value} "


def _session(row: Any, waits: list[Any]) -> sql.DatabaseSession:
    number, user, database, command, seconds, in_transaction, state, query = row
    idle = "idle" if in_transaction is None else "idle in transaction"
    return sql.DatabaseSession(
        id=number,
        user=user,
        application="",
        database=database,
        state=idle if command == "Sleep" else "active",
        seconds=seconds,
        transaction_seconds=in_transaction,
        waiting_for=state,
        blocked_by=sorted({holder for waiter, holder in waits if waiter == number}),
        query=query,
    )
