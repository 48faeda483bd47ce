"""200 runs at once beside a bare Agent. Each is two streamed model calls of 1 s and one tool call."""

import argparse
import asyncio
import shutil
import statistics
import time

import psutil

from benchmarks.load import ask_all, cpu_seconds, machine, novel, slow_model, store
from tests.fakes.servers import Server

#: Of the time that a bare pydantic-ai Agent takes for as many runs.
BAR = 1.25


def processes(server):
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children()]


def wave(server, count):
    """Wall and CPU seconds for `count` runs that start together."""
    pids = [process.pid for process in processes(server)]
    before = cpu_seconds(*pids)
    seconds, results = ask_all(server.url, novel(count), count, stream=True)
    for result in results:
        assert (result["status"], result["source"]) == ("done", "model"), result
    return seconds, cpu_seconds(*pids) - before


async def peer(model, runs, rounds):
    """The same for a pydantic-ai Agent with one tool, in this process: no server, store, gate or reuse."""
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=model["LLM_API_BASE_URL"], api_key=model["LLM_API_KEY"])
    agent = Agent(OpenAIChatModel("gpt-4o-mini", provider=provider))

    @agent.tool_plain
    def check_disk_space(path: str) -> int:
        """A filesystem's free bytes."""
        return shutil.disk_usage(path).free

    async def follow(_context, events):
        async for _ in events:
            pass

    async def timed(count):
        started = time.perf_counter()
        await asyncio.gather(
            *(agent.run(body["request"], event_stream_handler=follow) for body in novel(count))
        )
        return time.perf_counter() - started

    _, one = await timed(1), await timed(1)
    many = statistics.median([await timed(runs) for _ in range(rounds)])
    print(f"a bare pydantic-ai Agent: one run {one:.2f} s, {runs} runs {many:.2f} s: {many / one:.2f}x")
    return many


def measure(database, model, runs, rounds, workers, bare):
    with store(database) as env, Server("--workers", str(workers), env={**env, **model}) as server:
        wave(server, 8)
        one = statistics.median(wave(server, 1)[0] for _ in range(3))
        waves = [wave(server, runs) for _ in range(rounds)]
        many, cpu = map(statistics.median, zip(*waves, strict=True))
        memory = sum(process.memory_info().rss for process in processes(server)) / 2**20
    print(
        f"{database}: one run {one:.2f} s, {runs} runs {many:.2f} s: {many / bare:.2f} of the Agent's time (bar "
        f"{BAR}; each round {', '.join(f'{seconds / bare:.2f}' for seconds, _ in waves)}). "
        f"Server: {1000 * cpu / runs:.1f} ms of CPU a run, {memory:.0f} MB."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="unset: both")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1, help="the server's processes")
    parser.add_argument("--pieces", type=int, default=20, help="that the answer is streamed in")
    options = parser.parse_args()
    print(machine())
    with slow_model(1.0, "check_disk_space", options.pieces, path="/") as model:
        bare = asyncio.run(peer(model, options.runs, options.rounds))
        for database in [options.database] if options.database else ["sqlite", "postgres"]:
            measure(database, model, options.runs, options.rounds, options.workers, bare)


if __name__ == "__main__":
    main()
