"""200 runs at once beside one alone. Each is two streamed model calls of 1 s and one tool call, followed over SSE."""

import argparse
import asyncio
import shutil
import statistics
import time

import psutil

from benchmarks.load import ask_all, cpu_seconds, machine, novel, slow_model, store
from tests.fakes.servers import Server

BAR = 3


def wave(server, count):
    """Wall and CPU seconds for `count` runs that start together."""
    before = cpu_seconds(server.process.pid)
    seconds, results = ask_all(server.url, novel(count), count, stream=True)
    for result in results:
        assert (result["status"], result["model_calls"]) == ("done", 2), result
    return seconds, cpu_seconds(server.process.pid) - before


async def peer(model, runs):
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

    _, one, many = await timed(1), await timed(1), await timed(runs)
    print(f"a bare pydantic-ai Agent: one run {one:.2f} s, {runs} runs {many:.2f} s: {many / one:.2f}x")


def measure(database, model, runs, rounds):
    with store(database) as env, Server(env={**env, **model}) as server:
        wave(server, 1)
        one = statistics.median(wave(server, 1)[0] for _ in range(3))
        waves = [wave(server, runs) for _ in range(rounds)]
        many, cpu = map(statistics.median, zip(*waves, strict=True))
        memory = psutil.Process(server.process.pid).memory_info().rss / 2**20
    print(
        f"{database}: one run {one:.2f} s, {runs} runs {many:.2f} s: {many / one:.2f}x (bar {BAR}x; each round "
        f"{', '.join(f'{seconds / one:.2f}x' for seconds, _ in waves)}). "
        f"Server: {1000 * cpu / runs:.1f} ms of CPU a run, {memory:.0f} MB."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="unset: both")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pieces", type=int, default=20, help="that the answer is streamed in")
    options = parser.parse_args()
    print(machine())
    with slow_model(1.0, "check_disk_space", options.pieces, path="/") as model:
        for database in [options.database] if options.database else ["sqlite", "postgres"]:
            measure(database, model, options.runs, options.rounds)
        asyncio.run(peer(model, options.runs))


if __name__ == "__main__":
    main()
