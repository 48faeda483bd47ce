"""A real small model, from an empty store: are everyday requests answered, learned, and then right on a new value?

    python -m benchmarks.small_model MODEL.gguf [--tasks 20] [--set test|development]

The tasks and their answers are model-written. Each request is a new `synapse` process with default settings. The
follow-up runs with no model set up, so a miss costs nothing and cannot be mistaken for reuse.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.small_model_tasks import SETS, make_workspace


def ask(request, folder, environment):
    command = [sys.executable, "-m", "synapse", "--json", "--no-stdin", request]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return {**json.loads(done.stdout), "seconds": time.perf_counter() - started}


def is_right(result, expected):
    """Whether the answer has each expected value as a whole word, and no more than two others beside them."""
    answer = re.sub(r"(?<![\d.])(\d+)\.0(?!\.?\d)|,(?=\d{3})", r"\1", result["answer"])
    values = expected if isinstance(expected, list) else [expected]
    has_all = all(re.search(rf"(?<![\w.]){re.escape(str(value))}(?!\w|\.\d)", answer) for value in values)
    return result["status"] == "done" and has_all and len(answer.splitlines()) <= len(values) + 2


def measure(variables, tasks, report=print):
    """Run the tasks in order, and count the outcomes. `variables` choose the model."""
    counts = dict.fromkeys(("right", "wrong and done", "reused and right", "reused and wrong"), 0)
    seconds = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = make_workspace(Path(temporary) / "work")
        bare = {**os.environ, "SYNAPSE_HOME": f"{temporary}/home"}
        for request, expected, follow_up, then in tasks:
            first = ask(request, folder, {**bare, **variables})
            second = ask(follow_up, folder, bare)
            right, reused = is_right(first, expected), second["status"] == "done"
            counts["right"] += right
            counts["wrong and done"] += first["status"] == "done" and not right
            counts["reused and right"] += right and is_right(second, then)
            counts["reused and wrong"] += reused and not is_right(second, then)
            seconds.append(first["seconds"])
            said, cost = (
                first["answer"] or first["error"],
                f"{first['model_calls']} calls, {seconds[-1]:.0f} s",
            )
            report(f"{'ok' if right else 'NO'} {request} -> {said!r} ({cost})")
            report(f"{'ok' if is_right(second, then) else 'NO'}   {follow_up} -> {second['answer']!r}")
    return {
        **counts,
        "first answer, s": round(seconds[0]),
        "median, s": round(sorted(seconds)[len(seconds) // 2]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--set", choices=SETS, default="test")
    options = parser.parse_args()
    variables = {"LLM_PROVIDER": "local", "LLM_MODEL": str(options.model.resolve())}
    print(measure(variables, SETS[options.set]()[: options.tasks], lambda line: print(line, flush=True)))


if __name__ == "__main__":
    main()
