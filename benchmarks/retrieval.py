"""Recall on alert runbooks: `python -m benchmarks.retrieval RUNBOOKS`.

A question is answered at k if one of the first k passages comes from its page. The embedder, the reranker and
the database come from the usual variables; with no SYNAPSE_DATABASE_URL, a temporary SQLite file is used.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from synapse.knowledge.knowledge_base import open_knowledge
from synapse.settings import Settings

MODES = ("keywords", "vectors", "hybrid")
SETS = {"tuning": "runbook_questions.tsv", "held out": "runbook_questions_held_out.tsv"}


def questions(name="held out"):
    """Return each question of a set, after the name of its page."""
    lines = Path(__file__).with_name(SETS[name]).read_text().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


async def ranks(base, mode, collection=None, name="held out"):
    """Return, for each question, the place of its page's first passage among the first ten, or None."""
    found = []
    for page, question in questions(name):
        hits = (await base.search(question, 10, collection, mode=mode)).hits
        found.append(next((n for n, hit in enumerate(hits, 1) if Path(hit.source).stem == page), None))
    return found


def recall(places, k):
    return sum(place is not None and place <= k for place in places) / len(places)


async def measure(folder, home, misses):
    async with open_knowledge(Settings({"SYNAPSE_HOME": home, "SYNAPSE_DB_PATH": f"{home}/db"})) as base:
        await base.ingest(folder, "retrieval-benchmark")
        for name in SETS:
            print(f"{name:10}recall@1  recall@5  MRR@10")
            for mode in MODES:
                places = await ranks(base, mode, "retrieval-benchmark", name)
                reciprocal = sum(1 / place for place in places if place) / len(places)
                print(f"{mode:10}{recall(places, 1):<10.2f}{recall(places, 5):<10.2f}{reciprocal:.2f}")
            for place, (page, question) in zip(places, questions(name), strict=True):
                if misses and (place is None or place > 5):
                    print(f"missed {page}: {question}")
        await base.remove(collection="retrieval-benchmark")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runbooks", type=Path, help="A folder with prometheus-operator/runbooks' pages.")
    parser.add_argument("--misses", action="store_true", help="List what the hybrid search missed.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(measure(options.runbooks, home, options.misses))


if __name__ == "__main__":
    main()
