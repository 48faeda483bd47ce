"""Warm reuse with 100 functions, and with 10,000 functions and 100,000 examples.

Both stores learn the same 50 CLINC functions through `ask()`. The rest are made-up operations functions,
written straight to the store. Their examples' vectors are sums of their parts' real vectors, which
spares 100,000 runs of the encoder. A new process then asks each store the same requests.
"""

import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import islice, product
from pathlib import Path

import numpy as np

from benchmarks.reuse.teaching import Teacher, ask_all, empty_home, read_rows
from synapse import Settings, Synapse
from synapse.embeddings.encoder import Encoder
from synapse.functions import repository
from synapse.functions.templates import make_template
from synapse.functions.tokenizer import phrase_key
from synapse.reuse.embedding import pack
from synapse.store import Database
from synapse.store.tables.functions import examples, vectors

LEARNED, SMALL, LARGE, TAUGHT, ASKED = 50, 100, 10_000, 1100, 300
KINDS = "read write cache queue socket thread worker index backup replica"
MEASURES = "latency errors throughput backlog timeouts retries usage saturation limits restarts"
TEAMS = "billing search checkout mail video ledger login mobile partner archive"
SERVICES = "gateway scheduler database proxy importer renderer broker crawler notifier registry"
PHRASINGS = (
    *("show {} on {}", "what is {} on {}", "check {} on {}", "report {} for {}", "get {} from {}"),
    *("how bad is {} on {}", "graph {} at {}", "look up {} for {}", "print {} from {}", "give me {} on {}"),
)


def subjects():
    """Ten thousand things to ask about, each as its measure and its service."""
    for team, service, kind, measure in product(
        *(words.split() for words in (TEAMS, SERVICES, KINDS, MEASURES))
    ):
        yield f"{kind} {measure}", f"{team} {service}"


def made_up(subject, phrasing, path):
    request = phrasing.format(" of ".join(subject), path)
    return {"request": request, "function": "_".join(subject).replace(" ", "_"), "arguments": {"path": path}}


def split_rows(folder):
    """The rows to teach, and the rows to time: new phrasings, exact repeats and new arguments."""
    rows = read_rows(folder, "clinc")
    names = sorted({row["function"] for row in rows} - {None})[:LEARNED]
    rows = [row for row in rows if row["function"] in names]
    known = list(product(islice(subjects(), SMALL - LEARNED), PHRASINGS))[:ASKED]
    templated = [made_up(subject, phrasing, "/var/new") for subject, phrasing in known]
    exact = [made_up(subject, phrasing, "/srv") for subject, phrasing in known]
    return rows[:TAUGHT], [
        row for three in zip(rows[TAUGHT:], exact, templated, strict=False) for row in three
    ]


def fill(connection, pattern, embedder, wanted):
    """Adds a copy of the version `pattern` for each subject, with an example in each phrasing."""
    encoder = Encoder()
    vector_of = cache(lambda text: encoder.encode([text])[0])
    for subject in wanted:
        name, about = made_up(subject, "", "")["function"], f"The {' of '.join(subject)}."
        code = pattern.code.replace(pattern.name, name)
        version = replace(pattern, name=name, code=code, digest=name, description=about, function_id=0)
        owned = {
            "function_id": repository.add_version(connection, version).function_id,
            "created_at": time.time(),
        }
        owned |= {"owner": pattern.owner, "role": pattern.role, "arguments": {"path": "/srv"}}
        rows, embedded = [], []
        for phrasing in PHRASINGS:
            request = made_up(subject, phrasing, "/srv")["request"]
            template, phrase = (
                make_template(request, pattern.parameters, owned["arguments"]),
                phrase_key(request),
            )
            ends = dict(zip(("head", "tail"), template.ends, strict=True))
            rows.append(
                {**owned, **ends, "request": request, "template": template.to_json(), "phrase": phrase}
            )
            vector = sum(map(vector_of, (*subject, phrasing)))
            embedded.append(
                {"phrase": phrase, "embedder": embedder, "vector": pack(vector / np.linalg.norm(vector))}
            )
        connection.execute(examples.insert(), rows)
        connection.execute(vectors.insert(), embedded)


async def grow(pattern, start, stop):
    db = Database(Settings())
    with db.writing() as connection:
        embedder = connection.execute(vectors.select().limit(1)).one().embedder
        fill(connection, pattern, embedder, islice(subjects(), start, stop))
    await db.close()
    async with Synapse(builtins=False) as synapse:
        await synapse.functions.search("anything")  # Reads the new functions, and stores their profiles.


async def scale(folder):
    taught, _ = split_rows(folder)
    first = made_up(next(subjects()), PHRASINGS[0], "/srv")
    teacher = Teacher([*taught, first])
    with empty_home(teacher):
        async with Synapse(builtins=False) as synapse:
            await ask_all(synapse, teacher, [*taught, first])
            pattern = (await synapse.functions.get(first["function"])).versions[0]
            await synapse.functions.forget(pattern.name)
        await grow(pattern, 0, SMALL - LEARNED)
        shutil.copytree(os.environ["SYNAPSE_HOME"], "small")
        await grow(pattern, SMALL - LEARNED, LARGE - LEARNED)
        small, large = (
            json.loads(
                subprocess.check_output(
                    [sys.executable, "-m", __name__, folder, Path(home).resolve()],
                    cwd=Path(__file__).parents[2],
                )
            )
            for home in ("small", os.environ["SYNAPSE_HOME"])
        )
    ratios = {how: round(large["cpu ms"][how] / spent, 2) for how, spent in small["cpu ms"].items()}
    return {"small": small, "large": large, "large / small": ratios}


async def probe(folder, home):
    """The median time of each kind of answer, once warm, and the peak memory of the process."""
    taught, asked = split_rows(folder)
    teacher = Teacher([*taught, *asked])
    teacher.defined.update(teacher.slots)
    cpu, wall = defaultdict(list), defaultdict(list)
    with empty_home(teacher, SYNAPSE_HOME=home):
        async with Synapse(builtins=False) as synapse:
            for number, row in enumerate(asked):
                started = time.process_time(), time.perf_counter()
                [(how, _, _)] = await ask_all(synapse, teacher, [row])
                if number >= 30:
                    cpu[how].append(time.process_time() - started[0])
                    wall[how].append(time.perf_counter() - started[1])
                await synapse.functions.settle()
            peak = peak_megabytes()
    db = Database(Settings(), Path(home, Settings().db_path.name))
    with db.reading() as connection:
        counts = connection.exec_driver_sql(
            "SELECT count(DISTINCT function_id), count(*) FROM function_examples"
        ).one()
    await db.close()
    return {
        **dict(zip(("functions", "examples"), counts, strict=True)),
        "asked": {how: len(times) for how, times in cpu.items()},
        "cpu ms": {how: round(1000 * statistics.median(times), 2) for how, times in cpu.items()},
        "wall ms": {how: round(1000 * statistics.median(times), 2) for how, times in wall.items()},
        "peak MB": peak,
    }


def peak_megabytes():
    """From Linux's /proc, since `ru_maxrss` would count the parent that this process was forked from."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(round(int(line.split()[1]) * 1024 / 1e6) for line in lines if line.startswith("VmHWM"))


if __name__ == "__main__":
    print(json.dumps(asyncio.run(probe(*sys.argv[1:]))))
