"""Runs with a write each, while workers are killed at random."""

import argparse
import sys
import time

import sqlalchemy as sa

from benchmarks.forking import ForkedServer, ForkedWorker
from benchmarks.load import machine, store
from tests.fakes.chaos import kill_at_random
from tests.fakes.ledger import Ledger, obey
from tests.fakes.model import ScriptedModel


def interrupted(env):
    """How many runs a kill took from their worker, by DBOS's own count of attempts."""
    if url := env["SYNAPSE_DATABASE_URL"]:
        url, table = url.replace("postgresql:", "postgresql+psycopg:"), "dbos.workflow_status"
    else:
        url, table = f"sqlite:///{env['SYNAPSE_HOME']}/synapse.db", "workflow_status"
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        return connection.scalar(sa.text(f"SELECT count(*) FROM {table} WHERE recovery_attempts > 1"))


def measure(database, runs, kills, seed, workers):
    """Whether no run was lost and no write made twice."""
    started = time.monotonic()
    with store(database) as env, ScriptedModel(otherwise=obey, delay=0.1) as model:
        env |= {**model.env, "SYNAPSE_EMBEDDER": "none"}
        after = kill_at_random(
            Ledger("ledger"),
            runs=runs,
            kills=kills,
            workers=workers,
            seed=seed,
            env=env,
            kinds=(ForkedServer, ForkedWorker),
        )
        taken_over = interrupted(env)
    print(
        f"{database}: {len(after.lost)} of {runs} runs lost, {len(after.twice)} writes made twice (bar 0 and 0). "
        f"{after.done} done, {after.unknown} report an unknown outcome. {after.kills_under_load} of {kills} kills "
        f"came under load, and interrupted {taken_over} runs. {time.monotonic() - started:.0f} s."
    )
    for fault in (*after.lost, *after.twice):
        print(fault)
    return not (after.lost or after.twice)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="unset: both")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=3, help="with 0, the server itself is killed")
    options = parser.parse_args()
    print(machine())
    databases = [options.database] if options.database else ["postgres", "sqlite"]
    passed = [
        measure(database, options.runs, options.kills, options.seed, options.workers)
        for database in databases
    ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
