"""From a fresh clone to the first answer, with only Python, beside `uv pip install` of the same pins.

Both start with empty package caches, and take turns.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROUNDS = 3


def timed(commands, folder, path):
    """Seconds that the commands take in a home folder of their own."""
    environment = {**os.environ, "HOME": str(folder), "PATH": path, "PYTHON": sys._base_executable}
    started = time.perf_counter()
    for command in commands:
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, input=b"")
    return time.perf_counter() - started


def main():
    uv = shutil.which("uv") or ROOT / ".venv/uv/bin/uv"
    ours, peer = [], []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            subprocess.run(["git", "clone", "--quiet", ROOT, f"{first}/clone"], check=True)
            ours.append(timed([["clone/synapse.sh", "how full is the disk?"]], first, os.defpath))
            install = [uv, "pip", "install", "--no-deps", "--requirement", ROOT / "requirements/run.txt"]
            peer.append(timed([[uv, "venv", "--python", sys._base_executable], install], second, os.defpath))
    ours, peer = statistics.median(ours), statistics.median(peer)
    print(f"First answer: {ours:.1f} s; uv pip install: {peer:.1f} s; ratio {ours / peer:.2f} (bar 2)")


if __name__ == "__main__":
    main()
