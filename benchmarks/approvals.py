"""A server's CPU use while idle, with no approvals pending and with 1,000."""

import argparse
import time

from benchmarks.load import ask_all, cpu_seconds, machine, novel, slow_model, store
from tests.fakes.ledger import Ledger
from tests.fakes.servers import Server


def idle(server, seconds):
    """Percent of one core."""
    time.sleep(2)
    before = cpu_seconds(server.process.pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(server.process.pid) - before) / seconds


def measure(database, count, seconds):
    with store(database) as env, slow_model(0, "pay", item="a") as model:
        ledger = Ledger("ledger")
        with Server(
            *ledger.arguments, env={**env, **model, **ledger.env, "SYNAPSE_EMBEDDER": "none"}
        ) as server:
            without = idle(server, seconds)
            ask_all(server.url, novel(count), 50)
            pending = server.http.get("/api/approvals").json()
            assert len(pending) == count
            with_them = idle(server, seconds)
            started = time.perf_counter()
            server.http.post(f"/api/approvals/{pending[0]['id']}", json={"approve": True}).raise_for_status()
            server.http.get(f"/api/runs/{pending[0]['run_id']}/events")
            resumed = time.perf_counter() - started
            assert ledger.lines == ["pay a"]
    print(
        f"{database}: {without:.1f}% of a core with none pending, {with_them:.1f}% with {count:,}. "
        f"One of them, approved, ended {1000 * resumed:.0f} ms later."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="unset: both")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    print(machine())
    for database in [options.database] if options.database else ["sqlite", "postgres"]:
        measure(database, options.count, options.seconds)


if __name__ == "__main__":
    main()
