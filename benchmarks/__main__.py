"""`python -m benchmarks [NAME...]` runs every benchmark, or the named ones, each in a process of its own."""

import importlib.util
import os
import pkgutil
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def available():
    """The modules and packages here that can be run. The rest are their shared parts."""
    modules = [module for module in pkgutil.iter_modules([str(HERE)]) if module.name != "__main__"]
    return [
        module.name
        for module in modules
        if module.ispkg or '__name__ == "__main__"' in (HERE / f"{module.name}.py").read_text()
    ]


def main(wanted):
    names = available()
    if unknown := [name for name in wanted if name not in names]:
        return f"There is no benchmark named {unknown[0]}. These are: {', '.join(names)}."
    if not importlib.util.find_spec("langgraph"):
        return "The peers are not installed. Run scripts/setup bench, then use .venv/bin/python."
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    failed = []
    for name in wanted or names:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=HERE.parent).returncode:
            failed.append(name)
    return f"Failed: {', '.join(failed)}." if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
