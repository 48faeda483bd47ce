"""What the server's benchmarks share: a model that streams slowly, a light client, and a fresh store."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import tempfile
import time
import uuid
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

from tests.fakes.servers import TOKEN, Postgres, Redis, _listening, eventually
from tests.needs import free_port


@contextlib.contextmanager
def store(database):
    """The environment of an empty store: SQLite, or Postgres with fsync on and Redis beside it."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        (work := Path(folder) / "work").mkdir()
        stack.enter_context(contextlib.chdir(work))
        env = {"SYNAPSE_HOME": f"{folder}/home", "SYNAPSE_DATABASE_URL": "", "REDIS_ENABLED": ""}
        if database == "postgres":
            env["SYNAPSE_DATABASE_URL"] = stack.enter_context(Postgres(fsync=True)).new_database()
            env |= stack.enter_context(Redis()).env
        yield env


@contextlib.contextmanager
def background(serve, *arguments):
    """Runs `serve(port, *arguments)` in a process of its own. Gives its URL and its process id."""
    port = free_port()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(port, *arguments))
    process.start()
    try:
        eventually(lambda: _listening(port))
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.kill()
        process.join()


@contextlib.contextmanager
def slow_model(seconds, tool, pieces=20, **arguments):
    """The environment for a model that calls one tool and then answers, streaming each reply for `seconds`."""
    with background(_serve_model, seconds, tool, pieces, arguments) as (url, _):
        names = {"LLM_PROVIDER": "openai", "LLM_MODEL": "gpt-4o-mini", "LLM_API_KEY": "a-stand-in-key"}
        yield {**names, "LLM_API_BASE_URL": f"{url}/v1"}


def _serve_model(port, seconds, tool, pieces, arguments):
    def frame(delta, finish=None, **more):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        head = {"id": "reply", "created": 1, "model": "gpt-4o-mini", "object": "chat.completion.chunk"}
        return f"data: {json.dumps({**head, 'choices': [choice], **more})}\n\n".encode()

    async def complete(request):
        due = time.monotonic() + seconds
        body = await request.json()
        assert body["stream"]
        if answers := body["messages"][-1]["role"] == "tool":
            deltas = [{"role": "assistant", "content": "word "}] * pieces
        else:
            opening = {
                "id": uuid.uuid4().hex,
                "type": "function",
                "function": {"name": tool, "arguments": ""},
            }
            text = json.dumps(arguments)
            parts = [opening, *({"function": {"arguments": text[i : i + 4]}} for i in range(0, len(text), 4))]
            deltas = [{"role": "assistant", "tool_calls": [{"index": 0, **part}]} for part in parts]
        reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await reply.prepare(request)
        for number, delta in enumerate(deltas, 1):
            await asyncio.sleep(due - seconds * (1 - number / len(deltas)) - time.monotonic())
            await reply.write(frame(delta))
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        await reply.write_eof(
            frame({}, "stop" if answers else "tool_calls", usage=usage) + b"data: [DONE]\n\n"
        )
        return reply

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, host="127.0.0.1", port=port, print=None, backlog=2048)


def ask_all(url, bodies, at_once, *, stream=False):
    """Posts each body to /api/ask from `at_once` connections. Returns the seconds taken and the results."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Accept": "text/event-stream" if stream else "*/*"}
    left, results = iter(bodies), []

    async def caller(session):
        for body in left:
            async with session.post(f"{url}/api/ask", json=body) as reply:
                text = await reply.text()
                assert reply.ok, text
                results.append(json.loads(text.rpartition("\ndata: ")[2]))

    async def run():
        async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session:
            started = time.perf_counter()
            await asyncio.gather(*(caller(session) for _ in range(at_once)))
            return time.perf_counter() - started

    return asyncio.run(run()), results


def novel(count):
    """Requests that no function fits, so that each goes through matching and then to the model.

    The few that come near a function make a short call first.
    """
    return [{"request": f"explain incident {uuid.uuid4().hex[:8]} in your own words"} for _ in range(count)]


def cpu_seconds(*pids):
    """What these processes and their children have used so far."""
    total = 0
    for pid in pids:
        for process in (root := psutil.Process(pid), *root.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def machine():
    return f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
