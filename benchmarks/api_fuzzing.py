"""schemathesis against the whole API, on each database. It passes if no reply is a server error."""

import argparse
import os
import re
import subprocess
import sys

from benchmarks.load import store
from tests.fakes.fuzzing import fuzz
from tests.fakes.model import ScriptedModel
from tests.fakes.servers import Server


def measure(database, examples, seed):
    options = ("--phases", "examples,coverage,fuzzing", "--max-examples", str(examples), "--seed", str(seed))
    with store(database) as env, ScriptedModel(otherwise="A reply.") as model:
        env |= {**model.env, "SYNAPSE_RATE_LIMIT": "0"}
        create = [sys.executable, "-m", "synapse", "token", "create", "--role", "moderator"]
        token = subprocess.run(
            create, env=os.environ | env, capture_output=True, text=True, check=True
        ).stdout
        with Server(env=env) as server:
            passes = [fuzz(server, *options), fuzz(server, *options, moderator=token.strip())]
            counts = re.findall(
                r'http_requests_total\{.*status="(\d+)"\} (\S+)', server.http.get("/metrics").text
            )
            tracebacks = [line for line in server.log.splitlines() if '"traceback"' in line]
    errors = sum(float(count) for status, count in counts if status >= "500")
    total = sum(float(count) for _, count in counts)
    print(
        f"{database}: {errors:.0f} server errors in {total:,.0f} requests (bar 0).", *tracebacks[:5], sep="\n"
    )
    failed = [finished for finished in passes if finished.returncode]
    for finished in failed:
        print(finished.stdout[-8000:], finished.stderr)
    return not (errors or tracebacks or failed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="unset: both")
    parser.add_argument("--examples", type=int, default=30, help="for each operation")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    databases = [options.database] if options.database else ["sqlite", "postgres"]
    passed = [measure(database, options.examples, options.seed) for database in databases]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
