"""Count the errors in large logs of several formats, against `grep -c` on the same files in the same run.

Each log repeats a seeded 8 MB sample. Its messages hold ids and the word "error", and 3% of its entries are errors.
Each count runs in a new process, whose CPU time for the call includes importing NumPy.
"""

import argparse
import asyncio
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MESSAGES = (
    "request {id} for /api/orders/{n} finished in {n} ms",
    "cache miss for key session:{id}, loading from the database",
    "retrying job {n} after a transient error, attempt {n}",
    "user {n} signed in from 10.{b}.{b}.{b}",
    "connection to db-{b}.internal:5432 closed after {n} ms by peer {id}",
)
TRACE = "java.io.IOException: Broken pipe\n\tat com.shop.Db.query(Db.java:88)\n\tat com.shop.Api.get(Api.java:12)\n"
THREADS = ("main", "http-nio-8080-exec-{b}", "scheduler-{b}", "kafka-consumer-{b}")
#: What grep needs to find the levels that are counted, however a log spells them. It also finds them in messages.
ANY_SPELLING = "err|error|severe|crit|critical|fatal|alert|emerg|panic"
STATUSES = {"INFO": 200, "DEBUG": 304, "WARN": 404, "ERROR": 502}
#: Each format's line, and what grep looks for.
FORMATS = {
    "text": ("{time}Z {level:<5} [{thread}] {message}\n", "ERROR"),
    "logback": ("{time} [{thread}] {level:<5} com.shop.Api - {message}\n{trace}", "ERROR"),
    "json": ('{{"time":"{time}Z","level":"{level}","msg":"{message}","thread":"{thread}"}}\n', "ERROR"),
    "logfmt": ('ts={time}Z level={level} msg="{message}" thread={thread}\n', "ERROR"),
    "access": (
        '10.{b}.{c}.7 - - [31/Jan/2026:{clock} +0000] "GET /items/{id} HTTP/1.1" {status} {b} "-" "curl/8.5.0"\n',
        '" 5[0-9][0-9] ',
    ),
}


def write_log(file, layout, megabytes):
    """Write a log of about that size, and return how many errors it holds."""
    draws, lines, size, errors = random.Random(1), [], 0, 0
    while size < 8_000_000:
        level = draws.choices(list(STATUSES), (80, 10, 7, 3))[0]
        values = {"id": f"{draws.getrandbits(64):x}", "n": draws.randrange(10**5), "b": draws.randrange(256)}
        clock = time.strftime("%H:%M:%S", time.gmtime(len(lines)))
        line = layout.format(
            time=f"2026-01-31T{clock}.{draws.randrange(1000):03}",
            clock=clock,
            level=level,
            status=STATUSES[level],
            thread=draws.choice(THREADS).format(**values),
            message=draws.choice(MESSAGES).format(**values),
            trace=TRACE * (level == "ERROR"),
            c=draws.randrange(256),
            **values,
        )
        lines.append(line)
        size, errors = size + len(line), errors + (level == "ERROR")
    sample, repeats = "".join(lines).encode(), max(round(megabytes / 8), 1)
    with file.open("wb") as stream:
        stream.writelines([sample] * repeats)
    return errors * repeats


async def count(path):
    """Print the count, the CPU seconds of the call through the gate, and the process's peak memory."""
    from synapse import Settings, Synapse
    from synapse.core import RunRequest

    settings = Settings(cwd=path.parent, environ={"SYNAPSE_HOME": str(path.parent / "home")})
    async with Synapse(["system"], builtins=False, settings=settings) as synapse:
        context, started = synapse.runner.root_context(RunRequest("count")), time.process_time()
        found = await context.call("summarize_log", {"path": str(path), "level": "error"})
        seconds = time.process_time() - started
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    print(
        json.dumps([found.value["count"] if found.ok else found.error, seconds, int(peak.split()[1]) / 1000])
    )


def grep_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["grep", "-c", *arguments], capture_output=True, env={**os.environ, "LC_ALL": "C"})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--count", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.count:
        return asyncio.run(count(options.count))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "big.log")
        for name in options.formats:
            for megabytes in options.megabytes:
                layout, pattern = FORMATS[name]
                errors = write_log(file, layout, megabytes)
                peer = min(grep_seconds(pattern, file) for _ in range(2))
                broad = grep_seconds("-iwE", ANY_SPELLING, file)
                command = [sys.executable, "-m", "benchmarks.logs.speed", "--count", file]
                found, seconds, peak = json.loads(subprocess.check_output(command))
                if found != errors:
                    return f"{name}: counted {found}, but there are {errors}."
                print(
                    f"{name:8} {megabytes:6,} MB: {seconds:5.2f} CPU s, {seconds / peer:.1f} times grep -c "
                    f"({peer:.2f} s), {seconds / broad:.1f} times grep -ciwE ({broad:.2f} s), peak {peak:.0f} MB",
                    flush=True,
                )
    return None


if __name__ == "__main__":
    sys.exit(main())
