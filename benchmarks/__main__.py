"""Runs every benchmark, or the named ones, each in a process of its own."""

import argparse
import importlib.util
import os
import platform
import subprocess
import sys
from pathlib import Path

#: Each benchmark's arguments. `{}` is the folder of public data.
BENCHMARKS = {
    "repeat": [],
    "first_answer": [],
    "reuse": ["{}"],
    "model_calls": [],
    "agent_steps": [],
    "search_files": [],
    "concurrency": [],
    "throughput": [],
    "approvals": [],
    "screens": [],
    "chaos": [],
    "soak": [],
    "upgrade": [],
    "api_fuzzing": [],
    "retrieval": ["{}/runbooks"],
    "ingest": ["{}/runbooks"],
    "knowledge_scale": ["{}/runbooks"],
    "synths": [],
    "media_requests": [],
    "logs.speed": [],
    "incidents": [],
    "masking": ["{}"],
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data; see docs/figures.md")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; by default all")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder.")
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"There is no benchmark named {unknown[0]}. These are: {', '.join(BENCHMARKS)}.")
    if not importlib.util.find_spec("langgraph"):
        return "The peers are not installed. Run scripts/setup bench, then use .venv/bin/python."
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    failed = []
    for name in options.names or BENCHMARKS:
        print(f"\n== {name}", flush=True)
        arguments = [argument.format(options.data.resolve()) for argument in BENCHMARKS[name]]
        command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
        if subprocess.run(command, cwd=Path(__file__).parent.parent).returncode:
            failed.append(name)
    return f"Failed: {', '.join(failed)}." if failed else None


if __name__ == "__main__":
    sys.exit(main())
