"""Read-only tools for Postgres."""

import contextlib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from synapse.cartridges.datasources import sql
from synapse.cartridges.datasources.sources import DataSource, DataSources
from synapse.cartridges.datasources.sql import Activity, DatabaseSchema, Rows, SlowQueries, Variables
from synapse.core import Context
from synapse.errors import BadArguments, Unavailable

if TYPE_CHECKING:
    import psycopg

_STRINGS = r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"""
#: Volatile functions that change nothing. A read-only transaction does not stop the others, such as
#: pg_terminate_backend, lo_export and dblink_exec.
_HARMLESS = re.compile(
    r"random|clock_timestamp|timeofday|gen_random_uuid|current_query|pg_sleep|pg_\w+_size|pg_blocking_pids"
    r"|pg_is_in_recovery|pg_is_wal_replay_paused|pg_current_wal_\w*lsn|pg_last_\w+|pg_stat_get_\w+|pg_lock_status"
    r"|pg_stat_statements(_info)?|pg_partition_(tree|ancestors)|pg_control_\w+|pg_ls_waldir|pg_xact_commit_timestamp"
)
#: Functions that may have effects: the volatile ones, and those of extensions that run SQL which is given as text.
_SUSPECTS = """
SELECT DISTINCT proname FROM pg_catalog.pg_proc
WHERE (provolatile = 'v' OR proname ~ '^(crosstab|connectby|xpath_table|\\w+_to_xml)')
  AND NOT 'internal'::regtype = ANY (proargtypes) AND prorettype <> 'trigger'::regtype
  AND strpos(lower($1), lower(proname)) > 0
"""
_CREDENTIALS = re.compile(
    r"\b(pg_authid|pg_shadow|pg_user_mappings?|pg_subscription|user_mapping_options)\b", re.I
)

_TABLES = """
SELECT n.nspname || '.' || c.relname, nullif(c.reltuples, -1)::bigint,
  -- Pages, because measuring a table's files would wait for any lock on it.
  current_setting('block_size')::bigint * (c.relpages + coalesce((SELECT sum(p.relpages) FROM pg_class p
    WHERE p.oid = c.reltoastrelid OR p.oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = c.oid)), 0))::bigint,
  ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
  ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = c.oid AND lower($1) IN (lower(c.relname), lower(n.nspname || '.' || c.relname)))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
"""
_SESSIONS = """
SELECT pid AS id, coalesce(usename, '') AS user, coalesce(application_name, '') AS application,
  coalesce(datname, '') AS database, coalesce(state, 'hidden') AS state,
  coalesce(round(extract(epoch FROM clock_timestamp() - state_change)::numeric, 1), 0)::float AS seconds,
  round(extract(epoch FROM clock_timestamp() - xact_start)::numeric, 1)::float AS transaction_seconds,
  coalesce(wait_event_type || ': ' || wait_event, '') AS waiting_for,
  CASE WHEN pid IN (SELECT pid FROM pg_locks WHERE NOT granted) THEN pg_blocking_pids(pid) ELSE '{}' END
    AS blocked_by,
  coalesce(query, '') AS query
