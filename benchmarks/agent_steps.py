"""What a step of the agent loop costs the client, and whether storing one grows with the session.

python -m benchmarks.agent_steps

Synapse runs whole: routing, the gate, the audit log, events and messages on SQLite. The peers do the same 20 steps
with the same tools. The scripted model is in another process, so only the client's CPU is counted.
"""

import asyncio
import multiprocessing
import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

from synapse import Cartridge, Synapse
from synapse.settings import Settings
from tests.fakes.model import ScriptedModel, call

STEPS, TOOLS, ROUNDS = 20, 19, 9
SESSION_RUNS = 100
REQUEST = "Look at everything."
RESULT = "a line of a tool's output\n" * 30


def serve(connection):
    def reply(body):
        model.requests.clear()
        roles = [message["role"] for message in reversed(body["messages"])]
        done = roles[: roles.index("user")].count("tool")
        return "All done." if done == STEPS - 1 else call(f"tool_{done % TOOLS}", path=f"file{done}", limit=3)

    with ScriptedModel(otherwise=reply) as model:
        connection.send(model.env)
        connection.recv()


def tools():
    for number in range(TOOLS):

        async def look(path: str, limit: int = 10, pattern: str | None = None) -> str:
            """Look at a path and return the lines that match a pattern."""
            return RESULT

        look.__name__ = f"tool_{number}"
        yield look


def application(home="home"):
    cartridge = Cartridge("looking")
    for tool in tools():
        cartridge.tool(effect="read")(tool)
    return Synapse(
        [cartridge], builtins=False, settings=Settings({"SYNAPSE_HOME": str(Path(home).resolve())})
    )


def pydantic_ai():
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=os.environ["LLM_API_BASE_URL"], api_key="key")
    agent = Agent(OpenAIChatModel(os.environ["LLM_MODEL"], provider=provider), tools=list(tools()))

    async def run():
        return (await agent.run(REQUEST)).output

    return run


def langgraph(saver):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    chat = ChatOpenAI(model=os.environ["LLM_MODEL"], base_url=os.environ["LLM_API_BASE_URL"], api_key="key")
    bound = chat.bind_tools(list(tools()))

    async def think(state):
        return {"messages": [await bound.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node("think", think).add_node("tools", ToolNode(list(tools())))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    agent = graph.compile(saver)

    async def run():
        options = {"recursion_limit": 3 * STEPS, "configurable": {"thread_id": str(time.time_ns())}}
        return (await agent.ainvoke({"messages": [("user", REQUEST)]}, options))["messages"][-1].content

    return run


async def ask(app, session=None):
    result = await app.ask(REQUEST, session=session)
    assert result.model_calls - STEPS in (0, 1), result  # A long session is summarised now and then.
    return result.answer


async def cpu_per_step(run):
    began = time.process_time()
    assert await run() == "All done."
    return (time.process_time() - began) / STEPS * 1000


async def against_peers():
    """Medians of rounds that are taken in turns, after one that is not counted."""
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async with application() as app, AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        runs = {
            "Synapse, with audit and persistence": lambda: ask(app),
            "pydantic-ai Agent, storing nothing": pydantic_ai(),
            "LangGraph, storing nothing": langgraph(None),
            "LangGraph, with SQLite checkpoints": langgraph(saver),
        }
        rounds = [[await cpu_per_step(run) for run in runs.values()] for _ in range(ROUNDS + 1)]
    medians = [statistics.median(column) for column in zip(*rounds[1:], strict=True)]
    print(f"Client CPU a step, in a run of {STEPS} steps (bar: no ratio above 1)")
    for name, median in zip(runs, medians, strict=True):
        print(f"  {name}: {median:.1f} ms" + f", ratio {medians[0] / median:.2f}" * (name[0] != "S"))


async def stored_run(app, session):
    """Bytes stored, CPU of the store's writes and all CPU, for each step of one run."""
    write, spent = app.db.write, []

    async def timed_write(work, **options):
        def timed(connection):
            began = time.thread_time()
            value = work(connection)
            spent.append(time.thread_time() - began)
            return value

        return await write(timed, **options)

    def size(connection):
        query = connection.exec_driver_sql
        return query("PRAGMA page_count").scalar() * query("PRAGMA page_size").scalar()

    before = await write(size)
    with mock.patch.object(app.db, "write", timed_write):
        whole = await cpu_per_step(lambda: ask(app, session))
    return (await write(size) - before) / STEPS, sum(spent) / STEPS * 1000, whole


async def long_session():
    """A long session's runs, in turns with new sessions in another store, so that both meet the same load."""
    async with application("long") as old, application("short") as new:
        for _ in range(SESSION_RUNS):
            await ask(old, "long")
        await ask(new)
        rounds = [(await stored_run(new, None), await stored_run(old, "long")) for _ in range(2 * ROUNDS)]
    print(f"A step of a new session, and of one past {SESSION_RUNS * STEPS:,} steps (bar: no growth)")
    for index, name in enumerate(("Bytes stored", "CPU of storing, ms", "All client CPU, ms")):
        short, long = (statistics.mean(row[index] for row in side) for side in zip(*rounds, strict=True))
        print(f"  {name}: {short:,.2f} and {long:,.2f}, ratio {long / short:.2f}")


def main():
    here, there = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(there,), daemon=True)
    server.start()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(here.recv(), SYNAPSE_EMBEDDER="none")
        with asyncio.Runner() as runner:
            runner.run(against_peers())
            runner.run(long_session())
    here.send(None)
    server.join()


if __name__ == "__main__":
    main()
