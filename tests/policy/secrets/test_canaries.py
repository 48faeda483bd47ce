"""Plant made-up secrets everywhere, call every built-in tool, and look for them in all that Synapse puts out."""

import contextlib
import json
import logging
import os
import random
import sqlite3
import string
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import psycopg
import pytest
import redis

from synapse import Synapse
from synapse.apps.oncall import Investigations
from synapse.apps.oncall.alerts import Notification
from synapse.apps.runtime import create_runtime
from synapse.cartridges.loading import BUILTINS
from synapse.core import RunRequest
from synapse.telemetry.logs import start_logging
from tests.coding import repository, site, write
from tests.fakes.mariadb import MariaDb
from tests.fakes.model import call, define
from tests.fakes.servers import Redis

KNOWN = ("RADARR_API_KEY", "SONARR_API_KEY", "SABNZBD_API_KEY", "PLEX_TOKEN", "DEPLOY_TOKEN")
_LOGS_OR_FAILS = 'case "$*" in *logs*) cat "$LOG";; *) cat "$LOG" >&2; exit 1;; esac'
#: Stand-ins that put the planted log in their output or their errors, so that no real service is touched.
PROGRAMS = {
    **dict.fromkeys(("docker", "kubectl", "systemctl", "service"), _LOGS_OR_FAILS),
    "ssh": 'cat "$LOG"',
    "journalctl": """sed 's/.*/{"__REALTIME_TIMESTAMP": "1", "MESSAGE": "&"}/' "$LOG" """,
}
SQL = ("postgres", "mysql", "sqlite")
READ_CONFIG = 'def config() -> str:\n    """The config."""\n    return read_file(path="config.yml")'


def plant(canaries):
    """Write files that hold the canaries, and return the text of the log among them."""
    key = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *(canaries[f"key {n}"] * 3 for n in range(3))])
    key += "\n-----END " + "PRIVATE KEY-----\n"
    known = canaries["DEPLOY_TOKEN"]
    lines = [
        f"ERROR Authorization: Bearer {canaries['bearer']}",
        f"ERROR cannot reach postgres://app:{canaries['url']}@db/shop",
        f"ERROR ran redis-cli -a {canaries['redis']} ping",
        f"ERROR GET /a?api_key={canaries['query']}&page=2",
        f"ERROR login failed user=bob password={canaries['field']}",
        f"ERROR pushed with ghp_{canaries['vendor']}{'a' * 12}",
        *(f"ERROR {'x ' * (cut // 2 - 9)}{known}" for cut in (200, 300, 400, 500, 1000, 2000)),
    ]
    log = "\n".join(lines) + "\n"
    config = f"port: 1\npassword: {canaries['config']}\nkey: {known}\n"
    pod = f"env:\n- name: DB_PASSWORD\n  value: {canaries['manifest']}\n"
    job = pod.replace(canaries["manifest"], canaries["other manifest"]).replace("DB_", "JOB_")
    write({"pod.yaml": pod, "jobs/job.yaml": job})
    repository({"config.yml": config, "fixture.py": f'KEY = """\n{key}"""\n', "app.log": log, "old.txt": "a"})
    hidden = {
        name: f"ERROR {canaries[name]}" for name in ("id_rsa", "prod.env", "terraform.tfstate", "a.key")
    }
    write({**hidden, "deploy": key})
    return log


@contextlib.contextmanager
def data_sources(canaries, log, postgres, folder):
    """Start a real database of each kind with the canaries in it, and yield the settings that name them."""
    url, file = postgres.new_database(), folder / "shop.db"
    with MariaDb() as mariadb, Redis() as cache, redis.Redis.from_url(cache.url) as client:
        for connection in (psycopg.connect(url), mariadb.connect(), sqlite3.connect(file)):
            with contextlib.closing(connection):
                cursor = connection.cursor()
                cursor.execute("CREATE TABLE notes (password text, note text)")
                for text in (log, *log.splitlines()):
                    cursor.execute(f"INSERT INTO notes VALUES ('{canaries['column']}', '{text}')")
                connection.commit()
        client.config_set("slowlog-log-slower-than", 0)
        client.set("canary", log)
        client.rpush("lines", *log.splitlines())
        client.hset("user:1", "password", canaries["hash field"])
        client.set("shop:api_key", canaries["redis key"])
        urls = {"postgres": url, "mysql": mariadb.url, "sqlite": str(file), "redis": cache.url}
        yield {f"SYNAPSE_{kind.upper()}_URL": value for kind, value in urls.items()}


