"""Repeats a second over HTTP beside a bare FastAPI route, and model runs a second with 1 and 2 workers."""

import argparse
import contextlib
import shutil

import psutil

from benchmarks.load import ask_all, background, cpu_seconds, machine, novel, slow_model, store
from tests.fakes.servers import Server, Worker

REPEAT = {"request": "how full is the disk?"}
CONNECTIONS = 32
#: Runs that each worker takes at once, so that the model's latency, not the machine's cores, is the limit.
SLOTS = 16


def serve_bare(port):
    """The same request and the same look-up, with no token, matching, sandbox, audit or stored run."""
    import uvicorn
    from fastapi import FastAPI

    app = FastAPI()

    @app.post("/api/ask")
    async def ask(question: dict) -> dict:
        usage = shutil.disk_usage("/")
        return {"status": "done", "answer": f"/ is {usage.used / usage.total:.0%} full"}

    uvicorn.run(app, port=port, log_level="error")


def rate(url, pids, bodies, at_once, **expected):
    """Requests a second, and milliseconds of these processes' CPU for each."""
    before = cpu_seconds(*pids)
    seconds, results = ask_all(url, bodies, at_once)
    for result in results:
        assert {"status": "done", **expected}.items() <= result.items(), result
    return len(bodies) / seconds, 1000 * (cpu_seconds(*pids) - before) / len(bodies)


def repeats(count):
    with background(serve_bare) as (url, pid):
        ask_all(url, [REPEAT] * 100, CONNECTIONS)
        bare, bare_cpu = rate(url, [pid], [REPEAT] * count * 5, CONNECTIONS)
    print(f"bare FastAPI: {bare:,.0f} a second, {bare_cpu:.2f} ms of CPU each")
    for database, processes in (("sqlite", 1), ("sqlite", 2), ("postgres", 1)):
        with store(database) as env, Server("--workers", str(processes), env=env) as server:
            ask_all(server.url, [REPEAT] * 300, CONNECTIONS)
            pids = [server.process.pid, *(p.pid for p in psutil.Process(server.process.pid).children())]
            ours, cpu = rate(server.url, pids, [REPEAT] * count, CONNECTIONS, source="function")
        print(
            f"repeats on {database}, {processes} process(es): {ours:,.0f} a second, "
            f"{ours / bare:.3f} of bare; {cpu:.2f} ms of CPU each"
        )


def workers(count, model_seconds):
    with (
        store("postgres") as env,
        slow_model(model_seconds, "check_disk_space", path="/") as model,
        contextlib.ExitStack() as stack,
    ):
        env |= {**model, "SYNAPSE_CONCURRENCY": str(SLOTS)}
        api = stack.enter_context(Server("--api-only", env=env))
        pids, rates = [api.process.pid], []
        for number in (1, 2):
            pids.append(stack.enter_context(Worker(env=env)).process.pid)
            ask_all(api.url, novel(number * SLOTS), number * SLOTS)
            per_second, cpu = rate(api.url, pids, novel(count), 4 * SLOTS, source="model")
            rates.append(per_second)
            print(
                f"{number} worker(s) of {SLOTS} slots, model calls of {model_seconds:g} s: {per_second:.1f} runs "
                f"a second, {per_second / rates[0]:.2f}x; {cpu:.0f} ms of CPU each"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["repeats", "workers"])
    parser.add_argument("--repeats", type=int, default=3000)
    parser.add_argument("--runs", type=int, default=192)
    options = parser.parse_args()
    print(machine())
    if options.only != "workers":
        repeats(options.repeats)
    if options.only != "repeats":
        workers(options.runs, 1.0)
        workers(options.runs, 0.0)


if __name__ == "__main__":
    main()
