"""The measures. Each takes the data folder, and returns its figures."""

import json
import math
import random
from pathlib import Path

import numpy as np

from benchmarks.reuse.teaching import (
    Teacher,
    ask_all,
    empty_home,
    identifier,
    is_right,
    read_rows,
    replay,
    score,
)
from synapse import Synapse
from synapse.embeddings.encoder import Encoder

CUTOFFS = (0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)


async def stream(folder, name, budget=None, noise=0.0, seed=0, direct=False):
    """Score the second half of a set. The teacher is given a wrong label for the share `noise` of the rows."""
    rows, draws = read_rows(folder, name), random.Random(seed)
    if seed:
        draws.shuffle(rows)
    rows = [
        {**draws.choice(rows), "request": row["request"], "truth": row} if draws.random() < noise else row
        for row in rows
    ]
    outcomes = await replay(
        rows, direct=direct, **({} if budget is None else {"SYNAPSE_ERROR_BUDGET": str(budget)})
    )
    half = len(rows) // 2
    figures = {**score(outcomes[half:]), "first half": score(outcomes[:half])}
    return (
        figures
        if budget not in (None, 0.01) or noise or seed
        else {**figures, "semantic cache": _semantic_cache(rows)}
    )


def _semantic_cache(rows):
    """The baseline: the call made for the nearest earlier request, at each cutoff of the cosine."""
    vectors = Encoder().encode([row["request"] for row in rows])
    likeness = vectors @ vectors.T
    figures = {}
    for cutoff in CUTOFFS:
        cached, outcomes = np.zeros(len(rows), np.float32), []
        for index, row in enumerate(rows):
            near = int((scores := likeness[index] * cached).argmax())
            cached[index] = missed = scores[near] < cutoff
            outcomes.append(("cache", is_right(row, rows[near]["function"], rows[near]["arguments"]), missed))
        scored = score(outcomes[len(rows) // 2 :])
        figures[cutoff] = [scored["answered"], scored["wrong"]]
    return figures


async def repeats(folder, seed=0):
    """As many SNIPS rows as there are, drawn by Zipf's law with s = 1, with reuse and with `fresh`."""
    rows = read_rows(folder, "snips")
    drawn = random.Random(seed).choices(rows, [1 / rank for rank in range(1, len(rows) + 1)], k=len(rows))
    outcomes = await replay(drawn)
    calls = sum(count for *_, count in outcomes)
    fresh = sum(count for *_, count in await replay(drawn, fresh=True))
    return {
        **score(outcomes),
        "distinct": len({row["request"] for row in drawn}),
        "model calls": calls,
        "with fresh": fresh,
        "fewer": round(1 - calls / fresh, 4),
    }


async def ranking(folder):
    """NDCG@5 on ToolE's last 2,000 queries, after its first 2,000 have been asked."""
    described = json.loads(Path(folder, "requests", "toole-tools.json").read_text(encoding="utf-8"))
    rows = [{**row, "function": identifier(row["function"])} for row in read_rows(folder, "toole")]
    tools = {identifier(name): text for name, text in described.items()}
    solved, unseen = rows[:2000], rows[2000:]
    teacher, figures = Teacher(rows, tools), {}
    with empty_home(teacher):
        async with Synapse() as synapse:
            await synapse.functions.import_files({name: teacher.code(name) for name in tools})
            teacher.defined.update(tools)
            figures["while solving"] = score(await ask_all(synapse, teacher, solved))
            await synapse.functions.settle()
            for ranker in (None, "hybrid", "linear", "lambdamart"):
                if ranker == "hybrid":
                    await synapse.functions.train()
                found = [await synapse.functions.search(row["request"], ranker=ranker) for row in unseen]
                figures[ranker or "default"] = _ndcg([[each.name for each in best] for best in found], unseen)
    return figures | _by_cosine(tools, solved, unseen)


def _by_cosine(tools, solved, unseen):
    """The baselines: cosine to the description, and to a centroid of it and the solved queries."""
    encoder, names = Encoder(), list(tools)
    queries = encoder.encode([row["request"] for row in unseen])
    described = encoder.encode(list(tools.values()))
    centres = described.copy()
    np.add.at(
        centres, [names.index(r["function"]) for r in solved], encoder.encode([r["request"] for r in solved])
    )
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return {
        label: _ndcg([[names[at] for at in row[:5]] for row in np.argsort(-queries @ table.T)], unseen)
        for label, table in (("cosine to description", described), ("cosine to centroid", centres))
    }


def _ndcg(rankings, rows):
    pairs = zip(rankings, (row["function"] for row in rows), strict=True)
    return round(
        sum(1 / math.log2(best.index(name) + 2) for best, name in pairs if name in best) / len(rows), 4
    )
