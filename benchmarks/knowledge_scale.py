"""Query time and memory as the store grows: `python -m benchmarks.knowledge_scale FOLDER [--postgres]`.

The chunks are random mixes of the sentences in FOLDER's Markdown files, so that words keep their frequencies;
each one's vector is the mean of its sentences'. The queries are the runbook questions, really embedded. Each size
is searched by a new process, whose peak memory is reported.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.retrieval import MODES, questions
from synapse.knowledge import documents
from synapse.knowledge.chunks import Chunk
from synapse.knowledge.knowledge_base import open_knowledge
from synapse.knowledge.vectors import MatrixIndex, open_index, packed
from synapse.settings import Settings

_SENTENCES_A_CHUNK = 6
_CHUNKS_A_DOCUMENT = 10


async def grow(base, sentences, vectors, start, end):
    chance = np.random.default_rng(start)
    for numbers in documents.batched(range(start // _CHUNKS_A_DOCUMENT, end // _CHUNKS_A_DOCUMENT), 200):
        batch, embedded = [], {}
        for number in numbers:
            picks = chance.integers(len(sentences), size=(_CHUNKS_A_DOCUMENT, _SENTENCES_A_CHUNK))
            chunks = [Chunk(f"Page {number}", " ".join(sentences[i] for i in row), 1, 1) for row in picks]
            batch.append(documents.Document.of(f"/pages/{number}", "", chunks))
            for row, mean in zip(batch[-1].rows, vectors[picks].mean(axis=1), strict=True):
                embedded[row["digest"]] = packed(mean / np.linalg.norm(mean))
        await base.stage("default", "/pages", batch, embedded)
        sources = [document.source for document in batch]
        await base.db.write(lambda c, sources=sources: documents.publish(base.db, c, "default", sources))
    if base.db.postgres:
        await base.db.write(documents.analyze)
    await base.catch_up()


async def probe():
    """Prints the figures of the store that the environment names."""
    figures = {}
    async with open_knowledge(Settings()) as base:
        await base.embeddings.embedder.embed(["Loading the model is left out."])
        started = time.perf_counter()
        await base.search("the first search loads the vectors")
        figures["first ms"] = (time.perf_counter() - started) * 1000
        times = {mode: [] for mode in MODES}
        cpu = []
        for _, question in questions():
            for mode in MODES:
                started, used = time.perf_counter(), time.process_time()
                await base.search(question, mode=mode)
                times[mode].append((time.perf_counter() - started) * 1000)
                cpu += [(time.process_time() - used) * 1000] if mode == "hybrid" else []
        figures |= {f"{mode} p50 ms": statistics.median(each) for mode, each in times.items()}
        figures["hybrid p95 ms"] = statistics.quantiles(times["hybrid"], n=20)[-1]
        if not base.db.postgres:
            figures["hybrid p50 CPU ms"] = statistics.median(cpu)
        # ru_maxrss would include the parent's.
        figures["peak MB"] = (
            int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
        )
        if base.db.postgres:
            figures["HNSW recall@10 %"] = await agreement(base)
    print(json.dumps(figures))


async def agreement(base):
    embedder = base.embeddings.embedder
    asked = await embedder.embed([question for _, question in questions()])
    near, exact = (kind(base.db, embedder.name, asked.shape[1]) for kind in (open_index, MatrixIndex))
    everything = documents.Selection()
    shared = [
        exact.nearest(q, everything, 10).keys() & near.nearest(q, everything, 100).keys() for q in asked
    ]
    return 10 * statistics.mean(map(len, shared))


async def measure(folder, sizes):
    text = "\n\n".join(file.read_text() for file in sorted(folder.glob("**/*.md")))
    sentences = sorted({" ".join(s.split()) for s in re.split(r"\.\s|\n\n", text) if 30 < len(s) < 200})
    async with open_knowledge(Settings()) as base:
        vectors = await base.embeddings.embedder.embed(sentences)
        for start, size in zip([0, *sizes], sizes, strict=False):
            await grow(base, sentences, vectors, start, size)
            command = [sys.executable, "-m", "benchmarks.knowledge_scale", folder, "--probe"]
            figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            print(
                f"{size:,} chunks: " + ", ".join(f"{name} {value:.0f}" for name, value in figures.items()),
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--postgres", action="store_true", help="Start a Postgres of its own, not SQLite.")
    parser.add_argument("--probe", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.probe:
        return asyncio.run(probe())
    with contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        url = f"sqlite:///{home}/synapse.db"
        if options.postgres:
            from tests.fakes.servers import Postgres

            url = stack.enter_context(Postgres()).new_database()
        os.environ |= {"SYNAPSE_HOME": home, "SYNAPSE_DATABASE_URL": url, "REDIS_ENABLED": "false"}
        return asyncio.run(measure(options.folder, sorted(options.sizes)))


if __name__ == "__main__":
    main()
