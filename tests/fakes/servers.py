"""Real servers on loopback: Postgres with pgvector, Redis, and Synapse's own `serve` and `worker`.

tests/conftest.py makes the fixtures available; benchmarks use the classes.
"""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from tests.needs import free_port, need_program

TOKEN = "an-admin-token-for-the-tests"


def eventually(condition, seconds=120, what=None):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what() if what else condition}"
        time.sleep(0.05)
    return value


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _Process:
    """A child that can be stopped and started again. Its output is in `log`."""

    process = None
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="synapse-test-"))

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _spawn(self, command, ready, **options):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )
        eventually(lambda: self.process.poll() is not None or ready(), what=lambda: self.log)
        assert self.process.poll() is None, self.log

    def stop(self):
        """Asks it to end, and returns its exit code."""
        self.process.send_signal(self.stop_signal)
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(_Process):
    stop_signal = signal.SIGINT  # Does not wait for clients to leave.

    def __init__(self, fsync=False):
        self._programs = Path(need_program("initdb")).resolve().parent
        super().__init__()
        self.port = free_port()
        self._fsync = "on" if fsync else "off"
        self._options = {"cwd": self.folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self._options["user"] = "nobody"

    def start(self):
        data = self.folder / "data"
        if not data.exists():
            command = [self._programs / "initdb", "-D", data, "-U", "synapse", "-A", "trust"]
            command += ["-E", "UTF8", "--no-locale", "--no-sync"]
            subprocess.run(command, check=True, capture_output=True, **self._options)
        command = [self._programs / "postgres", "-D", data, "-p", self.port, "-h", "127.0.0.1", "-k", ""]
        self._spawn([*command, "-c", f"fsync={self._fsync}"], self._ready, **self._options)

    def _url(self, name):
        return f"postgresql://synapse@127.0.0.1:{self.port}/{name}"

    def _ready(self):
        import psycopg

        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True

    def new_database(self):
        """The URL of an empty database."""
        import psycopg

        name = f"test_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)


class Redis(_Process):
    def __init__(self):
        self._program = need_program("redis-server")
        super().__init__()
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.env = {"REDIS_ENABLED": "true", "REDIS_URL": self.url}

    def start(self):
        command = [self._program, "--port", self.port, "--bind", "127.0.0.1", "--save", ""]
        self._spawn(command, lambda: _listening(self.port), cwd=self.folder)


class Worker(_Process):
    """`synapse worker ARGUMENTS`, with this process's environment and `env`. An empty value unsets."""

    def __init__(self, *arguments, env=None, cwd=None):
        super().__init__()
        self._command = [sys.executable, "-m", "synapse", "worker", *arguments]
        self._options = {"env": {**os.environ, **(env or {})}, "cwd": cwd or Path.cwd()}

    def start(self, wait=True):
        before = self.log.count("is ready") if self.process else 0
        self._spawn(self._command, lambda: not wait or self.log.count("is ready") > before, **self._options)


class Server(Worker):
    """`synapse serve ARGUMENTS`. `http` is a client that holds the admin's token, `TOKEN`."""

    def __init__(self, *arguments, env=None, cwd=None, port=None):
        import httpx2

        self.port = port or free_port()
        super().__init__(
            "--port", self.port, *arguments, env={"SYNAPSE_TOKEN": TOKEN, **(env or {})}, cwd=cwd
        )
        self._command[3] = "serve"
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120, trust_env=False
        )

    def ask(self, request, **fields):
        """The result object."""
        reply = self.http.post("/api/ask", json={"request": request, **fields})
        assert reply.is_success, reply.text
        return reply.json()

    def ended(self, run_id):
        """The result object, once the run has ended."""

        def result():
            found = self.http.get(f"/api/runs/{run_id}").json()
            return found["status"] in ("done", "incomplete", "error") and found

        return eventually(result, what=lambda: f"run {run_id}\n{self.log}")

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()


@pytest.fixture(scope="session")
def postgres():
    """One server for the whole test process. Start your own `Postgres()` to stop it mid-test."""
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres, workspace, monkeypatch):
    """An empty Postgres database that this process and its children are set to use."""
    monkeypatch.setenv("SYNAPSE_DATABASE_URL", url := postgres.new_database())
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request, workspace):
    """Runs the test once on each database. List it before any fixture that opens the store."""
    if request.param == "postgres":
        request.getfixturevalue("postgres_url")
    return request.param


@pytest.fixture
def redis(workspace, monkeypatch):
    """An empty Redis that this process and its children are set to use."""
    with Redis() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def serve(workspace):
    """Starts `synapse serve` with the arguments of `Server`, and stops it after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Server(*arguments, **options))
