"""A synth's transitions beside LangGraph's and Burr's, and the cost of a streamed reply by its length.

It needs the `bench` dependency group. Each machine is a chain of 1,000 states whose transitions each render
the same Jinja template into the state. Stored, each engine has a SQLite file set up as it does by default:
Synapse's commits survive the process but do not wait for the disk, which is why CPU time is given first.
"""

import asyncio
import contextlib
import gc
import itertools
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import TypedDict

import jinja2
from burr.core import ApplicationBuilder, action
from burr.core.persistence import SQLitePersister
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from synapse import StoredSynth, Synapse
from synapse.core import LOCAL
from synapse.server.runtime import Runtime
from synapse.synth import Synth
from tests.fakes.model import ScriptedModel

STEPS, ROUNDS = 1000, 5
COUNT = "{{ (n | int) + 1 }}"
_count = jinja2.Template(COUNT).render
_ids = map(str, itertools.count())


def chain(after):
    transitions = [
        {
            "trigger": "next",
            "source": f"s{n}",
            "dest": f"s{n + 1}",
            "inputs": [{"key": "n"}],
            "outputs": [{"key": "n", "jinja": COUNT}],
            "after": "next" if after and n + 1 < STEPS else None,
        }
        for n in range(STEPS)
    ]
    states = [{"name": f"s{n}"} for n in range(STEPS + 1)]
    return {"initial_state": "s0", "initial_memory": {"n": "0"}, "states": states, "transitions": transitions}


@contextlib.contextmanager
def timed(into):
    """Adds (CPU of all threads, wall) seconds. Building a machine is never timed."""
    gc.collect()
    cpu, wall = time.process_time(), time.perf_counter()
    yield
    into.append((time.process_time() - cpu, time.perf_counter() - wall))


async def synth_in_memory(times, after):
    synth = Synth(chain(after))
    with timed(times):
        for _ in range(1 if after else STEPS):
            await synth.trigger("next")
    return synth.memory["n"]


async def synth_stored(times, synapse, name, carry_out):
    instance = await synapse.synths.create(name)
    with timed(times):
        for _ in range(1 if name == "chain" else STEPS):
            result = await carry_out(await synapse.synths.trigger_run(instance, "next"))
            instance = await synapse.synths.instances.get(instance.id, LOCAL)
    return json.loads(result.answer)["outputs"]["n"]


class Counted(TypedDict):
    n: str


def langgraph_chain():
    graph = StateGraph(Counted)
    names = [f"s{n}" for n in range(STEPS)]
    for name in names:
        graph.add_node(name, lambda state: {"n": _count(n=state["n"])})
    for source, dest in itertools.pairwise([START, *names, END]):
        graph.add_edge(source, dest)
    return graph


async def langgraph(times, graph, file=None, pause=False):
    with SqliteSaver.from_conn_string(file) if file else contextlib.nullcontext() as saver:
        compiled = graph.compile(checkpointer=saver, interrupt_after="*" if pause else None)
        config = {"recursion_limit": STEPS + 1, "configurable": {"thread_id": next(_ids)}}
        with timed(times):
            state = compiled.invoke({"n": "0"}, config)
            for _ in range(STEPS - 1 if pause else 0):
                state = compiled.invoke(None, config)
            return state["n"]


@action(reads=["n"], writes=["n"])
def burr_step(state):
    return state.update(n=_count(n=state["n"]))


async def burr(times, file=None):
    names = [f"s{n}" for n in range(STEPS)]
    builder = ApplicationBuilder().with_actions(**dict.fromkeys(names, burr_step))
    builder = builder.with_transitions(*itertools.pairwise(names)).with_entrypoint("s0").with_state(n="0")
    if file:
        # It closes its connection from whichever thread collects it.
        persister = SQLitePersister(file, connect_kwargs={"check_same_thread": False})
        persister.initialize()
        builder = builder.with_state_persister(persister).with_identifiers(app_id=next(_ids))
    application = builder.build()
    with timed(times):
        return application.run(halt_after=[names[-1]])[2]["n"]


