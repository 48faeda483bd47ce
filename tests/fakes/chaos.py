"""Kills workers at random while they carry out runs that each make one write. The benchmark uses it too."""

import contextlib
import random
import time
from collections import Counter
from dataclasses import dataclass

from synapse.server.attempt import MAX_CRASHES
from tests.fakes.servers import Server, Worker, eventually


@dataclass
class Aftermath:
    #: Runs that ended `done`, and runs that say that their write's outcome is unknown.
    done: int
    unknown: int
    #: Runs with any other ending, runs that are done without their write, and writes made twice.
    lost: list
    twice: list
    #: Kills that came while runs were unfinished.
    kills_under_load: int


def kill_at_random(ledger, *, runs, kills, workers, seed, env=None, kinds=(Server, Worker)):
    """With no `workers`, the one server is the victim. Of several workers, one stays dead."""
    server_kind, worker_kind = kinds
    draws = random.Random(seed)
    env = {**ledger.env, "SYNAPSE_CONCURRENCY": "4", "LEDGER_SECONDS": "0.05", **(env or {})}
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(server_kind(*ledger.arguments, *["--api-only"] * bool(workers), env=env))
        victims = [stack.enter_context(worker_kind(*ledger.arguments, env=env)) for _ in range(workers)] or [
            server
        ]
        for_good = draws.randrange(kills) if workers else None
        items, under_load, waves = {}, 0, {}

        def running():
            return [run["id"] for run in server.http.get("/api/runs", params={"status": "running"}).json()]

        for kill in range(kills):
            # A run that sees too many deaths is given up by design, so the oldest get time to finish.
            eventually(lambda kill=kill: all(kill - waves[run] < MAX_CRASHES - 1 for run in running()))
            # Runs come in waves, so that every kill has some to hit.
            for item in (f"item{number}" for number in range(kill, runs, kills)):
                run = server.ask(f"look {item}, book {item}", wait=False)["run_id"]
                items[run], waves[run] = item, kill
            time.sleep(draws.uniform(0, 0.45))
            under_load += bool(running())
            victim = draws.choice(victims)
            victim.kill()
            if kill == for_good:
                victims.remove(victim)
            else:
                victim.start()
        eventually(lambda: not running(), 240)
        assert not any('"traceback"' in each.log for each in (server, *victims)), [v.log for v in victims]
        results = {item: server.http.get(f"/api/runs/{run_id}").json() for run_id, item in items.items()}
    writes = Counter(line.split()[1] for line in ledger.lines if line.startswith("book"))
    done = [i for i, r in results.items() if r["answer"] == f"saw {i}; booked {i}" and writes[i]]
    unknown = [i for i, r in results.items() if r["status"] == "incomplete" and "is unknown" in r["error"]]
    lost = [result for item, result in results.items() if item not in (*done, *unknown)]
    return Aftermath(len(done), len(unknown), lost, [item for item in writes if writes[item] > 1], under_load)
