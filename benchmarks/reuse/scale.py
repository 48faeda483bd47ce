"""Warm reuse with 100 functions, and with 100,000.

Both stores learn the same 50 CLINC functions through `ask()`. The rest are made-up operations functions, each
with an example and hints, written straight to the store. Their vectors are sums of their parts' real vectors,
which spares 100,000 runs of the encoder. A new process then asks each store the same requests.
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
from functools import cache, partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from benchmarks.reuse.teaching import Teacher, ask_all, empty_home, read_rows
from synapse import Settings, Synapse
from synapse.embeddings.encoder import Encoder
from synapse.functions import repository
from synapse.functions.templates import make_template
from synapse.functions.types import Example, Hints
from synapse.reuse.embedding import pack
from synapse.reuse.matching import word_index
from synapse.store import Database
from synapse.store.tables.functions import examples, functions, profiles, vectors, versions

LEARNED, SMALL, LARGE, TAUGHT, ASKED = 50, 100, 100_000, 1100, 150
REGIONS = "europe asia africa canada brazil india japan mexico norway egypt"
KINDS = "reader writer cache queue socket thread worker index snapshot replica"
MEASURES = "latency errors throughput backlog timeouts retries usage saturation quota jitter"
TEAMS = "billing search checkout mail video ledger login mobile partner catalog"
SERVICES = "gateway scheduler database proxy importer renderer broker crawler notifier registry"
EXAMPLE, PHRASING, REWORDING = "show {} on {}", "how bad is {} on {}", "how bad is the {} for {} right now?"


def subjects():
    """A hundred thousand things to ask about, each as its measure and its service."""
    for region, team, service, kind, measure in product(
        *(words.split() for words in (REGIONS, TEAMS, SERVICES, KINDS, MEASURES))
    ):
        yield f"{kind} {measure}", f"{region} {team} {service}"


def made_up(subject, wording, path):
    request = wording.format(" of ".join(subject), path)
    return {"request": request, "function": "_".join(subject).replace(" ", "_"), "arguments": {"path": path}}


def split_rows(folder):
    """The rows to teach, and the rows to time: new phrasings, exact repeats, new values and rewordings."""
    rows = read_rows(folder, "clinc")
    names = sorted({row["function"] for row in rows} - {None})[:LEARNED]
    rows = [row for row in rows if row["function"] in names]
    asked = []
    for row, subject in zip(rows[TAUGHT:], 3 * list(islice(subjects(), SMALL - LEARNED)), strict=False):
        kinds = ((EXAMPLE, "/srv"), (EXAMPLE, "/var/new"), (REWORDING, f"/var/{len(asked)}"))
        asked += [row, *(made_up(subject, *each) for each in kinds)]
    return rows[:TAUGHT], asked[: 4 * ASKED]


def fill(pattern, wanted, connection):
    """Add a copy of the version `pattern` for each subject."""
    encoder, tables = Encoder(), defaultdict(list)
    vector_of = cache(lambda text: encoder.encode([text])[0])
    embedder = connection.scalar(sa.select(vectors.c.embedder).limit(1))
    last, revision = connection.execute(sa.select(*map(sa.func.max, functions.c["id", "revision"]))).one()
    version = {column: value for column, value in pattern.to_json().items() if column != "id"}
    for key, subject in enumerate(wanted, last + 1):
        row = made_up(subject, EXAMPLE, "/srv")
        name, example = row["function"], Example(row["request"], row["arguments"])
        about = {"name": name, "digest": name, "description": f"The {' of '.join(subject)}."}
        about["hints"] = vars(Hints(phrasings=[made_up(subject, PHRASING, "{path}")["request"]]))
        template = make_template(example.request, pattern.parameters, example.arguments)
        stored = repository.example_row(key, example, template, pattern.owner, pattern.role)
        vector = sum(map(vector_of, (*subject, EXAMPLE)))
        vector = pack(vector / np.linalg.norm(vector))
        code = pattern.code.replace(pattern.name, name)
        tables[functions].append({"id": key, "name": name, "revision": revision + 1, "created_at": 0})
        tables[versions].append({**version, **about, "function_id": key, "code": code})
        tables[examples].append(stored)
        tables[vectors].append({"phrase": stored["phrase"], "embedder": embedder, "vector": vector})
        profile = {"revision": revision + 1, "centre": vector, "text": example.request}
        tables[profiles].append({"function_id": key, "embedder": embedder, **profile})
    for table, rows in tables.items():
        connection.execute(table.insert().prefix_with("OR REPLACE"), rows)


async def grow(pattern, start, stop):
    db = Database(Settings())
    await db.write(partial(fill, pattern, islice(subjects(), start, stop)))
    await db.write(partial(word_index.update, db))
    await db.close()


async def scale(folder):
    taught, _ = split_rows(folder)
    first = made_up(next(subjects()), EXAMPLE, "/srv")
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
                if not number:
                    first = time.process_time() - started[0]
                elif number >= 30:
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
        "first request, cpu seconds": round(first, 2),
        "peak MB": peak,
    }


def peak_megabytes():
    """From Linux's /proc, since `ru_maxrss` would count the parent that this process was forked from."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(round(int(line.split()[1]) * 1024 / 1e6) for line in lines if line.startswith("VmHWM"))


if __name__ == "__main__":
    print(json.dumps(asyncio.run(probe(*sys.argv[1:]))))
