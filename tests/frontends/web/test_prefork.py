"""`synapse serve --workers`: several processes behind one port."""

import re
import subprocess
import sys

import httpx2
import psutil

from tests.fakes.servers import TOKEN, eventually


def servers_of(server):
    return [
        child
        for child in psutil.Process(server.process.pid).children()
        if "spawn_main" in str(child.cmdline())
    ]


def started(serve):
    server = serve("--workers", "2", env={"SYNAPSE_EMBEDDER": "none"})
    eventually(lambda: server.log.count("is ready") == 2)
    return server


def test_metrics_add_up_and_a_killed_process_is_replaced(serve):
    server = started(serve)

    def ask_on_new_connections(count):
        for _ in range(count):
            with httpx2.Client(
                headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, timeout=120
            ) as http:
                reply = http.post(f"{server.url}/api/ask", json={"request": "how full is the disk?"})
                assert reply.json()["source"] == "function"

    ask_on_new_connections(10)
    killed = servers_of(server)[0]
    killed.kill()
    eventually(lambda: not killed.is_running())
    ask_on_new_connections(10)
    assert re.findall(r"synapse_runs_total\S+ (\S+)", server.http.get("/metrics").text) == ["20.0"]

    command = [sys.executable, "-m", "synapse", "serve", "--workers", "2", "--port", str(server.port)]
    assert "Cannot listen" in subprocess.run(command, capture_output=True, text=True).stderr

    eventually(lambda: server.log.count("is ready") == 3)
    children = servers_of(server)
    assert (len(children), server.stop()) == (2, 0)
    assert not any(child.is_running() for child in children)


def test_no_process_outlives_a_killed_supervisor(serve):
    server = started(serve)
    children = servers_of(server)
    server.kill()
    eventually(lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children))
