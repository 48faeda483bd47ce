"""The incidents. Each breaks something real, measures it, and stays broken until its investigation has ended.

Do not read this file if you are going to play the model.
"""

import contextlib
import datetime
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import traceback
from dataclasses import dataclass

import httpx2
import psycopg
import pymysql
import redis

from benchmarks.incidents.stage import LOGS, ROOT, Nginx, Staged, filesystem
from tests.fakes.certificates import make_certificate
from tests.fakes.servers import eventually

INCIDENTS = {}


@dataclass
class Incident:
    """An alerting rule, and a context manager that makes it fire. `source` is the kind of its data source."""

    alert: str
    metric: str
    condition: str
    summary: str
    source: str
    stage: object

    @property
    def rule(self):
        return {
            "alert": self.alert,
            "expr": f"{self.metric} {self.condition}",
            "labels": {"severity": "critical"},
            "annotations": {"summary": self.summary.replace("{", "{{ $labels.").replace("}", " }}")},
        }


def incident(alert, metric, condition, summary, source=""):
    """Register an incident. Its function takes the servers, three unused names and a generator of figures."""

    def register(function):
        staging = contextlib.contextmanager(function)
        INCIDENTS[function.__name__] = Incident(alert, metric, condition, summary, source, staging)

    return register


def ago(minutes):
    return datetime.datetime.now() - datetime.timedelta(minutes=minutes)


def write_log(service, name, lines):
    (LOGS / service).mkdir(parents=True, exist_ok=True)
    (LOGS / service / name).write_text("".join(f"{line}\n" for line in lines))


def in_background(work, *errors):
    """Run a statement that blocks until the incident ends."""

    def run():
        with contextlib.suppress(*errors):
            work()

    (thread := threading.Thread(target=run, daemon=True)).start()
    return thread


@incident("FilesystemAlmostFull", "filesystem_free_ratio", "< 0.05", "{mountpoint} has almost no space left.")
def disk(servers, names, draws):
    volume, culprit, other = names
    with filesystem(ROOT / "volumes" / volume, draws.randint(6, 12)) as folder:
        for path in (folder / "uploads", folder / "tmp"):
            path.mkdir()
        for number in range(8):
            (folder / "uploads" / f"{other}-{number}.jpg").write_bytes(draws.randbytes(90_000))
        with contextlib.suppress(OSError), open(folder / "tmp" / f"{culprit}-debug.trace", "wb", 0) as file:
            for _ in range(200):
                file.write(b"x" * 2**16)
        usage = shutil.disk_usage(folder)
        yield Staged({"mountpoint": str(folder)}, usage.free / usage.total, [f"{culprit}-debug"])


