"""A mixed load on one server for half an hour, with its memory, threads and open files over time.

Each round has repeats, a rewording, streamed model runs, an approved write, a cancelled run and the lists.
"""

import argparse
import statistics
import time

import psutil

from benchmarks.load import ask_all, machine, store
from tests.fakes.ledger import Ledger, obey
from tests.fakes.model import ScriptedModel
from tests.fakes.servers import Server

ROUND_SECONDS = 3
PARTS = 6


def one_round(server, number):
    """Return how many runs it made."""
    repeats = [{"request": text} for text in ("how full is the disk?", "disk usage of /tmp please")] * 8
    novel = [{"request": f"look item{number}x{n}", "session": f"talk{number // 10}x{n}"} for n in range(2)]
    for result in ask_all(server.url, repeats + novel, 8, stream=True)[1]:
        assert result["status"] == "done", result
    paying = server.ask(f"pay bill{number}")
    [approval] = server.http.get("/api/approvals").json()
    server.http.post(f"/api/approvals/{approval['id']}", json={"approve": True}).raise_for_status()
    assert server.ended(paying["run_id"])["status"] == "done"
    server.http.post(f"/api/runs/{server.ask(f'pay fine{number}')['run_id']}/cancel").raise_for_status()
    for path in ("/api/runs", "/api/audit", "/api/functions", "/metrics"):
        server.http.get(path).raise_for_status()
    return len(repeats) + len(novel) + 2


def usage(pid):
    """Megabytes, threads and open files of a process and its children."""
    family = [root := psutil.Process(pid), *root.children(recursive=True)]
    found = [process.as_dict(["memory_info", "num_threads", "num_fds"]) for process in family]
    rows = [(p["memory_info"].rss / 2**20, p["num_threads"], p["num_fds"]) for p in found if p["num_fds"]]
    return [sum(column) for column in zip(*rows, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    options = parser.parse_args()
    print(machine())
    with store(options.database) as env, ScriptedModel(otherwise=obey, delay=0.1) as model:
        ledger, rounds, runs = Ledger("ledger"), 0, 0
        with Server(*ledger.arguments, env={**env, **model.env, **ledger.env}) as server:
            for part in range(1, PARTS + 1):
                samples, end = [], time.monotonic() + 60 * options.minutes / PARTS
                while (started := time.monotonic()) < end:
                    runs, rounds = runs + one_round(server, rounds), rounds + 1
                    model.requests.clear()
                    time.sleep(max(0, started + ROUND_SECONDS - time.monotonic()))
                    samples.append(usage(server.process.pid))
                memory, threads, files = map(statistics.median, zip(*samples, strict=True))
                print(
                    f"To minute {part * options.minutes / PARTS:g}, {runs:,} runs: "
                    f"median {memory:.0f} MB, {threads:.0f} threads, {files:.0f} open files",
                    flush=True,
                )
            assert '"traceback"' not in server.log, server.log[-5000:]


if __name__ == "__main__":
    main()