async def compare(title, engines, rounds=ROUNDS):
    """Prints medians of runs taken in turns, and each engine's cost as a ratio to each peer's."""
    times = {name: [] for name in engines}
    for _ in range(rounds):
        for name, engine in engines.items():
            assert await engine(times[name]) == str(STEPS), name
    cost = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)]
        for name, rows in times.items()
    }
    print(f"{title}: µs per transition, CPU / wall")
    for name, (cpu, wall) in cost.items():
        peers = [peer for peer in cost if name.startswith("Synth") and not peer.startswith("Synth")]
        ratios = "".join(f"   {cpu / cost[p][0]:.2f} / {wall / cost[p][1]:.2f} of {p}" for p in peers)
        print(f"  {name:<34}{cpu / STEPS * 1e6:7.0f} /{wall / STEPS * 1e6:7.0f}{ratios}")


async def transitions():
    Path("chain.json").write_text(json.dumps(chain(after=True)))
    Path("steps.json").write_text(json.dumps(chain(after=False)))
    Path(".synapserc").write_text(json.dumps({"synths": {"chain": "chain.json", "steps": "steps.json"}}))
    graph = langgraph_chain()
    await compare(
        "In memory",
        {
            "Synth, by after": lambda times: synth_in_memory(times, True),
            "Synth, by 1,000 triggers": lambda times: synth_in_memory(times, False),
            "LangGraph": lambda times: langgraph(times, graph),
            "Burr": burr,
        },
    )
    async with Synapse(builtins=False) as synapse:

        async def as_the_server_does(times):
            async with Runtime(synapse) as runtime:

                async def carry_out(run):
                    await runtime.submit(run)
                    return await runtime.wait(run.id)

                return await synth_stored(times, synapse, "chain", carry_out)

        async def as_the_command_line_does(times):
            stored = await StoredSynth.create(synapse, "chain")
            with timed(times):
                await stored.trigger("next")
            return stored.memory["n"]

        await compare(
            "Stored in SQLite",
            {
                "Synth, a commit per transition": lambda times: synth_stored(
                    times, synapse, "chain", synapse.execute
                ),
                "Synth, as a server's durable run": as_the_server_does,
                "Synth, as `synapse synth run`": as_the_command_line_does,
                "LangGraph": lambda times: langgraph(times, graph, "langgraph.db"),
                "Burr": lambda times: burr(times, "burr.db"),
            },
            rounds=3,
        )
        # Burr has no counterpart: it loads stored state only by building the application again.
        await compare(
            "Stored in SQLite, and loaded again for each transition",
            {
                "Synth, a run for each": lambda times: synth_stored(times, synapse, "steps", synapse.execute),
                "LangGraph": lambda times: langgraph(times, graph, "paused.db", pause=True),
            },
            rounds=1,
        )


async def streaming():
    prompt = {"key": "reply", "prompt": "List them.", "schema": {"type": "object"}}
    titles = {"key": "titles", "jq": ".reply.items[].title"}
    print("A streamed JSON reply: ms of the event loop's CPU")
    with ScriptedModel() as model:
        os.environ.update(model.env)
        async with Synapse(builtins=False) as synapse:
            for label, outputs in (("alone", [prompt]), ("with a jq output", [prompt, titles])):
                go = {"trigger": "go", "source": "a", "dest": "a", "outputs": outputs}
                config = {"initial_state": "a", "states": [{"name": "a"}], "transitions": [go]}
                times = {count: [] for count in (100, 1000, 10_000)}
                for _, count in itertools.product(range(ROUNDS), times):
                    model.script(json.dumps({"items": [{"title": f"Item {n:05}"} for n in range(count)]}))
                    started = time.thread_time()
                    seen = [event async for event in Synth(config, host=synapse).streaming_trigger("go")]
                    times[count].append(time.thread_time() - started)
                    assert len(seen[-1][2]["reply"]["items"]) == count
                cost = {count: statistics.median(found) for count, found in times.items()}
                sizes = ", ".join(f"{count:,} items {seconds * 1000:.0f}" for count, seconds in cost.items())
                growth = " and ".join(f"{b / a:.1f}" for a, b in itertools.pairwise(cost.values()))
                print(f"  {label}: {sizes}; ten times as long costs {growth} times as much")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.pop("SYNAPSE_DATABASE_URL", None)
        home = {"SYNAPSE_HOME": f"{folder}/home", "SYNAPSE_DB_PATH": f"{folder}/synapse.db"}
        os.environ.update(home, SYNAPSE_TRUST="true", SYNAPSE_EMBEDDER="none", LANGSMITH_TRACING="false")
        asyncio.run(transitions())
        asyncio.run(streaming())


if __name__ == "__main__":
    main()
