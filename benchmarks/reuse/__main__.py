"""python -m benchmarks.reuse DATA [PART ...]: measures reuse, with default settings unless told otherwise.

DATA holds requests/{first-week,snips,clinc,toole}.jsonl and requests/toole-tools.json. Each line printed is JSON.
"""

import argparse
import asyncio
import json
import time
from itertools import product
from pathlib import Path

from benchmarks.reuse import parts
from benchmarks.reuse.first_week import OWN_SETS, first_week

PARTS = ("first-week", *OWN_SETS, "snips", "clinc", "repeats", "ranking", "scale")


def measure(part, budget, options):
    if part == "first-week":
        return first_week(options.data / "requests" / "first-week.jsonl", options.seed)
    if part in OWN_SETS:
        return first_week(OWN_SETS[part], options.seed)
    if part == "scale":
        from benchmarks.reuse.scale import scale

        return scale(options.data)
    if part == "repeats":
        return parts.repeats(options.data, options.seed)
    if part == "ranking":
        return parts.ranking(options.data)
    return parts.stream(options.data, part, budget, options.noise, options.seed, options.direct)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reuse", description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument(
        "parts", nargs="*", help=f"of {', '.join(PARTS)}, or another set's name; by default all"
    )
    parser.add_argument(
        "--budget", type=float, nargs="+", default=[None], help="replays at each error budget"
    )
    parser.add_argument("--noise", type=float, default=0.0, help="the share of rows to give a wrong label")
    parser.add_argument(
        "--direct",
        action="store_true",
        help="the teacher makes its calls with no prompt or HTTP, which is quicker",
    )
    parser.add_argument("--seed", type=int, default=0, help="shuffles the rows")
    parser.add_argument(
        "--plot", type=Path, help="draws answered against wrong, with matplotlib, in this file"
    )
    parser.add_argument("--earlier", type=Path, help="lines that earlier runs printed, to plot as well")
    options = parser.parse_args()
    results = (
        [json.loads(line) for line in options.earlier.read_text().splitlines()] if options.earlier else []
    )
    for part, budget in product(options.parts or (() if options.earlier else PARTS), options.budget):
        started = time.process_time()
        figures = asyncio.run(measure(part, budget, options))
        chosen = {"budget": budget, "noise": options.noise, "seed": options.seed}
        chosen = {name: value for name, value in chosen.items() if value}
        results.append(
            {"part": part, **chosen, **figures, "cpu seconds": round(time.process_time() - started)}
        )
        print(json.dumps(results[-1]), flush=True)
    if options.plot:
        from benchmarks.reuse.plot import draw

        draw(results, options.plot)


if __name__ == "__main__":
    main()
