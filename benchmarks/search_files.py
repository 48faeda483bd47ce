"""The `search` and `glob` tools on a repository of 50,000 files, against ripgrep itself.

python -m benchmarks.search_files [FOLDER]

Each call goes through the gate. Without a folder, the files are made of lines of Python's standard library.
"""

import asyncio
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from synapse import Synapse
from synapse.core import RunRequest

FILES, ROUNDS = 50_000, 5
QUERIES = {
    "no match": "no_such_name_anywhere",
    "a rare name": "def getpreferredencoding",
    "an expression": r"class \w+Warning\(",
    "thousands of matches": "raise OSError",
}


def make_repository():
    rng = random.Random(0)
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for module in modules for line in module.read_bytes().splitlines(keepends=True)]
    for number in range(FILES):
        file = Path(f"package{number % 50}/part{number % 2000}/module{number}.{rng.choice(['py', 'txt'])}")
        file.parent.mkdir(parents=True, exist_ok=True)
        start = rng.randrange(len(lines))
        file.write_bytes(b"".join(lines[start : start + rng.randint(10, 200)]))
    Path(".gitignore").write_text("*.pyc\nbuild/\n")
    subprocess.run(["git", "init", "--quiet"], check=True)


def clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime


async def compare(app, name, tool, arguments, options):
    """Medians of rounds that are taken in turns, after one that is not counted."""
    rounds = []
    for _ in range(ROUNDS + 1):
        marks = [clocks()]
        outcome = await app.runner.root_context(RunRequest("Search.")).call(tool, arguments)
        marks.append(clocks())
        printed = subprocess.run(["rg", "--no-config", *options, "."], capture_output=True).stdout
        marks.append(clocks())
        rounds.append([marks[n + 1][clock] - marks[n][clock] for clock in (0, 1) for n in (0, 1)])
    assert outcome.ok, outcome.error
    found = len(outcome.value["matches"] if tool == "search" else outcome.value)
    ours, peer, our_cpu, peer_cpu = (statistics.median(column) for column in zip(*rounds[1:], strict=True))
    print(
        f"{tool}, {name} ({found:,} found, ripgrep {len(printed.splitlines()):,}): {ours * 1000:.0f} ms against "
        f"{peer * 1000:.0f} ms, ratio {ours / peer:.2f}; of CPU {our_cpu / peer_cpu:.2f}"
    )


async def measure():
    async with Synapse(["coding"], builtins=False) as app:
        print("The bar for search is a ratio of 2.")
        for name, query in QUERIES.items():
            await compare(app, name, "search", {"query": query, "limit": 10_000}, ["-n", query])
        narrowed = {"query": "def getpreferredencoding", "glob": "*.py"}
        await compare(app, "in *.py", "search", narrowed, ["-n", "-g", "*.py", narrowed["query"]])
        await compare(app, "a few", "glob", {"pattern": "module77*.py"}, ["--files", "-g", "module77*.py"])


def main():
    if not shutil.which("rg"):
        sys.exit("This benchmark needs ripgrep.")
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        os.environ.update(SYNAPSE_HOME=home, SYNAPSE_EMBEDDER="none")
        os.chdir(sys.argv[1] if sys.argv[1:] else folder)
        if not sys.argv[1:]:
            make_repository()
        asyncio.run(measure())


if __name__ == "__main__":
    main()