FROM pg_stat_activity WHERE datname IS NOT NULL AND pid <> pg_backend_pid()
"""
_SLOWEST = """
SELECT query, calls, mean_exec_time, total_exec_time FROM pg_stat_statements ORDER BY total_exec_time DESC LIMIT $1
"""


@contextlib.contextmanager
def _transaction(source: DataSource) -> Iterator["psycopg.Connection[Any]"]:
    """Open a connection in a read-only transaction, which is never committed."""
    import psycopg

    url = re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", source.url)  # SQLAlchemy's URLs name a driver.
    try:
        connection = psycopg.connect(
            url,
            connect_timeout=10,
            application_name="synapse",
            client_encoding="utf8",
            prepare_threshold=None,
        )
    except psycopg.ProgrammingError:
        raise source.malformed("postgresql://user:password@host/database") from None
    except psycopg.Error as error:
        raise source.unreachable(error) from None
    try:
        connection.read_only = True
        connection.cursor_factory, connection.server_cursor_factory = (
            psycopg.RawCursor,
            psycopg.RawServerCursor,
        )
        # While it waits for a lock, a query would hold up the writers that queue behind it.
        connection.execute(
            f"SET LOCAL statement_timeout = {source.timeout * 1000:.0f}; SET LOCAL lock_timeout = 2000; "
            "SET LOCAL standard_conforming_strings = on"
        )
        yield connection
    except psycopg.errors.ReadOnlySqlTransaction as error:
        raise sql.refusal(str(error.diag.message_primary)) from None
    except psycopg.errors.QueryCanceled:
        raise source.timed_out() from None
    except psycopg.errors.LockNotAvailable:
        raise Unavailable("Another session has locked that table. postgres_activity shows which.") from None
    except psycopg.Error as error:
        if connection.broken:
            raise source.unreachable(error) from None
        said = " ".join(filter(None, (error.diag.message_primary or str(error), error.diag.message_hint)))
        raise BadArguments(f"Postgres: {said}") from None
    finally:
        connection.close()


def _check(connection: "psycopg.Connection[Any]", query: str) -> None:
    """Refuse a query that could have an effect which its transaction does not prevent."""
    if re.search(r'u&"', query, re.IGNORECASE):
        raise sql.refusal("names may not be written with Unicode escapes")
    if found := _CREDENTIALS.search(query):
        raise sql.refusal(f"{found[0]} holds passwords, and is not shown")
    suspects = [name for (name,) in connection.execute(_SUSPECTS, [query]) if not _HARMLESS.fullmatch(name)]
    if name := sql.called(query, suspects):
        raise sql.refusal(
            f"{name}() may have effects. A function of your own can be called once it is STABLE"
        )


class PostgresTools:
    """The tools for all Postgres sources."""

    def __init__(self, sources: DataSources) -> None:
        self._sources = sources
        self.tools = (
            self.postgres_query,
            self.postgres_schema,
            self.postgres_activity,
            self.postgres_slow_queries,
        )

    def postgres_query(
        self,
        context: Context,
        query: str,
        source: str = "",
        variables: Variables | None = None,
        limit: int = 100,
    ) -> Rows:
        """Runs one SELECT, SHOW or EXPLAIN on Postgres, read-only. `variables` fill each unquoted `$name`."""
        sql.check_limit(limit)
        keyword, values, found = sql.first_keyword(query), [], self._sources.get(source)

        def marker(name: str) -> str:
            values.append((variables or {})[name])
            return f"${len(values)}"

        statement = sql.bind(query, variables or {}, _STRINGS, marker)
        with _transaction(found) as connection:
            _check(connection, statement)
            # Both ways use the extended protocol, which takes one statement. Only a SELECT can have a cursor.
            if keyword in ("show", "explain"):
                cursor: Any = connection.cursor()
                rows = list(cursor.stream(statement, values))
            else:
                cursor = connection.cursor("synapse")
                rows = cursor.execute(statement, values).fetchmany(limit + 1)
            names = [column.name for column in cursor.description or ()]
            cursor.close()
        return sql.collect(found.name, names, rows, limit, context.gate.secrets)

    def postgres_schema(self, table: str = "", source: str = "") -> DatabaseSchema:
        """Postgres's tables, largest first, with columns and estimated rows; or one `table` with its indexes."""
        found = self._sources.get(source)
        with _transaction(found) as connection:
            tables = [
                sql.TableSummary(name=name, rows=rows, bytes=size, columns=columns, indexes=indexes)
                for name, rows, size, columns, indexes in connection.execute(_TABLES, [table])
            ]
        return sql.schema(found.name, tables, table)

    def postgres_activity(self, context: Context, source: str = "") -> Activity:
        """The whole server's connections, running and blocked queries, and the `blockers` that hold the locks."""
        from psycopg.rows import dict_row

        found = self._sources.get(source)
        with _transaction(found) as connection:
            sessions: list[Any] = connection.cursor(row_factory=dict_row).execute(_SESSIONS).fetchall()
            [(most,)] = connection.execute("SHOW max_connections")
        hidden = any(each["query"] == "<insufficient privilege>" for each in sessions)
        notes = ["Other users' queries are hidden. Grant this user the role pg_monitor."] * hidden
        return sql.activity(found.name, sessions, int(most), notes, context.gate.secrets)

    def postgres_slow_queries(self, context: Context, source: str = "", limit: int = 10) -> SlowQueries:
        """The statements that have taken most time in all, from pg_stat_statements."""
        sql.check_limit(limit, 100)
        found = self._sources.get(source)
        with _transaction(found) as connection:
            if list(connection.execute("SELECT to_regclass('pg_stat_statements')")) == [(None,)]:
                raise BadArguments(
                    f"{found.name} keeps no history of statements: the extension pg_stat_statements is not "
                    "installed. postgres_activity shows what is running now."
                )
            return sql.slow_queries(found.name, connection.execute(_SLOWEST, [limit]), context.gate.secrets)
