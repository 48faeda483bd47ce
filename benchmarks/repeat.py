"""A repeat beside a minimal pydantic-ai Agent, on the same one-tool request against an instant loopback model."""

import asyncio
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import synapse
from tests.fakes.model import ScriptedModel, call

REQUEST = "how full is the disk?"
#: No example or template fits it, so the function's hints bind it.
REWORDING = "is there enough room left on the drive?"
COLD_RUNS, WARM_RUNS = 11, 200

PEER = '''
import os, shutil, sys
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

provider = OpenAIProvider(base_url=os.environ["LLM_API_BASE_URL"], api_key=os.environ["LLM_API_KEY"])
agent = Agent(OpenAIChatModel("gpt-4o-mini", provider=provider))

@agent.tool_plain
def check_disk_space(path: str = "/") -> float:
    """How full a filesystem is, in percent."""
    usage = shutil.disk_usage(path)
    return 100 * usage.used / usage.total

if __name__ == "__main__":
    print(agent.run_sync(sys.argv[1]).output)
'''


def reply(body):
    last = body["messages"][-1]
    return f"{last['content']}% full" if last["role"] == "tool" else call("check_disk_space", path="/")


def timed(*arguments):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    return time.perf_counter() - started, done.stdout


def cold(request):
    """Median wall time of new processes, taken in turns, after one run each that is not counted."""
    ours, peer = [], []
    for _ in range(COLD_RUNS + 1):
        seconds, output = timed("-m", "synapse", "--json", request)
        assert json.loads(output)["source"] == "function"
        ours.append(seconds)
        peer.append(timed("peer.py", request)[0])
    return statistics.median(ours[1:]), statistics.median(peer[1:])


async def warm():
    """Median wall time in one process, taken in turns. Synapse's includes committing the run."""
    scope = {"__name__": "peer"}
    exec(PEER, scope)
    ours, peer = [], []
    async with synapse.Synapse() as app:
        for _ in range(WARM_RUNS):
            started = time.perf_counter()
            assert (await app.ask(REQUEST)).source == "function"
            middle = time.perf_counter()
            await scope["agent"].run(REQUEST)
            ours.append(middle - started)
            peer.append(time.perf_counter() - middle)
    return statistics.median(ours), statistics.median(peer)


def main():
    compileall.compile_dir(Path(synapse.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(otherwise=reply) as model:
        os.environ.update(model.env, SYNAPSE_HOME=f"{folder}/home")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.chdir(folder)
        Path("peer.py").write_text(PEER)
        for name, bar, (ours, peer) in (
            ("new process", 0.20, cold(REQUEST)),
            ("reworded, new process", 0.40, cold(REWORDING)),
            ("warm", 0.15, asyncio.run(warm())),
        ):
            print(
                f"Repeat, {name}: Synapse {ours * 1000:.1f} ms, pydantic-ai {peer * 1000:.1f} ms, "
                f"ratio {ours / peer:.2f} (bar {bar:.2f})"
            )


if __name__ == "__main__":
    main()