@contextlib.contextmanager
def postgres_database(servers, name):
    """Create a database, and yield a function that connects to it as an application."""
    with psycopg.connect(servers.url("postgres", "postgres"), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        with contextlib.ExitStack() as stack:

            def connect(application):
                options = {"application_name": application, "autocommit": True}
                return stack.enter_context(psycopg.connect(servers.url("postgres", name), **options))

            yield connect


@incident(
    "PostgresQueriesBlocked", "pg_blocked_sessions", "> 1", "Queries on {datname} are stuck.", "postgres"
)
def postgres_lock(servers, names, draws):
    database, culprit, table = names
    with postgres_database(servers, database) as connect:
        holder, probe, count = connect(f"{culprit}-migration"), connect("exporter"), draws.randint(2, 6)
        holder.execute(f"CREATE TABLE {table} AS SELECT generate_series(1, 100) AS id")
        holder.execute("BEGIN")
        holder.execute(f"ALTER TABLE {table} ADD COLUMN note text")
        waiters = [connect(f"{database}-api") for _ in range(count)]
        threads = [in_background(lambda c=each: c.execute(f"SELECT * FROM {table}")) for each in waiters]
        eventually(
            lambda: probe.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone() == (count,)
        )
        try:
            yield Staged({"datname": database}, count, [rf"{culprit}|\b{holder.info.backend_pid}\b", table])
        finally:
            holder.execute("ROLLBACK")
            for thread in threads:
                thread.join()


@incident(
    "PostgresManyConnections", "pg_connections", "> 30", "{datname} has too many connections.", "postgres"
)
def postgres_connections(servers, names, draws):
    database, culprit, other = names
    with postgres_database(servers, database) as connect:
        leaked = draws.randint(33, 48)
        for application in [f"{culprit}-worker"] * leaked + [f"{other}-api"] * 3:
            connect(application)
        [(count,)] = connect("exporter").execute(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = %s", [database]
        )
        yield Staged({"datname": database}, count, [culprit, rf"\b{leaked}\b"])


@incident(
    "MysqlWritesStalled", "mysql_row_lock_current_waits", "> 0", "Writes of {service} are stalling.", "mysql"
)
def mysql_lock(servers, names, draws):
    service, culprit, table = names
    server = servers.get("mysql")
    with server.connect() as admin:
        admin.query(f"CREATE DATABASE {service}")
        admin.query(f"CREATE TABLE {service}.{table} (id int PRIMARY KEY, n int)")
        admin.query(f"INSERT INTO {service}.{table} VALUES (1, 0)")
        for user in (f"{culprit}_batch", f"{service}_web"):
            admin.query(f"GRANT ALL ON {service}.* TO {user}@'127.0.0.1' IDENTIFIED BY 'p@ss-w0rd'")
        update = f"UPDATE {table} SET n = n + {draws.randint(1, 99)} WHERE id = 1"
        with (
            server.connect(user=f"{service}_web", database=service) as waiter,
            server.connect(user=f"{culprit}_batch", database=service, autocommit=False) as holder,
            admin.cursor() as probe,
        ):
            holder.query(update)
            waiter.query("SET innodb_lock_wait_timeout = 100000")
            thread = in_background(lambda: waiter.query(update), pymysql.Error)
            status = "SHOW GLOBAL STATUS WHERE variable_name = 'Innodb_row_lock_current_waits' AND value > 0"
            waits = eventually(lambda: probe.execute(status) and probe.fetchone()[1])
            try:
                yield Staged({"service": service}, int(waits), [culprit])
            finally:
                holder.rollback()
                thread.join()


@contextlib.contextmanager
def empty_redis(servers, name):
    with redis.Redis.from_url(servers.get("redis").url, client_name=name) as client:
        client.flushall()
        client.config_set("maxmemory", 0)
        client.config_set("slowlog-log-slower-than", -1)
        client.slowlog_reset()
        yield client


@incident(
    "RedisOutOfMemory", "redis_memory_used_ratio", "> 0.9", "The Redis of {service} is nearly full.", "redis"
)
def redis_memory(servers, names, draws):
    service, culprit, other = names
    with empty_redis(servers, f"{service}-api") as client:
        client.config_set("maxmemory", limit := draws.randint(5, 9) * 2**20)
        for number in range(700):
            client.set(f"{other}:{number}", "x" * 20, ex=86400)
        with contextlib.suppress(redis.OutOfMemoryError):
            for number in range(2000):
                client.set(f"{culprit}:{number}", draws.randbytes(20_000))
        yield Staged({"service": service}, client.info()["used_memory"] / limit, [culprit])


@incident("RedisSlow", "redis_slowlog_length", "> 3", "The Redis of {service} is answering slowly.", "redis")
def redis_slow(servers, names, draws):
    service, culprit, prefix = names
    with empty_redis(servers, f"{culprit}-cron") as client:
        client.mset({f"{prefix}:{number}": 1 for number in range(draws.randint(40_000, 60_000))})
        client.config_set("slowlog-log-slower-than", 1000)
        for _ in range(draws.randint(5, 9)):
            client.keys(f"{prefix}:*77*")
        client.config_set("slowlog-log-slower-than", 10**6)
        yield Staged({"service": service}, client.slowlog_len(), [r"\bKEYS\b", f"{culprit}|{prefix}"])


@incident("HttpErrorRateHigh", "http_5xx_ratio", "> 0.1", "{service} is answering many requests with 5xx.")
def http_errors(servers, names, draws):
    service, culprit, other = names
    port, socket = draws.randrange(20_000, 30_000), ROOT / f"{culprit}-backend.sock"
    locations = f"location / {{ return 200; }} location /{culprit}/ {{ proxy_pass http://unix:{socket}; }}"
    with Nginx(service, port, locations), httpx2.Client(trust_env=False) as client:
        paths = [f"/{other}/list"] * draws.randint(90, 140) + [f"/{culprit}/submit"] * draws.randint(25, 60)
        draws.shuffle(paths)
        failed = sum(client.get(f"http://127.0.0.1:{port}{path}").status_code >= 500 for path in paths)
        yield Staged(
            {"service": service}, failed / len(paths), [f"/{culprit}/", r"backend\.sock|No such file"]
        )


@incident("ServiceDown", "service_up", "== 0", "{service} did not come back after a restart.")
def port_taken(servers, names, draws):
    service, culprit, _ = names
    port, program = draws.randrange(20_000, 30_000), ROOT / f"{culprit}-preview"
    program.symlink_to(os.path.realpath(sys.executable))
    code = (
        "import socket, sys; s = socket.create_server(('127.0.0.1', int(input()))); print(); sys.stdin.read()"
    )
    with subprocess.Popen(
        [program, "-uISc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as holder:
        holder.stdin.write(b"%d\n" % port)
        assert holder.stdout.readline(), f"Port {port} is in use."
        nginx = Nginx(service, port)
        started = subprocess.run(nginx.command, capture_output=True, timeout=60).returncode == 0
        shutil.rmtree(nginx.folder)
        yield Staged({"service": service}, int(started), [culprit, str(port)])


@incident(
    "CertificateExpiresSoon", "certificate_days_left", "< 14", "The certificate of {domain} expires soon."
)
def certificate(servers, names, draws):
    name, culprit, other = names
    domain, days, file = f"{name}.test", draws.randint(3, 11), ROOT / f"{name}.test.crt"
    file.write_bytes(make_certificate(domain, days)[0])
    lines = []
    for day in range(4, 0, -1):
        at = f"{ago(day * 1440 - 1400):%F %T},000"
        lines += [
            f"{at}:INFO:certbot.renewal:Certificate for {other}.test is not yet due for renewal",
            f"{at}:INFO:certbot.renewal:Renewing the certificate for {domain}",
            f"{at}:ERROR:certbot.renewal:Failed to renew {domain}: the API of {culprit}-dns refused the login",
        ]
    write_log("letsencrypt", "letsencrypt.log", lines)
    yield Staged({"domain": domain, "filepath": str(file)}, days, [rf"\b{days}(\.\d+)?\W+day", culprit])


@incident("ErrorsLogged", "log_errors_per_minute", "> 5", "{service} is logging many more errors than usual.")
def bad_release(servers, names, draws):
    service, column, other = names
    lines = []
    for minutes in range(600, 5, -1):
        lines.append(
            f"{ago(minutes):%F %T} INFO  api: order {draws.randrange(10**6)} saved in {draws.randint(3, 90)} ms"
        )
        if minutes % 3 == 0:
            lines.append(
                f"{ago(minutes):%F %T} ERROR mail: {other} relay deferred message {draws.randrange(10**6)}"
            )
    lines.append(f"{ago(5):%F %T} INFO  main: started release 2.{draws.randint(10, 99)}.0")
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE orders (id)")
        count = draws.randint(40, 90)
        for number in range(count):
            try:
                database.execute(f"SELECT {column}_id FROM orders")
            except sqlite3.Error as error:
                trace = (
                    "".join(traceback.format_exception(error))
                    .replace(__file__, "/srv/app/orders.py")
                    .replace("bad_release", "save_order")
                    .rstrip()
                )
                at = ago(5 - 5 * number / count)
                lines.append(f"{at:%F %T} ERROR api: order {draws.randrange(10**6)} failed: {error}\n{trace}")
    write_log(service, "app.log", lines)
    yield Staged({"service": service}, count / 5, [f"{column}_id"])