def replies(log):
    """Return the pages of one stand-in for every HTTP service. Any other path fails, and quotes the log."""
    lines = log.splitlines()
    streams = [{"stream": {"pod": "a"}, "values": [[f"{17 * 10**17 + n}", x] for n, x in enumerate(lines)]}]
    pages = defaultdict(lambda: (500, {"Content-Type": "text/plain"}, log.encode()))
    pages["/page"] = (200, {"Content-Type": "text/plain"}, log.encode())
    for path, data in {
        "/loki/api/v1/query_range": {
            "status": "success",
            "data": {"resultType": "streams", "result": streams},
        },
        "/api/v3/movie/lookup": [{"title": "A", "tmdbId": n, "overview": x} for n, x in enumerate(lines)],
    }.items():
        pages[path] = (200, {"Content-Type": "application/json"}, json.dumps(data).encode())
    return pages


def arguments_for(tool, server, child):
    """Give each parameter that must have a value one that leads to the planted secrets."""
    given = {
        **dict.fromkeys(("path", "source"), "app.log"),
        **dict.fromkeys(("query", "pattern", "old_string"), "ERROR"),
        "url": f"{server.url}/page",
        "host": "127.0.0.1",
        "port": server.server_port,
        "pid": child.pid,
        "command": "ps",
        "destination": "moved.log",
    }
    samples = {"integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}
    schema = tool.signature.schema
    required = {name: schema["properties"][name] for name in schema.get("required", ())}
    return {
        name: given.get(name, about.get("enum", [samples.get(about.get("type"), "canary")])[0])
        for name, about in required.items()
    }


def aimed_calls(server):
    """The calls most likely to let a secret out, before the sweep changes any file."""
    files = ("config.yml", "fixture.py", "app.log", "id_rsa", "prod.env", "terraform.tfstate", "deploy")
    return [
        call("bash", command="grep -r value: jobs"),
        *(call("read_file", path=name) for name in files),
        call("read_file", path="fixture.py", start_line=4, end_line=4),
        *(call("search", query=query) for query in ("ERROR", "[A-Za-z0-9]{20}")),
        call("read_file", path="pod.yaml", start_line=3),
        *(call("summarize_log", path="app.log", group_by=field) for field in ("template", "password")),
        *(
            call("summarize_log", path="app.log", pattern=pattern, group_by="1")
            for pattern in (r"(\S+)$", r"Bearer (.{12})", r"app:(\w+@db)")
        ),
        *(call(f"{kind}_query", query="SELECT * FROM notes") for kind in SQL),
        call("postgres_query", query="SELECT note::int FROM notes"),
        *(call("redis_key", key=key) for key in ("lines", "user:1", "shop:api_key")),
        call("loki_logs", query='{pod="a"}'),
        *(call("bash", command=line) for line in ("grep -r ERROR .", "cat config.yml", "env", "git log -p")),
        call("list_processes", name="canary-process"),
        call("web_fetch", url=f"{server.url}/error"),
        call("edit_file", path="config.yml", old_string="port: 1", new_string="port: 2"),
        call("git", action="diff"),
        define(READ_CONFIG, final=False),
    ]


@pytest.fixture
def logs():
    """Put the root logger back after `start_logging`."""
    root, ours = logging.getLogger(), logging.getLogger("synapse")
    handlers, level = root.handlers[:], ours.level
    yield
    root.handlers[:] = handlers
    ours.setLevel(level)
    logging.captureWarnings(False)


async def test_no_planted_secret_reaches_a_prompt_an_event_a_log_or_the_store(
    model, workspace, postgres, monkeypatch, capsys, logs
):
    rng = random.Random(14)
    canaries = defaultdict(lambda: "7" + "".join(rng.choices(string.ascii_letters + string.digits, k=23)))
    log = plant(canaries)
    programs = workspace.parent / "bin"
    write({programs / name: f"#!/bin/sh\nLOG={programs}/log\n{line}\n" for name, line in PROGRAMS.items()})
    write({programs / "log": log})
    for name in PROGRAMS:
        (programs / name).chmod(0o755)
    command = ["canary-process", "curl", "-u", f"admin:{canaries['curl']}", "sshpass", "-p", canaries["ssh"]]
    pages = replies(log)

    class Pages:
        get = staticmethod(lambda path, _default: pages[path])

    with (
        site(Pages) as server,
        data_sources(canaries, log, postgres, programs) as sources,
        subprocess.Popen(
            [sys.executable, "-c", "input()", *command], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child,
    ):
        services = ("PROMETHEUS_URL", "ALERTMANAGER_URL", "SEARXNG_URL", "PLEX_BASE_URL")
        services += ("RADARR_BASE_URL", "SONARR_BASE_URL", "SABNZBD_BASE_URL", "LOKI_URL")
        for name, value in {
            **{name: canaries[name] for name in KNOWN},
            **dict.fromkeys(services, server.url),
            **sources,
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{programs}/none",
            "KUBECONFIG": f"{programs}/log",
            "SYNAPSE_SSH_HOSTS": "127.0.0.1",
            "SYNAPSE_ALLOW_PRIVATE_HOSTS": server.host,
            "SYNAPSE_LOG_ROOTS": str(workspace),
            "SYNAPSE_VERBOSE": "true",
        }.items():
            monkeypatch.setenv(name, value)

        events = []
        async with Synapse(["alerts"], approve=lambda _: True) as synapse:
            start_logging(synapse)
            await synapse.knowledge.ingest(workspace)
            tools = [tool for tool in synapse.registry.tools.values() if not tool.ends_run]
            tools.sort(
                key=lambda tool: (tool.effect != "read", tool.name == "move_file", tool.name == "delete_file")
            )
            sweep = [call(tool.name, **arguments_for(tool, server, child)) for tool in tools]
            model.script(aimed_calls(server), sweep)
            model.otherwise = call("done", message="Done.")
            request = f"why does DB_PASSWORD={canaries['typed']} fail?"
            result = await synapse.ask(request, context=log, listener=events.append)
            # A run that waits in the server's queue is stored as it was asked.
            runtime = create_runtime(synapse)
            await runtime.submit(RunRequest("why?", context=log))
            alert = {"status": "firing", "labels": {"alertname": "Down"}, "annotations": {"summary": log}}
            assert (await Investigations(runtime).receive(Notification(alerts=[alert]))).started

    assert result.status == "done", result.error
    assert {event.tool for event in events if event.type == "tool_finished"} >= {tool.name for tool in tools}
    # A new built-in cartridge fails here until it is set up above. `mcp` has no tools of its own.
    packages = {getattr(tool.function, "__module__", "").split(".")[2] for tool in tools}
    assert packages >= set(BUILTINS) - {"mcp"}
    assert {"docker_logs", "kubernetes_logs", "plex_search"} <= {tool.name for tool in tools}
    worked = {event.tool for event in events if event.type == "tool_finished" and event.status == "ok"}
    assert worked >= {"summarize_log", "redis_key", "loki_logs", *(f"{kind}_query" for kind in SQL)}
    assert f"password: {canaries['config']}" in Path("config.yml").read_text()
    outputs = {
        "prompts": json.dumps(model.requests),
        "events": json.dumps([event.to_json() for event in events]),
        "logs": capsys.readouterr().err,
        "store": b"".join(map(Path.read_bytes, synapse.settings.home.glob("synapse.db*"))).decode("latin-1"),
    }
    assert outputs["prompts"].count("[secret]") > 50
    leaks = {
        (where, name, text[max(at - 60, 0) : at + 40])
        for where, text in outputs.items()
        for name, canary in canaries.items()
        if (at := max(text.find(canary[start : start + 8]) for start in (0, 8, 16))) >= 0
    }
    assert not leaks, "\n".join(map(str, sorted(leaks)))
