"""Ingest against the bare embedder, and start-up against the store's size: `python -m benchmarks.ingest FOLDER`.

FOLDER is any folder of documents. Both sides embed the same passages on the same threads, in turns.
"""

import argparse
import asyncio
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

from synapse.knowledge.documents import passage
from synapse.knowledge.knowledge_base import open_knowledge
from synapse.settings import Settings
from synapse.store.tables.knowledge import chunks


def settings(home):
    return Settings({"SYNAPSE_HOME": str(home), "SYNAPSE_DB_PATH": f"{home}/synapse.db"})


async def timed(work):
    """Seconds on the clock, and of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    await work
    return time.perf_counter() - clock, time.process_time() - cpu


async def throughput(folder, rounds):
    ratios = []
    for _ in range(rounds + 1):
        with tempfile.TemporaryDirectory() as home:
            async with open_knowledge(settings(home)) as base:
                embedder = base.embeddings.embedder
                await embedder.embed(["Loading the model is left out of both."])
                whole = await timed(base.ingest(folder))
                rows = await base.db.rows(sa.select(chunks.c.context, chunks.c.text).distinct())
                bare = await timed(embedder.embed([passage(*row) for row in rows]))
                again = await timed(base.ingest(folder))
        ratios.append([b / w for b, w in zip(bare, whole, strict=True)])
    clock, cpu = (statistics.median(each) for each in zip(*ratios[1:], strict=True))
    print(f"{len(rows):,} chunks, {len(rows) / whole[1]:.0f} a CPU second.")
    print(f"Ingest runs at {clock:.0%} of the bare embedder by the clock, and {cpu:.0%} by CPU time.")
    print(f"An ingest with nothing changed takes {again[1] / whole[1]:.1%} of the first's CPU time.")


async def fill(home, documents):
    (folder := home / "documents").mkdir(parents=True)
    for number in range(documents):
        (folder / f"{number}.md").write_text(f"# Service {number}\n\nRestart it on port {number}.\n")
    async with open_knowledge(settings(home)) as base:
        await base.ingest(folder)


_START = """
import asyncio, sys
from synapse import Synapse
async def start():
    async with Synapse():
        assert "onnxruntime" not in sys.modules, "start-up loaded the embedder"
asyncio.run(start())
"""


def cpu_of(home, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    env = {**os.environ, "SYNAPSE_HOME": str(home), "SYNAPSE_DB_PATH": f"{home}/synapse.db"}
    subprocess.run([sys.executable, *arguments], env=env, cwd=home, check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def start_up(rounds):
    with tempfile.TemporaryDirectory() as scratch:
        homes = [Path(scratch, str(size)) for size in (100, 10_000)]
        for home in homes:
            asyncio.run(fill(home, int(home.name)))
        for name, arguments in {
            "Start-up": ("-c", _START),
            "A cold search": ("-m", "synapse", "search", "port"),
        }.items():
            times = [[cpu_of(home, *arguments) for home in homes] for _ in range(rounds)]
            small, large = map(statistics.median, zip(*times, strict=True))
            print(
                f"{name}: {small:.2f} s of CPU with 100 documents, {large:.2f} s with 10,000 ({large / small:.2f}x)."
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    asyncio.run(throughput(options.folder, options.rounds))
    start_up(options.rounds)


if __name__ == "__main__":
    main()
