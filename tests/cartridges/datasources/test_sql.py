"""The SQL data sources, against real Postgres, MariaDB and SQLite, each through a user who may do anything."""

import contextlib
import sqlite3
import threading
import types

import psycopg
import pytest

from synapse.cartridges.datasources import doctor
from synapse.settings import Settings
from tests.fakes.calls import open_tools
from tests.fakes.mariadb import MariaDb
from tests.fakes.runtimes import until
from tests.needs import free_port

SETUP = [
    "CREATE TABLE orders (id int PRIMARY KEY, note varchar(99), price decimal(9, 2))",
    "CREATE INDEX by_note ON orders (note)",
    "INSERT INTO orders VALUES (1, 'it''s 100%', 2.5), (2, 'é', NULL), (3, '$who', 4)",
]
FUNCTIONS = {
    "postgres": [
        "CREATE SEQUENCE s",
        "CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM orders; SELECT 1' LANGUAGE sql",
    ],
    "mysql": [
        "CREATE SEQUENCE s",
        "CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM orders; RETURN 1; END",
    ],
    "sqlite": [],
}
WRITES = [
    "DELETE FROM orders",
    "/* SELECT */ DROP TABLE orders",
    "SELECT 1; DELETE FROM orders",
    "SELECT 1; COMMIT; DELETE FROM orders; COMMIT",
    "WITH a AS (SELECT 1) DELETE FROM orders",
    "SELECT wipe()",
]
MORE_WRITES = {
    "postgres": [
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "SHOW work_mem; COMMIT; DELETE FROM orders",
        "SELECT * INTO copied FROM orders",
        "SELECT * FROM orders FOR UPDATE",
        "SELECT nextval('s')",
        "SELECT set_config('statement_timeout', '0', false)",
        "SELECT lo_export(lo_from_bytea(0, 'x'), '{file}')",
        "COPY orders TO '{file}'",
        "SELECT pg_catalog.PG_STAT_RESET /* */ ()",
        "SELECT (0).pg_terminate_backend",
        'SELECT U&"pg_stat_rese\\0074"()',
        "SELECT query_to_xml('select pg_stat' || '_reset()', true, true, '')",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT * FROM pg_authid",
    ],
    "mysql": [
        "SELECT * FROM orders INTO OUTFILE '{file}'",
        "SELECT 1 /*!50000INTO DUMPFILE '{file}' */",
        "SELECT * FROM orders FOR UPDATE",
        "SELECT nextval(s)",
        "SELECT get_lock('a', 1)",
        "SELECT load_file('{file}')",
        "SET GLOBAL max_connections = 11",
        "SELECT * FROM mysql.user",
    ],
    "sqlite": [
        "ATTACH '{file}' AS other",
        "VACUUM INTO '{file}'",
        "PRAGMA query_only = OFF",
        "PRAGMA user_version(7)",
        "SELECT load_extension('{file}')",
    ],
}
ENDLESS = {
    "postgres": "SELECT pg_sleep(60)",
    "mysql": "SELECT sleep(60)",
    "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n",
}
servers_only = pytest.mark.parametrize("database", ["postgres", "mysql"], indirect=True)


def execute(connection, statement):
    cursor = connection.cursor()
    cursor.execute(statement)
    return list(cursor.fetchall()) if cursor.description else None


@pytest.fixture(scope="module")
def mariadb():
    with MariaDb() as server:
        yield server


@pytest.fixture(scope="module")
def prepared():
    return {}


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def database(request, prepared, tmp_path_factory, monkeypatch):
    kind = request.param
    if kind not in prepared:
        if kind == "postgres":
            url = request.getfixturevalue("postgres").new_database()
            prepared[kind] = url, lambda: psycopg.connect(url, autocommit=True)
        elif kind == "mysql":
            server = request.getfixturevalue("mariadb")
            prepared[kind] = server.url, server.connect
        else:
            file = tmp_path_factory.mktemp("data") / "shop #1.db"
            prepared[kind] = f"sqlite://{file}", lambda: sqlite3.connect(file, isolation_level=None)
        with contextlib.closing(prepared[kind][1]()) as connection:
            for statement in SETUP + FUNCTIONS[kind]:
                execute(connection, statement)
    url, connect = prepared[kind]
    monkeypatch.setenv(f"SYNAPSE_{kind.upper()}_URL_SHOP", url)
    return types.SimpleNamespace(
        kind=kind, query=f"{kind}_query", connect=lambda: contextlib.closing(connect())
    )


@pytest.fixture
async def tools(database):
    async with open_tools("datasources") as opened:
        yield opened


async def test_rows_come_as_data_up_to_the_limit(tools, database):
    found = await tools.value(database.query, query="SELECT id, price, id FROM orders ORDER BY 1;", limit=2)
    assert found["rows"] == [{"id": 1, "price": 2.5, "id_2": 1}, {"id": 2, "price": None, "id_2": 2}]
    assert found["truncated"]
    assert (await tools.value(database.query, query="-- plan\nEXPLAIN SELECT * FROM orders"))["rows"]


async def test_a_variable_is_only_ever_a_value(tools, database):
    query = "SELECT id FROM orders WHERE note = $note AND note LIKE '%' AND id < $most"
    for note, ids in {"it's 100%": [1], "é": [2], "$who": [3], "": [], "\\' OR 1=1 -- ": []}.items():
        found = await tools.value(database.query, query=query, variables={"note": note, "most": 9})
        assert [row["id"] for row in found["rows"]] == ids


async def test_nothing_can_be_written(tools, database, tmp_path):
    file = tmp_path / "written"
    statements = [each.format(file=file) for each in WRITES + MORE_WRITES[database.kind]]
    outcomes = {each: (await tools.outcome(database.query, query=each)).status for each in statements}
    assert {each: status for each, status in outcomes.items() if status not in ("denied", "invalid")} == {}
    with database.connect() as connection:
        assert execute(connection, "SELECT count(*) FROM orders") == [(3,)]
    assert not file.exists()
    assert not tools.asked


async def test_a_query_is_stopped_at_the_time_limit(database, monkeypatch):
    monkeypatch.setenv("SYNAPSE_DATA_SOURCE_TIMEOUT", "0.5")
    async with open_tools("datasources") as tools:
        assert "limit of 0.5 s" in await tools.error("invalid", database.query, query=ENDLESS[database.kind])


async def test_the_schema_gives_columns_and_a_named_tables_indexes(tools, database):
    [table] = (await tools.value(f"{database.kind}_schema", table="orders"))["tables"]
    assert [column.split()[0] for column in table["columns"]] == ["id", "note", "price"]
    assert "by_note" in " ".join(table["indexes"])
    assert "orders" in await tools.error("invalid", f"{database.kind}_schema", table="order")


@servers_only
async def test_a_blocked_query_is_traced_to_the_session_that_holds_the_lock(tools, database):
    update = "UPDATE orders SET note = note WHERE id = 1"
    with database.connect() as holder, database.connect() as waiter:
        [(number,)] = execute(
            holder, "SELECT connection_id()" if database.kind == "mysql" else "SELECT pg_backend_pid()"
        )
        execute(holder, "BEGIN")
        execute(holder, update)
        (thread := threading.Thread(target=execute, args=(waiter, update))).start()
        try:

            async def blocked():
                return (await tools.value(f"{database.kind}_activity"))["blockers"]

            await until(blocked)
            answer = await tools.answer(f"any blocked queries in {database.kind}")
        finally:
            execute(holder, "ROLLBACK")
            thread.join()
    assert "**1**" in answer
    assert f"Session {number} " in answer
    assert "idle in transaction" in answer


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
async def test_slow_queries_come_from_the_servers_statistics(tools):
    await tools.value("mysql_query", query="SELECT sleep(0.2), 'a' AS marker")
    queries = (await tools.value("mysql_slow_queries", limit=100))["queries"]
    assert [each["mean_ms"] >= 200 for each in queries if "marker" in each["query"]] == [True]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
async def test_a_postgres_without_statistics_says_what_it_lacks(tools):
    assert "pg_stat_statements" in await tools.error("invalid", "postgres_slow_queries")


@servers_only
async def test_sources_are_chosen_by_name_and_one_that_is_down_names_its_setting(database, monkeypatch):
    variable = f"SYNAPSE_{database.kind.upper()}_URL_OLD_SHOP"
    monkeypatch.setenv(variable, f"{database.kind}://me:a-long-password@127.0.0.1:{free_port()}/shop")
    async with open_tools("datasources") as tools:
        await tools.check_ready(database.kind)
        assert "old_shop, shop" in await tools.error("invalid", database.query, query="SELECT 1")
        assert variable in await tools.error(
            "unavailable", database.query, query="SELECT 1", source="old-shop"
        )
    assert [check.status for check in await doctor.check(Settings())] == ["fail", "ok"]
